"""Judge a least-squares solution by its backward error, which is small at any condition."""

from math import sqrt
from typing import Any

import numpy as np

from gpuperf.backends.buffers import any_differ
from gpuperf.core import precision
from gpuperf.core.device import Array
from gpuperf.core.errors import Wrong
from gpuperf.core.points import Point
from gpuperf.core.solver import Evidence, Finding
from gpuperf.operations.qr.check import kind_of

# Under what the normal equations lose on the probes, even in single precision.
_MOST_ROUNDINGS = 256
_MOST_ERROR = 0.1  # under that of x = 0 on the probes, whatever the arithmetic
_POWER_STEPS = 8
_MOST_ROWS = 1 << 22  # of one call, well under where cuSOLVER's workspace size overflows


def limit(point: Point, arithmetic: str) -> float:
    rounding = precision.unit_roundoff(arithmetic, point.arithmetic)
    allowed = min(64 + sqrt(max(point.m, point.n)), _MOST_ROUNDINGS) * rounding
    return min(allowed + 16 * precision.input_error(arithmetic, point.arithmetic), _MOST_ERROR)


def _thin_qr(xp: Any, a: Array) -> tuple[Array, Array]:
    m, n = a.shape
    if m <= max(_MOST_ROWS, 2 * n):
        q, r = xp.linalg.qr(a)
        return q, r
    (top, upper), (bottom, lower) = _thin_qr(xp, a[: m // 2]), _thin_qr(xp, a[m // 2 :])
    q, r = xp.linalg.qr(xp.concatenate([upper, lower]))
    return xp.concatenate([top @ q[:n], bottom @ q[n:]]), r


class Reference:
    """Householder's factors of A, or of A^H if it is wide, in double precision.

    They only weigh a residual that comes from A itself, so no answer is compared with another.
    """

    def __init__(self, xp: Any, a: Array) -> None:
        self._xp, self.is_wide = xp, a.shape[0] < a.shape[1]
        self._a = a = a.astype(np.promote_types(a.dtype, np.float64), copy=False)
        self._q, self._r = _thin_qr(xp, a.conj().T if self.is_wide else a)
        self._norm = self._two_norm()

    def _two_norm(self) -> float:
        """From below, by the power method from the row of R's largest element."""
        r = self._r / (peak := float(self._xp.abs(self._r).max()))
        v = r[int(self._xp.abs(r).argmax()) // r.shape[1]].conj()[:, None]
        for _ in range(_POWER_STEPS):
            v = r.conj().T @ (r @ (v / self._norms(v)))
        return peak * sqrt(float(self._norms(v)[0]))

    def _norms(self, x: Array) -> Array:
        """Of its columns, by no reduction along an axis: CuPy takes seconds to compile each."""
        xp, sizes = self._xp, self._xp.abs(x)
        peaks = xp.maximum(xp.stack([column.max() for column in sizes.T]), np.finfo(float).tiny)
        return peaks * xp.sqrt(xp.ones(len(x)) @ (sizes / peaks) ** 2)

    def _coordinates(self, x: Array) -> Array:
        """Q^H x."""
        return (x.conj().T @ self._q).conj().T

    def outside(self, x: Array) -> Array:
        """The part of x that is orthogonal to Q."""
        return x - self._q @ self._coordinates(x)

    def backward_errors(self, b: Array, x: Array) -> Array:
        """For each column, about the least relative change to A and b that makes x a solution.

        This is Karlson and Walden's estimate: |(A^H A + mu^2)^(-1/2) A^H r| / (|A| s), where
        r = b - A x, s^2 = |x|^2 + |b|^2 / |A|^2 and mu = |r| / s.
        """
        xp, side = self._xp, len(self._r)
        residual = b - self._a @ x
        size = xp.hypot(self._norms(x) * self._norm, self._norms(b))
        # mu / |A| as a power of two, so that columns share a factorisation. That moves the
        # estimate by a factor of 1.42 at most.
        levels = xp.rint(xp.log2(xp.maximum(self._norms(residual) / size, 2.0**-60)))
        core = self._r.conj().T if self.is_wide else self._r
        reduced = residual if self.is_wide else self._coordinates(residual)
        errors = xp.full(len(size), np.nan)
        for level in {x for x in levels.tolist() if np.isfinite(x)}:
            damping = xp.eye(side, dtype=core.dtype) * (self._norm * 2.0**level)
            top = xp.linalg.qr(xp.concatenate([core, damping]))[0][:side]
            errors = xp.where(levels == level, self._norms(top.conj().T @ reduced) / size, errors)
        # An x whose norm overflows would otherwise have no error at all.
        return xp.where(xp.isfinite(size), errors, np.nan)

    def row_space_errors(self, x: Array) -> Array:
        """For each column, about the least relative change to a wide A that makes x = A^H y, which
        is what sets the shortest solution apart."""
        xp, r = self._xp, self._r
        pivots = xp.diag(xp.where(r.diagonal() == 0, self._norm * 2.0**-53, 0.0))
        y = xp.linalg.solve(r + pivots, self._coordinates(x))
        size = self._norm * self._norms(y) + self._norms(x)
        return self._norms(self.outside(x)) / xp.maximum(size, np.finfo(float).tiny)

    def correction(self, b: Array, x: Array) -> Array:
        """What of the residual a better x would remove."""
        residual = b - self._a @ x
        size = self._xp.hypot(self._norms(x) * self._norm, self._norms(b))
        return (residual if self.is_wide else residual - self.outside(residual)) / size


def judge(xp: Any, reference: Reference, allowed: float, b: Array, x: Array) -> Finding:
    if any_differ(xp.isfinite(x), True):
        raise Wrong("NaN or Inf in x")
    b, x = (one.astype(np.promote_types(x.dtype, np.float64), copy=False) for one in (b, x))
    with np.errstate(all="ignore"):
        errors = reference.backward_errors(b, x)
        if not (error := float(errors.max())) <= allowed:
            where = f" in column {int(errors.argmax())}" if len(errors) > 1 else ""
            raise Wrong(
                f"x does not minimise the residual: backward error {error:.1e}{where}, where "
                f"{allowed:.1e} is allowed"
            )
        if not reference.is_wide:
            return Finding(error)
        if not (outside := float(reference.row_space_errors(x).max())) <= allowed:
            raise Wrong(
                f"x solves the system, but is not its shortest solution: backward error "
                f"{outside:.1e}, where {allowed:.1e} is allowed"
            )
    return Finding(max(error, outside))


def evidence(
    xp: Any, reference: Reference, allowed: float, a: Array, b: Array, x: Array
) -> Evidence:
    with np.errstate(all="ignore"):
        excess = xp.abs(reference.correction(b, x)) * (sqrt(len(b)) / allowed)
    return Evidence({"a": a, "b": b, "x": x}, excess, "b - Ax within A's range")


def returned_solution(xp: Any, point: Point, returned: object) -> Array:
    """As an n x rhs matrix. Raises Wrong unless a call returned the device's array."""
    if not isinstance(returned, xp.ndarray):
        raise Wrong(
            f"it returned {kind_of(returned)}; return x alone, as a "
            f"{xp.__name__}.ndarray on the {'host' if xp is np else 'GPU'}"
        )
    x = returned[:, None] if returned.shape == (point.n,) and point.rhs == 1 else returned
    if x.shape != (shape := (point.n, point.rhs)):
        raise Wrong(f"it returned x with shape {returned.shape}; the solution has {shape}")
    if x.dtype != point.dtype:
        raise Wrong(f"it returned x as {x.dtype}; return {point.dtype}, like a")
    return x
