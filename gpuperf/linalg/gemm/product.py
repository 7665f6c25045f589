"""A product as the planners take it. The structures mirror operands.cuh and batch.cuh."""

import ctypes
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpuperf.backends.cuda.plan import Hardware
from gpuperf.core.errors import Unsupported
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


class MembersArgument(ctypes.Structure):
    _fields_ = (
        ("data", Address),
        *((name, ctypes.c_int64) for name in ("stride", "ld", "offset")),
        ("listed", ctypes.c_int),
    )


@dataclass(frozen=True)
class Matrices:
    """Column-major, with distances in elements."""

    pointer: int
    ld: int
    stride: int = 0  # from one member to the next
    listed: bool = False  # The pointer is to an array of the members' addresses.
    offset: int = 0  # from each member's address. Only kernels that take stacks know of it.

    def argument(self) -> MembersArgument:
        return MembersArgument(self.pointer, self.stride, self.ld, self.offset, self.listed)

    def from_member(self, first: int) -> "Matrices":
        if self.listed:
            return replace(self, pointer=self.pointer + first * ctypes.sizeof(Address))
        return replace(self, offset=self.offset + first * self.stride)

    def from_line(self, first: int, is_column: bool) -> "Matrices":
        return replace(self, offset=self.offset + first * (self.ld if is_column else 1))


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

    def cut(self, side: str, at: int) -> tuple["Product", "Product"]:
        """Across m, n, k or count. One after the other, the two do all of it."""
        a, b, c, (a_along_k, b_along_k) = self.a, self.b, self.c, self.along_k
        if side == "count":
            a, b, c = (x.from_member(at) for x in (a, b, c))
        elif side == "m":
            a, c = a.from_line(at, a_along_k), c.from_line(at, False)
        elif side == "n":
            b, c = b.from_line(at, b_along_k), c.from_line(at, True)
        else:
            a, b = a.from_line(at, not a_along_k), b.from_line(at, not b_along_k)
        rest = replace(self, a=a, b=b, c=c, beta=1.0 if side == "k" else self.beta)
        sizes: list[dict[str, Any]] = [{side: at}, {side: getattr(self, side) - at}]
        return replace(self, **sizes[0]), replace(rest, **sizes[1])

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


def require_hopper(hardware: Hardware) -> None:
    if hardware.capability != 90:
        raise Unsupported(
            f"it needs Hopper's wgmma and TMA (compute capability 9.0); this card has {hardware}"
        )


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)
