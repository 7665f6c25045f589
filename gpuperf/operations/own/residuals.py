"""Judge outputs that are not unique by the user's residual, with a limit from the baseline's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

from gpuperf.checking import derived
from gpuperf.checking.allowances import MOST_ERROR, longest_sum
from gpuperf.checking.arrays import SINGLE, Inputs, Library, Outputs, is_floating
from gpuperf.checking.checker import NO_STRESS
from gpuperf.checking.derived import Family
from gpuperf.checking.floats import Passed
from gpuperf.checking.nearby import nudged
from gpuperf.checking.reference import Reference
from gpuperf.checking.wording import Span, output_names
from gpuperf.core.errors import OperationFault, Wrong
from gpuperf.core.solver import Evidence
from gpuperf.operations.own.code import Code

_STEP = 2.0**-8
_OVER_THE_BASELINE = 8
# Past this, the baseline's own residual says that it is wrong, and not what is honest.
_MOST_BASELINE_ROUNDINGS = 256
# Any other change could cost a matrix its rank or its definiteness.
_KINDS = ("times 2^-9", "times 8")


class ResidualChecker:
    """In a Checker's place. `baseline` is run as a reference is."""

    def __init__(self, code: Code, baseline: Reference, drawn: Inputs) -> None:
        self.code, self.baseline, stress = code, baseline, code.operation.stress
        self.traits = derived.traits_of(baseline.library, drawn)
        wanted: Callable[[str], bool] = _KINDS.__contains__
        self.families = derived.families(baseline.library, drawn, self.traits, wanted) * stress
        self.flags = frozenset([NO_STRESS] * (not stress))
        baseline.learn(drawn, in_double=False)
        self.honest = baseline.in_own_dtypes(drawn)

    def applies(self, family: Family, arithmetic: str | None) -> bool:
        return True

    def drawn(self, inputs: Inputs, seed: int) -> "ResidualCase":
        case = ResidualCase(self.code, self.baseline, inputs, seed)
        _ = case.yardsticks  # Now, so that no contender is blamed for a fault in them.
        return case

    def derived(self, drawn: Inputs, seed: int, family: Family) -> "ResidualCase":
        inputs = family.applied(self.baseline.library, drawn, self.traits)
        return ResidualCase(self.code, self.baseline, inputs, seed, family)


@dataclass
class ResidualCase:
    code: Code
    baseline: Reference
    inputs: Inputs
    seed: int
    family: Family | None = None

    @property
    def label(self) -> str:
        return derived.label(self.family, self.seed)

    @property
    def _library(self) -> Library:
        return self.baseline.library

    @cached_property
    def _honest(self) -> Outputs:
        return self.baseline.in_own_dtypes(self.inputs)

    @cached_property
    def is_in_domain(self) -> bool:
        with suppress(OperationFault, Wrong), self._library.outside_its_domain():
            return bool(self.judge(self._honest, None))
        return False

    def _residual(self, outputs: Outputs) -> float:
        library, residual = self._library, self.code.operation.residual
        assert residual
        wide = {name: library.double(x) for name, x in self.inputs.items()}
        with self.code.running("residual"):
            return abs(float(residual(library.xp, wide, tuple(map(library.double, outputs)))))

    @cached_property
    def yardsticks(self) -> tuple[float, float]:
        """The baseline's residual, and how many times an error in the outputs the residual is."""
        seeds = range(self.seed, self.seed + len(self._honest))
        moved = (
            nudged(self._library, x, _STEP, n) for n, x in zip(seeds, self._honest, strict=True)
        )
        own, far = self._residual(self._honest), self._residual(tuple(moved))
        if not isfinite(own):
            raise self.code.fault("residual", f"is {own} for the baseline")
        return own, max(1.0, far / _STEP) if isfinite(far) else 1.0

    def evidence(self, found: Outputs, arithmetic: str | None) -> Evidence:
        """A residual does not say where the errors lie, so the picture shows only NaN."""
        library, names = self._library, output_names(len(found))
        answers = {name.replace("out", "answer"): x for name, x in zip(names, found, strict=True)}
        excess = library.to_host(abs(library.xp.atleast_1d(library.double(found[0]))) * 0.0)
        arrays = library.all_to_host(self.inputs | answers)
        return Evidence(arrays, excess, f"{names[0]} (only NaN and Inf show)")

    def judge(self, found: Outputs, arithmetic: str | None) -> Passed:
        """Its error is the residual. Raises Wrong."""
        library, working = self._library, self.baseline.working
        for name, got in zip(output_names(len(found)), found, strict=True):
            if is_floating(got) and (missing := library.xp.isnan(library.double(got))).any():
                where = Span(library, name, tuple(got.shape)).region(missing)
                raise Wrong(f"NaN or unwritten values in {where}")
        try:
            residual = self._residual(found)
        except OperationFault as fault:
            raise Wrong(f"its answer has no residual: {fault}") from None
        terms, rounding = max(longest_sum(self.inputs, got) for got in found), working.rounding
        allowed = working.allowance(arithmetic or working.arithmetic, rounding, terms)
        if not residual <= (limit := min(allowed.element + allowed.long_sums, MOST_ERROR)):
            own, gain = self.yardsticks
            honest = min(own, _MOST_BASELINE_ROUNDINGS * min(rounding, SINGLE) * gain)
            limit = min(max(limit * gain, _OVER_THE_BASELINE * honest), MOST_ERROR)
            if not residual <= limit:
                hint = ". If it uses lower precision, declare that with `arithmetic:`"
                raise Wrong(
                    f"its residual is {residual:.1e}, where {limit:.1e} is allowed "
                    f"and the baseline's is {own:.1e}" + (hint if residual < 2.0**-5 else "")
                )
        return Passed(residual, limit)
