"""A tree on the current GPU and stream. Only the first call with a shape plans and compiles."""

import threading
from functools import lru_cache

import cupy

from gpuperf.backends.cuda.card import current_card
from gpuperf.core.device import Array
from gpuperf.linalg.least_squares.tree import PLACEHOLDERS, Tree
from gpuperf.linalg.program import Program


@lru_cache(maxsize=256)
def _planned(
    device: int, thread: int, dtype: cupy.dtype, rcond: float, k: int, *layout: tuple[int, ...]
) -> tuple[Program, int]:
    card, (shape, *strides) = current_card(), layout
    members, m, n = (1, *shape)[-3:]
    of_a, of_b = (tuple(x // dtype.itemsize for x in (0, *each)[-3:]) for each in strides)
    tree = Tree(card.hardware, dtype.name, members, m, n, k, of_a, of_b, rcond)
    return Program(card, tree.steps(), PLACEHOLDERS), tree.scratch_bytes


def solve(a: Array, b: Array, x: Array, rcond: float) -> None:
    """Of matrices, or of stacks with one axis. x is column-major without gaps."""
    place = a.data.device_id, threading.get_ident()
    program, size_bytes = _planned(
        *place, a.dtype, rcond, b.shape[-1], a.shape, a.strides, b.strides
    )
    scratch = cupy.cuda.alloc(size_bytes) if size_bytes else x.data
    program.start([a.data.ptr, b.data.ptr, x.data.ptr, scratch.ptr])
