"""A solution from a QR, in any library's arrays: by substitution where the rank is surely full,
and otherwise from the singular values of R."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuperf.core.device import Array
from gpuperf.linalg.libraries import Library
from gpuperf.linalg.usage import UsageValueError

Solved = tuple[Array, Array, Array]  # x, the singular values and the rank
Qr = Callable[[Array, str], Any]  # as numpy.linalg.qr
# Most cards are far slower in double precision. But the error grows with the square of the
# condition, so single precision is kept only up to this many times an orthogonal matrix's bound.
_MOST_SINGLE_EXCESS = 4
_LEAST_SAFE = 1e-130  # Beside an x this large, nothing that matters has underflowed.


class _Reduced(NamedTuple):
    """The same problem as R y = c, or for a wide A as R^H y = c."""

    r: Array
    c: Array
    q: Array | None  # for a wide A, whose x is Q y


def solved(library: Library, a: Array, b: Array, rcond: float, full: bool, qr: Qr) -> Solved:
    xp, dtype = library.xp, library.common_dtype(a, b)
    (*stack, m, n), k, double = a.shape, b.shape[-1], xp.promote_types(dtype, xp.float64)
    short = min(m, n)
    if 0 in a.shape or not (k or full):
        x, values = library.by_rows(a, (*stack, n, k), dtype), (*stack, short)
        x[...] = 0
        return x, library.zeros(a, values, xp.float64), library.zeros(a, (*stack,), xp.int32)
    if (is_captured := library.is_capturing(a)) and not library.CAN_BE_CAPTURED:
        raise UsageValueError("lstsq: the host chooses each step, so no graph can hold it")
    # A random matrix that is nearly square would be over that limit.
    tries_single = dtype != double and 16 * short <= 15 * max(m, n) and not is_captured
    tries_single = tries_single and library.card(a, b) and not library.is_particular(a, True)
    with np.errstate(all="ignore"):
        for working in () if full else (dtype, double) if tries_single else (double,):
            limit = (
                0.5 / rcond if working == double else min(0.5 / rcond, _MOST_SINGLE_EXCESS * short)
            )
            x, norms = _substituted(library, problem := _reduced(library, a, b, working, qr))
            if is_captured:
                x = xp.where((norms[0] * norms[1] < limit)[..., None, None], x, xp.nan)
            if is_captured or _is_sure(library, problem, norms, limit):
                return rounded(library, x, dtype), None, None
        x, values, rank = _by_values(library, a, b, double, rcond, qr)
        return rounded(library, x, dtype), values, rank


def rounded(library: Library, x: Array, dtype: Any) -> Array:
    """In a new row-major array."""
    library.assign(found := library.by_rows(x, x.shape, dtype), x)
    return found


def _adjoint(x: Array) -> Array:
    return x.swapaxes(-2, -1).conj()


def _reduced(library: Library, a: Array, b: Array, dtype: Any, qr: Qr) -> _Reduced:
    (m, n), k = a.shape[-2:], b.shape[-1]
    a, b = (x if x.dtype == dtype else library.converted(x, dtype) for x in (a, b))
    # The libraries form Q one member at a time.
    is_cheaper = k <= n + 8 or (a.ndim > 2 and m <= 256)
    if m >= n and is_cheaper and qr is library.qr:
        # Q^H b comes with the R of [A b].
        r = qr(library.xp.concatenate((a, b), -1), "r")
        return _Reduced(r[..., :n, :n], r[..., :n, n:], None)
    if m < n:
        q, r = (library.qr_to_apply if qr is library.qr else qr)(_adjoint(a), "reduced")
        return _Reduced(r, b, q)
    q, r = qr(a, "reduced")
    return _Reduced(r, _adjoint(_adjoint(b) @ q), None)


def _substituted(library: Library, problem: _Reduced) -> tuple[Array, list[Array]]:
    """Also the Frobenius norms of R and its inverse, which bound its condition, and of x."""
    (r, c, q), norm, k = problem, library.norms, problem.c.shape[-1]
    identity = (
        library.identity(r)
        if r.ndim == 2
        else library.xp.broadcast_to(library.identity(r), r.shape)
    )
    both = library.substituted(r, library.xp.concatenate((c, identity), -1), q is not None)
    y = both[..., :k]
    return y if q is None else q @ y, [norm(r), norm(both[..., k:]), norm(y)]


def _is_sure(library: Library, problem: _Reduced, norms: list[Array], limit: float) -> bool:
    """NaN, overflow and underflow all leave doubt."""
    r, inverse, x = library.to_host(library.xp.stack(norms)).astype(float)
    is_large = x > _LEAST_SAFE
    if not is_large.all():
        is_large = is_large | library.to_host((problem.c != 0).sum((-2, -1)) == 0)
    return bool(((r > 0) & (r * inverse < limit) & is_large & (x < np.inf)).all())


def _by_values(library: Library, a: Array, b: Array, dtype: Any, rcond: float, qr: Qr) -> Solved:
    """For any input. What is not finite spoils its member of A, or its column of b."""
    xp = library.xp
    a, a_scale, a_spoilt = _in_range(xp, library.converted(a, dtype), (-2, -1))
    b, b_scale, b_spoilt = _in_range(xp, library.converted(b, dtype), (-2,))
    r, c, q = _reduced(library, a, b, dtype, qr)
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
