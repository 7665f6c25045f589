"""The steps of each part of a CholeskyQR, in their order. Needs no GPU.

Products between panels go to cuBLAS, which is at the limit on those.
"""

from collections.abc import Iterator

from gpuperf.linalg import placeholders
from gpuperf.linalg.cholesky.launches import TALLY_BYTES, CholeskyLaunches
from gpuperf.linalg.cholesky.passes import DITHERED_PASS, rule
from gpuperf.linalg.gemm.product import Matrices, Product, ceil_div
from gpuperf.linalg.steps import Copy, Fill, Step

PLACEHOLDERS = A, Q, R, TAU, VERDICT, SCRATCH = placeholders.addresses([0] * 6)
_PENDING_BYTE = 0xFF  # See linalg/cholesky/handover.cuh.


class CholeskySchedule:
    """For column-major arrays without gaps. `in_place` says that A is where Q goes."""

    def __init__(self, plan: CholeskyLaunches, in_place: bool) -> None:
        self._plan, self._a = plan, Q if in_place else A
        addresses = [SCRATCH]
        for size in (plan.partial_bytes, *[plan.square_bytes] * 4, TALLY_BYTES):
            addresses.append(addresses[-1] + ceil_div(size, 256) * 256)
        # The product of the factors so far goes back and forth between the two totals.
        self._partials, self._gram, self._latest, *self._totals, self._tally, end = addresses
        self.scratch_bytes = end - SCRATCH

    def judge(self, index: int) -> Iterator[Step]:
        plan, (x, r) = self._plan, self._places(index)
        if not index:
            yield Fill(self._tally, 0, TALLY_BYTES)
        if not (summed := index > 0 and self._fuses(index - 1)):
            yield plan.gram(x, self._partials)
        for panel in plan.panels[1:]:
            g = Matrices(self._gram + panel.start * plan.item_bytes, 8 * plan.blocks)
            factors = self._columns(x, panel), Matrices(x, plan.m)
            yield Product(plan.dtype, len(panel), panel.start, plan.m, "CN", *factors, g)
        yield plan.judge(self._partials, summed, self._gram, r, rule(index), self._tally, VERDICT)

    def factor(self, index: int) -> Iterator[Step]:
        yield self._plan.cholesky(self._gram, self._places(index)[1], self._tally)

    def apply(self, index: int, last: bool) -> Iterator[Step]:
        plan, (x, r) = self._plan, self._places(index)
        if self._fuses(index) and not last:
            yield plan.gram(x, self._partials, Q, r, solves=True)
        else:
            yield from self._solve(x, Q, r, refine=not last)
        if index:
            earlier, total = self._totals[(index - 1) % 2], self._totals[index % 2]
            yield plan.chain(r, earlier, R if last else total, upright=last)

    def dither(self) -> Iterator[Step]:
        yield self._plan.dither(Q)

    def rebuild(self) -> Iterator[Step]:
        plan, (lower, upper) = self._plan, self._totals
        yield from self._signed_lu()
        yield from self._solve(Q, self._a, upper, refine=True)
        yield from plan.reflectors(lower, upper, R, self._a, self._partials, TAU)

    def sign(self) -> Iterator[Step]:
        yield from self._signed_lu()
        yield self._plan.signs(self._totals[1], Q, R, VERDICT)

    def _signed_lu(self) -> Iterator[Step]:
        lower, upper = self._totals
        yield Fill(lower, _PENDING_BYTE, upper - lower + self._plan.square_bytes)
        yield self._plan.signed_lu(Q, lower, upper, self._tally)

    def _places(self, index: int) -> tuple[int, int]:
        """Of the pass's X and of its factor."""
        return (Q, self._latest) if index else (self._a, self._totals[0])

    def _fuses(self, index: int) -> bool:
        return self._plan.fuses and index != DITHERED_PASS

    def _columns(self, x: int, panel: range) -> Matrices:
        return Matrices(self._plan.tall(x, panel).data.value, self._plan.m)

    def _solve(self, a: int, x: int, r: int, refine: bool) -> Iterator[Step]:
        plan = self._plan
        first, *later = plan.panels
        yield plan.solve(a, x, r, first, refine)
        if later and a != x:
            start, stop = (columns * plan.m * plan.item_bytes for columns in (first.stop, plan.n))
            yield Copy(x + start, a + start, stop - start)
        for panel in later:
            above = Matrices(r + panel.start * plan.item_bytes, 8 * plan.blocks)
            matrices = Matrices(x, plan.m), above, self._columns(x, panel)
            sizes = plan.m, len(panel), panel.start
            yield Product(plan.dtype, *sizes, "NT", *matrices, alpha=-1, beta=1)
            yield plan.solve(x, x, r, panel, refine)
