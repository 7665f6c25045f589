"""The kinds of matrix that a QR is measured on."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpuperf.backends.host import seeded_normal
from gpuperf.core.device import Array

# Each as a report describes it.
KINDS = {
    "normal": "standard normal",
    "conditioned": "products of two random unitary factors and singular values that fall "
    "geometrically, to the stated condition number",
    "helmholtz": "blocks exp(id)/d, or their real parts, of the distances d between two disjoint "
    "sets of random points on the unit sphere",
}
# About a tenth of 1/u. Past it, rounding the elements decides the smallest singular value.
MOST_CONDITION, _MOST_SINGLE_CONDITION = 1e15, 1e6
# Gives a condition of 1e11 to 1e13 at 32 columns, and a numerical rank under 100 at any size.
_CAP_RADIANS = 0.6


def make_matrix(
    xp: Any,
    m: int,
    n: int,
    dtype: str,
    kind: str = "normal",
    condition: float | None = None,
    seed: int = 0,
) -> Array:
    """A column-major m x n array of `xp`, which is numpy or cupy."""
    if kind not in KINDS:
        raise ValueError(f"a QR has no input {kind!r}; use {', '.join(KINDS)}")
    if (kind == "conditioned") != (condition is not None):
        raise ValueError("the input 'conditioned' needs a condition, and no other takes one")
    if kind == "normal":
        return seeded_normal(xp, (n, m), dtype, seed).T
    wide = "complex128" if np.dtype(dtype).kind == "c" else "float64"
    if condition is None:
        transposed = _helmholtz(xp, m, n, wide, seed)
    else:
        transposed = _conditioned(xp, m, n, wide, condition, seed)
    return xp.ascontiguousarray(transposed, dtype).T


def require_attainable(condition: float, dtype: str, size: Iterable[int]) -> None:
    """Raises ValueError unless a matrix of this dtype and size can have this condition."""
    if np.finfo(dtype).bits <= 32 and condition > _MOST_SINGLE_CONDITION:
        raise ValueError(
            f"condition: found {condition:g}, but {dtype} holds at most "
            f"{_MOST_SINGLE_CONDITION:g}; use a lower one, or double precision"
        )
    if min(size) == 1 and condition > 1:
        raise ValueError(
            f"condition: found {condition:g}, but a matrix with one row or column has "
            "condition 1; use larger `sizes`"
        )


def _conditioned(xp: Any, m: int, n: int, dtype: str, condition: float, seed: int) -> Array:
    """The transpose of U S V^H, with singular values from 1 down to 1 / condition."""
    if not 1 <= condition < np.inf:
        raise ValueError(f"a condition number is finite and at least 1, not {condition}")
    count = min(m, n)
    normal = seeded_normal(xp, (count, m + n), dtype, seed)
    u, v = (xp.linalg.qr(part.T)[0] for part in (normal[:, :m], normal[:, m:]))
    del normal
    singular_values = xp.asarray(np.geomspace(1, 1 / condition, count))
    return (xp.conj(v) * singular_values) @ u.T


def _helmholtz(xp: Any, m: int, n: int, dtype: str, seed: int) -> Array:
    """The transpose of exp(i d) / d, between points near the two poles of the unit sphere."""
    generator = np.random.default_rng(seed)
    rows, columns = (xp.asarray(sign * _cap(generator, count)) for sign, count in ((1, m), (-1, n)))
    # Nothing cancels, because the two sets are far apart.
    distances = xp.sqrt(2 - 2 * (columns.T @ rows))
    block = xp.exp(1j * distances) if dtype == "complex128" else xp.cos(distances)
    block /= distances
    return block


def _cap(generator: np.random.Generator, count: int) -> np.ndarray:
    """3 x count: points that are uniform on the cap around the north pole."""
    height = generator.uniform(np.cos(_CAP_RADIANS), 1, count)
    longitude = generator.uniform(0, 2 * np.pi, count)
    radius = np.sqrt(1 - height**2)
    return np.stack([radius * np.cos(longitude), radius * np.sin(longitude), height])
