"""How an array lies in memory."""

from typing import NamedTuple

from gpuperf.core.device import Array


class View(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements

    @classmethod
    def of(cls, x: Array) -> "View":
        return cls(x.shape, tuple(stride // x.itemsize for stride in x.strides))

    def with_axis(self, place: int) -> "View":
        """One of length 1, which then has this negative index."""
        at = len(self.shape) + 1 + place
        shape, strides = self
        return View((*shape[:at], 1, *shape[at:]), (*strides[:at], 0, *strides[at:]))

    @property
    def transposed(self) -> "View":
        return View(*((*x[:-2], x[-1], x[-2]) for x in self))

    @property
    def column_major(self) -> bool:
        return self.shape[-2] <= 1 or self.strides[-2] == 1

    @property
    def has_unit_stride(self) -> bool:
        """A vector is a matrix of one row, whose columns may be any distance apart."""
        return len(self.shape) < 2 or self.column_major or self.transposed.column_major

    @property
    def leading_dimension(self) -> int:
        """Of column-major matrices."""
        return self.strides[-1] if self.shape[-1] > 1 else self.shape[-2]

    @property
    def span(self) -> tuple[int, int]:
        """From the first element: its lowest, and one past its highest."""
        steps = [(side - 1) * stride for side, stride in zip(*self, strict=True)]
        return sum(min(step, 0) for step in steps), sum(max(step, 0) for step in steps) + 1

    @property
    def overlaps_itself(self) -> bool:
        reach = 1
        for stride, side in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if side > 1 and stride < reach:
                return True
            reach += stride * (side - 1)
        return False
