"""One set of inputs, the reference's answers to it, and the verdict on anyone's."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuperf.checking import derived, pieces
from gpuperf.checking.arrays import Inputs, Outputs, count, dtype_of
from gpuperf.checking.derived import FAR_FROM_ZERO, VERY_NEGATIVE, Family
from gpuperf.checking.floats import Passed, is_near, merged
from gpuperf.checking.subject import Subject
from gpuperf.checking.truth import Truth
from gpuperf.core.device import Array
from gpuperf.core.errors import OperationFault, Wrong
from gpuperf.core.solver import Evidence

UNSTABLE = "unstable"
_SAME = ". The reference gives that too, and another answer in float64"
_DOMAIN = ". If such inputs are outside the operation's domain, set `stress=False`"


@dataclass
class Case:
    subject: Subject
    inputs: Inputs
    seed: int
    family: Family | None = None  # None: as drawn

    @property
    def label(self) -> str:
        return derived.label(self.family, self.seed)

    @cached_property
    def baseline(self) -> Outputs:
        """The reference's answers in the dtypes that a contender must give."""
        library, reference = self.subject.library, self.subject.reference
        if self.family:
            with library.outside_its_domain():
                found = reference.as_baseline(self.inputs)
        else:
            found = reference.as_baseline(self.inputs)
        if len(found) != len(self.subject.dtypes):
            raise reference.fault("returned another number of arrays for other values")
        with np.errstate(all="ignore"):
            pairs = zip(found, self.subject.dtypes, strict=True)
            return tuple(
                x if dtype_of(x) == dtype else library.cast(x, dtype) for x, dtype in pairs
            )

    @cached_property
    def is_in_domain(self) -> bool:
        """Whether the reference is as finite here as on the drawn inputs."""
        subject, library = self.subject, self.subject.library
        changed = [self.inputs[name] for name in self.family.changes] if self.family else []
        with suppress(OperationFault):
            names = [*(self.family.changes if self.family else ()), *subject.names]
            pairs = zip(names, (*changed, *self.baseline), strict=True)
            return all(
                pieces.not_finite(library, x) <= subject.not_finite[name] for name, x in pairs
            )
        return False

    def judge(self, found: Outputs, arithmetic: str | None) -> Passed:
        """Of arrays in the baseline's shapes and dtypes. Raises Wrong."""
        library, passed = self.subject.library, []
        for piece in pieces.split(self.inputs, self.baseline, self.subject.split):
            pairs = [*enumerate(zip(piece.of(found), piece.of(self.baseline), strict=True))]
            if self.family and self.family.probe:
                pairs = [(place, pair) for place, pair in pairs if library.differ(*pair)]
            elif self.family:  # That spares most of the work in double precision.
                with np.errstate(all="ignore"):
                    pairs = [(at, pair) for at, pair in pairs if not is_near(library, *pair)]
            # In double precision too, the reference may refuse a derived input.
            with suppress(*[OperationFault] * bool(self.family)), np.errstate(all="ignore"):
                if truth := pairs and self._truth(piece):
                    passed += [self._judge(truth, at, *pair, arithmetic) for at, pair in pairs]
                del truth
        return merged(passed)

    def _truth(self, piece: pieces.Piece) -> Truth:
        return self._truth_of(piece) if self.subject.split else self._whole_truth

    @cached_property
    def _whole_truth(self) -> Truth:
        return self._truth_of(pieces.Piece(self.inputs))

    def _truth_of(self, piece: pieces.Piece) -> Truth:
        return Truth(self.subject, piece, self.baseline, self.seed, self.family)

    def _judge(
        self, truth: Truth, place: int, got: Array, own: Array, arithmetic: str | None
    ) -> Passed:
        if not (family := self.family):
            try:
                return truth.judge(place, got, arithmetic)
            except Wrong as fault:
                raise (
                    fault if self.subject.library.differ(got, own) else Wrong(f"{fault}{_SAME}")
                ) from None

        def judged(answer: Array) -> Passed:
            if family.probe:
                return truth.probe(place, answer, family.probe, arithmetic)
            if family.is_large and truth.has_collapsed:
                # All that is left is the noise of large terms, which no output shows.
                return truth.require_finite(place, answer)
            if family.kind == VERY_NEGATIVE and truth.is_roughly_right(place, answer):
                return Passed(0.0, 0.0)
            return truth.judge(place, answer, arithmetic, trusts_baseline=answer is got)

        try:
            return judged(got)
        except Wrong as fault:
            try:
                judged(own)
            except Wrong:
                return Passed(0.0, 0.0)
            if family.kind == FAR_FROM_ZERO:
                return Passed(0.0, 0.0, frozenset([UNSTABLE]))
            raise Wrong(f"{fault}{'' if family.probe else _DOMAIN}") from None

    def evidence(self, found: Outputs, arithmetic: str | None) -> Evidence:
        """The picture is of the output with the most wrong elements."""
        truth, library = self._whole_truth, self.subject.library
        arrays, excess = dict(self.inputs), {}
        for place, (name, got) in enumerate(zip(self.subject.names, found, strict=True)):
            suffix = name.removeprefix("out") if name.startswith("out") else f"_{name}"
            arrays |= {f"answer{suffix}": got, f"reference{suffix}": truth.answers[place]}
            if count(got):
                excess[name] = library.to_host(truth.excess(place, got, arithmetic))
        worst = min(excess, key=lambda name: float((excess[name] <= 1).mean()))
        return Evidence(library.all_to_host(arrays), excess[worst], worst)
