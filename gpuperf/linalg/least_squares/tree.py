"""The launches of linalg/least_squares/tree.cu for a stack of systems. Needs no GPU."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from gpuperf.backends.cuda.plan import Hardware, Kernel, Launch
from gpuperf.core.errors import Unsupported
from gpuperf.linalg.fp64 import wide_bytes
from gpuperf.linalg.gemm.product import LONGEST_SIDE, ceil_div
from gpuperf.linalg.least_squares.systems import HOPPER, SCRATCH, Operand, Systems
from gpuperf.linalg.placeholders import Address

_REDUCE, _SOLVE, _EXPAND = range(3)
_MOST_SIDE, _MOST_COLUMNS = 128, 256
_OTHER_BYTES = 6 << 10  # of a block's shared memory: the kernel's own arrays, and the driver's


class _Level(ctypes.Structure):
    _fields_ = (
        *((name, Operand) for name in ("a", "b", "out")),
        *((name, Address) for name in ("given_exponents", "exponents")),
        ("rcond", ctypes.c_double),
        *((name, ctypes.c_int) for name in ("rows", "piece_rows", "pieces", "n", "k")),
        *((name, ctypes.c_int) for name in ("step", "is_wide")),
    )


def most_rows(dtype: str, columns: int, hardware: Hardware = HOPPER) -> int:
    """That a block holds. Columns lie an odd number of elements apart."""
    return (hardware.sm_shared_bytes - _OTHER_BYTES) // (columns * wide_bytes(dtype)) - 1


def takes(dtype: str, m: int, n: int, k: int, hardware: Hardware = HOPPER) -> bool:
    short, long = min(m, n), max(m, n)
    fits = most_rows(dtype, short + k, hardware) >= min(long, 2 * short)
    return fits and short <= _MOST_SIDE and short + k <= _MOST_COLUMNS and long <= LONGEST_SIDE


@dataclass(frozen=True)
class Tree(Systems):
    def __post_init__(self) -> None:
        if not takes(self.dtype, self.m, self.n, self.k, self.hardware):
            raise Unsupported("a block's shared memory does not hold enough of it")
        if self.members * self._levels[0][2] > LONGEST_SIDE:
            raise Unsupported(f"it takes at most {LONGEST_SIDE} pieces")

    @property
    def scratch_bytes(self) -> int:
        return self._starts[-1] - SCRATCH

    def steps(self) -> Iterator[Launch]:
        top, given, b, x = len(self._levels) - 1, self.tall, self.b, self.x
        matrices = [given, *(self._triangles(level, 0) for level in range(top))]
        # What goes up beside a tall A's triangles, and comes down beside a wide one's.
        sides = [self._triangles(level, self.short) for level in range(top + 1)]
        for level in range(top):
            beside = sides[level - 1] if level else b
            yield self._launch(level, _REDUCE, matrices[level], beside, matrices[level + 1])
        if not self.is_wide:
            yield self._launch(top, _SOLVE, matrices[top], sides[top - 1] if top else b, x)
            return
        yield self._launch(top, _SOLVE, matrices[top], b, sides[top])
        for level in range(top, -1, -1):
            out = sides[level - 1] if level else x
            yield self._launch(level, _EXPAND, matrices[level], sides[level], out)

    def _launch(self, level: int, step: int, *operands: Operand) -> Launch:
        (rows, piece_rows, pieces), columns = self._levels[level], self.short + self.k
        exponents = self._exponents(level - 1) if level else 0, self._exponents(level)
        sizes = rows, piece_rows, pieces, self.short, self.k
        argument = _Level(*operands, *exponents, self.rcond, *sizes, step, self.is_wide)
        # A warp takes a column. Where blocks are many, fewer warps leave none idle.
        is_crowded = self.members * pieces > 4 * self.hardware.sm_count
        least, wanted = (1, ceil_div(columns, 2)) if is_crowded else (4, columns)
        warps = min(32, max(least, wanted, piece_rows // 128))
        most_bytes = self.hardware.sm_shared_bytes - _OTHER_BYTES
        kernel = Kernel(self.source("tree.cu", "tree"), 32 * warps, most_bytes)
        shared_bytes = (piece_rows | 1) * columns * wide_bytes(self.dtype)
        return Launch(kernel, self.members * pieces, shared_bytes, [argument])

    @cached_property
    def _levels(self) -> list[tuple[int, int, int]]:
        """From the bottom: the rows, those of a piece, and the pieces."""
        n, rows, found = self.short, self.long, []
        # A longer piece keeps its few warps busy for longer than another launch takes.
        most = min(most_rows(self.dtype, n + self.k, self.hardware), 1024)
        while rows > most:
            pieces = ceil_div(rows, most)
            found.append((rows, piece_rows := ceil_div(rows, pieces), ceil_div(rows, piece_rows)))
            rows = found[-1][2] * n
        return [*found, (rows, rows, 1)]

    @cached_property
    def _starts(self) -> list[int]:
        """Of each level's triangles, and then of its exponents."""
        starts, columns = [SCRATCH], self.short + self.k
        is_needed = len(self._levels) > 1 or self.is_wide
        for *_, pieces in self._levels:
            for size in (self.short * wide_bytes(self.dtype), 4):
                size_bytes = is_needed * self.members * pieces * columns * size
                starts.append(starts[-1] + ceil_div(size_bytes, 256) * 256)
        return starts

    def _triangles(self, level: int, column: int) -> Operand:
        """From this column on. Those of a member's pieces lie one under the other."""
        rows = self._levels[level][2] * self.short
        return self.dense(self._starts[2 * level], rows, self.short + self.k, column)

    def _exponents(self, level: int) -> int:
        return self._starts[2 * level + 1]
