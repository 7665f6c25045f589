"""Errors that point one way. Averaging finds them far under the noise of any one element."""

from dataclasses import dataclass
from math import sqrt

from gpuperf.checking.arrays import FORMATS, SINGLE, Library, count, is_complex, rms
from gpuperf.core.device import Array

_STANDARD_ERRORS = 6
# In roundings. Truncation costs 0.7 of one. In FP32, fast exponentials and long sums cost more.
_BIASED, _NARROW_BIASED = 8, 0.4
_ENOUGH_ELEMENTS = 64
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Slope:
    value: float  # by which share of themselves the values are too large
    excess: float  # 1 at its limit
    is_biased: bool
    is_most_of_it: bool  # of the error


def slope_of(
    library: Library, error: Array, own: Array, answer: Array, allowed: Array, rounding: float
) -> Slope:
    """The error regressed on the true answer. It passes up to that of the reference's `own` passes.

    `allowed` is the error that each element may have in any direction.
    """
    truth = library.finite(answer / allowed)
    if not (weight := float((abs(truth) ** 2).sum())):
        return Slope(0.0, 0.0, False, False)

    def regressed(values: Array) -> float:
        products = values * truth.conj() if is_complex(truth) else values * truth
        return float(products.sum().real) / weight

    scaled, theirs = error / allowed, own / allowed
    value, reference = regressed(scaled), regressed(theirs)
    rest = abs(scaled - value * truth)
    doubt = _STANDARD_ERRORS * sqrt(count(rest)) * rms(rest * abs(truth)) / weight
    beyond = max(value - max(reference, 0), min(reference, 0) - value, 0)
    # What the reference loses at random, a kernel like it can lose one way in a row or a channel.
    theirs_at_random = rms(abs(theirs - reference * truth)) * sqrt(count(truth) / weight)
    limit = float(abs(truth).sum()) / weight + theirs_at_random + doubt
    if count(error) < _ENOUGH_ELEMENTS:
        limit += 4 * abs(reference)
    least = (_NARROW_BIASED if rounding > SINGLE else _BIASED) * rounding
    return Slope(
        value,
        beyond / limit,
        is_biased=count(error) >= _ENOUGH_ELEMENTS and beyond > least + doubt,
        is_most_of_it=count(error) >= _ENOUGH_ELEMENTS and rms(rest) < rms(abs(scaled)) / 2,
    )


def is_truncated(library: Library, got: Array, answer: Array, dtype: str) -> bool:
    """Whether nearly every element is the true one cut towards zero."""
    nearest, size = library.double(library.cast(answer, dtype)), abs(answer)
    rounding = FORMATS[dtype].rounding
    # Not those that are so near a value of the dtype that FP32's own noise decides.
    is_clear = (abs(nearest - answer) > rounding / 8 * size) & (size > 16 * FORMATS[dtype].floor)
    rounds_up, rounds_down = is_clear & (abs(nearest) > size), is_clear & (abs(nearest) < size)
    if (ups := int(rounds_up.sum())) < _ENOUGH_ELEMENTS / 4:
        return False
    is_cut = (abs(got) < size) & (abs(got - answer) < 2 * rounding * size)
    return int((rounds_up & is_cut).sum()) >= _NEARLY_ALL * ups and int(
        (rounds_down & (got == nearest)).sum()
    ) >= _NEARLY_ALL * int(rounds_down.sum())
