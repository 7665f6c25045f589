"""Judge a QR factorisation by its residual and the orthogonality of its thin Q."""

from math import sqrt
from typing import Any

import numpy as np

from gpuperf.checks import precision
from gpuperf.checks.buffers import squared_norm
from gpuperf.devices.base import Array
from gpuperf.errors import Wrong
from gpuperf.operations.base import Finding
from gpuperf.points import Point

# Well under what rounding the input to TF32 or FP16 costs, however tall the matrix.
_MOST_ROUNDINGS = 1024


def judge(xp: Any, point: Point, arithmetic: str, a: Array, q: Array, r: Array) -> Finding:
    """Takes the transposes of A, Q and R, which is how they lie in memory; Q and R in FP64.

    LAPACK's own test divides by m, and passes garbage when m is large. This limit grows with
    the square root, and holds for each element, so that one wrong column shows too.
    """
    rounding = precision.unit_roundoff(arithmetic, point.arithmetic)
    limit = min(64 + 2 * sqrt(max(point.m, point.n)), _MOST_ROUNDINGS) * rounding
    limit += 16 * precision.input_error(arithmetic, point.arithmetic)
    with np.errstate(all="ignore"):
        norm = sqrt(squared_norm(xp, a.astype(q.dtype, copy=False)))
        residual = r @ q
        residual -= a
        error = sqrt(squared_norm(xp, residual)) / norm
        worst_residual = float(xp.abs(residual).max()) / (norm / sqrt(point.n))
        del residual
        defect = xp.conj(q) @ q.T
        defect -= xp.eye(len(q), dtype=q.dtype)
        orthogonality = sqrt(squared_norm(xp, defect))
        worst_defect = float(xp.abs(defect).max())

    if not np.isfinite(error + orthogonality):
        raise Wrong("NaN or Inf in the factors")
    if (worst := max(error, worst_residual)) > limit:
        hint = ". If it uses lower precision, declare that with `arithmetic:`"
        raise Wrong(
            f"QR differs from A: residual {worst:.1e}, where {limit:.1e} is allowed"
            + (hint if worst < 10 * error < 0.1 else "")
        )
    if (worst := max(orthogonality / sqrt(len(q)), worst_defect)) > limit:
        raise Wrong(f"Q is not orthogonal: off by {worst:.1e}, where {limit:.1e} is allowed")
    return Finding(error, details={"orthogonality": orthogonality})
