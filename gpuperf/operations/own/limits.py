"""Judge outputs against a reference, by limits that come from the reference itself.

Each element has a scale: the largest of its own size, of how far it moves when the inputs are moved
a little, and of what the reference loses there in the point's precision. Trials find the last two.
A trial can only raise a scale, so they run just as long as some element is outside its limit.
docs/own-operations.md has the rule and its blind spots.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from math import sqrt
from typing import Any

import numpy as np

from gpuperf.backends.buffers import squared_norm
from gpuperf.backends.host import generator
from gpuperf.core import precision
from gpuperf.core.device import Array
from gpuperf.core.errors import OperationFault, Wrong
from gpuperf.core.points import Point
from gpuperf.core.precision import ARITHMETICS, DTYPES
from gpuperf.core.solver import Evidence
from gpuperf.core.values import apart
from gpuperf.operations.own.code import (
    Code,
    Inputs,
    Outputs,
    is_array,
    is_floating,
    output_dtype,
    output_names,
    widened,
)

_MOST_TRIALS = 24
# Roundings of an element's scale that always pass. In 16 bits each is worth much more.
_USUAL_ROUNDINGS, _USUAL_NARROW_ROUNDINGS = 16, 4
# For long sums, and still well under the thousands that TF32 or FP16 cost.
_MOST_SUM_ROUNDINGS = 1024
# How far one element may stand out where an unusual order has raised the error of all.
_OUTLIER = 10
# Of the inputs: so far that every rounding inside the reference falls afresh.
_COARSE_STEP = 2.0**-8
# In roundings: so near that even an ill-conditioned problem answers in proportion.
_FINE_STEP = 64
_STALLED_ROUNDINGS = 2  # in RMS
_MOSTLY_LOST = 1 / 64  # of an element
MOST_ERROR = 1 / 4  # of an element's size or the typical one, whatever the reference loses
_SINGLE = {"float64": "float32", "complex128": "complex64"}


def allowance(point: Point, arithmetic: str, rounding: float, terms: int) -> tuple[float, float]:
    """The error that always passes, and the one that never does, as shares of a scale."""
    sums = precision.unit_roundoff(arithmetic, point.arithmetic)
    usual = (
        _USUAL_NARROW_ROUNDINGS * rounding
        if rounding > 2.0**-24
        else _USUAL_ROUNDINGS * max(rounding, sums)
    )
    usual += 4 * precision.input_error(arithmetic, point.arithmetic)
    # A sequential sum walks 0.25 sqrt(n) roundings in RMS. Tensor cores truncate, and so drift.
    long_sum = 2 * sqrt(terms) + terms / 2 * ARITHMETICS[arithmetic].on_tensor_cores
    return usual, usual + min(long_sum, _MOST_SUM_ROUNDINGS) * sums


def longest_sum(inputs: Inputs, output: Array) -> int:
    """A guess from the shapes: along one side, or over all that an output element stands for."""
    arrays = [x for x in inputs.values() if is_array(x)]
    return int(max(max((*x.shape, x.size // max(output.size, 1), 1)) for x in arrays))


def nudged(xp: Any, random: Any, x: Any, step: float) -> Any:
    """In double precision, with each number moved by up to `step` of itself."""
    if not is_floating(x):
        return widened(x)
    wide = widened(x)
    for part in (wide.real, wide.imag) if wide.dtype.kind == "c" else (wide,):
        part *= 1 + step * (2 * random.random(x.size).reshape(x.shape) - 1)
    return wide


def region(xp: Any, name: str, mask: Array) -> str:
    """Such as "3 of 4096 elements of out, the first at [17, 11]"."""
    first = [int(x) for x in np.unravel_index(int(mask.argmax()), mask.shape)]
    return f"{int(mask.sum())} of {mask.size} elements of {name}" + (
        f", the first at {first}" if first else ""
    )


@dataclass
class _Output:
    name: str
    answer: Array
    dtype: np.dtype[Any]  # in which a contender gives it
    rounding: float  # 0: it must be exact
    terms: int
    size: Array  # the larger of the answer's own and its sensitivity
    loss: Array  # in roundings
    typical: float
    near: list[Array] = field(default_factory=list)  # of whole numbers: the moved inputs' answers


class ReferenceCheck:
    def __init__(self, code: Code, xp: Any, point: Point, inputs: Inputs, seed: int) -> None:
        self._code, self._xp, self._point, self._inputs = code, xp, point, inputs
        self._seed, self._trials = seed, 0
        self._rounding = DTYPES[point.dtype].rounding or 2.0**-53
        answers = self.answers_to(inputs)
        self.outputs = list(map(self._output, output_names(len(answers)), answers))

    def answers_to(self, inputs: Inputs) -> Outputs:
        return self._code.reference(self._xp, {name: widened(x) for name, x in inputs.items()})

    def _output(self, name: str, answer: Array) -> _Output:
        xp, dtype = self._xp, output_dtype(self._point, answer)
        terms, answer = longest_sum(self._inputs, answer), xp.atleast_1d(answer)
        if not is_floating(answer):
            return _Output(name, answer, dtype, 0, terms, None, None, 0)
        if (missing := xp.isnan(answer := widened(answer))).any():
            where = f"{region(xp, name, missing)} of {self._point.label}"
            raise self._code.fault("reference", f"gives NaN in {where}, and NaN never passes")
        size = _finite(xp, xp.abs(answer))
        rounding = max(self._rounding, DTYPES[dtype.name].rounding)
        return _Output(
            name, answer, dtype, rounding, terms, size, xp.zeros_like(size), _rms(xp, size)
        )

    def judge(self, found: Outputs, arithmetic: str) -> float:
        """The largest relative error in the Frobenius norm. Raises Wrong."""
        with np.errstate(all="ignore"):
            pairs = zip(self.outputs, map(self._xp.atleast_1d, found), strict=True)
            return max(self._judge(output, got, arithmetic) for output, got in pairs)

    def evidence(self, found: Outputs, arithmetic: str) -> Evidence:
        """The picture is of the output with the most wrong elements."""
        xp, arrays, excess = self._xp, dict(self._inputs), {}
        for output, got in zip(self.outputs, map(xp.atleast_1d, found), strict=True):
            number = output.name.removeprefix("out")
            arrays |= {f"answer{number}": got, f"reference{number}": output.answer}
            if output.rounding:
                off = xp.where(got == output.answer, 0, xp.abs(widened(got) - output.answer))
                finite = xp.where(xp.isfinite(off), off, 0)
                excess[output.name] = off / self._limit(output, finite, arithmetic)
            else:
                excess[output.name] = (got != output.answer) * 2.0
        worst = min(excess, key=lambda name: float((excess[name] <= 1).mean()))
        return Evidence(arrays, excess[worst], worst)

    def _judge(self, output: _Output, got: Array, arithmetic: str) -> float:
        xp = self._xp
        if not output.rounding:
            self._judge_whole_numbers(output, got)
            return 0.0
        got = widened(got)
        off = xp.where(got == output.answer, 0, xp.abs(got - output.answer))
        if not (finite := xp.isfinite(off)).all():
            kind = "NaN or unwritten values" if xp.isnan(got).any() else "a wrong or missing Inf"
            raise Wrong(f"{kind} in {region(xp, output.name, ~finite)}")
        error = _rms(xp, off) / (output.typical or 1)
        while (bad := off > (limit := self._limit(output, off, arithmetic))).any():
            if not self._try_again():
                is_widespread = int(bad.sum()) > max(1, bad.size // 100)
                is_slight = error < 2.0**-5 and float(off.max()) <= float(output.size.max()) / 16
                usual = allowance(self._point, arithmetic, output.rounding, output.terms)[0]
                if float(off[bad].max()) <= usual * output.typical and not is_widespread:
                    in_norm = ". It is accurate in norm only; if that is meant, use `residual`"
                    raise Wrong(self._wrong_values(output, got, bad, limit) + in_norm)
                if not (is_widespread and is_slight):
                    raise Wrong(self._wrong_values(output, got, bad, limit))
                raise Wrong(
                    f"it is less precise than {arithmetic}: relative error {error:.1e}, too much "
                    f"in {region(xp, output.name, bad)}. If that is meant, declare it with "
                    "`arithmetic:`"
                )
        return error

    def _judge_whole_numbers(self, output: _Output, got: Array) -> None:
        bad, seen = got != output.answer, 0
        while bad.any():
            if seen < len(output.near):
                bad &= got != output.near[seen]
                seen += 1
            elif not self._try_again():
                is_close = any(((other != output.answer) & bad).any() for other in output.near)
                ties = ". If ties leave the answer open, use `residual`" * is_close
                raise Wrong(self._wrong_values(output, got, bad, None) + ties)

    def _limit(self, output: _Output, off: Array, arithmetic: str) -> Array:
        xp, scale = self._xp, self._xp.maximum(output.size, output.loss)
        usual, utmost = allowance(self._point, arithmetic, output.rounding, output.terms)
        floor = DTYPES[output.dtype.name].floor
        if ARITHMETICS[arithmetic].format == "fp16":
            floor = DTYPES["float16"].floor
        elif arithmetic != self._point.arithmetic:
            floor = max(floor, DTYPES["float32"].floor)
        shares = xp.where(scale > 0, xp.maximum(off - 2 * floor, 0) / scale, 0)
        typical = _rms(xp, xp.minimum(shares, 2 * utmost))
        share = usual if 2 * typical > utmost else min(utmost, max(usual, _OUTLIER * typical))
        # A sum's error shows in the small elements, long before it raises the RMS of all.
        limit = xp.maximum(share * scale, xp.minimum(utmost * scale, usual * output.typical))
        return xp.minimum(limit, MOST_ERROR * xp.maximum(output.size, output.typical)) + 2 * floor

    def _wrong_values(self, output: _Output, got: Array, bad: Array, limit: Array | None) -> str:
        at = np.unravel_index(int(bad.argmax()), bad.shape)
        found, right = apart(got[at].item(), output.answer[at].item())
        within = "" if limit is None else f", within {float(limit[at]):.1e}"
        where = region(self._xp, output.name, bad)
        return f"wrong values in {where}, which is {found} and should be {right}{within}"

    def _try_again(self) -> bool:
        if self._trials == _MOST_TRIALS:
            return False
        self._trials += 1
        # The moved inputs may be ones that the reference refuses, or at which it has no value.
        with suppress(OperationFault, ValueError):
            self._try(generator(self._xp, self._seed + self._trials))
        return True

    def _try(self, random: Any) -> None:
        """The first takes the inputs as they are, every third is fine, and the rest are coarse."""
        xp, is_narrow = self._xp, self._rounding > 2.0**-24
        is_fine = self._trials % 3 == 0 and not is_narrow
        step = (
            _FINE_STEP * self._rounding
            if is_fine
            else 4 * self._rounding
            if is_narrow
            else _COARSE_STEP
        )
        moved = {
            name: nudged(xp, random, x, step * (self._trials > 1))
            for name, x in self._inputs.items()
        }
        if not is_fine:
            # Double precision has nothing wider to be held against, so single stands in for it.
            moved = {
                name: moved[name].astype(_SINGLE.get(x.dtype.name, x.dtype))
                if is_floating(x)
                else moved[name]
                for name, x in self._inputs.items()
            }
        answers = [xp.atleast_1d(x) for x in self.answers_to(moved)]
        for output, answer in zip(self.outputs, answers, strict=True):
            if output.rounding:
                change = _finite(xp, xp.abs(widened(answer) - output.answer)) / step
                xp.maximum(output.size, change, out=output.size)
            elif is_fine or is_narrow:
                output.near.append(answer)
        lossy = () if is_fine else self._code.reference(xp, moved)
        for output, answer, rough in zip(self.outputs, answers, lossy, strict=False):
            if output.rounding:
                loss = _finite(xp, xp.abs(widened(xp.atleast_1d(rough)) - answer))
                # An element that has cancelled away has lost less than it could. The others like
                # it show how much that is.
                is_lost = loss > (MOST_ERROR if is_narrow else _MOSTLY_LOST) * xp.abs(answer)
                loss = xp.where(is_lost, (loss * is_lost).max(), loss)
                if is_narrow:
                    # So small a loss is of a step in FP32, and gets the margin that it would there.
                    is_single = loss < _USUAL_ROUNDINGS * 2.0**-24 * output.typical
                    loss[is_single] *= _USUAL_ROUNDINGS / _USUAL_NARROW_ROUNDINGS
                    # A loss in all elements comes from sums kept in 16 bits, which are not honest.
                    one = self._rounding * xp.maximum(output.size, output.typical)
                    if _rms(xp, _finite(xp, loss / one)) > _STALLED_ROUNDINGS:
                        loss = xp.minimum(loss, one)
                xp.maximum(output.loss, loss / max(self._rounding, 2.0**-24), out=output.loss)


def _finite(xp: Any, values: Array) -> Array:
    return xp.where(xp.isfinite(values), values, 0)


def _rms(xp: Any, values: Array) -> float:
    """Of real values of any size, whose squares might leave the range."""
    if not (largest := float(values.max())):
        return 0.0
    return largest * sqrt(squared_norm(xp, values / largest) / values.size)
