"""A product as the planners take it. The structures mirror linalg/gemm/operands.cuh."""

import ctypes
from dataclasses import dataclass
from pathlib import Path

from gpuperf.core.precision import DTYPES
from gpuperf.linalg.placeholders import Address

FOLDER = Path(__file__).parent
ITEM_BYTES = 4  # of a float
LONGEST_SIDE = 2**30  # The kernels index sides, members and tiles with an int.


class FactorArgument(ctypes.Structure):
    _fields_ = (
        ("data", Address),
        ("ld", ctypes.c_int64),
        ("lines", ctypes.c_int),
        ("k", ctypes.c_int),
    )


class ResultArgument(ctypes.Structure):
    _fields_ = (
        ("data", Address),
        ("ld", ctypes.c_int64),
        ("rows", ctypes.c_int),
        ("cols", ctypes.c_int),
        ("alpha", ctypes.c_float),
        ("beta", ctypes.c_float),
    )


@dataclass(frozen=True)
class Matrices:
    """Column-major, with distances in elements."""

    pointer: int
    ld: int
    stride: int = 0  # from one member to the next
    listed: bool = False  # The pointer is to an array of the members' addresses.


@dataclass(frozen=True)
class Product:
    """C = alpha * op(A) * op(B) + beta * C for each of `count` members."""

    dtype: str
    m: int
    n: int
    k: int
    trans: str
    a: Matrices
    b: Matrices
    c: Matrices
    count: int = 1
    alpha: complex = 1.0
    beta: complex = 0.0

    @property
    def terms(self) -> int:
        """As in the BLAS, alpha = 0 means that A and B are not read."""
        return self.k if self.alpha else 0

    @property
    def along_k(self) -> tuple[bool, bool]:
        """Whether a row of op(A), and a column of op(B), is contiguous."""
        return self.trans[0] != "N", self.trans[1] == "N"

    @property
    def parts(self) -> int:
        return DTYPES[self.dtype].parts

    def factor_arguments(self) -> list[FactorArgument]:
        # An empty array has no address, and even a copy of no bytes should name a valid one.
        return [
            FactorArgument(
                x.pointer or self.c.pointer, x.ld * self.parts, lines, self.terms * self.parts
            )
            for x, lines in ((self.a, self.m), (self.b, self.n))
        ]

    def result_argument(self) -> ResultArgument:
        """A complex C is a real one with twice the rows."""
        shape = self.c.ld * self.parts, self.m * self.parts, self.n
        return ResultArgument(self.c.pointer, *shape, self.alpha.real, self.beta.real)


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)
