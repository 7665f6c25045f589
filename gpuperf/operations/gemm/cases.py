"""Inputs for a GEMM, and their answer in higher precision than the dtype's."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, log2
from typing import Any

import numpy as np

from gpuperf.core.device import Array, Device
from gpuperf.core.points import Point
from gpuperf.core.solver import FRESH, MAIN
from gpuperf.operations.gemm.inputs import exact_factors, graded, make_inputs, scalar_dtype

# At most four terms a sum: rounding is then tiny in any order, and lost input bits stand out.
SPARSE = "sparse"
# Another alpha and beta than the point's, since the usual 1 and 0 are easy to ignore.
SCALARS = "scalars"
# MAIN's values, normal, with those scalars. With beta = 0 C is poisoned, and a call that adds to it
# twice only seems to read it.
FIRST = "first"
# One after the other, and the same but for four elements of A and of B.
TWINS = ("twin", "other twin")
# What MAIN would be with normal input, for points whose own input has other limits.
DENSE = "dense"
# For FP64: dense, but with each term's two factors scaled apart. Floating point rounds as on
# normal input in any order, while an emulation in fixed point needs five more bits.
UNEVEN = "uneven"
_UNEVEN_EXPONENT = 3

# For 8 and 16 bits: integers whose sum is exact unless part of it has fewer bits than FP32.
EXACT = "exact"
_CASES = (MAIN, SPARSE, SCALARS, FRESH)
_SPARSE_TERMS = 4
_CHUNK_ELEMENTS = 1 << 24
_HOST_SIDE = 384
_EXPONENT_BITS = np.uint64(0x7FF << 52)


@dataclass
class GemmCase:
    name: str
    device: Device
    point: Point
    a: Array
    b: Array
    c: Array  # before the call; finite even where beta is 0
    alpha: float
    beta: float
    terms: int  # that are not zero, in each sum
    kind: str  # of input: the point's, except that every probe is normal
    scaling: Array | None  # the power of two that each element of C carries
    grading: Array | None  # and each column of op(A), which op(B)'s row undoes

    def unscaled(self, like_c: Array) -> Array:
        """Without this, a norm would see only the largest rows and columns."""
        return like_c if self.scaling is None else like_c / self.scaling

    def factors(self, members: slice) -> tuple[Array, Array]:
        """The two that multiply to C as it lies in memory, which is op(B)^T op(A)^T."""
        xp, trans = self.device.xp, self.point.get("trans", "NN")
        return _apply(xp, self.b[members], trans[1]), _apply(xp, self.a[members], trans[0])

    @cached_property
    def expected(self) -> tuple[Array, Array]:
        """The answer, and |alpha||A||B| + |beta||C|, to which rounding is proportional."""
        xp, wide = self.device.xp, _wide(self.point)
        answer, scale = xp.empty(self.c.shape, wide), xp.empty(self.c.shape, np.float64)
        step = max(1, _CHUNK_ELEMENTS // max(x[0].size for x in (self.a, self.b, self.c)))
        for first in range(0, len(self.c), step):
            members = slice(first, first + step)
            left, right = (x.astype(wide, order="C", copy=False) for x in self.factors(members))
            if self.grading is not None:
                left, right = left * self.grading, right / self.grading[:, None]
            exact = _split_product(xp, left, right) if self.a.dtype == wide else left @ right
            answer[members] = exact * self.alpha
            scale[members] = (xp.abs(left) @ xp.abs(right)) * abs(self.alpha)
            if self.beta:
                old = self.c[members].astype(wide, copy=False) * self.beta
                answer[members] += old
                scale[members] += xp.abs(old)
        return answer, scale

    @cached_property
    def host_answers(self) -> list[tuple[tuple[int, slice, slice], Array]]:
        """The last rows and columns of the first, middle and last member, by the host's BLAS.

        The reference shares its library with the vendor's contenders, and these do not.
        """
        wide, found = _wide(self.point), []
        side = max(1, min(_HOST_SIDE, _CHUNK_ELEMENTS // self.terms))
        corner = slice(-side, None)
        for member in sorted({0, len(self.c) // 2, len(self.c) - 1}):
            left, right = self.factors(slice(member, member + 1))
            left, right, old = (
                self.device.to_host(x).astype(wide)
                for x in (left[0, corner], right[0, :, corner], self.c[member, corner, corner])
            )
            found.append(((member, corner, corner), self.alpha * (left @ right) + self.beta * old))
        return found


def scalars(point: Point, name: str) -> tuple[float, float]:
    """Alpha and beta of a case, rounded as the contender gets them."""
    alpha, beta = point.get("alpha", 1.0), point.get("beta", 0.0)
    if name in (SPARSE, EXACT, *TWINS):
        alpha, beta = 1.0, 0.0
    elif name in (SCALARS, FIRST):
        alpha, beta = (-0.75, 0.0) if beta else (-0.75, 1.25)
    real = np.finfo(scalar_dtype(point)).dtype.type
    return float(real(alpha)), float(real(beta))


def make_case(device: Device, point: Point, seed: int, name: str) -> GemmCase:
    first_seed = (seed * len(_CASES) + _CASES.index(name if name in _CASES else MAIN)) * 3
    kind = point.input if name in (MAIN, FRESH) else "normal"
    inputs, terms = make_inputs(device, point, kind, first_seed), point.k
    if name == UNEVEN:
        signs = np.random.default_rng(first_seed).permutation((-1) ** np.arange(terms))
        inputs = graded(device, point, inputs, _UNEVEN_EXPONENT * signs)
    a, b, c, *powers = inputs
    if name == EXACT:
        a, b = exact_factors(device.xp, point, first_seed)
    if name == TWINS[1]:
        for factor in (a, b):
            row, column = (side * 5 // 8 for side in factor.shape[1:])
            factor[-1, row, column : column + 4] *= 4
    if name == SPARSE:
        if point.arithmetic == "fp32":
            _expose_short_mantissas(a)
            _expose_short_mantissas(b)
        # Every row and column of A keeps something, so this holds for any `trans`.
        period = ceil(terms / _SPARSE_TERMS)
        down, across = (device.xp.asarray(np.arange(side) % period) for side in a.shape[1:])
        a *= down[:, None] == across
        terms = min(terms, _SPARSE_TERMS)
    return GemmCase(name, device, point, a, b, c, *scalars(point, name), terms, kind, *powers)


def _expose_short_mantissas(values: Array) -> None:
    """Set the two bits after TF32's and FP16's last to 01, so that rounding always loses."""
    bits = values.reshape(-1).view(np.uint32)
    bits &= np.uint32(0xFFFFEFFF)
    bits |= np.uint32(0x00000800)


def _wide(point: Point) -> str:
    return "complex128" if point.is_complex else "float64"


def _apply(xp: Any, stored: Array, trans: str) -> Array:
    if trans == "N":
        return stored
    return (xp.conj(stored) if trans == "C" else stored).swapaxes(1, 2)


def _split_product(xp: Any, left: Array, right: Array) -> Array:
    """A product good to about one rounding, where no wider type exists.

    The leading bits of both factors multiply and sum without any rounding, and what is left
    is so small that its rounding does not matter. Each row of `left` and each column of `right`
    is cut below its own largest element, so that small ones keep as many bits as large ones.
    """
    kept_bits = (50 - ceil(log2(left.shape[-1]))) // 2

    def leading(x: Array, summed_axis: int) -> Array:
        largest = xp.abs(x).max(axis=summed_axis, keepdims=True)
        power_below = (largest.reshape(-1).view(np.uint64) & _EXPONENT_BITS).view(np.float64)
        shift = power_below.reshape(largest.shape) * 2.0 ** (54 - kept_bits)
        if x.dtype.kind == "c":
            shift = shift * (1 + 1j)
        return (x + shift) - shift

    left_high, right_high = leading(left, 2), leading(right, 1)
    rest = left_high @ (right - right_high) + (left - left_high) @ right
    return left_high @ right_high + rest
