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
        *((name, ctypes.c_int64) for name in ("stride", "ld")),
        ("listed", ctypes.c_int),
    )


@dataclass(frozen=True)
class Matrices:
    """Column-major, with distances in elements."""

    pointer: int
    ld: int
    stride: int = 0  # from one member to the next
    listed: bool = False  # The pointer is to an array of the members' addresses.

    def argument(self) -> MembersArgument:
        return MembersArgument(self.pointer, self.stride, self.ld, self.listed)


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
        if a.listed or b.listed or c.listed:
            raise Unsupported("members that are listed by address cannot be cut into pieces")
        steps = {
            "count": (a.stride, b.stride, c.stride),
            "m": (a.ld if a_along_k else 1, 0, 1),
            "n": (0, b.ld if b_along_k else 1, c.ld),
            "k": (1 if a_along_k else a.ld, 1 if b_along_k else b.ld, 0),
        }[side]
        a, b, c = (
            replace(x, pointer=x.pointer + at * step * DTYPES[self.dtype].item_bytes)
            for x, step in zip((a, b, c), steps, strict=True)
        )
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
