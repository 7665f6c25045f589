"""Judge a QR factorisation by its residual and the orthogonality of its thin Q.

Each member of a batch is held to the limits on its own scale.
"""

from math import sqrt
from typing import Any

import numpy as np

from gpuperf.core import precision
from gpuperf.core.device import Array
from gpuperf.core.errors import Wrong
from gpuperf.core.points import Point
from gpuperf.core.solver import Evidence, Finding
from gpuperf.operations.qr.inputs import transposed

# Well under what rounding the input to TF32 or FP16 costs, however tall the matrix.
_MOST_ROUNDINGS = 1024
_PIECES, _LEAST_PIECE = 256, 512  # of the rows


def lead(point: Point) -> tuple[int, ...]:
    """What the shape of each of its arrays begins with."""
    return (point.batch,) if point.get("batch") else ()


def _limit(point: Point, arithmetic: str) -> float:
    """LAPACK's own test divides by m, and passes garbage when m is large. This limit grows with
    the square root, and holds for each element, so that one wrong column shows too."""
    rounding = precision.unit_roundoff(arithmetic, point.arithmetic)
    limit = min(64 + 2 * sqrt(max(point.m, point.n)), _MOST_ROUNDINGS) * rounding
    return limit + 16 * precision.input_error(arithmetic, point.arithmetic)


def evidence(xp: Any, point: Point, arithmetic: str, a: Array, q: Array, r: Array) -> Evidence:
    """Takes what `judge` does."""
    scales, norms = _scales_and_norms(xp, a, q.dtype)
    allowed = _limit(point, arithmetic) * np.where(norms, norms / scales / sqrt(a.shape[-2]), 1)
    excess = xp.abs(r @ q - a) / _for_each(xp, allowed, a)
    arrays = {"a": transposed(a), "q": transposed(q), "r": transposed(r)}
    return Evidence(arrays, transposed(excess), "QR - A")


def judge(xp: Any, point: Point, arithmetic: str, a: Array, q: Array, r: Array) -> Finding:
    """Takes the transposes of A, Q and R, which is how they lie in memory; Q and R in FP64.

    Of a batch, it finds the worst member's errors.
    """
    limit = _limit(point, arithmetic)
    with np.errstate(all="ignore"):
        errors, worst_residuals = _residuals(xp, a, q, r)
        defect = gram_defect(xp, q)
        orthogonality = _norms(xp, defect)
        defects = np.maximum(orthogonality / sqrt(q.shape[-2]), _largest(xp, defect))

    def fault(faulty: np.ndarray, member: np.intp, words: str) -> Wrong:
        which = f"member {member} ({faulty.sum():,} of {len(faulty):,} fail this way): "
        return Wrong(which * (a.ndim == 3) + words)

    if (faulty := ~np.isfinite(errors + orthogonality)).any():
        raise fault(faulty, faulty.argmax(), "NaN or Inf in the factors")
    if (faulty := (below := _largest(xp, xp.triu(r, 1))) != 0).any():
        words = f"R is not upper triangular: it has up to {below.max():.1e} below the diagonal"
        raise fault(faulty, below.argmax(), words)
    if (faulty := (residuals := np.maximum(errors, worst_residuals)) > limit).any():
        worst = residuals[member := residuals.argmax()]
        words = f"QR differs from A: residual {worst:.1e}, where {limit:.1e} is allowed"
        hint = ". If it uses lower precision, declare that with `arithmetic:`"
        raise fault(faulty, member, words + (hint if worst < 10 * errors[member] < 0.1 else ""))
    if (faulty := defects > limit).any():
        words = f"Q is not orthogonal: off by {defects.max():.1e}, where {limit:.1e} is allowed"
        raise fault(faulty, defects.argmax(), words)
    return Finding(float(errors.max()), details={"orthogonality": float(orthogonality.max())})


def gram_defect(xp: Any, q: Array) -> Array:
    """Q^H Q - I, from the transpose of Q. In pieces, because one long sum of equal terms drifts
    by as much as the limit."""
    count, rows = q.shape[-2:]
    defect = _pairwise_gram(xp, q, max(_LEAST_PIECE, count, rows // _PIECES + 1))
    defect -= xp.eye(count, dtype=q.dtype)
    return defect


def _pairwise_gram(xp: Any, q: Array, longest: int) -> Array:
    if (rows := q.shape[-1]) <= longest:
        return xp.conj(q) @ transposed(q)
    gram = _pairwise_gram(xp, q[..., : rows // 2], longest)
    gram += _pairwise_gram(xp, q[..., rows // 2 :], longest)
    return gram


def _residuals(xp: Any, a: Array, q: Array, r: Array) -> tuple[np.ndarray, np.ndarray]:
    """A - QR relative to A, and its largest element relative to A's typical column."""
    scales, norms = _scales_and_norms(xp, a, q.dtype)
    residual = r @ q
    residual -= a
    residual *= _for_each(xp, scales, a)
    largest = _largest(xp, residual)
    # Only an exact zero is close to a zero matrix, so for one both are 0, 1 or NaN.
    return (
        np.where(norms, _norms(xp, residual) / norms, np.sign(largest)),
        np.where(norms, largest / (norms / sqrt(a.shape[-2])), np.sign(largest)),
    )


def _scales_and_norms(xp: Any, a: Array, wide: Any) -> tuple[np.ndarray, np.ndarray]:
    """Powers of two, which keep the squares in range and round nothing, and A's norms with them."""
    scales = np.ldexp(1.0, -np.maximum(np.frexp(_largest(xp, a))[1], -1000))
    return scales, _norms(xp, a.astype(wide, copy=False) * _for_each(xp, scales, a))


def _for_each(xp: Any, numbers: np.ndarray, matrices: Array) -> Array:
    return xp.asarray(numbers).reshape(-1, 1, 1) if matrices.ndim == 3 else float(numbers[0])


def _largest(xp: Any, matrices: Array) -> np.ndarray:
    return _reduced(xp, "max", xp.abs(matrices))


def _norms(xp: Any, matrices: Array) -> np.ndarray:
    parts = xp.ascontiguousarray(matrices).reshape(-1).view(np.finfo(matrices.dtype).dtype)
    sums = _reduced(xp, "sum", (parts * parts).reshape(*matrices.shape[:-1], -1))
    return np.asarray(np.sqrt(sums))


def _reduced(xp: Any, method: str, matrices: Array) -> np.ndarray:
    """One double for each member, on the host. CuPy has these reductions built in."""
    if matrices.ndim == 2:
        return np.array([float(getattr(matrices, method)())])
    found = getattr(xp.ascontiguousarray(matrices).reshape(len(matrices), -1), method)(axis=1)
    return np.asarray(found if xp is np else found.get(), np.float64)


def returned_factors(xp: Any, point: Point, returned: object) -> tuple[Array, Array]:
    """Raises Wrong unless a call returned the device's arrays, with a thin Q's and R's shapes."""
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        found = kind_of(returned)
        if isinstance(returned, tuple | list):
            found += f" of length {len(returned)}"
        raise Wrong(f"it returned {found}; return the pair (q, r)")
    count = min(point.m, point.n)
    shapes = ((*lead(point), *sides) for sides in ((point.m, count), (count, point.n)))
    for name, factor, shape in zip("qr", returned, shapes, strict=True):
        if not isinstance(factor, xp.ndarray):
            where = "host" if xp is np else "GPU"
            wanted = f"a {xp.__name__}.ndarray on the {where}"
            raise Wrong(f"it returned {kind_of(factor)} as {name}; return {wanted}")
        if factor.shape != shape:
            raise Wrong(f"it returned {name} with shape {factor.shape}; a thin QR has {shape}")
        if factor.dtype != point.dtype:
            raise Wrong(f"it returned {name} as {factor.dtype}; return {point.dtype}, like a")
    return returned[0], returned[1]


def kind_of(value: object) -> str:
    name = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
    return "None" if value is None else f"one {name}"
