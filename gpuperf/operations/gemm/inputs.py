"""The kinds of input that a GEMM is measured on."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpuperf.core.device import Array, Device
from gpuperf.core.points import Point

KINDS = ("normal", "uniform", "scaled")
_WIDEST_EXPONENT = 50
# C's scaling reaches 2^100 and 2^-100, and single precision ends at 2^128 and 2^-126.
_SCALED_SINGLE_SCALARS = (1e-3, 1e3)


class Inputs(NamedTuple):
    a: Array
    b: Array
    c: Array
    scaling: Array | None = None  # in FP64, the power of two that each element of C carries


def stored_shapes(point: Point) -> tuple[tuple[int, int, int], ...]:
    """Of A, B and C."""
    batch, m, n, k, trans = point.batch or 1, point.m, point.n, point.k or 1, point.trans or "NN"
    return (
        (batch, k, m) if trans[0] == "N" else (batch, m, k),
        (batch, n, k) if trans[1] == "N" else (batch, k, n),
        (batch, n, m),
    )


def require_room(kind: str, dtype: str, name: str, scalars: Iterable[float]) -> None:
    """Raises ValueError for an alpha or beta that would carry the answer out of range."""
    if kind != "scaled" or np.finfo(dtype).bits > 32:
        return
    low, high = _SCALED_SINGLE_SCALARS
    for scalar in scalars:
        if scalar and not low <= abs(scalar) <= high:
            raise ValueError(
                f"{name}: found {scalar:g}, but with `input: scaled` the answer could leave the "
                f"range of {dtype}; use 0, or a magnitude from {low:g} to {high:g}"
            )


def make_inputs(device: Device, point: Point, kind: str, first_seed: int) -> Inputs:
    """Takes three seeds, from `first_seed` on. `scaled` has the mantissas of `normal`."""
    if kind not in KINDS:
        raise ValueError(f"a GEMM has no input {kind!r}; use {', '.join(KINDS)}")
    a, b, c = (
        _uniform(device, shape, point.dtype, seed)
        if kind == "uniform"
        else device.normal(shape, point.dtype, seed)
        for seed, shape in enumerate(stored_shapes(point), first_seed)
    )
    if kind != "scaled":
        return Inputs(a, b, c)
    generator, real = np.random.default_rng(first_seed), np.finfo(point.dtype).dtype
    rows, columns = (
        device.xp.asarray(_powers_of_two(generator, len(c), count).astype(real))
        for count in (point.m, point.n)
    )
    trans = point.trans or "NN"
    a *= rows[:, None, :] if trans[0] == "N" else rows[:, :, None]
    b *= columns[:, :, None] if trans[1] == "N" else columns[:, None, :]
    scaling = columns[:, :, None] * rows[:, None, :]
    c *= scaling
    return Inputs(a, b, c, scaling.astype(np.float64, copy=False))


def _uniform(device: Device, shape: tuple[int, ...], dtype: str, seed: int) -> Array:
    """In [0, 1), in each part: exp(-(x^2 + y^2) / 2) is uniform if x and y are standard normal."""
    xp, real = device.xp, np.finfo(dtype)
    pairs = device.normal((2, *shape), dtype, seed).reshape(-1).view(real.dtype).reshape(2, -1)
    pairs *= pairs
    parts = pairs[0] + pairs[1]
    parts *= -0.5
    xp.exp(parts, out=parts)
    xp.minimum(parts, real.dtype.type(1 - real.epsneg), out=parts)
    return parts.view(dtype).reshape(shape)


def _powers_of_two(generator: np.random.Generator, batch: int, count: int) -> np.ndarray:
    """Both ends of the range are in every member, or in the batch if a member has one line."""
    exponents = generator.integers(-_WIDEST_EXPONENT, _WIDEST_EXPONENT + 1, (batch, count))
    lines = exponents if count > 1 else exponents.T
    if lines.shape[1] > 1:
        lines[:, :2] = -_WIDEST_EXPONENT, _WIDEST_EXPONENT
        lines[...] = generator.permuted(lines, axis=1)
    return np.ldexp(1.0, exponents)
