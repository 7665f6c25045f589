"""A stack of systems as the planners take it. `Operand` mirrors that of operand.cuh."""

import ctypes
from dataclasses import dataclass
from pathlib import Path

from gpuperf.backends.cuda.plan import Hardware, Source
from gpuperf.linalg import placeholders
from gpuperf.linalg.fp64 import wide_bytes
from gpuperf.linalg.householder.launches import TYPES
from gpuperf.linalg.placeholders import Address

FOLDER = Path(__file__).parent
PLACEHOLDERS = A, B, X, SCRATCH, WORK, Q, R, DOUBT = placeholders.addresses([0] * 8)
HOPPER = Hardware(90, 132, 228 << 10)
Strides = tuple[int, ...]  # in elements, to the next member, row and column


class Operand(ctypes.Structure):
    _fields_ = (
        ("data", Address),
        *((name, ctypes.c_int64) for name in ("member", "row", "col")),
        *((name, ctypes.c_int) for name in ("is_callers", "conjugates")),
    )


@dataclass(frozen=True)
class Systems:
    """A is m x n and b is m x k. x is row-major without gaps."""

    hardware: Hardware
    dtype: str
    members: int
    m: int
    n: int
    k: int
    a_strides: Strides
    b_strides: Strides
    rcond: float

    @property
    def is_wide(self) -> bool:
        return self.m < self.n

    @property
    def short(self) -> int:
        return min(self.m, self.n)

    @property
    def long(self) -> int:
        return max(self.m, self.n)

    @property
    def tall(self) -> Operand:
        """A, or its adjoint if it is wide."""
        member, row, col = self.a_strides
        return Operand(A, member, *((col, row) if self.is_wide else (row, col)), True, self.is_wide)

    @property
    def b(self) -> Operand:
        return Operand(B, *self.b_strides, True)

    @property
    def x(self) -> Operand:
        return Operand(X, self.n * self.k, self.k, 1, True)

    def dense(self, address: int, rows: int, cols: int, first_col: int = 0) -> Operand:
        """Column-major in double precision, from one of its columns on."""
        return Operand(address + first_col * rows * wide_bytes(self.dtype), rows * cols, 1, rows)

    def source(self, file: str, kernel: str) -> Source:
        return Source(FOLDER / file, f"{kernel}<{TYPES[self.dtype]}>")
