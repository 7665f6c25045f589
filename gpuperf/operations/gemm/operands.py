"""A GEMM's buffers, and how a contender sees them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpuperf.backends import formats
from gpuperf.backends.buffers import (
    FINITE_BYTE,
    NAN_BYTE,
    Guarded,
    address,
    any_differ,
    pointer_to,
    poison,
    words,
)
from gpuperf.core.contender import Pointer
from gpuperf.core.device import Array, Device
from gpuperf.core.errors import Wrong
from gpuperf.core.points import Point
from gpuperf.operations.gemm.inputs import out_dtype, scalar_dtype, stored_shapes

POINTERS, POINTER_ARRAYS = ("a", "b", "c"), ("a_array", "b_array", "c_array")
INTEGERS = (
    *("m", "n", "k", "lda", "ldb", "ldc", "batch"),
    *("stride_a", "stride_b", "stride_c", "trans_a", "trans_b"),
)


@dataclass(frozen=True)
class Operand:
    array: Array  # batch first, then rows and columns as stored, before any `trans`
    ld: int
    addresses: Array  # of each member, on the device
    dtype: str

    @property
    def pointer(self) -> int:
        return address(self.array)

    @property
    def stride(self) -> int:
        """From one member to the next, in elements."""
        return int(self.array[0].size)


@dataclass(frozen=True)
class Gemm:
    """What a contender's `prepare` gets."""

    point: Point
    alpha: float
    beta: float
    a: Operand
    b: Operand
    c: Operand
    streams: int = 1

    def apply(self, function: Callable[..., object]) -> partial[object]:
        """With op(A), op(B) and C in their mathematical shapes."""
        arrays = [
            x.array if letter == "N" else x.array.swapaxes(1, 2)
            for x, letter in zip((self.a, self.b, self.c), self.point.trans + "N", strict=True)
        ]
        if self.point.get("batch") is None:
            arrays = [array[0] for array in arrays]
        return partial(function, *arrays, self.alpha, self.beta)

    def named(self) -> dict[str, Any]:
        point, operands = self.point, (self.a, self.b, self.c)
        integers = point.m, point.n, point.k, *(x.ld for x in operands), point.get("batch", 1)
        members = slice(None) if point.get("batch") else 0
        values = (
            *(pointer_to(x.array[members], x.dtype) for x in operands),
            *(Pointer(address(x.addresses)) for x in operands),
            *integers,
            *(x.stride for x in operands),
            *map("NTC".index, point.trans),
            *map(np.dtype(scalar_dtype(point)).type, (self.alpha, self.beta)),
        )
        return dict(
            zip((*POINTERS, *POINTER_ARRAYS, *INTEGERS, "alpha", "beta"), values, strict=True)
        )


class Workspace:
    """The buffers that contenders of one layout share."""

    def __init__(self, device: Device, point: Point, layout: tuple[str, ...]) -> None:
        self._xp, row_major = device.xp, [side == "row" for side in layout]
        shapes = (
            (batch, rows, columns) if by_rows else (batch, columns, rows)
            for (batch, columns, rows), by_rows in zip(stored_shapes(point), row_major, strict=True)
        )
        self._dtypes = point.dtype, point.dtype, out_dtype(point)
        self.buffers = [
            Guarded(device.xp, name, shape, formats.stored_dtype(dtype), byte)
            for name, shape, dtype, byte in zip(
                "ABC",
                shapes,
                self._dtypes,
                (NAN_BYTE, NAN_BYTE, FINITE_BYTE),
                strict=True,
            )
        ]
        self.arrays = [buffer.array for buffer in self.buffers]
        # Indexed like a case's arrays, whichever way they lie in memory.
        self._views = [
            x.swapaxes(1, 2) if by_rows else x
            for x, by_rows in zip(self.arrays, row_major, strict=True)
        ]

    @cached_property
    def operands(self) -> list[Operand]:
        def operand(view: Array, array: Array, dtype: str) -> Operand:
            offsets = np.arange(len(array), dtype=np.uint64) * np.uint64(array[0].nbytes)
            addresses = self._xp.asarray(np.uint64(address(array)) + offsets)
            typed = view.swapaxes(1, 2).view(formats.numpy_dtype(dtype))
            return Operand(typed, array.shape[2], addresses, dtype)

        return list(map(operand, self._views, self.arrays, self._dtypes))

    @property
    def output(self) -> Array:
        return formats.decode(self._xp, self._views[2], self._dtypes[2])

    def set_factors(self, a: Array, b: Array) -> None:
        for view, values in zip(self._views, (a, b), strict=False):
            view[...] = formats.encode(self._xp, values, self._dtypes[0])

    def set_c(self, c: Array | None) -> None:
        """Without values, it is poisoned."""
        if c is None:
            poison(self.arrays[2])
        else:
            self._views[2][...] = c

    def check_inputs_and_guards(self, a: Array, b: Array) -> None:
        for buffer in reversed(self.buffers):
            buffer.check_guards()
        for name, view, values in zip("AB", self._views, (a, b), strict=False):
            before = formats.encode(self._xp, values, self._dtypes[0])
            if any_differ(*(words(self._xp.ascontiguousarray(x)) for x in (view, before))):
                raise Wrong(f"it modified its input {name}")
