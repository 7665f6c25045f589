"""The cases on which an operation is checked, and what they show of the operation itself."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

from gpuperf.checking import derived, pieces
from gpuperf.checking.allowances import NARROW_ROUNDINGS
from gpuperf.checking.arrays import FORMATS, Inputs
from gpuperf.checking.case import Case
from gpuperf.checking.derived import Family
from gpuperf.checking.subject import Subject
from gpuperf.core import precision
from gpuperf.core.errors import OperationFault

SEEDS = 2**32  # Each case has one that `seed` takes, so that any can be replayed.
CONSTANT_ANSWER, NO_STRESS = "constant-answer", "no-stress"


@dataclass(frozen=True)
class Checker:
    subject: Subject
    families: list[Family]
    flags: frozenset[str]  # of every row

    @classmethod
    def of(
        cls, subject: Subject, drawn: Inputs, stress: bool, redraw: Callable[[], Inputs] | None
    ) -> Self:
        # A whole number would hide that the reference has divided 0 by 0.
        left_out = [derived.ZERO_ROW] * any(x not in FORMATS for x in subject.dtypes)
        families = derived.families(
            subject.library, drawn, subject.traits, lambda kind: kind not in left_out
        )
        others = [redraw] if redraw else []
        if stress or not redraw:
            others += [partial(x.applied, subject.library, drawn, subject.traits) for x in families]
        flags = {
            NO_STRESS: not stress or bool(subject.traits and not subject.movable),
            CONSTANT_ANSWER: _is_constant(subject, drawn, others),
        }
        return cls(subject, families * stress, frozenset(x for x in flags if flags[x]))

    def applies(self, family: Family, arithmetic: str | None) -> bool:
        """A probe is not for a contender that declares what it finds."""
        own = arithmetic or self.subject.reference.working.arithmetic
        return not family.probe or bool(precision.input_error(family.probe, own))

    def drawn(self, inputs: Inputs, seed: int) -> Case:
        return Case(self.subject, inputs, seed)

    def derived(self, drawn: Inputs, seed: int, family: Family) -> Case:
        inputs = family.applied(self.subject.library, drawn, self.subject.traits)
        return Case(self.subject, inputs, seed, family)


def _is_constant(subject: Subject, drawn: Inputs, others: list[Callable[[], Inputs]]) -> bool:
    """Whether the answer to the drawn inputs would do for all that a contender meets."""
    reference, library = subject.reference, subject.library
    first, within = reference.as_baseline(drawn), NARROW_ROUNDINGS * reference.working.rounding
    for other in others:
        with suppress(OperationFault), library.outside_its_domain():
            if not pieces.are_alike(library, reference.as_baseline(other()), first, within):
                return False
    return bool(others)
