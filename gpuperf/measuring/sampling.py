"""Who is sampled when, and when sampling stops. Knows nothing of devices."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

from gpuperf.core.timing import Sample, StoppingRule

Now = Callable[[], float]

_TURN_SAMPLES = 3
_TURN_S = 0.01
# Another contender's turn evicts a call's code and data from the host's caches. The host's clock
# sees that: the next call takes tens of microseconds longer, and the few after it a little.
_HOST_TURN_SAMPLES = 10
_LONGEST_WARM_UP_S = _TURN_S / 3  # A longer call hides the cost, and has no samples to spare.
_MOST_SPOILT_IN_A_ROW = 10
_HEAT_SAMPLES, _FINALISTS, _CLEAR_LOSS = 3, 4, 1.05


@dataclass
class Clock:
    """What is known of the device's clock at one point. It goes from worker to worker."""

    expected_mhz: float = 0.0  # at first, that of the point before
    best_mhz: float = 0.0
    rated_mhz: float = 0.0
    waited_s: float = 0.0
    unsettled: bool = False


class ClockWatch:
    """Keeps one contender from paying for another's heat, by waiting for the clock to return.

    After a heavy load a card can also overshoot its highest rated clock for a moment, which
    would flatter the next contender. That is waited out too.
    """

    TOLERANCE = 0.01
    STEADY_S = 0.05  # A capped clock bounces, so one good reading proves little.
    WAIT_S = 2.0
    PATIENCE_S = 10.0  # for all waits of a point

    def __init__(
        self,
        read_mhz: Callable[[], float | None],
        rated_mhz: float | None = None,
        now: Now = time.monotonic,
        clock: Clock | None = None,
    ) -> None:
        self._read_mhz, self._now, self.clock = read_mhz, now, clock or Clock()
        if not self.clock.rated_mhz:
            self.clock.rated_mhz = rated_mhz or math.inf
            self._expect(max(self._steady_reading(), self.clock.expected_mhz))

    def _steady_reading(self) -> float:
        return sorted(self._read_mhz() or 0.0 for _ in range(3))[1]

    def _expect(self, clock_mhz: float) -> None:
        self.clock.expected_mhz = min(clock_mhz, self.clock.rated_mhz)
        self.clock.best_mhz = max(self.clock.best_mhz, self.clock.expected_mhz)

    def _is_off(self, clock_mhz: float | None) -> bool:
        low = self.clock.expected_mhz * (1 - self.TOLERANCE)
        high = self.clock.rated_mhz * (1 + self.TOLERANCE)
        return clock_mhz is not None and not low <= clock_mhz <= high

    def accepts(self, sample: Sample) -> bool:
        """By the clock that it began at. A dip during the sample is the contender's own doing."""
        self.clock.unsettled = self._is_off(sample.clock_mhz)
        if not self.clock.unsettled:
            self._follow_a_rise(sample.clock_mhz)
        return self.clock.waited_s >= self.PATIENCE_S or not self.clock.unsettled

    def _follow_a_rise(self, clock_mhz: float | None) -> None:
        """So that the rows which were sampled before it are flagged."""
        if clock_mhz and clock_mhz > self.clock.expected_mhz * (1 + self.TOLERANCE):
            self._expect(max(self._steady_reading(), self.clock.expected_mhz))

    def wait(self) -> None:
        clock, clock_mhz = self.clock, self._read_mhz()
        if clock.waited_s >= self.PATIENCE_S or not (clock.unsettled or self._is_off(clock_mhz)):
            self._follow_a_rise(clock_mhz)
            return
        began = off_at = self._now()
        while (now := self._now()) - off_at < self.STEADY_S and now - began < self.WAIT_S:
            if self._is_off(self._read_mhz()):
                off_at = self._now()
        clock.unsettled = False
        clock.waited_s += now - began
        # Either it has come back, or this is the card's clock from now on.
        clock_mhz = self._steady_reading()
        if now - began >= self.WAIT_S:
            clock.rated_mhz = max(clock.rated_mhz, clock_mhz)
        self._expect(clock_mhz)


@dataclass(eq=False)
class Series:
    """The samples of one row. `take` returns None for a spoilt sample."""

    take: Callable[[], Sample | None]
    is_host_timed: bool = False
    on_kept: Callable[[], None] = lambda: None
    samples: list[Sample] = field(default_factory=list)
    spent_s: float = 0.0
    spoilt_in_a_row: int = 0

    @property
    def times_s(self) -> list[float]:
        return [sample.time_s for sample in self.samples]

    @property
    def abandoned(self) -> bool:
        return self.spoilt_in_a_row >= _MOST_SPOILT_IN_A_ROW


def take_round(
    series: Sequence[Series], rule: StoppingRule, watch: ClockWatch, now: Now = time.monotonic
) -> list[Series]:
    """A short turn for each, so that drift hits all alike. Returns those of the next round."""
    for one in series:
        _take_turn(one, watch, now)
    # Reversed, so that nobody always follows the same neighbour.
    return [x for x in series[::-1] if not (x.abandoned or rule.satisfied(x.times_s, x.spent_s))]


def race(
    series: Sequence[Series], rule: StoppingRule, watch: ClockWatch, now: Now = time.monotonic
) -> Series | None:
    """The fastest. Every few samples the clear losers leave, and at least the slower half."""
    left, unfinished, needed = list(series), list(series), _HEAT_SAMPLES
    while unfinished:
        unfinished = take_round(unfinished, rule, watch, now)
        if all(len(one.samples) >= needed for one in unfinished):
            left = sorted((x for x in left if not x.abandoned), key=lambda x: median(x.times_s))
            near_s = _CLEAR_LOSS * median(left[0].times_s) if left else 0
            near = [one for one in left if min(one.times_s) <= near_s]
            left, needed = near[: max(_FINALISTS, len(left) // 2)], needed + _HEAT_SAMPLES
            unfinished = [one for one in unfinished if one in left and len(left) > 1]
    return left[0] if left else None


def _take_turn(series: Series, watch: ClockWatch, now: Now) -> None:
    turn_s = 0.0
    for call in range(1 + _HOST_TURN_SAMPLES if series.is_host_timed else _TURN_SAMPLES):
        watch.wait()
        began = now()
        sample = series.take()
        took_s = now() - began
        turn_s += took_s
        series.spent_s += took_s
        series.spoilt_in_a_row = 0 if sample else series.spoilt_in_a_row + 1
        is_warm_up = series.is_host_timed and call == 0 and took_s < _LONGEST_WARM_UP_S
        if sample and watch.accepts(sample) and not is_warm_up:
            series.samples.append(sample)
            series.on_kept()
        if turn_s >= _TURN_S:
            return
