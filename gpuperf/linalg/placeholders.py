"""Launches that are planned once, with placeholders for the addresses and scalars of each call."""

import ctypes
from collections.abc import Iterable, Iterator, Sequence
from math import isnan, nan
from typing import Any

from gpuperf.backends.cuda.plan import Launch

SCALAR = complex(nan, nan)
_TAG_SHIFT = 56  # above any size that is added to an address


class Address(ctypes.c_uint64):
    """A kernel's argument that points to memory, or is null. Only these can be placeholders."""


def addresses(alignments: Sequence[int]) -> list[int]:
    """A placeholder for each, with those low bits."""
    return [place << _TAG_SHIFT | low for place, low in enumerate(alignments, 1)]


def _place(placeholder: int) -> int:
    """Rounded, since an offset may be negative."""
    return (placeholder + (1 << _TAG_SHIFT - 1) >> _TAG_SHIFT) - 1


def filled(placeholder: int, given: Sequence[int]) -> int:
    """The address that a placeholder without low bits, and any offset from it, stands for."""
    place = _place(placeholder)
    return given[place] + placeholder - (place + 1 << _TAG_SHIFT)


class Placeholders:
    """Writes into the launches' own arguments, so it serves one thread."""

    def __init__(self, launches: Iterable[Launch], placeholders: Sequence[int]) -> None:
        self._addresses: list[tuple[Any, int, int]] = []
        self._scalars: list[tuple[Any, bool, int]] = []
        # Launches may share an argument.
        arguments = {id(x): x for launch in launches for x in launch.arguments}
        for name, part, field in _fields(arguments.values()):
            if isinstance(field, Address) and field.value:
                place = _place(field.value)
                self._addresses.append((field, place, field.value - placeholders[place]))
            elif name in ("alpha", "beta") and isnan(field.value):
                self._scalars.append((field, name == "beta", part))

    def fill(self, addresses: Sequence[int], scalars: tuple[complex, complex]) -> None:
        for field, place, offset in self._addresses:
            field.value = addresses[place] + offset
        for field, which, part in self._scalars:
            field.value = scalars[which].imag if part else scalars[which].real


def _fields(values: Iterable[Any], name: str = "") -> Iterator[tuple[str, int, Any]]:
    """Each number in these ctypes values: its name, its place in an array, and its memory."""
    for index, value in enumerate(values):
        kind: Any = type(value)
        if isinstance(value, ctypes.Structure):
            for field, inner in kind._fields_:
                yield from _fields([inner.from_buffer(value, getattr(kind, field).offset)], field)
        elif isinstance(value, ctypes.Array):
            starts = range(0, ctypes.sizeof(value), ctypes.sizeof(kind._type_))
            yield from _fields([kind._type_.from_buffer(value, x) for x in starts], name)
        else:
            yield name, index, value
