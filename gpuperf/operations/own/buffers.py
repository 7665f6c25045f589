"""Guarded memory for the arrays of a user's operation, each in its own layout."""

from typing import Any

import numpy as np

from gpuperf.backends.buffers import Guarded, poison
from gpuperf.core.device import Array


class Buffer(Guarded):
    """`array` is all of its memory, and `view` the elements. `steps` are strides in elements."""

    def __init__(
        self, xp: Any, name: str, shape: tuple[int, ...], steps: list[int], dtype: Any, byte: int
    ) -> None:
        reaches = [(side - 1) * step for side, step in zip(shape, steps, strict=True)]
        super().__init__(xp, name, (1 + sum(map(abs, reaches)),), dtype, byte)
        poison(self.array)
        first, item_bytes = -sum(min(reach, 0) for reach in reaches), np.dtype(dtype).itemsize
        # NumPy's as_strided would lose a bfloat16's type.
        start = self.array[first:].view("u2" if item_bytes == 2 else dtype)
        strides = tuple(step * item_bytes for step in steps)
        self.view: Array = xp.lib.stride_tricks.as_strided(start, shape, strides).view(dtype)


def steps_of(array: Array) -> list[int]:
    return [stride // array.itemsize for stride in array.strides]


def output_steps(shape: tuple[int, ...], inputs: list[Array]) -> list[int]:
    """Column-major if the first input of this shape is, and else row-major."""
    like = next((x for x in inputs if x.shape == shape), None)
    if like is not None and like.flags.f_contiguous:
        return [int(np.prod(shape[:axis])) for axis in range(len(shape))]
    return [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
