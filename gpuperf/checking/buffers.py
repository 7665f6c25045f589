"""Guarded memory for a contender's arrays, each in its own layout."""

from collections.abc import Sequence
from math import prod
from typing import Self

from gpuperf.backends.buffers import FINITE_BYTE, GUARD_COLUMNS, NAN_BYTE, Zones, steps_of
from gpuperf.checking.arrays import Library, count, dtype_of
from gpuperf.core.device import Array


class Buffer(Zones):
    """`memory` is all of its bytes, and `view` the elements. `steps` are strides in elements."""

    def __init__(
        self,
        library: Library,
        name: str,
        shape: Sequence[int],
        steps: list[int],
        dtype: str,
        byte: int,
    ) -> None:
        reaches = [max(side - 1, 0) * step for side, step in zip(shape, steps, strict=True)]
        item_bytes = library.item_bytes(dtype)
        size_bytes = (1 + sum(map(abs, reaches))) * item_bytes
        # Zones as long as the array itself, within their bounds.
        row_bytes = size_bytes // GUARD_COLUMNS
        super().__init__(library.empty_bytes, name, size_bytes, row_bytes, byte)
        self.poison()
        first = -sum(min(reach, 0) for reach in reaches) * item_bytes
        self.view: Array = library.strided(self.memory[first:], dtype, shape, steps)
        self.has_gaps = size_bytes > count(self.view) * item_bytes

    @classmethod
    def for_input(cls, library: Library, name: str, x: Array) -> Self:
        return cls(library, name, x.shape, steps_of(x), dtype_of(x), NAN_BYTE)

    @classmethod
    def for_output(
        cls, library: Library, name: str, shape: Sequence[int], dtype: str, inputs: list[Array]
    ) -> Self:
        """Column-major if the first input of this shape is, and else row-major."""
        by_rows = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
        by_columns = [prod(shape[:axis]) for axis in range(len(shape))]
        like = next((steps_of(x) for x in inputs if x.shape == shape), None)
        steps = by_columns if like == by_columns else by_rows
        return cls(library, name, shape, steps, dtype, FINITE_BYTE)

    def poison(self) -> None:
        """Every bit set, which is a NaN in each floating-point format."""
        self.memory[:] = NAN_BYTE
