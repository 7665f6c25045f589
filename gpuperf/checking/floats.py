"""Judge floating outputs by limits that come from the reference itself.

Each element has a size, the larger of its own and of how far it moves with the inputs, and a loss,
which is the reference's own error there. Trials on moved inputs find both. A trial can only raise a
limit, so they run just as long as the answer is outside one. docs/checking.md has the rules.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, sqrt

import numpy as np

from gpuperf.checking.allowances import (
    MOST_ERROR,
    NARROW_ROUNDINGS,
    ROUNDINGS,
    Allowance,
    Working,
)
from gpuperf.checking.arrays import FORMATS, SINGLE, Library, count, dtype_of, is_floating, rms
from gpuperf.checking.bias import Slope, is_truncated, slope_of
from gpuperf.checking.pieces import ELEMENTS
from gpuperf.checking.wording import Span
from gpuperf.core.device import Array
from gpuperf.core.errors import Wrong

# How far one element may stand out where an unusual order has raised the error of all.
_OUTLIER = 12
_STALLED_ROUNDINGS, _LOSSY_ROUNDINGS = 2, 4  # in RMS
_MOSTLY_LOST = 1 / 64  # of an element
# An element that cancels to nothing keeps the noise of its terms. Those are taken to be as large as
# the largest element, but no more than this many times the median one.
_MOST_OVER_MEDIAN = 64
# On derived inputs, for the error in RMS and for that of one element.
_DERIVED_MARGINS, _NARROW_DERIVED_MARGINS = (8.0, 32.0), (1.5, 4.0)
_SUBNORMAL_TERMS = 64  # FP16 loses small intermediate values, and a sum adds those losses up.
_IMPRECISE_ROUNDINGS = 256  # of a reference, in RMS


@dataclass(frozen=True)
class Passed:
    error: float  # relative, in the Frobenius norm
    limit: float  # that it could have had, had it been spread in the same way
    flags: frozenset[str] = frozenset()


def merged(parts: Sequence[Passed]) -> Passed:
    worst = max(parts, key=lambda part: (part.error, part.limit), default=Passed(0.0, 0.0))
    return Passed(worst.error, worst.limit, frozenset().union(*(part.flags for part in parts)))


def is_near(library: Library, got: Array, own: Array) -> bool:
    """So near the reference's own answer that on derived inputs it must pass if that does."""
    if not library.differ(got, own):
        return True
    if not is_floating(own) or count(own) > 2 * ELEMENTS:
        return False
    rounding = FORMATS[dtype_of(own)].rounding
    got, own = library.at_least_single(got), library.at_least_single(own)
    if not 0 < (typical := rms(size := abs(own))) < inf:
        return False
    shares = abs(got - own) / size.clip(min=typical) / rounding
    most, usual = (NARROW_ROUNDINGS, 0.5) if rounding > SINGLE else (4 * ROUNDINGS, ROUNDINGS)
    return float(shares.max()) <= most and rms(shares) <= usual


@dataclass(frozen=True)
class _Excess:
    """Each is 1 at its limit."""

    elements: Array
    overall: float
    limits: Array
    slope: Slope


class FloatOutput:
    """A flat part of one output. On derived inputs, `ambient` is its typical size on the drawn."""

    def __init__(
        self,
        span: Span,
        answer: Array,
        baseline: Array,
        dtype: str,
        working: Working,
        terms: int,
        ambient: float | None,
    ) -> None:
        self.span, self.answer, self._baseline, self._dtype = span, answer, baseline, dtype
        self._working, self._terms, self._ambient = working, terms, ambient
        self._library, self._xp = span.library, span.library.xp
        self.rounding = max(working.rounding, FORMATS[dtype].rounding)
        self.typical = rms(self._library.finite(abs(answer)))
        # In the unit of the typical element, so that single precision holds them.
        self._unit = self.typical or 1.0
        self._kept_as = "float32" if count(answer) > 1 << 22 else "float64"
        self._moves: Array | None = None
        self._loss: Array | None = None  # in roundings

    def note_move(self, answer: Array, step: float) -> None:
        self._moves = self._raised(
            self._moves, abs(self._library.double(answer) - self.answer) / step
        )

    def note_loss(self, answer: Array, lossy: Array) -> None:
        """The reference's two answers to one input."""
        library, xp, is_narrow = self._library, self._xp, self.rounding > SINGLE
        loss = library.finite(abs(library.double(lossy) - (answer := library.double(answer))))
        # An element that has cancelled away has lost less than it could. The others like it show
        # how much that is.
        is_lost = loss > (MOST_ERROR if is_narrow else _MOSTLY_LOST) * abs(answer)
        loss = xp.where(is_lost, (loss * is_lost).max(), loss)
        if is_narrow:
            # So small a loss is of a step in FP32, and gets the margin that it would there.
            is_single = loss < ROUNDINGS * SINGLE * self.typical
            loss = xp.where(is_single, loss * (ROUNDINGS / NARROW_ROUNDINGS), loss)
        if is_narrow and not library.sums_in_fp32:
            one = self.rounding * self._size().clip(min=self.typical)
            if rms(library.finite(loss / one)) > _STALLED_ROUNDINGS:
                loss = xp.minimum(loss, one)
        # What it loses in constants, such as angles, is small by chance in some elements, whatever
        # the inputs do.
        if (usual := rms(loss)) > _LOSSY_ROUNDINGS * max(self.rounding, SINGLE) * self.typical:
            loss = loss.clip(min=usual)
        # Double precision has nothing wider to be held against, so its loss is that of single.
        self._loss = self._raised(self._loss, loss / max(self.rounding, SINGLE))

    def _raised(self, known: Array | None, found: Array) -> Array:
        found = self._library.cast(self._library.finite(found) / self._unit, self._kept_as)
        return found if known is None else self._xp.maximum(known, found)

    def _size(self) -> Array:
        own = self._library.finite(abs(self.answer))
        return own if self._moves is None else self._xp.maximum(own, self._widened(self._moves))

    def _widened(self, kept: Array) -> Array:
        return self._library.double(kept) * self._unit

    def _error_of(self, got: Array) -> Array:
        return self._xp.where(got == self.answer, 0, got - self.answer)

    def finite_error(self, got: Array) -> Array:
        """Raises Wrong."""
        if not (finite := self._xp.isfinite(error := self._error_of(got))).all():
            is_nan = self._xp.isnan(got).any()
            kind = "NaN or unwritten values" if is_nan else "a wrong or missing Inf"
            raise Wrong(f"{kind} in {self.span.region(~finite)}")
        return error

    def judge(self, got: Array, declared: str | None, try_again: Callable[[float], bool]) -> Passed:
        """Raises Wrong. `try_again` takes how many times over its limit the answer is."""
        arithmetic = declared or self._working.arithmetic
        span, error = self.span, self.finite_error(wide := self._library.double(got))
        allowed = self._working.allowance(arithmetic, self.rounding, self._terms)
        relative = rms(abs(error)) / self._unit
        while True:
            excess = self._excess(error, allowed, arithmetic)
            if max(float(excess.elements.max()), excess.overall, excess.slope.excess) <= 1:
                break
            if not try_again(max(excess.overall, excess.slope.excess)):
                raise Wrong(self._reason(wide, excess, relative, arithmetic))
        if arithmetic == self._working.arithmetic and self._is_truncated(wide):
            raise Wrong(
                f"it truncates to {self._dtype} where it should round to the nearest: "
                + span.values(error != 0, wide, self.answer, self._worst(excess))
            )
        flags = {"biased": excess.slope.is_biased, "imprecise-reference": self._is_imprecise}
        limit = relative / excess.overall if excess.overall else allowed.overall + allowed.long_sums
        is_drawn = self._ambient is None
        return Passed(relative, limit, frozenset(x for x in flags if flags[x] and is_drawn))

    def excess(self, got: Array, declared: str | None) -> Array:
        """Each element's error, in multiples of its limit. NaN where it is not finite."""
        arithmetic = declared or self._working.arithmetic
        error = self._error_of(self._library.double(got))
        allowed = self._working.allowance(arithmetic, self.rounding, self._terms)
        return abs(error) / self._excess(self._library.finite(error), allowed, arithmetic).limits

    def _is_truncated(self, got: Array) -> bool:
        found = (
            is_truncated(self._library, x, self.answer, self._dtype)
            for x in (got, self._library.double(self._baseline))
        )
        return FORMATS[self._dtype].is_narrow and next(found) and not next(found)

    @cached_property
    def _is_imprecise(self) -> bool:
        """As where cuDNN or the user's settings let it use TF32."""
        error = self._library.finite(abs(self._library.double(self._baseline) - self.answer))
        return rms(error) > _IMPRECISE_ROUNDINGS * self.rounding * self.typical > 0

    @cached_property
    def _noise(self) -> float:
        """The size of the terms that may have cancelled in any element."""
        largest = float(self._library.finite(abs(self.answer)).max())
        if self._ambient is not None:
            return largest
        sizes = np.nan_to_num(abs(self._library.sample(self.answer)), posinf=0)
        return (
            min(largest, _MOST_OVER_MEDIAN * float(np.median(sizes[sizes > 0])))
            if sizes.any()
            else largest
        )

    def _excess(self, error: Array, allowed: Allowance, arithmetic: str) -> _Excess:
        library, xp, size = self._library, self._xp, self._size()
        loss = size * 0 if self._loss is None else self._widened(self._loss)
        floor, (margin, widest) = 2 * self._working.floor(arithmetic, self._dtype), (1.0, 1.0)
        if self._ambient is not None:
            # These inputs are there for gross faults, and were not what the kernel was made for.
            margin, widest = _NARROW_DERIVED_MARGINS if self.rounding > SINGLE else _DERIVED_MARGINS
            size = size.clip(min=self.typical)
            floor *= _SUBNORMAL_TERMS if self._dtype == "float16" else 1
            floor += ROUNDINGS * min(self.rounding, SINGLE) * self._ambient
        off = (abs(error) - floor).clip(min=0) / margin
        utmost = allowed.element + 2 * allowed.long_sums

        # Few elements, or those of one row, can all be near the limit of one.
        overall = allowed.overall + (allowed.element - allowed.overall) / sqrt(count(off))
        unit = xp.maximum((overall + allowed.long_sums) * size, overall * loss)
        shares = xp.where(off > 0, off / unit, 0)
        usual = rms(shares.clip(max=allowed.element / allowed.overall))

        spread = rms(xp.where(off > 0, off / size, 0).clip(max=2 * utmost))
        share = min(utmost, max(allowed.element, _OUTLIER * spread))
        # A sum's error shows in the small elements, long before it raises the RMS of all.
        limits = xp.maximum(share * size, (utmost * size).clip(max=allowed.element * self.typical))
        limits = xp.maximum(limits, allowed.element * loss)
        limits = limits.clip(min=allowed.element / NARROW_ROUNDINGS * self._noise)
        limits = (
            xp.minimum(widest * limits, margin * MOST_ERROR * size.clip(min=self.typical)) + floor
        )

        own = library.finite(self._error_of(library.double(self._baseline)))
        slope = slope_of(
            library,
            error,
            own,
            library.finite(self.answer),
            margin * (overall + allowed.long_sums) * size.clip(min=self.typical) + floor,
            self.rounding,
        )
        return _Excess(abs(error) / limits, usual, limits, slope)

    def _worst(self, excess: _Excess) -> int:
        return self._library.place_of_largest(excess.elements)

    def _reason(self, got: Array, excess: _Excess, relative: float, arithmetic: str) -> str:
        bad, worst = excess.elements > 1, self._worst(excess)
        where = self.span.values(bad if bad.any() else got != self.answer, got, self.answer, worst)
        is_widespread = int(bad.sum()) > max(1, count(bad) // 100) or not bad.any()
        is_widespread |= 1 < int((excess.elements > 1 / 8).sum()) > count(bad) // 2
        off = abs(self._error_of(got))
        is_slight = relative < 2.0**-5 and float(off.max()) <= float(self._size().max()) / 16
        if excess.slope.excess > 1 and excess.slope.is_most_of_it and is_slight:
            side = "large" if excess.slope.value > 0 else "small"
            return (
                f"it is less precise than {arithmetic}: its values are too {side} by "
                f"{abs(excess.slope.value):.1e} of themselves, with errors in {where}"
            )
        if is_widespread and is_slight:
            return (
                f"it is less precise than {arithmetic}: relative error {relative:.1e}, too much "
                f"overall and in {where}. If that is meant, declare it with `arithmetic:`"
            )
        if not bad.any():
            return f"wrong values overall: relative error {relative:.1e}, from {where}"
        return f"wrong values in {where}, within {float(excess.limits[worst]):.1e}"
