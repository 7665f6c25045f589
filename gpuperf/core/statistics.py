"""The median and its distribution-free 95% interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import comb
from statistics import median

# With fewer samples, even the smallest and largest enclose the median less than 95% of the time.
FEWEST_FOR_INTERVAL = 6


@dataclass(frozen=True)
class Estimate:
    median: float
    low: float
    high: float

    @property
    def half_width(self) -> float:
        """As a share of the median."""
        return (self.high - self.low) / (2 * self.median) if self.median else 0.0


def estimate(samples: Sequence[float]) -> Estimate:
    ordered = sorted(samples)
    outside = _samples_outside(len(ordered))
    return Estimate(median(ordered), ordered[outside], ordered[-1 - outside])


@cache
def _samples_outside(count: int) -> int:
    """The most order statistics that can be cut from each end at 2.5% risk a side."""
    outside, tail = 0, 1
    while 40 * (tail := tail + comb(count, outside + 1)) <= 2**count:
        outside += 1
    return outside
