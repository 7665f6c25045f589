"""Seconds of back-to-back calls: the rate and power at which a card settles."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

from gpuperf.core.device import Telemetry
from gpuperf.measuring.sampling import Now

# Between looks at the clock. Long beside a synchronisation, short beside the phase.
_BATCH_S = 0.1


def sustain(
    run_calls: Callable[[int], None],
    call_s: float,
    duration_s: float,
    telemetry: Telemetry,
    now: Now = time.monotonic,
) -> dict[str, float]:
    """`run_calls(n)` makes n calls and waits for them. The first half only heats the card."""

    def phase(per_call_s: float) -> tuple[int, float, list[dict[str, float]]]:
        batch, readings = max(1, round(_BATCH_S / per_call_s)), []
        # A reading takes milliseconds, in which this thread must go on feeding the card.
        with ThreadPoolExecutor(1) as reader:
            calls, began = 0, now()
            while (elapsed_s := now() - began) < duration_s / 2:
                readings.append(reader.submit(telemetry.under_load))
                run_calls(batch)
                calls += batch
        return calls, elapsed_s, [reading.result() for reading in readings]

    calls, elapsed_s, _ = phase(max(call_s, 1e-5))
    before_j = telemetry.energy_j()
    calls, elapsed_s, readings = phase(elapsed_s / calls)
    after_j = telemetry.energy_j()
    found = {"sustained_time_s": elapsed_s / calls}
    if before_j is not None and after_j is not None:
        found["sustained_power_w"] = (after_j - before_j) / elapsed_s
    names = dict.fromkeys(name for reading in readings for name in reading)
    return found | {name: fmean(x[name] for x in readings if name in x) for name in names}
