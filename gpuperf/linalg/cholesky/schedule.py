"""The steps of a CholeskyQR, in their order. Needs no GPU.

A tall matrix of up to 128 columns is one launch. Any other is a blocked Householder QR, whose
panels that launch turns into reflectors for as long as they are tall. bases.py has a shorter way
to the Q of a tall one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf

from gpuperf.backends.cuda.plan import Hardware, Launch
from gpuperf.linalg.cholesky.launches import BAND, CholeskyPanel, Form, tally_bytes, widest
from gpuperf.linalg.gemm.product import ceil_div
from gpuperf.linalg.gemm.routes import is_forced_to_tf32
from gpuperf.linalg.householder.launches import Stack
from gpuperf.linalg.householder.schedule import SCRATCH, A, HouseholderSchedule
from gpuperf.linalg.householder.shapes import WIDEST
from gpuperf.linalg.steps import Clear, Copy, Step

# Of rows over columns. A squarer panel needs several passes, and is Householder's.
LEAST_ASPECT = 4
# Up to these rows a panel's time goes to its small factorisations, and narrower ones cost less.
_SHORT_ROWS, _SHORT_WIDTH = 8192, 64
# But from these rows and so many members on, wide ones save more in the updates.
_WIDE_ROWS, _WIDE_MEMBERS = 1024, {"float32": 1, "float64": 4, "complex64": inf, "complex128": 4}


def is_one_panel(hardware: Hardware, dtype: str, m: int, n: int) -> bool:
    """Then the factorisation is one launch, and Q may take A's place."""
    return m >= LEAST_ASPECT * n and n <= widest(hardware, dtype)


@dataclass(frozen=True)
class CholeskySchedule(HouseholderSchedule):
    """Every array has column-major members and no gaps."""

    signs: bool = False  # whether explicit factors must have LAPACK's

    @cached_property
    def tally_offset(self) -> int:
        """In the scratch, of the count of passes. Then comes whether a sign is in doubt."""
        return ceil_div(super().scratch_bytes, 256) * 256

    @property
    def scratch_bytes(self) -> int:
        parts = (
            range(first, min(first + self._widest, block.stop))
            for block in self._blocks
            for first in block[:: self._widest]
        )
        panels = (self._cholesky(run).scratch_bytes for run in parts if self._is_tall(run.start))
        return self.tally_offset + tally_bytes(self.hardware) + max(panels, default=0)

    def steps(self) -> Iterator[Step]:
        yield Clear(SCRATCH + self.tally_offset, tally_bytes(self.hardware))
        yield from self._steps()

    def _steps(self) -> Iterator[Step]:
        if self._copies:
            yield Copy(self._work.address, A, self.members * self.m * self.n * self._item_bytes)
        yield from super().steps()

    def _panel(self, stacks: tuple[Stack, ...], run: range, above: int, explicit: bool) -> Launch:
        if not self._is_tall(run.start):
            return super()._panel(stacks, run, above, explicit)
        form = (Form.SIGNED if self.signs else Form.POSITIVE) if explicit else Form.REFLECTORS
        return self._cholesky(run).launch(stacks, above, form, SCRATCH + self.tally_offset)

    def _whole(self, first: int) -> list[Launch]:
        return [] if self._is_tall(first) else super()._whole(first)

    def _widths(self, run: range) -> tuple[int, ...]:
        return (self._widest,) if self._is_tall(run.start) else super()._widths(run)

    def _block_width(self, first: int) -> int:
        if not self._is_tall(first):
            return WIDEST
        left = self._side - first
        even = min(left, BAND * ceil_div(left, BAND * ceil_div(left, self._widest)))
        return vendors if (vendors := self._vendor_width(first)) > self._widest else even

    def _is_tall(self, first: int) -> bool:
        """Whether a panel from this column on is, at its widest."""
        return self.m - first >= LEAST_ASPECT * min(self._widest, self._side)

    def _cholesky(self, run: range) -> CholeskyPanel:
        return CholeskyPanel(self.hardware, self.dtype, self.members, self.m - run.start, len(run))

    @cached_property
    def _widest(self) -> int:
        most = widest(self.hardware, self.dtype)
        if is_one_panel(self.hardware, self.dtype, self.m, self.n):
            return most
        if is_forced_to_tf32(self.dtype):
            return WIDEST
        return min(most, _SHORT_WIDTH) if self._has_narrow_panels else most

    @property
    def _has_narrow_panels(self) -> bool:
        return self.m <= _SHORT_ROWS and (
            self.m < _WIDE_ROWS or self.members < _WIDE_MEMBERS[self.dtype]
        )

    @cached_property
    def _copies(self) -> bool:
        """cuBLAS updates an array in place."""
        return bool(self.strides and self._is_tall(0) and not self._is_one_launch)

    @property
    def _source(self) -> Stack:
        return self._work if self._copies else super()._source
