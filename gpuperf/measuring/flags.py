"""The doubts that a row's samples raise."""

from collections.abc import Sequence
from statistics import median

from gpuperf.core.statistics import FEWEST_FOR_INTERVAL, estimate
from gpuperf.core.timing import Sample
from gpuperf.measuring.sampling import ClockWatch

_NOISY_HALF_WIDTH = 0.02


def sample_flags(samples: Sequence[Sample], best_mhz: float, floor_s: float | None) -> list[str]:
    """`floor_s` is the time that the operation takes at the hardware's peak rate."""
    time = estimate([sample.time_s for sample in samples])
    clocks = [
        min(sample.clock_mhz, sample.clock_after_mhz)
        for sample in samples
        if sample.clock_mhz and sample.clock_after_mhz
    ]
    raised = {
        "throttled": bool(clocks) and median(clocks) < best_mhz * (1 - 2 * ClockWatch.TOLERANCE),
        "noisy": time.half_width > _NOISY_HALF_WIDTH,
        "above-peak": floor_s is not None and time.median < floor_s,
        "few-samples": len(samples) < FEWEST_FOR_INTERVAL,
    }
    return [flag for flag, is_raised in raised.items() if is_raised]
