"""The steps before and after a blocked QR, for linalg/least_squares/blocked.cu. Needs no GPU.

The tall one of A and its adjoint is copied to WORK, in double precision. Where Q is not needed, b
goes beside it, and the R of both holds Q^H b.
"""

from collections.abc import Iterator
from ctypes import c_double, c_int
from dataclasses import dataclass

from gpuperf.backends.cuda.plan import Kernel, Launch
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import DTYPES
from gpuperf.linalg.cholesky.schedule import is_one_panel
from gpuperf.linalg.fp64 import wide_bytes
from gpuperf.linalg.gemm.product import LONGEST_SIDE, Matrices, Product, ceil_div
from gpuperf.linalg.least_squares.systems import (
    DOUBT,
    SCRATCH,
    WORK,
    Operand,
    Q,
    R,
    Systems,
)
from gpuperf.linalg.placeholders import Address
from gpuperf.linalg.steps import Step

_COPIED, _MOST_ACROSS, _HELD, _PROBING_BLOCKS = 2048, 32, 4, 2
_OTHER_BYTES = 20 << 10  # of a block's shared memory: the kernel's own arrays, and the driver's


@dataclass(frozen=True)
class Blocked(Systems):
    by_cholesky: bool

    def __post_init__(self) -> None:
        if self._held_bytes > self._most_bytes or self.members * self.k > LONGEST_SIDE:
            raise Unsupported("a block's shared memory does not hold four columns of x")

    @property
    def is_one_panel(self) -> bool:
        return self.by_cholesky and is_one_panel(self.hardware, self.double, self.long, self.short)

    @property
    def forms_q(self) -> bool:
        """Many columns of b cost less by a product than as part of the QR. So does one, where
        CholeskyQR gives Q in one launch."""
        return self.is_one_panel or self.is_wide or self.k > self.n + 8

    @property
    def double(self) -> str:
        return "complex128" if DTYPES[self.dtype].is_complex else "float64"

    @property
    def work_columns(self) -> int:
        return self.short + (0 if self.forms_q else self.k)

    @property
    def scratch_bytes(self) -> int:
        """For k columns of either side."""
        return self.forms_q * self.members * (self.m + self.n) * self.k * wide_bytes(self.dtype)

    def before(self) -> Iterator[Step]:
        work = WORK, self.long, self.work_columns
        yield self._copy(self.tall, self.dense(*work), self.short)
        if not self.forms_q:
            yield self._copy(self.b, self.dense(*work, self.n), self.k)

    def after(self) -> Iterator[Step]:
        long, short, k = self.long, self.short, self.k
        if not self.forms_q:
            work = WORK, long, self.work_columns
            yield self._substitute(self.dense(*work), self.dense(*work, short), self.x)
            return
        q, r = self.dense(Q, long, short), self.dense(R, short, short)
        longer = self.dense(SCRATCH, long, k)
        shorter = self.dense(SCRATCH + self.members * long * k * wide_bytes(self.dtype), short, k)
        if self.is_wide:
            # R^H is upper triangular too, with its rows and columns in reverse.
            last = R + (short * short - 1) * wide_bytes(self.dtype)
            turned = Operand(last, r.member, -short, -1, False, True)
            yield self._substitute(turned, self._reversed(self.b), self._reversed(shorter))
            yield self._product("NN", (long, k, short), q, shorter, longer)
            yield self._copy(longer, self.x, k)
        else:
            yield self._copy(self.b, longer, k)
            yield self._product("CN", (short, k, long), q, longer, shorter)
            yield self._substitute(r, shorter, self.x)

    def _reversed(self, x: Operand) -> Operand:
        item_bytes = DTYPES[self.dtype].item_bytes if x.is_callers else wide_bytes(self.dtype)
        last = x.data.value + (self.short - 1) * x.row * item_bytes
        return Operand(last, x.member, -x.row, x.col, x.is_callers)

    def _product(self, trans: str, sizes: tuple[int, int, int], *three: Operand) -> Product:
        a, b, c = (Matrices(x.data.value, x.col, x.member) for x in three)
        return Product(self.double, *sizes, trans, a, b, c, self.members)

    def _copy(self, source: Operand, target: Operand, cols: int) -> Launch:
        width = min(cols, _MOST_ACROSS)
        down, across = ceil_div(self.long, _COPIED // width), ceil_div(cols, width)
        arguments = source, target, *map(c_int, (self.long, cols, down, across))
        kernel = Kernel(self.source("blocked.cu", "copy"), 256)
        return Launch(kernel, self.members * down * across, 0, arguments)

    def _substitute(self, r: Operand, c: Operand, x: Operand) -> Launch:
        sizes = c_int(self.short), c_int(self.k), c_double(self.rcond)
        threads = 32 * min(16, max(_HELD, ceil_div(self.short, 32)))
        kernel = Kernel(self.source("blocked.cu", "substitute"), threads, self._most_bytes)
        blocks = self.members * (_PROBING_BLOCKS + ceil_div(self.k, _HELD))
        return Launch(kernel, blocks, self._held_bytes, (r, c, x, *sizes, Address(DOUBT)))

    @property
    def _held_bytes(self) -> int:
        return (self.short | 1) * _HELD * wide_bytes(self.dtype)

    @property
    def _most_bytes(self) -> int:
        return self.hardware.sm_shared_bytes - _OTHER_BYTES
