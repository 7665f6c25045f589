"""A product as the kernels take it. These mirror linalg/gemm/operands.cuh."""

import ctypes
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent
ITEM_BYTES = 4


class FactorArgument(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("ld", ctypes.c_int64),
        ("lines", ctypes.c_int),
        ("k", ctypes.c_int),
    )


class ResultArgument(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("ld", ctypes.c_int64),
        ("rows", ctypes.c_int),
        ("cols", ctypes.c_int),
        ("alpha", ctypes.c_float),
        ("beta", ctypes.c_float),
    )


@dataclass(frozen=True)
class Factor:
    """A by its rows, or B by its columns."""

    pointer: int
    ld: int
    lines: int
    along_k: bool  # whether a line's elements are neighbours in memory


@dataclass(frozen=True)
class Product:
    """C = alpha * A * B + beta * C, where C is column-major."""

    a: Factor
    b: Factor
    k: int
    c_pointer: int
    ldc: int
    alpha: float = 1.0
    beta: float = 0.0

    @property
    def terms(self) -> int:
        """As in the BLAS, alpha = 0 means that A and B are not read."""
        return self.k if self.alpha else 0

    def factor_arguments(self) -> list[FactorArgument]:
        # An empty array has no address, and even a copy of no bytes should name a valid one.
        return [
            FactorArgument(x.pointer or self.c_pointer, x.ld, x.lines, self.terms)
            for x in (self.a, self.b)
        ]

    def result_argument(self) -> ResultArgument:
        shape = self.a.lines, self.b.lines
        return ResultArgument(self.c_pointer, self.ldc, *shape, self.alpha, self.beta)


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)
