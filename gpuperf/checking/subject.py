"""What the first drawn inputs show of an operation. It holds none of their memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpuperf.checking import pieces
from gpuperf.checking.arrays import (
    Inputs,
    Library,
    Outputs,
    count,
    dtype_of,
    is_floating,
    rms,
)
from gpuperf.checking.derived import Traits, traits_of
from gpuperf.checking.nearby import Nearby
from gpuperf.checking.reference import Reference
from gpuperf.checking.wording import output_names
from gpuperf.core.device import Array
from gpuperf.core.errors import OperationFault

# In double precision, atomic sums in another order differ by far less, and dropout by far more.
_REPEATABLE = 1e-6
_STEP, _FEW = 2.0**-20, 1 / 16
_LOST = 2.0**-10


@dataclass(frozen=True)
class Sizes:
    """Of an answer's elements, from a sample."""

    typical: float
    lost_share: float  # that are nothing beside the typical one

    @classmethod
    def of(cls, library: Library, x: Array) -> Self:
        if not (is_floating(x) and count(x)):
            return cls(0.0, 0.0)
        sizes = np.nan_to_num(abs(library.sample(x)), posinf=0)
        return cls(typical := rms(sizes), float((sizes <= _LOST * typical).mean()))

    def has_collapsed_from(self, drawn: Self) -> bool:
        is_sparse = self.lost_share > (1 + drawn.lost_share) / 2
        return is_sparse or self.typical < _LOST * drawn.typical


@dataclass(frozen=True)
class Subject:
    reference: Reference
    traits: Mapping[str, Traits]  # of the floating inputs
    names: Sequence[str]  # of the answers: what it returns, and then the inputs that it overwrites
    shapes: Sequence[tuple[int, ...]]
    dtypes: Sequence[str]
    sizes: Sequence[Sizes]
    not_finite: Mapping[str, int]  # by input and answer
    split: Sequence[str]  # the inputs that are cut into pieces
    is_local: Sequence[bool] = ()  # whether an answer's elements each depend on just a few inputs

    @property
    def library(self) -> Library:
        return self.reference.library

    @property
    def movable(self) -> list[str]:
        return [name for name, traits in self.traits.items() if not traits.is_whole]

    @property
    def returned(self) -> int:
        return len(self.names) - len(self.reference.overwritten)

    @classmethod
    def of(
        cls, reference: Reference, drawn: Inputs, dtype_for: Callable[[Array], str] | None = None
    ) -> Self:
        """Raises OperationFault. `dtype_for` takes an answer in double precision.

        Without it, the dtypes are those that the reference gives to the inputs as they are.
        """
        library = reference.library
        reference.learn(drawn, in_double=bool(dtype_for))
        answers = reference.in_double(drawn) if dtype_for else reference.in_own_dtypes(drawn)
        if not any(map(count, answers)):
            raise reference.fault("returned an empty array, which leaves nothing to check")
        split = pieces.splittable(reference, drawn, answers)
        returned = len(answers) - len(reference.overwritten)
        names = [*output_names(returned), *(f"the input {x}" for x in reference.overwritten)]
        arrays = {**drawn, **dict(zip(names, answers, strict=True))}
        with np.errstate(all="ignore"):
            subject = cls(
                reference,
                traits_of(library, drawn),
                names,
                [tuple(x.shape) for x in answers],
                [*map(dtype_for or dtype_of, answers)],
                [Sizes.of(library, x) for x in answers],
                {name: pieces.not_finite(library, x) for name, x in arrays.items()},
                split,
            )
            first = next(pieces.split(drawn, answers, split)).inputs
            del answers, arrays
            try:
                once, again = reference.in_double(first), reference.in_double(first)
            except OperationFault as fault:
                fault.args = (f"{fault}\nIt must also run in float64, which gives the true answer",)
                raise
            if not pieces.are_alike(library, once, again, _REPEATABLE):
                raise reference.fault(
                    "gives two answers to the same inputs. Pass its random numbers in as an input, "
                    "or turn dropout off"
                )
            del again
            return replace(subject, is_local=_locality(subject, first, once))


def _locality(subject: Subject, inputs: Inputs, answers: Outputs) -> list[bool]:
    """Long sums are ruled out if moving a few of the inputs leaves most of an answer as it is."""
    library, shapes = subject.library, [tuple(x.shape) for x in answers]
    nearby = Nearby(subject.reference, inputs, subject.movable, 0, shapes)

    def changed(share: float) -> list[int]:
        found = nearby.answers(nearby.moved(_STEP, 0, share)) or answers
        pairs = zip(found, answers, strict=True)
        return [int((library.bits(x) != library.bits(y)).sum()) for x, y in pairs]

    return [2 * few < every for few, every in zip(changed(_FEW), changed(1), strict=True)]
