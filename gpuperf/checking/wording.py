"""Where an answer is wrong, in words."""

from dataclasses import dataclass
from math import prod

import numpy as np

from gpuperf.checking.arrays import Library
from gpuperf.core.device import Array
from gpuperf.core.values import apart


def output_names(count: int) -> list[str]:
    return ["out"] if count == 1 else [f"out{index}" for index in range(count)]


@dataclass(frozen=True)
class Span:
    """Elements of an output that follow each other in row-major order."""

    library: Library
    name: str
    shape: tuple[int, ...]  # of the whole output
    start: int = 0

    def region(self, bad: Array, worst: int | None = None) -> str:
        """Such as "3 of 4096 elements of out, the worst at [17, 11]"."""
        which, at = (
            ("first", self.library.place_of_largest(bad)) if worst is None else ("worst", worst)
        )
        place = [int(x) for x in np.unravel_index(self.start + at, self.shape)]
        size = prod(bad.shape)
        among = f"{size} elements" + " in one part" * (size < prod(self.shape))
        return f"{int(bad.sum())} of {among} of {self.name}" + f", the {which} at {place}" * bool(
            place
        )

    def values(self, bad: Array, got: Array, answer: Array, worst: int | None = None) -> str:
        at = self.library.place_of_largest(bad) if worst is None else worst
        found, right = apart(got.reshape(-1)[at].item(), answer.reshape(-1)[at].item())
        return f"{self.region(bad, worst)}, which is {found} and should be {right}"
