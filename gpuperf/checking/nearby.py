"""Inputs that rounding cannot tell from the given ones, and the reference's answers to them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from gpuperf.checking.arrays import (
    SINGLE,
    Inputs,
    Library,
    Outputs,
    dtype_of,
    is_complex,
    is_floating,
)
from gpuperf.checking.pieces import by_rows
from gpuperf.checking.reference import Reference
from gpuperf.core.device import Array
from gpuperf.core.errors import OperationFault

_LEAST = 2.0**-100
_SINGLES = {"float64": "float32", "complex128": "complex64"}


def nudged(
    library: Library, x: Any, step: float, seed: int, share: float = 1, least: float = 0
) -> Any:
    """In double precision, with this share of the numbers moved by up to `step` of themselves."""
    wide = library.double(x)
    halves = (wide.real, wide.imag) if is_floating(x) and is_complex(x) else [wide] * is_floating(x)
    for number, part in enumerate(part for half in halves for part in by_rows(half)):
        noise = library.uniform(part.shape, (seed << 10) + number) - 0.5
        # By at least half of it, so that it crosses whatever is nearer.
        push = library.xp.where(noise < 0, noise - 0.5, noise + 0.5) * (noise < share - 0.5)
        part += part * push * step
        if least:
            part -= (part == 0) * abs(push) * least
    return wide


@dataclass(frozen=True)
class Nearby:
    """Masks and labels are not among the `movable` inputs, since no rounding touches them."""

    reference: Reference
    inputs: Inputs
    movable: Collection[str]
    seed: int
    shapes: list[tuple[int, ...]]  # of the answers
    splits_zeros: bool = False  # Zeros that a family made are ties too. They are only moved down.

    @property
    def step(self) -> float:
        """So near that even an ill-conditioned problem answers in proportion."""
        rounding = self.reference.working.rounding
        return (2 if rounding > SINGLE else 8) * rounding

    def moved(self, step: float, trial: int, share: float = 1) -> Inputs:
        """A trial's number and the sign of the step decide the directions."""
        library, seeds = self.reference.library, range(self.seed * 2**12 + trial * 64, 2**62)
        return {
            name: self.like(name, nudged(library, x, step, seed, share, _LEAST * self.splits_zeros))
            if name in self.movable
            else x
            for seed, (name, x) in zip(seeds, self.inputs.items(), strict=False)
        }

    def like(self, name: str, x: Array) -> Array:
        return self.reference.library.like_input(x, self.inputs[name])

    def rounded(self, moved: Inputs) -> Inputs:
        """To the inputs' own dtypes, with single precision standing in for double."""
        library, found = self.reference.library, dict(moved)
        for name, x in self.inputs.items():
            if is_floating(x):
                dtype = _SINGLES.get(dtype_of(x), dtype_of(x))
                found[name] = self.like(name, library.cast(moved[name], dtype))
        return found

    def _jittered(self, seeds: Iterator[int], x: Any) -> Any:
        """Not in place, and by a product, which autograd can follow."""
        library = self.reference.library
        if not is_floating(x):
            return x
        noise = library.double(library.uniform(x.shape, next(seeds)) - 0.5)
        return x * (1 + noise * self.step)

    def answers(self, inputs: Inputs, in_double: bool = True, jitter: int | None = None) -> Outputs:
        """None at all if the reference refuses these inputs, or answers in other shapes.

        With a seed in `jitter`, the values that it keeps on the way are moved too.
        """
        moving = None if jitter is None else partial(self._jittered, count(jitter << 12))
        reference = self.reference
        with suppress(OperationFault), reference.library.outside_its_domain():
            found = (
                reference.in_double(inputs, moving)
                if in_double
                else reference.in_own_dtypes(inputs)
            )
            if [tuple(x.shape) for x in found] == self.shapes:
                return found
        return ()
