"""Whole numbers whose product is exact in any order of summation, and the buffers that hold it."""

from ctypes import Structure, c_double, c_int, c_uint64
from math import ceil, floor, log2
from pathlib import Path
from typing import Any

import numpy as np

from gpuperf.backends import formats
from gpuperf.backends.cuda.plan import Source
from gpuperf.core.device import Array, Device
from gpuperf.core.points import Point
from gpuperf.core.precision import DTYPES
from gpuperf.operations.exact.common import Tally, key_of, launch, mixed, pointer
from gpuperf.operations.gemm.operands import Workspace

FILE = Path(__file__).with_name("integers.cu")
# What C holds before a call. No answer is a fraction, and 0 * C stays finite.
BLANK = 0.5
# Beyond this, FP8's sums have no room for a term.
LONGEST_K = 1 << 16
# The bits of a sum. Tensor cores keep 14 for FP8, and need not ever move them to FP32.
_SUM_BITS = {"fp64": 53, "fp32": 24, "fp16": 24, "bf16": 24, "fp8": 14}
_TF32_BITS = 11
_TILE = 128

_FILL = {1: "fill<unsigned char>", 2: "fill<unsigned short>", 4: "fill<float>", 8: "fill<double>"}
_MULTIPLY = {4: "multiply<int, float>", 8: "multiply<long long, double>"}
_AUDIT = {4: "audit<float>", 8: "audit<double>"}
ENTRIES = (*_FILL.values(), *_MULTIPLY.values(), *_AUDIT.values())


class Factor(Structure):
    """The rows of op(A) or the columns of op(B): `lines` of `depth` numbers.

    The number at k has a random sign, and a size from 1 to 2 to the power of
    first_bits + bits_step * (k % widths). If it is sparse, only one in a line is not zero.
    """

    _fields_ = (
        ("key", c_uint64),
        *((name, c_int) for name in ("lines", "depth", "first_bits", "bits_step", "widths")),
        ("is_sparse", c_int),
    )

    def on_host(self) -> Array:
        random = mixed(self.key, self.lines * self.depth).view(np.int64).reshape(self.lines, -1)
        k = np.arange(self.depth)
        sizes = (random & ((1 << self.first_bits + self.bits_step * (k % self.widths)) - 1)) + 1
        if self.is_sparse:
            sizes *= k == np.arange(self.lines)[:, None] % self.depth
        return np.where(random < 0, -sizes, sizes)


def _mantissa_bits(dtype: str) -> int:
    return round(-log2(DTYPES[dtype].rounding))


def factors(point: Point, is_sparse: bool, *seeds: int) -> tuple[Factor, Factor]:
    """A term's bits are shared between its two numbers, in another way at each k. So every bit
    of both inputs of a multiplier is used, though never all at once.

    A dense sum is a random walk, which overflows only beyond 12 standard deviations, or 8 in FP8.
    Its float32 numbers fit TF32. A sparse sum has one term, which takes all the bits.
    """
    term_bits, most = _SUM_BITS[point.arithmetic], _mantissa_bits(point.dtype)
    if not is_sparse:
        most = _TF32_BITS if point.dtype == "float32" else most
        term_bits = min(floor(term_bits - 2 - log2(point.k) / 2), 2 * most)
    least = max(1, term_bits - most)
    widths = term_bits - 2 * least + 1
    return (
        Factor(key_of(0, *seeds), point.m, point.k, least, 1, widths, False),
        Factor(key_of(1, *seeds), point.n, point.k, term_bits - least, -1, widths, is_sparse),
    )


class Buffers:
    """The operands of contenders of one layout, and the answer, which lies as C does."""

    def __init__(self, device: Device, point: Point, layout: tuple[str, ...]) -> None:
        self._device, self._point = device, point
        self.workspace = Workspace(device, point, layout)
        *self._inputs, self._c = (array.reshape(-1) for array in self.workspace.arrays)
        self._answer = device.xp.empty_like(self._c)
        self._answered: list[bytes] = []
        a_by_rows, b_by_rows, self._c_by_rows = (side == "row" for side in layout)
        self._along_k = (point.trans[0] != "N") != a_by_rows, (point.trans[1] == "N") != b_by_rows

    def load(self, a: Factor, b: Factor) -> None:
        for values, factor, along_k in zip(self._inputs, (a, b), self._along_k, strict=True):
            self._fill(values, factor, along_k)
        if (wanted := [bytes(a), bytes(b)]) != self._answered:
            self._multiply(*((b, a) if self._c_by_rows else (a, b)))
            self._answered = wanted
        self.audit(None)

    def row_and_column(self, place: int) -> tuple[int, int]:
        outer, inner = divmod(place, int(self.workspace.arrays[2].shape[2]))
        return (outer, inner) if self._c_by_rows else (inner, outer)

    def _fill(self, values: Array, factor: Factor, along_k: bool) -> None:
        dtype = self._point.dtype
        if self._device.kind == "cuda":
            form = c_int(along_k), c_int(_mantissa_bits(dtype) - 1)
            self._launch(_FILL[values.itemsize], pointer(values), factor, *form)
        else:
            numbers = factor.on_host().astype(self._c.dtype)
            values[...] = formats.encode(np, numbers.ravel("C" if along_k else "F"), dtype)

    def _multiply(self, inner: Factor, outer: Factor) -> None:
        if self._device.kind == "cuda":
            tiles = ceil(inner.lines / _TILE) * ceil(outer.lines / _TILE)
            entry = _MULTIPLY[self._c.itemsize]
            self._launch(entry, pointer(self._answer), inner, outer, blocks=tiles)
        else:  # NumPy multiplies integers without the BLAS.
            self._answer[...] = (outer.on_host() @ inner.on_host().T).ravel()

    def audit(self, tally: Tally | None) -> None:
        """Count what is wrong in C, and blank it."""
        if self._device.kind == "cuda":
            arrays = pointer(self._c), pointer(self._answer), c_uint64(self._c.size)
            counted = pointer(tally and tally.words)
            self._launch(_AUDIT[self._c.itemsize], *arrays, c_double(BLANK), counted)
            return
        if tally:
            tally.compare(self._c, self._answer)
        self._c.fill(BLANK)

    def _launch(self, entry: str, *arguments: object, **grid: Any) -> None:
        launch(self._device, Source(FILE, entry, together=ENTRIES), *arguments, **grid)
