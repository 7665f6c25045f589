"""A solution from a QR, in any library's arrays: by substitution where the rank is surely full,
and otherwise from the singular values of R."""

from typing import Any, NamedTuple

import numpy as np

from gpuperf.core.device import Array
from gpuperf.linalg import factors
from gpuperf.linalg.gains import CHOLESKY
from gpuperf.linalg.libraries import Library
from gpuperf.linalg.usage import UsageValueError

Solved = tuple[Array, Array, Array]  # x, the singular values and the rank
# A's own precision is trusted up to this condition, which is far above its rounding's reach.
_MOST_SINGLE_CONDITION = 2.0**13
_LEAST_SAFE = 1e-130  # Beside an x this large, nothing that matters has underflowed.


class _Reduced(NamedTuple):
    """The same problem as R y = c, or for a wide A as R^H y = c."""

    r: Array
    c: Array
    q: Array | None  # for a wide A, whose x is Q y


def solved(
    library: Library, a: Array, b: Array, rcond: float, full: bool, method: str | None
) -> Solved:
    """`method` is that of our QR, or None for the library's."""
    xp, dtype = library.xp, library.common_dtype(a, b)
    (*stack, _, n), k, double = a.shape, b.shape[-1], xp.promote_types(dtype, xp.float64)
    if 0 in a.shape or not (k or full):
        x = library.empty(a, (*stack, n, k), dtype)
        x[...] = 0
        return x, library.zeros(a, (*stack, 0), xp.float64), library.zeros(a, (*stack,), xp.int32)
    if (is_captured := library.is_capturing(a)) and not library.CAN_BE_CAPTURED:
        raise UsageValueError("lstsq: the host chooses each step, so no graph can hold it")
    # Most cards are far slower in double precision.
    tries_single = dtype != double and not (method or is_captured) and library.card(a, b)
    with np.errstate(all="ignore"):
        for working in () if full else (dtype, double) if tries_single else (double,):
            limit = 0.5 / rcond if working == double else min(0.5 / rcond, _MOST_SINGLE_CONDITION)
            x, norms = _substituted(library, _reduced(library, a, b, working, method))
            if is_captured:
                x = xp.where((norms[0] * norms[1] < limit)[..., None, None], x, xp.nan)
            if is_captured or _is_sure(library.to_host(xp.stack(norms)), limit):
                return library.converted(x, dtype, is_new=True), None, None
        x, values, rank = _by_values(library, a, b, double, rcond, method)
        return library.converted(x, dtype, is_new=True), values, rank


def _adjoint(x: Array) -> Array:
    return x.swapaxes(-2, -1).conj()


def _reduced(library: Library, a: Array, b: Array, dtype: Any, method: str | None) -> _Reduced:
    (*stack, m, n), k = a.shape, b.shape[-1]
    b = b if b.dtype == dtype else library.converted(b, dtype)
    if m >= n and k <= n + 8 and method != CHOLESKY:
        # Q^H b comes with the R of [A b], which costs less than forming Q.
        both = library.empty(a, (*stack, m, n + k), dtype)
        library.assign(both[..., :n], a)
        both[..., n:] = b
        r = _qr(library, both, "r", method)
        return _Reduced(r[..., :n, :n], r[..., :n, n:], None)
    q, r = _qr(library, library.converted(a if m >= n else _adjoint(a), dtype), "reduced", method)
    return _Reduced(r, _adjoint(_adjoint(b) @ q), None) if m >= n else _Reduced(r, b, q)


def _qr(library: Library, a: Array, mode: str, method: str | None) -> Any:
    found = factors.by_kernels(library, a, mode, method, any_signs=True) if method else None
    return library.qr(a, mode) if found is None else found


def _substituted(library: Library, problem: _Reduced) -> tuple[Array, list[Array]]:
    """Also the Frobenius norms of R and its inverse, which bound its condition, and of x."""
    r, c, q = problem
    (*stack, n, k), norm = c.shape, library.norms
    both = library.empty(r, (*stack, n, k + n))
    both[..., :k], both[..., k:] = c, library.identity(r)
    both = library.substituted(r, both, q is not None)
    y = both[..., :k]
    return y if q is None else q @ y, [norm(r), norm(both[..., k:]), norm(y)]


def _is_sure(norms: Array, limit: float) -> bool:
    """NaN, overflow and underflow all leave doubt."""
    r, inverse, x = norms.astype(float)
    return bool(((r > 0) & (r * inverse < limit) & (x > _LEAST_SAFE) & (x < np.inf)).all())


def _by_values(
    library: Library, a: Array, b: Array, dtype: Any, rcond: float, method: str | None
) -> Solved:
    """For any input. What is not finite spoils its member of A, or its column of b."""
    xp = library.xp
    a, a_scale, a_spoilt = _in_range(xp, library.converted(a, dtype), (-2, -1))
    b, b_scale, b_spoilt = _in_range(xp, library.converted(b, dtype), (-2,))
    r, c, q = _reduced(library, a, b, dtype, method)
    u, values, vh = xp.linalg.svd(r if q is None else _adjoint(r), full_matrices=False)
    is_kept = values > rcond * values[..., :1]
    weights = xp.where(is_kept, 1 / values, 0.0)[..., None]
    y = _adjoint(vh) @ (weights * (_adjoint(u) @ c))
    x = (y if q is None else q @ y) + (a_spoilt + b_spoilt)
    # The square of this quotient may be out of range, where x is not.
    quotient = xp.clip(a_scale / b_scale, None, 2.0**1023)
    x = x * quotient * quotient
    values = values / a_scale[..., 0] / a_scale[..., 0] + a_spoilt[..., 0]
    return x, values, is_kept.sum(-1, dtype=xp.int32)


def _in_range(xp: Any, x: Array, axes: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """x times the square of a power of two, with a largest element near 1 along these axes. Then
    that power, and NaN where x is not finite, or else 0. All of those become zero."""
    peaks = xp.amax(abs(x / 2), axis=axes, keepdims=True)  # A modulus may overflow.
    # Halving loses the least subnormal, so zeros are scaled like that one.
    root = xp.sqrt(xp.clip(xp.nan_to_num(peaks, nan=1.0, posinf=1.0), 5e-324, None))
    scale = xp.frexp(root)[0] / root
    return xp.where(xp.isfinite(peaks), x, 0.0) * scale * scale, scale, 0 * peaks
