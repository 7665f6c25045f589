"""The solution from the QR of A, or of A^H if A is wide: directly if that is safe, or scaled."""

from typing import Any

import numpy as np

from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.linalg.casts import converted
from gpuperf.linalg.factors import factored
from gpuperf.linalg.least_squares import rank
from gpuperf.linalg.least_squares.scaling import exponents, shifted, sizes
from gpuperf.linalg.least_squares.steps import steps_for

# The shifted first pass leaves columns that are nearly orthonormal only if the equilibrated matrix
# has no singular value under sqrt(shift), which is far above the cutoff of double precision. Three
# passes prove nothing: a repeated column often takes no more.
_PROVING_PASSES = 2
# CholeskyQR takes no column of norm under 1e-135, so beside an x this large no underflow matters.
_LEAST_SAFE = 1e-130
_MOST_PEAK = 1e130  # of a column that CholeskyQR takes at any length
_MOST_COPIED = 1 << 13  # elements of x that the host looks at itself


def solution(xp: Any, a: Array, b: Array) -> Array:
    """Column-major. Both are matrices of one dtype, and neither is empty."""
    if xp is not np and xp.cuda.get_current_stream().is_capturing():
        raise Unsupported("the host chooses each step, so no graph can hold it")
    dtype, is_wide = a.dtype, a.shape[0] < a.shape[1]
    double = np.promote_types(dtype, np.float64)
    # Conjugated as a row-major array, because CuPy's results are.
    tall = converted(a.T, double).T.conj().T if is_wide else converted(a, double)
    b = converted(b, double)
    eps = float(np.finfo(dtype).eps)
    with np.errstate(all="ignore"):
        q, r, passes = factored(tall)
        is_proved = passes == _PROVING_PASSES and dtype == double
        is_direct = is_proved or (passes and rank.is_surely_full(xp, r, eps))
        if not (is_direct and _is_in_range(xp, x := _direct(q, r, b, is_wide))):
            x = _scaled(xp, tall, (q, r, passes), b, is_wide, eps)
        return converted(x, dtype)


def _direct(q: Array, r: Array, b: Array, is_wide: bool) -> Array:
    steps = steps_for(q)
    if is_wide:
        return (steps.substitute(r, b.copy(order="F"), adjoint=True).T @ q.T).T
    return steps.substitute(r, steps.project(q, b))


def _is_in_range(xp: Any, x: Array) -> bool:
    """Whether nothing overflowed or underflowed on the way. It costs less than scaling b."""
    seen = x if x.size <= _MOST_COPIED else xp.abs(x).max(axis=0, keepdims=True)
    peaks = np.abs(steps_for(x).to_host(seen)).max(axis=0)
    return bool(peaks.min() >= _LEAST_SAFE and peaks.max() < np.inf)


def _scaled(
    xp: Any,
    tall: Array,
    factors: tuple[Array, Array, int | None],
    b: Array,
    is_wide: bool,
    eps: float,
) -> Array:
    """For any input. `factors` are those of `tall`, and `eps` is that of the caller's dtype."""
    q, r, passes = factors
    x = xp.zeros((tall.shape[not is_wide], b.shape[1]), b.dtype, "F")
    kept: Any = slice(None)
    scales: Any = 0
    if passes is None:
        peaks = sizes(xp, tall).max(axis=0)
        if not (largest := float(peaks.max())) < np.inf:
            x.fill(np.nan)
            return x
        if not largest:
            x[...] = xp.where(xp.isfinite(b).all(axis=0), 0.0, np.nan)
            return x
        if not 1 / _MOST_PEAK < float(peaks.min()) <= largest < _MOST_PEAK:
            # Again, in range and without zero columns, so that CholeskyQR takes it. Householder's
            # R may have overflowed, and its long sums may have drifted by more than the cutoff.
            kept = xp.flatnonzero(peaks)
            scales = exponents(xp, peaks[kept])
            q, r, _ = factored(shifted(xp, tall[:, kept], -scales))
    more = exponents(xp, sizes(xp, r).max(axis=0))
    r, scales = shifted(xp, r, -more), (scales + more)[:, None]
    # Now tall[:, kept] is Q R 2^scales, and R's columns have norms near 1.
    inverse = rank.inverse(xp, r, scales, eps)
    b_peaks = sizes(xp, b).max(axis=0)
    if is_wide:
        level = (exponents(xp, sizes(xp, b[kept])) - scales).max(axis=0)
        y = inverse(shifted(xp, b[kept], -scales - level), True)
        x = shifted(xp, q @ y, level)
    else:
        level = exponents(xp, b_peaks)
        y = inverse(steps_for(q).project(q, shifted(xp, b, -level)), False)
        x[kept] = shifted(xp, y, level - scales)
    x += xp.where(xp.isfinite(b_peaks), 0.0, np.nan)
    return x
