"""The kinds of input that a GEMM is measured on."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuperf.backends import formats
from gpuperf.core.device import Array, Device
from gpuperf.core.points import Point
from gpuperf.core.precision import DTYPES

# Each as a report describes it.
KINDS = {
    "normal": "standard normal",
    "uniform": "uniform in [0, 1)",
    "scaled": "standard normal with each row of op(A) and each column of op(B) scaled by a power "
    "of two between about 1e-15 and 1e15, which is undone before the error is measured",
    "graded": "standard normal with each column of op(A) scaled by a power of two between 1/256 "
    "and 256, and each row of op(B) by its reciprocal",
}
_WIDEST_EXPONENT, _STEEPEST_EXPONENT = 50, 8
_EXACT_WINDOW = 128
LARGE_TERM = 48 * 64


class Inputs(NamedTuple):
    a: Array
    b: Array
    c: Array
    scaling: Array | None = None  # in FP64, the power of two that each element of C carries
    grading: Array | None = None  # the power of two that each column of op(A) carries


def out_dtype(point: Point) -> str:
    return str(point.get("out_dtype", point.dtype))


def scalar_dtype(point: Point) -> str:
    """Of alpha and beta, and of the arrays in which a case holds the operands' values."""
    return "float32" if DTYPES[point.dtype].is_narrow else str(point.dtype)


def stored_shapes(point: Point) -> tuple[tuple[int, int, int], ...]:
    """Of A, B and C."""
    batch, m, n, k, trans = (
        point.get("batch", 1),
        point.m,
        point.n,
        point.k,
        point.get("trans", "NN"),
    )
    return (
        (batch, k, m) if trans[0] == "N" else (batch, m, k),
        (batch, n, k) if trans[1] == "N" else (batch, k, n),
        (batch, n, m),
    )


def make_inputs(device: Device, point: Point, kind: str, first_seed: int) -> Inputs:
    """Rounded to their dtypes. Takes three seeds, from `first_seed` on.

    `scaled` and `graded` have the mantissas of `normal`.
    """
    if kind not in KINDS:
        raise ValueError(f"a GEMM has no input {kind!r}; use {', '.join(KINDS)}")
    draw = partial(_uniform, device) if kind == "uniform" else device.normal
    dtypes = point.dtype, point.dtype, out_dtype(point)
    a, b, c = (
        formats.rounded(device.xp, draw(shape, scalar_dtype(point), seed), dtype)
        for seed, (shape, dtype) in enumerate(
            zip(stored_shapes(point), dtypes, strict=True), first_seed
        )
    )
    generator, real = np.random.default_rng(first_seed), np.finfo(c.dtype).dtype
    if kind == "graded":
        exponents = generator.integers(-_STEEPEST_EXPONENT, _STEEPEST_EXPONENT + 1, point.k)
        return graded(device, point, Inputs(a, b, c), exponents)
    if kind != "scaled":
        return Inputs(a, b, c)
    rows, columns = (
        device.xp.asarray(_powers_of_two(generator, len(c), count).astype(real))
        for count in (point.m, point.n)
    )
    trans = point.trans
    a *= rows[:, None, :] if trans[0] == "N" else rows[:, :, None]
    b *= columns[:, :, None] if trans[1] == "N" else columns[:, None, :]
    scaling = columns[:, :, None] * rows[:, None, :]
    c *= scaling
    return Inputs(a, b, c, scaling.astype(np.float64, copy=False))


def graded(device: Device, point: Point, inputs: Inputs, exponents: np.ndarray) -> Inputs:
    """In place. No term of any sum changes, so only arithmetic in fixed point can tell."""
    a, b, c, *_ = inputs
    real, trans = np.finfo(c.dtype).dtype, point.get("trans", "NN")
    grading, inverse = (
        device.xp.asarray(np.ldexp(1.0, x).astype(real)) for x in (exponents, -exponents)
    )
    a *= grading[:, None] if trans[0] == "N" else grading
    b *= inverse if trans[1] == "N" else inverse[:, None]
    return inputs._replace(grading=grading)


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


def exact_factors(xp: Any, point: Point, seed: int) -> tuple[Array, Array]:
    """Small integers, whose product every honest sum gets exactly, and none in 16 bits does.

    One term in each 128 is 3072, where FP16 stops counting in ones, and each is taken away again
    in the second half of K, so that the answer is small and the output's rounding hides nothing.
    Any 128 terms stay within the 13 bits in which tensor cores sum FP8.
    """
    generator, k = np.random.default_rng(seed), point.k
    a = generator.integers(-2, 3, (k, point.m), np.int8)
    b = generator.integers(-3, 4, (k, point.n), np.int8)
    # No more than 1024 of them, so that FP32 holds their sum.
    rising = np.arange(0, k // 2, max(_EXACT_WINDOW, k // 2048))
    falling = k - 1 - rising
    a[rising], a[falling], b[rising], b[falling] = 48, -48, 64, 64
    stored = (a if point.trans[0] == "N" else a.T), (b.T if point.trans[1] == "N" else b)
    left, right = (xp.asarray(np.ascontiguousarray(x)).astype(np.float32)[None] for x in stored)
    return left, right
