"""The steps of an explicit CholeskyQR of a tall matrix with several panels. Needs no GPU.

A panel's own Q stands for its reflectors, so none are found. With E the identity's first columns,
D unitary, W = E D - Q and K the square top of W, the unitary H = I - W (K^-1 D)^H W^H takes E D to
Q. That is Yamamoto's basis-kernel form. It takes 3mn^2 to 4mn^2 flops, and reflectors up to 5mn^2.

D is LAPACK's signs, which makes H the product of its reflectors, unless K^-1 is then large.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from gpuperf.linalg.cholesky.launches import CholeskyPanel
from gpuperf.linalg.cholesky.schedule import LEAST_ASPECT, CholeskySchedule
from gpuperf.linalg.gemm.product import ceil_div
from gpuperf.linalg.householder.launches import ABSENT, Stack
from gpuperf.linalg.householder.schedule import SCRATCH, R
from gpuperf.linalg.householder.shapes import WIDEST
from gpuperf.linalg.steps import Clear, Copy, Step


def cholesky_schedule(*arguments: Any, **options: Any) -> CholeskySchedule:
    """Takes a CholeskySchedule's fields."""
    by_bases = BasisSchedule(*arguments, **options)
    return by_bases if by_bases.applies else CholeskySchedule(*arguments, **options)


@dataclass(frozen=True)
class BasisSchedule(CholeskySchedule):
    @property
    def applies(self) -> bool:
        is_tall = self.strides is not None and self.m >= LEAST_ASPECT * self.n
        return is_tall and len(self._blocks) > 1 and len(self._blocks[0]) > WIDEST

    def _steps(self) -> Iterator[Step]:
        q, r, size = self._q, self._r, self._item_bytes
        rest, source = (x.at(0, self._blocks[0].stop) for x in (q, self._source))
        end = q.at(0, 0, self.members).address
        yield Copy(rest.address, source.address, end - rest.address)
        yield Clear(R, self.members * r.stride * size)
        for block in self._blocks:
            given, factor, basis = (
                x.at(block.start, block.start) for x in (q if block.start else self._source, r, q)
            )
            yield self._panel((given, factor, ABSENT, ABSENT, basis), block, 0, explicit=True)
            if block.stop < self.n:
                yield from self._forward(block)
        for block in reversed(self._blocks[:-1]):
            yield from self._backward(block)

    def _forward(self, block: range) -> Iterator[Step]:
        """Applies H^H to the later columns C. Their part of R is S = Q^H C."""
        (first, stop), q = (block.start, block.stop), self._q
        top, turned, inverse, z = self._small(block)
        basis, c, s = q.at(first, first), q.at(first, stop), self._r.at(first, stop)
        sizes = len(block), self.n - stop, len(block)
        panel, stacks = self._cholesky(block), (basis, top, turned, inverse)
        yield panel.inversion(*stacks)
        yield panel.repair(*stacks, z, tally=SCRATCH + self.tally_offset)
        yield from self._sum((*sizes[:2], self.m - first), basis, c, target=s)
        yield self._multiply("NN", sizes, turned, s, z)
        yield self._subtract("NN", sizes, inverse, c, z)
        yield self._below(block, z)

    def _backward(self, block: range) -> Iterator[Step]:
        """Applies H to the later columns of Q, whose rows count as zero down to the block's end."""
        (first, stop), q = (block.start, block.stop), self._q
        top, turned, _, z = self._small(block)
        sizes = len(block), self.n - stop, len(block)
        sums, below = self._parts(*sizes[:2]), (q.at(stop, x) for x in (first, stop))
        yield from self._sum((*sizes[:2], self.m - stop), *below, target=sums)
        yield self._multiply("CN", sizes, turned, sums, z)
        yield self._multiply("NN", sizes, top, z, q.at(first, stop))
        yield self._below(block, z)

    def _below(self, block: range, z: Stack) -> Step:
        basis, later = (self._q.at(block.stop, x) for x in (block.start, block.stop))
        sizes = self.m - block.stop, self.n - block.stop, len(block)
        return self._subtract("NN", sizes, basis, z, later)

    def _small(self, block: range) -> Iterator[Stack]:
        """Its K, K^-1 D and K^-1, and room for the factor that multiplies Q."""
        for index in range(4):
            address = SCRATCH + index * self._factor_bytes // 2
            yield self._dense(address, self._widest, self.n).at(0, block.start)

    @property
    def _factor_bytes(self) -> int:
        """In place of V and of Y, two of those."""
        return 2 * ceil_div(self.members * self._widest * self.n * self._item_bytes, 256) * 256

    def _cholesky(self, run: range) -> CholeskyPanel:
        return replace(super()._cholesky(run), is_basis=run.stop < self.n)

    def _is_tall(self, first: int) -> bool:
        return True

    def _vendor_width(self, first: int) -> int:
        return 0

    @property
    def _has_narrow_panels(self) -> bool:
        return False

    @property
    def _copies(self) -> bool:
        """Its first panel reads the input."""
        return False
