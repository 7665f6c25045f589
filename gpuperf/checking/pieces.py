"""Large problems by parts, since their copies in double precision would not fit.

Where the rows of the answer depend only on the same rows of some inputs, as in a batch, the
reference runs on a few rows at a time. Every element is still judged.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import ceil

from gpuperf.checking.arrays import (
    Inputs,
    Library,
    Outputs,
    count,
    dtype_of,
    is_array,
    is_floating,
    rms,
)
from gpuperf.checking.reference import Reference
from gpuperf.core.device import Array
from gpuperf.core.errors import OperationFault

ELEMENTS = 1 << 26  # of a piece's largest array, and of a block that is judged at once
_SAME = 1e-2  # in RMS. A piece may get another algorithm than the whole.


@dataclass(frozen=True)
class Piece:
    inputs: Inputs
    rows: slice | None = None  # None: the whole

    def of(self, outputs: Outputs) -> Outputs:
        return tuple(x[self.rows] for x in outputs) if self.rows else outputs


def blocks(x: Array) -> Iterator[slice]:
    """Of its flat elements."""
    size = ceil(count(x) / ceil(count(x) / ELEMENTS)) if count(x) else 1
    return (slice(start, start + size) for start in range(0, count(x), size))


def by_rows(x: Array) -> Iterator[Array]:
    if count(x) <= ELEMENTS:
        return iter([x])
    rows = max(1, ELEMENTS * len(x) // count(x))
    return (x[start : start + rows] for start in range(0, len(x), rows))


def not_finite(library: Library, x: Array) -> int:
    parts = map(library.at_least_single, by_rows(x)) if is_floating(x) else ()
    return sum(count(part) - int(library.xp.isfinite(part).sum()) for part in parts)


def split(inputs: Inputs, outputs: Outputs, names: Collection[str]) -> Iterator[Piece]:
    if not names:
        yield Piece(inputs)
        return
    largest, length = max(map(count, (*outputs, *(inputs[x] for x in names)))), len(outputs[0])
    size = ceil(length / min(length, ceil(largest / ELEMENTS)))
    for rows in (slice(start, start + size) for start in range(0, length, size)):
        yield Piece(inputs | {name: inputs[name][rows] for name in names}, rows)


def splittable(reference: Reference, inputs: Inputs, outputs: Outputs) -> list[str]:
    """The inputs that can be cut with the outputs' rows, if the problem is large."""
    arrays = {name: x for name, x in inputs.items() if is_array(x)}
    lengths = {len(x) if x.ndim else 1 for x in outputs}
    if max(map(count, (*outputs, *arrays.values()))) <= 2 * ELEMENTS or len(lengths) > 1:
        return []
    alike = [name for name, x in arrays.items() if x.ndim and {len(x)} == lengths != {1}]
    choices = [alike, alike[:1]][: len(alike)]
    return next((x for x in choices if _is_separable(reference, inputs, outputs, x)), [])


def _is_separable(reference: Reference, inputs: Inputs, outputs: Outputs, names: list[str]) -> bool:
    """Tried with rows that are unlike each other, or a piece's statistics would be the whole's."""
    library, half, tilted = reference.library, len(outputs[0]) // 2, dict(inputs)
    for name in (name for name in names if is_floating(inputs[name])):
        x = library.copy(inputs[name])
        for part in by_rows(x[half:]):
            library.assign(part, library.cast(library.at_least_single(part) / 4, dtype_of(x)))
        tilted[name] = library.like_input(x, inputs[name])
    first, *_, last = [*split(tilted, outputs, names)] * 2
    with suppress(OperationFault), library.outside_its_domain():
        whole = reference.as_baseline(tilted)
        return all(
            are_alike(library, reference.as_baseline(piece.inputs), piece.of(whole), _SAME)
            for piece in (first, last)
        )
    return False


def are_alike(library: Library, left: Outputs, right: Outputs, within: float) -> bool:
    """In RMS. Whole numbers must be equal."""

    def alike(one: Array, other: Array) -> bool:
        if one.shape != other.shape or not (count(one) and is_floating(one)):
            return one.shape == other.shape and not library.differ(one, other)
        flat = one.reshape(-1), other.reshape(-1)
        parts = ([library.finite(library.double(x[at])) for x in flat] for at in blocks(one))
        return all(rms(abs(x - y)) <= within * rms(abs(y)) for x, y in parts)

    return len(left) == len(right) and all(map(alike, left, right))
