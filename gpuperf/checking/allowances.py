"""How much error a precision allows, in shares of an element's scale."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import sqrt
from typing import Self

from gpuperf.checking.arrays import FORMATS, SINGLE, Inputs, count, is_array, is_fp8
from gpuperf.core import precision
from gpuperf.core.device import Array
from gpuperf.core.precision import ARITHMETICS, DTYPES

# In roundings: for one element, and for all in RMS. In 16 bits each is worth much more.
ROUNDINGS, NARROW_ROUNDINGS = 16, 4
_RMS_ROUNDINGS, _NARROW_RMS_ROUNDINGS = 4, 1.0
# For long sums, and still well under the thousands that TF32 or FP16 cost.
_MOST_SUM_ROUNDINGS = 1024
MOST_ERROR = 1 / 4  # of an element's size or the typical one, whatever the reference loses


@dataclass(frozen=True)
class Allowance:
    element: float
    overall: float  # in RMS
    long_sums: float  # on top of either


@dataclass(frozen=True)
class Working:
    """The precision of an operation's data."""

    dtype: str
    has_narrow_inputs: bool = False  # which tensor cores may multiply, though the output is wider

    @classmethod
    def narrowest(cls, dtypes: Iterable[str]) -> Self:
        floating = (name for name in dtypes if name in FORMATS)
        return cls(max(floating, key=lambda name: FORMATS[name].rounding, default="int64"))

    def for_output(self, dtype: str) -> Self:
        """An output in FP32 is held to that, even if the inputs are shorter or whole numbers."""
        if self.arithmetic == "int":
            return replace(self, dtype=dtype)
        is_wider = self.rounding > SINGLE >= FORMATS[dtype].rounding and not is_fp8(self.dtype)
        return replace(self, dtype="float32", has_narrow_inputs=True) if is_wider else self

    @property
    def _computed_as(self) -> str:
        """FP8 is only stored. Its products are exact, and their sums keep about FP16's bits."""
        return "float16" if is_fp8(self.dtype) else self.dtype

    @property
    def arithmetic(self) -> str:
        return DTYPES[self._computed_as].arithmetic

    @property
    def rounding(self) -> float:
        return DTYPES[self._computed_as].rounding or 2.0**-53

    def allowance(self, arithmetic: str, rounding: float, terms: int) -> Allowance:
        """For an output of this rounding, which sums this many terms."""
        sums = precision.unit_roundoff(arithmetic, self.arithmetic)
        if rounding > SINGLE:
            element, overall = NARROW_ROUNDINGS * rounding, _NARROW_RMS_ROUNDINGS * rounding
        else:
            element, overall = (x * max(rounding, sums) for x in (ROUNDINGS, _RMS_ROUNDINGS))
        shortened = precision.input_error(arithmetic, self.arithmetic)
        # A sequential sum walks 0.25 sqrt(n) roundings in RMS. Tensor cores truncate, and so drift.
        truncates = ARITHMETICS[arithmetic].on_tensor_cores or self.has_narrow_inputs
        long_sum = 2 * sqrt(terms) + terms / 2 * truncates
        return Allowance(
            element + 4 * shortened,
            overall + 2 * shortened,
            min(long_sum, _MOST_SUM_ROUNDINGS) * sums,
        )

    def floor(self, arithmetic: str, dtype: str) -> float:
        """Under which an output of this dtype may be lost altogether."""
        if ARITHMETICS[arithmetic].format == "fp16":
            return max(FORMATS[dtype].floor, FORMATS["float16"].floor)
        if arithmetic != self.arithmetic:
            return max(FORMATS[dtype].floor, FORMATS["float32"].floor)
        return FORMATS[dtype].floor


def longest_sum(inputs: Inputs, output: Array, weights: Iterable[Array] = ()) -> int:
    """A guess from the shapes: along one side, or over all that an output element stands for."""
    arrays = [x for x in inputs.values() if is_array(x)]
    lengths = [max((*x.shape, count(x) // max(count(output), 1), 1)) for x in arrays]
    return int(max(1, *lengths, *(count(x) // min(x.shape[:2], default=1) for x in weights)))
