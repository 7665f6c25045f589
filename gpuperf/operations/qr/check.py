"""Judge a QR factorisation by its residual and the orthogonality of its thin Q."""

from math import frexp, sqrt
from typing import Any

import numpy as np

from gpuperf.backends.buffers import squared_norm
from gpuperf.core import precision
from gpuperf.core.device import Array
from gpuperf.core.errors import Wrong
from gpuperf.core.points import Point
from gpuperf.core.solver import Evidence, Finding

# Well under what rounding the input to TF32 or FP16 costs, however tall the matrix.
_MOST_ROUNDINGS = 1024
_PIECES, _LEAST_PIECE = 256, 512  # of the rows


def _limit(point: Point, arithmetic: str) -> float:
    """LAPACK's own test divides by m, and passes garbage when m is large. This limit grows with
    the square root, and holds for each element, so that one wrong column shows too."""
    rounding = precision.unit_roundoff(arithmetic, point.arithmetic)
    limit = min(64 + 2 * sqrt(max(point.m, point.n)), _MOST_ROUNDINGS) * rounding
    return limit + 16 * precision.input_error(arithmetic, point.arithmetic)


def evidence(xp: Any, point: Point, arithmetic: str, a: Array, q: Array, r: Array) -> Evidence:
    """Takes what `judge` does."""
    allowed = _limit(point, arithmetic) * (sqrt(squared_norm(xp, a) / len(a)) or 1)
    return Evidence({"a": a.T, "q": q.T, "r": r.T}, xp.abs(r @ q - a).T / allowed, "QR - A")


def judge(xp: Any, point: Point, arithmetic: str, a: Array, q: Array, r: Array) -> Finding:
    """Takes the transposes of A, Q and R, which is how they lie in memory; Q and R in FP64."""
    limit = _limit(point, arithmetic)
    with np.errstate(all="ignore"):
        error, worst_residual = _residuals(xp, a, q, r)
        defect = gram_defect(xp, q)
        orthogonality = sqrt(squared_norm(xp, defect))
        worst_defect = float(xp.abs(defect).max())

    if not np.isfinite(error + orthogonality):
        raise Wrong("NaN or Inf in the factors")
    if below := float(xp.abs(xp.triu(r, 1)).max()):
        raise Wrong(f"R is not upper triangular: it has up to {below:.1e} below the diagonal")
    if (worst := max(error, worst_residual)) > limit:
        hint = ". If it uses lower precision, declare that with `arithmetic:`"
        raise Wrong(
            f"QR differs from A: residual {worst:.1e}, where {limit:.1e} is allowed"
            + (hint if worst < 10 * error < 0.1 else "")
        )
    if (worst := max(orthogonality / sqrt(len(q)), worst_defect)) > limit:
        raise Wrong(f"Q is not orthogonal: off by {worst:.1e}, where {limit:.1e} is allowed")
    return Finding(error, details={"orthogonality": orthogonality})


def gram_defect(xp: Any, q: Array) -> Array:
    """Q^H Q - I, from the transpose of Q. In pieces, because one long sum of equal terms drifts
    by as much as the limit."""
    longest = max(_LEAST_PIECE, len(q), q.shape[1] // _PIECES + 1)
    defect = _pairwise_gram(xp, q, longest)
    defect -= xp.eye(len(q), dtype=q.dtype)
    return defect


def _pairwise_gram(xp: Any, q: Array, longest: int) -> Array:
    if (rows := q.shape[1]) <= longest:
        return xp.conj(q) @ q.T
    gram = _pairwise_gram(xp, q[:, : rows // 2], longest)
    gram += _pairwise_gram(xp, q[:, rows // 2 :], longest)
    return gram


def _residuals(xp: Any, a: Array, q: Array, r: Array) -> tuple[float, float]:
    """A - QR relative to A, and its largest element relative to A's typical column."""
    if not (largest := float(xp.abs(a).max())):
        # Only an exact zero is close to a zero matrix, so this is 0, 1 or NaN.
        off = float(np.sign(float(xp.abs(r @ q).max())))
        return off, off
    # A power of two, which keeps the squares in range and rounds nothing.
    scale = 2.0 ** -max(frexp(largest)[1], -1000)
    norm = sqrt(squared_norm(xp, a.astype(q.dtype, copy=False) * scale))
    residual = r @ q
    residual -= a
    residual *= scale
    error = sqrt(squared_norm(xp, residual)) / norm
    return error, float(xp.abs(residual).max()) / (norm / sqrt(len(a)))


def returned_factors(xp: Any, point: Point, returned: object) -> tuple[Array, Array]:
    """Raises Wrong unless a call returned the device's arrays, with a thin Q's and R's shapes."""
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        found = _kind(returned)
        if isinstance(returned, tuple | list):
            found += f" of length {len(returned)}"
        raise Wrong(f"it returned {found}; return the pair (q, r)")
    count = min(point.m, point.n)
    shapes = (point.m, count), (count, point.n)
    for name, factor, shape in zip("qr", returned, shapes, strict=True):
        if not isinstance(factor, xp.ndarray):
            where = "host" if xp is np else "GPU"
            wanted = f"a {xp.__name__}.ndarray on the {where}"
            raise Wrong(f"it returned {_kind(factor)} as {name}; return {wanted}")
        if factor.shape != shape:
            raise Wrong(f"it returned {name} with shape {factor.shape}; a thin QR has {shape}")
        if factor.dtype != point.dtype:
            raise Wrong(f"it returned {name} as {factor.dtype}; return {point.dtype}, like a")
    return returned[0], returned[1]


def _kind(value: object) -> str:
    name = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
    return "None" if value is None else f"one {name}"
