"""Judge a GEMM's output element by element."""

from dataclasses import dataclass
from math import inf, isfinite, sqrt
from typing import Any

import numpy as np

from gpuperf.backends.buffers import squared_norm
from gpuperf.core import precision
from gpuperf.core.device import Array
from gpuperf.core.precision import ARITHMETICS, DTYPES
from gpuperf.operations.gemm.cases import EXACT, GemmCase
from gpuperf.operations.gemm.inputs import out_dtype

# In roundings of |alpha||A||B| + |beta||C|. On zero-mean data, the usual orders of summation
# are off by half of one on average, at any K.
_USUAL_ROUNDINGS = 16
# How far one element may stand out where an unusual order has raised the error of all.
_OUTLIER = 10
# In RMS, of FP64 on zero-mean data, given enough elements and terms. The usual orders of summation
# have a third of this, and exact sums of integers cannot plead an unusual one.
FP64_RMS_ROUNDINGS, _ENOUGH_ELEMENTS, _ENOUGH_TERMS = 1.5, 256, 64


@dataclass(frozen=True)
class Comparison:
    error: float  # relative, in the Frobenius norm, with any scaling undone
    excess: Array  # each element's error as a share of its scale
    limit: float
    passed: bool


def compare(case: GemmCase, output: Array, arithmetic: str) -> Comparison:
    xp, (answer, scale) = case.device.xp, case.expected
    with np.errstate(all="ignore"):
        excess = xp.abs(output - answer)
        squared_error = squared_norm(xp, case.unscaled(excess))
        squared_answer = squared_norm(xp, case.unscaled(answer))
        error = sqrt(squared_error / squared_answer) if squared_answer else sqrt(squared_error)
        if DTYPES[out_dtype(case.point)].is_narrow:
            excess = xp.maximum(excess - _output_rounding(case), 0)
        excess /= scale + _underflow(case, arithmetic, case.scaling)
        usual, utmost = limits(case, arithmetic)
        limit, worst = usual, float(excess.max()) if isfinite(squared_error) else inf
        if usual < worst <= utmost:
            limit = max(usual, _OUTLIER * _rms(case, excess))
        elif worst > utmost:
            limit = utmost
        is_exact = arithmetic == "fp64_int8" and worst <= limit
        if is_exact and rms_roundings(case, excess) > FP64_RMS_ROUNDINGS:
            limit = FP64_RMS_ROUNDINGS * DTYPES[case.point.dtype].rounding
    return Comparison(error, excess, limit, worst <= limit)


def rms_roundings(case: GemmCase, excess: Array) -> float:
    """Zero where that tells nothing of FP64 arithmetic."""
    is_enough = excess.size >= _ENOUGH_ELEMENTS and case.terms >= _ENOUGH_TERMS
    if not is_enough or case.kind == "uniform" or case.point.arithmetic != "fp64":
        return 0.0
    return _rms(case, excess) / DTYPES[case.point.dtype].rounding


def _rms(case: GemmCase, excess: Array) -> float:
    return sqrt(squared_norm(case.device.xp, excess) / excess.size)


def limits(case: GemmCase, arithmetic: str) -> tuple[float, float]:
    """The error that always passes, and the one that never does, as shares of the scale.

    The second is reached by summing all positive terms before all negative ones.
    """
    native = case.point.arithmetic
    if case.name == EXACT:
        return 0.0, 0.0
    # A complex product has more roundings, and the 3M method somewhat larger ones.
    rounding = precision.unit_roundoff(arithmetic, native) * (4 if case.point.is_complex else 1)
    root, cut = sqrt(case.terms), precision.input_error(arithmetic, native)
    shortened = cut * min(4, 16 / root)
    if arithmetic == "fp8":
        # Tensor cores truncate its terms to 13 bits, until their sum moves to FP32 after 128.
        shortened = 2.0**-7 if case.kind == "uniform" else 2.0**-9 * min(1, sqrt(128) / root)
    if case.kind == "uniform":
        # Truncated inputs are all too small, so the two factors' errors never average out.
        limit = _same_sign_roundings(case, arithmetic) * rounding + max(shortened, 2 * cut)
        return limit, limit
    utmost = 8 + root
    # Under a narrow output's rounding the typical error cannot be told, and EXACT tests the sums.
    usual = utmost if DTYPES[case.point.dtype].is_narrow else min(_USUAL_ROUNDINGS, utmost)
    return usual * rounding + shortened, utmost * rounding + shortened


def _output_rounding(case: GemmCase) -> Array:
    """What storing each element in 16 bits may cost: a unit in its last place, as by truncation.

    With scalars, the product and each scaled term may be rounded too, as array code does.
    """
    xp, answer, dtype = case.device.xp, case.expected[0], DTYPES[out_dtype(case.point)]
    rounded = xp.abs(answer)
    if (case.alpha, case.beta) != (1, 0):
        old = case.c * case.beta
        rounded += 2 * xp.abs(answer - old) + xp.abs(old)
    return rounded * (2 * dtype.rounding) + dtype.floor * (1 + abs(case.alpha))


def _same_sign_roundings(case: GemmCase, arithmetic: str) -> float:
    """Without cancellation the partial sums grow as large as the scale, and their errors too."""
    terms, unit = case.terms, precision.unit_roundoff(arithmetic, case.point.arithmetic)
    # A sequential sum's errors walk 0.22 sqrt(K) in RMS, and 0.37 with the large terms first.
    walk = 3 * sqrt(terms)
    # Small products are the commonest, so more round down than up once the sum's last place,
    # about K u, nears their size.
    bias = terms**2 * unit / 2
    roundings = 8 + min(terms, walk + bias)
    if not ARITHMETICS[arithmetic].on_tensor_cores:
        return roundings
    # Tensor cores truncate each term to the sum's last place, or up to two bits below it: a
    # loss of 0.1 K to 0.375 K. A split's two small products may lose as much again.
    return roundings + terms / (2 if ARITHMETICS[arithmetic].products == 1 else 1)


def allowed_error(case: GemmCase, arithmetic: str, limit: float, where: tuple[Any, ...]) -> float:
    """Of one element, in its own units."""
    allowed = limit * (case.expected[1] + _underflow(case, arithmetic, case.scaling))
    if DTYPES[out_dtype(case.point)].is_narrow:
        allowed += _output_rounding(case)
    return float(allowed[where])


def agrees_with_host(case: GemmCase, output: Array, arithmetic: str) -> bool:
    # Twice the limit, because for FP64 data the host rounds as much as the contender.
    limit, to_host = 2 * limits(case, arithmetic)[1], case.device.to_host
    rounding = _output_rounding(case) if DTYPES[out_dtype(case.point)].is_narrow else None
    for part, answer in case.host_answers:
        scaling = None if case.scaling is None else to_host(case.scaling[part])
        scale = to_host(case.expected[1][part]) + _underflow(case, arithmetic, scaling)
        allowed = limit * scale + (0 if rounding is None else to_host(rounding[part]))
        if not (np.abs(to_host(output[part]) - answer) <= allowed).all():
            return False
    return True


def _underflow(case: GemmCase, arithmetic: str, scaling: Array | None) -> Array | float:
    """The scale under which a format's rounding stops being relative."""
    in_half = 0.0
    if (kind := ARITHMETICS[arithmetic]).format == "fp16" and arithmetic != case.point.arithmetic:
        in_half = 2.0**-20 / kind.input_error * max(1.0, abs(case.alpha))
    dtype = np.finfo(case.c.dtype)
    if scaling is None:
        return in_half or float(dtype.tiny)
    # The smallest elements come near the subnormals, which may be flushed to zero. FP16 holds
    # such data only after scaling each row and column, so its floor moves with those.
    flushed = float(dtype.tiny) / float(dtype.epsneg)
    return scaling * in_half + flushed if in_half else flushed
