"""Who is sampled when, and when sampling stops. Knows nothing of devices."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from gpuperf.core.timing import Sample, StoppingRule

Now = Callable[[], float]

_TURN_SAMPLES = 3
_TURN_S = 0.01
_MOST_SPOILT_IN_A_ROW = 10


class ClockWatch:
    """Keeps one contender from paying for another's heat, by waiting for the clock to return.

    After a heavy load a card can also overshoot its highest rated clock for a moment, which
    would flatter the next contender. That is waited out too.
    """

    TOLERANCE = 0.01
    STEADY_S = 0.05  # A capped clock bounces, so one good reading proves little.
    WAIT_S = 2.0
    PATIENCE_S = 10.0  # for all waits of a job

    def __init__(
        self,
        read_mhz: Callable[[], float | None],
        rated_mhz: float | None = None,
        now: Now = time.monotonic,
    ) -> None:
        self._read_mhz, self._rated_mhz, self._now = read_mhz, rated_mhz or math.inf, now
        self._patience_s = self.PATIENCE_S
        self._unsettled = False
        self.best_mhz = self._expected_mhz = min(self._steady_reading(), self._rated_mhz)

    def _steady_reading(self) -> float:
        return sorted(self._read_mhz() or 0.0 for _ in range(3))[1]

    def _is_off(self, clock_mhz: float | None) -> bool:
        low, high = (
            self._expected_mhz * (1 - self.TOLERANCE),
            self._rated_mhz * (1 + self.TOLERANCE),
        )
        return clock_mhz is not None and not low <= clock_mhz <= high

    def accepts(self, sample: Sample) -> bool:
        """By the clock that it began at. A dip during the sample is the contender's own doing."""
        self._unsettled = self._is_off(sample.clock_mhz)
        return self._patience_s <= 0 or not self._unsettled

    def wait(self) -> None:
        if self._patience_s <= 0 or not (self._unsettled or self._is_off(self._read_mhz())):
            return
        began = off_at = self._now()
        while (now := self._now()) - off_at < self.STEADY_S and now - began < self.WAIT_S:
            if self._is_off(self._read_mhz()):
                off_at = self._now()
        self._unsettled = False
        self._patience_s -= now - began
        # Either it has come back, or this is the card's clock from now on.
        clock_mhz = self._steady_reading()
        if now - began >= self.WAIT_S:
            self._rated_mhz = max(self._rated_mhz, clock_mhz)
        self._expected_mhz = min(clock_mhz, self._rated_mhz)
        self.best_mhz = max(self.best_mhz, self._expected_mhz)


@dataclass
class Series:
    """The samples of one row. `take` returns None for a spoilt sample."""

    take: Callable[[], Sample | None]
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


def take_turns(
    series: Sequence[Series], rule: StoppingRule, watch: ClockWatch, now: Now = time.monotonic
) -> None:
    """Sample in short rounds until every series is finished, so that drift hits all alike."""
    unfinished = list(series)
    while unfinished:
        for one in unfinished:
            _take_turn(one, watch, now)
        unfinished = [
            one
            for one in unfinished
            if not (one.abandoned or rule.satisfied(one.times_s, one.spent_s))
        ]
        # Nobody always follows the same neighbour.
        unfinished.reverse()


def _take_turn(series: Series, watch: ClockWatch, now: Now) -> None:
    spent_before_s = series.spent_s
    for _ in range(_TURN_SAMPLES):
        watch.wait()
        began = now()
        sample = series.take()
        series.spent_s += now() - began
        series.spoilt_in_a_row = 0 if sample else series.spoilt_in_a_row + 1
        if sample and watch.accepts(sample):
            series.samples.append(sample)
            series.on_kept()
        if series.spent_s - spent_before_s >= _TURN_S:
            return
