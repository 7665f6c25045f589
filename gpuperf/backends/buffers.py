"""Buffers between guard zones, which show reads and writes outside them."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from gpuperf.core.contender import Pointer
from gpuperf.core.device import Array
from gpuperf.core.errors import Trespass

NAN_BYTE = 0xFF  # around inputs: whatever is read there spoils the answer
FINITE_BYTE = 0xA5  # around outputs: differs from a NaN that is written there

GUARD_COLUMNS = 256
_ALIGNMENT = 512
_GUARD_BYTES = (64 << 10, 16 << 20)
MOST_GUARD_BYTES = 2 * _GUARD_BYTES[1] + _ALIGNMENT


def words(array: Array) -> Array:
    """The bits of a contiguous array, which unlike its values equal themselves if NaN."""
    return array.reshape(-1).view(f"u{min(array.itemsize, 4)}")


def poison(array: Array) -> None:
    """Sets every bit of a contiguous array, which is a NaN in each floating-point format."""
    bits = words(array)
    bits.fill(np.iinfo(bits.dtype).max)


def any_differ(left: Array, right: Array) -> bool:
    differing = left != right
    if type(differing).__module__.startswith("cupy"):
        # CuPy has the maximum of bytes built in, and would take seconds to compile one of booleans.
        return bool(differing.view(np.uint8).max())
    return bool(differing.any())


def squared_norm(xp: Any, array: Array) -> float:
    flat = xp.ascontiguousarray(array).reshape(-1)
    parts = flat.view(np.finfo(flat.dtype).dtype)
    return float((parts * parts).sum())


class Zones:
    """Bytes between two guard zones. `empty` allocates bytes, in any array library."""

    is_bare = False  # For a tool that watches each allocation's own bounds.

    def __init__(
        self, empty: Callable[[int], Array], name: str, size_bytes: int, row_bytes: int, byte: int
    ) -> None:
        wanted = GUARD_COLUMNS * row_bytes
        guard = min(max(wanted, _GUARD_BYTES[0]), _GUARD_BYTES[1]) // _ALIGNMENT * _ALIGNMENT
        guard, slack = (0, 0) if self.is_bare else (guard, _ALIGNMENT)
        block = empty(size_bytes + 2 * guard + slack)
        # NumPy aligns to 16 bytes only, and a BLAS's speed depends on the rest.
        start = guard + -address(block) % (slack or 1)
        self.name, self._byte, end = name, byte, start + size_bytes
        self.memory: Array = block[start:end]
        self._zones = {
            "before the start": block[start - guard : start],
            "past the end": block[end : end + guard],
        }
        for zone in self._zones.values():
            zone[...] = byte

    def check_guards(self) -> None:
        for where, zone in self._zones.items():
            if any_differ(zone, self._byte):
                raise Trespass(f"it wrote {where} of {self.name}")


class Guarded(Zones):
    def __init__(self, xp: Any, name: str, shape: tuple[int, ...], dtype: Any, byte: int) -> None:
        item_bytes, empty = np.dtype(dtype).itemsize, partial(xp.empty, dtype=np.uint8)
        super().__init__(empty, name, prod(shape) * item_bytes, shape[-1] * item_bytes, byte)
        self.array: Array = self.memory.view(dtype).reshape(shape)


def address(array: Array) -> int:
    if hasattr(array, "data_ptr"):
        return int(array.data_ptr())
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def steps_of(array: Array) -> list[int]:
    """Its strides, in elements."""
    if hasattr(array, "data_ptr"):
        return list(array.stride())
    return [stride // array.itemsize for stride in array.strides]


def pointer_to(array: Array, dtype: str) -> Pointer:
    sides = sorted(zip(steps_of(array), array.shape, strict=True))
    return Pointer(address(array), dtype, tuple(x[1] for x in sides), tuple(x[0] for x in sides))


def plain(returned: object) -> Any:
    """Through the base types, so that none of a contender's methods runs after its call."""
    kind = type(returned)
    if issubclass(kind, tuple | list):
        base: Any = tuple if issubclass(kind, tuple) else list
        return tuple(map(_plain_array, base.__iter__(returned)))
    return _plain_array(returned)


def _plain_array(returned: object) -> Any:
    bases: tuple[Any, ...] = type(returned).__mro__[1:]
    for base in bases:
        if base.__name__ == "ndarray":
            return base.view(returned, type=base)
    return returned
