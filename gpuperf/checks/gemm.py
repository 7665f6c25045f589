"""Judge a GEMM's output element by element."""

from dataclasses import dataclass
from math import inf, isfinite, sqrt

import numpy as np

from gpuperf.checks import precision
from gpuperf.checks.buffers import squared_norm
from gpuperf.checks.gemm_cases import Case
from gpuperf.devices.base import Array

# In roundings of |alpha||A||B| + |beta||C|. On zero-mean data, the usual orders of summation
# are off by half of one on average, at any K.
_USUAL_ROUNDINGS = 16
# How far one element may stand out where an unusual order has raised the error of all.
_OUTLIER = 10


@dataclass(frozen=True)
class Comparison:
    error: float  # relative, in the Frobenius norm
    excess: Array  # each element's error as a share of its scale
    limit: float
    passed: bool


def compare(case: Case, output: Array, arithmetic: str) -> Comparison:
    xp, (answer, scale) = case.device.xp, case.expected
    with np.errstate(all="ignore"):
        excess = xp.abs(output - answer)
        squared_error, squared_answer = squared_norm(xp, excess), squared_norm(xp, answer)
        error = sqrt(squared_error / squared_answer) if squared_answer else sqrt(squared_error)
        excess /= scale + _underflow(case, arithmetic)
        usual, utmost = limits(case, arithmetic)
        limit, worst = usual, float(excess.max()) if isfinite(squared_error) else inf
        if usual < worst <= utmost:
            typical = sqrt(squared_norm(xp, excess) / excess.size)
            limit = max(usual, _OUTLIER * typical)
        elif worst > utmost:
            limit = utmost
    return Comparison(error, excess, limit, worst <= limit)


def limits(case: Case, arithmetic: str) -> tuple[float, float]:
    """The error that always passes, and the one that never does, as shares of the scale.

    The second is reached by summing all positive terms before all negative ones.
    """
    native = case.point.arithmetic
    # A complex product has more roundings, and the 3M method somewhat larger ones.
    rounding = precision.unit_roundoff(arithmetic, native) * (4 if case.point.is_complex else 1)
    root = sqrt(case.terms)
    shortened = precision.input_error(arithmetic, native) * min(4, 16 / root)
    utmost = 8 + root
    return min(_USUAL_ROUNDINGS, utmost) * rounding + shortened, utmost * rounding + shortened


def agrees_with_host(case: Case, output: Array, arithmetic: str) -> bool:
    # Twice the limit, because for FP64 data the host rounds as much as the contender.
    limit, scale = 2 * limits(case, arithmetic)[1], case.expected[1]
    to_host, floor = case.device.to_host, _underflow(case, arithmetic)
    return all(
        (np.abs(to_host(output[part]) - answer) <= limit * (to_host(scale[part]) + floor)).all()
        for part, answer in case.host_answers
    )


def _underflow(case: Case, arithmetic: str) -> float:
    """The scale under which a format's rounding stops being relative."""
    if arithmetic.startswith("fp16"):
        return 2.0**-20 / precision.INPUT_ERROR[arithmetic] * max(1.0, abs(case.alpha))
    return float(np.finfo(case.point.dtype).tiny)
