"""Judge outputs that are not unique by the user's residual, with a limit from the baseline's."""

from functools import cached_property
from math import isfinite
from typing import Any

from gpuperf.backends.host import generator
from gpuperf.core.errors import OperationFault, Wrong
from gpuperf.core.points import Point
from gpuperf.core.precision import DTYPES
from gpuperf.core.solver import Evidence
from gpuperf.operations.own.code import Code, Inputs, Outputs, is_floating, output_names, widened
from gpuperf.operations.own.limits import MOST_ERROR, allowance, longest_sum, nudged, region

_STEP = 2.0**-8
_OVER_THE_BASELINE = 8
# Past this, the baseline's own residual says that it is wrong, and not what is honest.
_MOST_BASELINE_ROUNDINGS = 256


class ResidualCheck:
    def __init__(self, code: Code, xp: Any, point: Point, inputs: Inputs, seed: int) -> None:
        self._code, self._xp, self._point, self._inputs, self._seed = code, xp, point, inputs, seed

    @cached_property
    def honest(self) -> Outputs:
        return self._code.baseline(self._xp, self._inputs)

    @cached_property
    def yardsticks(self) -> tuple[float, float]:
        """The baseline's residual, and how many times an error in the outputs the residual is."""
        xp, random = self._xp, generator(self._xp, self._seed)
        moved = tuple(nudged(xp, random, x, _STEP) for x in self.honest)
        own, far = (self._code.residual(xp, self._inputs, x) for x in (self.honest, moved))
        if not isfinite(own):
            raise self._code.fault("residual", f"is {own} for the baseline at {self._point.label}")
        return own, max(1.0, far / _STEP) if isfinite(far) else 1.0

    def evidence(self, found: Outputs, arithmetic: str) -> Evidence:
        """A residual does not say where the errors lie, so the picture shows only NaN."""
        names = output_names(len(found))
        answers = {name.replace("out", "answer"): x for name, x in zip(names, found, strict=True)}
        excess = self._xp.abs(self._xp.atleast_1d(widened(found[0]))) * 0.0
        return Evidence({**self._inputs, **answers}, excess, f"{names[0]} (only NaN and Inf show)")

    def judge(self, found: Outputs, arithmetic: str) -> float:
        """The residual. Raises Wrong."""
        xp = self._xp
        for name, got in zip(output_names(len(found)), found, strict=True):
            if is_floating(got) and (missing := xp.isnan(widened(got))).any():
                raise Wrong(f"NaN or unwritten values in {region(xp, name, missing)}")
        try:
            residual = self._code.residual(xp, self._inputs, found)
        except OperationFault as fault:
            raise Wrong(f"its answer has no residual: {fault}") from None
        rounding = DTYPES[self._point.dtype].rounding or 2.0**-53
        terms = max(longest_sum(self._inputs, got) for got in found)
        limit = allowance(self._point, arithmetic, rounding, terms)[1]
        if not residual <= min(limit, MOST_ERROR):
            own, gain = self.yardsticks
            honest = min(own, _MOST_BASELINE_ROUNDINGS * min(rounding, 2.0**-24) * gain)
            if not residual <= (
                limit := min(max(limit * gain, _OVER_THE_BASELINE * honest), MOST_ERROR)
            ):
                hint = ". If it uses lower precision, declare that with `arithmetic:`"
                raise Wrong(
                    f"its residual is {residual:.1e}, where {limit:.1e} is allowed "
                    f"and the baseline's is {own:.1e}" + (hint if residual < 2.0**-5 else "")
                )
        return residual
