"""Inputs derived from the drawn ones, since most faults are invisible on any one distribution.

Each family changes some of the floating inputs. What a kernel may rely on stays: masks and labels,
zeros, symmetry, order, and rows that sum to 1. docs/checking.md lists the families.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import log2
from typing import Self

import numpy as np

from gpuperf.backends.buffers import steps_of
from gpuperf.checking import probes
from gpuperf.checking.arrays import (
    FORMATS,
    Inputs,
    Library,
    count,
    dtype_of,
    is_array,
    is_complex,
    is_floating,
)
from gpuperf.core.device import Array

# Past this many elements in all, the inputs after the first are not also changed one by one.
_SMALL = 1 << 22
_MOST_SINGLED_OUT = 4
_SCALES = {"times 2^-9": 2.0**-9, "times 8": 8.0, "times 256": 256.0, "times 2^13": 2.0**13}
# So that an epsilon of 1e-12 shows. In a short range, the most that products still fit into.
_WIDE_SCALES, _SHORT_SCALES = {"times 2^-24": 2.0**-24}, {"times 2^-13": 2.0**-13, "times 32": 32.0}
ZEROS, ZERO_ROW = "with zeros", "with a row of zeros"
FAR_FROM_ZERO, VERY_NEGATIVE = "far from zero", "around -256"
# One input at a time, since a product of several would saturate everything.
_LARGE = ("times 32", "times 256", "times 2^13", "centred, times 64", VERY_NEGATIVE, FAR_FROM_ZERO)
_SHIFT, _FAR_SHIFT = 4, 2**13  # standard deviations
_EDGE, _CORNER = 16.0, 64.0
_MASK_VALUES = 3
_SPREAD = 8  # in powers of two


@dataclass(frozen=True)
class Traits:
    """Of one drawn input."""

    mean: float
    deviation: float
    is_whole: bool  # a mask, a label or a count
    is_normalised: bool  # along its last axis
    is_arranged: bool  # symmetric, or sorted along its last axis
    has_zeros: bool

    @classmethod
    def of(cls, library: Library, x: Array) -> Self:
        values = library.sample(x)
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        row = library.to_host(library.double(x[(-1,) * (x.ndim - 1)])).reshape(-1)
        corner = (
            library.to_host(library.double(x[(0,) * (x.ndim - 2)][:64, :64])) if x.ndim > 1 else row
        )
        is_square = x.ndim > 1 and x.shape[-1] == x.shape[-2] > 2
        sums = row.sum(), (abs(row) ** 2).sum(), np.exp(row.real.clip(max=1)).sum()
        within = max(2 * FORMATS[dtype_of(x)].rounding, 1e-5)
        # Large numbers are all whole, for want of bits.
        is_whole = (values == values.round()).all()
        is_finer = np.median(abs(values)) * FORMATS[dtype_of(x)].rounding < 1 / 4
        with np.errstate(all="ignore"):
            is_sorted = len(row) > (6 if x.ndim > 1 else 2) and any(
                (sign * np.diff(row.real) >= 0).all() for sign in (1, -1)
            )
            is_symmetric = is_square and np.allclose(corner, corner.conj().T, rtol=within, atol=0)
        return cls(
            float(values.real.mean()),
            float(values.std()),
            is_whole=bool(is_whole and (is_finer or len(np.unique(values)) <= _MASK_VALUES)),
            is_normalised=len(row) > 1 and any(abs(one - 1) <= within for one in sums),
            is_arranged=bool(is_symmetric or (is_sorted and row.any())),
            has_zeros=bool((values == 0).mean() > 0.01),
        )


# From a copy in at least single precision, which it may overwrite.
Change = Callable[[Library, Array, Traits], Array]


@dataclass(frozen=True)
class Family:
    name: str
    kind: str
    changes: Mapping[str, Change]  # by input

    @property
    def probe(self) -> str | None:
        """The arithmetic that it finds, if that is all it is for."""
        return self.kind if self.kind in probes.PROBES else None

    @property
    def is_large(self) -> bool:
        return self.kind in _LARGE

    def applied(self, library: Library, drawn: Inputs, traits: Mapping[str, Traits]) -> Inputs:
        made: dict[int, Array] = {}  # An array that is passed twice stays one.
        for name, change in self.changes.items():
            x = drawn[name]
            values = library.cast(x, "float32" if FORMATS[dtype_of(x)].is_narrow else dtype_of(x))
            with np.errstate(all="ignore"):
                values = change(library, values, traits[name])
                is_kept = dtype_of(values) == dtype_of(x)
                values = values if is_kept else library.cast(values, dtype_of(x))
            made[id(x)] = library.like_input(values, x)
        return {name: made.get(id(x), x) for name, x in drawn.items()}


def label(family: Family | None, seed: int) -> str:
    return f"{family.name if family else 'drawn inputs'}, seed {seed}"


def _scaled(factor: float, library: Library, x: Array, traits: Traits) -> Array:
    x *= factor
    return x


def _moved_to(mean: float, library: Library, x: Array, traits: Traits) -> Array:
    """`mean` is in standard deviations."""
    shift = mean * traits.deviation - traits.mean
    return library.xp.where(x == 0, x, x + shift) if traits.has_zeros else x + shift


def _tied(library: Library, x: Array, traits: Traits) -> Array:
    """To a few values, none of them 0, and each of its own sign."""
    step = 2.0 ** round(log2(traits.deviation))
    return library.xp.where(x == 0, x, (library.xp.floor(x / step) + 0.5) * step)


def _slices(x: Array, end: int) -> Iterator[tuple[slice, ...]]:
    for axis, side in enumerate(x.shape):
        if side > 1:
            yield (*[slice(None)] * axis, slice(end, end + 1 or None))


def _edges(end: int, rest: float, library: Library, x: Array, traits: Traits) -> Array:
    """The first or last slice of every axis stands out, even where it was drawn near 0.

    With a `rest` under 1, all else is so small that those count in a sum over everything.
    """
    away = traits.deviation * (rest < 1)
    parts = [(at, x[at] + away * library.xp.sign(x[at])) for at in _slices(x, end)]
    x *= rest
    for at, values in parts:
        x[at] = values * (1 if rest < 1 else _EDGE)
    return x


def _corners(library: Library, x: Array, traits: Traits) -> Array:
    """The very first and last elements, which a sum over several axes may drop."""
    for end in (0, -1):
        corner = (slice(end, end + 1 or None),) * x.ndim
        x[corner] += _CORNER * traits.deviation * library.xp.sign(x[corner])
    return x


def _spread(library: Library, x: Array, traits: Traits) -> Array:
    x *= 2.0 ** (_SPREAD * (library.uniform(x.shape, 0) - 0.75))
    return x


def _with_zeros(library: Library, x: Array, traits: Traits) -> Array:
    x *= library.uniform(x.shape, 0) >= 0.25
    return x


def _zero_row(library: Library, x: Array, traits: Traits) -> Array:
    x[len(x) // 2] = 0
    return x


def _exposed(probe: str, library: Library, x: Array, traits: Traits) -> Array:
    return probes.exposed(library, x, probe)


def _kinds(x: Array, traits: Traits) -> dict[str, Change]:
    if traits.is_whole or traits.is_normalised:
        return {}
    scales = _SCALES | (_WIDE_SCALES if FORMATS[dtype_of(x)].largest > 2**16 else _SHORT_SCALES)
    kinds: dict[str, Change] = {name: partial(_scaled, one) for name, one in scales.items()}
    if is_complex(x) or not traits.deviation:
        return kinds
    if abs(traits.mean) > traits.deviation / 4:
        kinds = {"centred": partial(_moved_to, 0), **kinds}
        kinds["centred, times 64"] = lambda *given: 64 * _moved_to(0, *given)
    kinds["shifted up"] = partial(_moved_to, _SHIFT)
    kinds["shifted down"] = partial(_moved_to, -_SHIFT)
    kinds[VERY_NEGATIVE] = lambda *given: 8 / traits.deviation * _moved_to(-32, *given)
    if not FORMATS[dtype_of(x)].is_narrow:
        kinds[FAR_FROM_ZERO] = partial(_moved_to, _FAR_SHIFT)
    kinds["with ties"] = _tied
    if not traits.is_arranged:
        rest = 2.0**-8 if count(x) < 1 << 12 or x.ndim > 1 else 2.0**-12
        for word, end in {"first": 0, "last": -1}.items():
            kinds[f"with large {word} slices"] = partial(_edges, end, 1)
            kinds[f"small but for the {word} slices"] = partial(_edges, end, rest)
        kinds["with large corners"] = _corners
        kinds["spread over many sizes"] = _spread
        kinds[ZEROS] = _with_zeros
        kinds |= {ZERO_ROW: _zero_row} if x.ndim > 1 else {}
    return kinds


def _overlaps(x: Array) -> bool:
    """As an expanded array does, or a sliding window."""
    span = 1
    for step, side in sorted(zip(map(abs, steps_of(x)), x.shape, strict=True)):
        if side > 1 and step < span:
            return True
        span += step * (side - 1)
    return False


def is_small(inputs: Inputs) -> bool:
    return sum(count(x) for x in inputs.values() if is_array(x)) <= _SMALL


def traits_of(library: Library, drawn: Inputs) -> dict[str, Traits]:
    return {name: Traits.of(library, x) for name, x in drawn.items() if is_floating(x) and count(x)}


def families(
    library: Library, drawn: Inputs, traits: Mapping[str, Traits], wanted: Callable[[str], bool]
) -> list[Family]:
    """Each kind of change that is wanted, for one input at a time and for all at once."""
    own = {name: drawn[name] for name in traits if not _overlaps(drawn[name])}
    kinds = {name: _kinds(x, traits[name]) for name, x in own.items()}
    found = []
    for kind in dict.fromkeys(kind for each in kinds.values() for kind in each):
        if not wanted(kind):
            continue
        changes = {name: each[kind] for name, each in kinds.items() if kind in each}
        for name in [*changes][: _MOST_SINGLED_OUT if is_small(drawn) else 1]:
            found.append(Family(f"{name} {kind}", kind, {name: changes[name]}))
        if len(changes) > 1 and kind not in _LARGE:
            found.append(Family(f"all inputs {kind}", kind, changes))
    singles = [name for name, x in own.items() if dtype_of(x) == "float32"]
    for probe in filter(wanted, probes.PROBES if singles else ()):
        name = f"inputs that {probe.upper()} would round down"
        found.append(Family(name, probe, dict.fromkeys(singles, partial(_exposed, probe))))
    return found
