"""The host's BLAS."""

from dataclasses import replace

import numpy as np

from gpuperf.core.contender import Call
from gpuperf.core.device import Array, Device
from gpuperf.core.precision import DTYPES
from gpuperf.operations.gemm.operands import Gemm


def gemm_loop(device: Device, gemm: Gemm) -> Call:
    from scipy.linalg.blas import get_blas_funcs

    function = get_blas_funcs("gemm", dtype=gemm.c.array.dtype)
    trans_a, trans_b = ("NTC".index(letter) for letter in gemm.point.trans)
    members = list(zip(gemm.a.array, gemm.b.array, gemm.c.array, strict=True))

    def call() -> None:
        for a, b, c in members:
            function(gemm.alpha, a, b, gemm.beta, c, trans_a, trans_b, True)

    return call


def gemm_single(device: Device, gemm: Gemm) -> Call:
    """The BLAS has no narrow dtype, so converting to FP32 and back is part of the time."""
    if not DTYPES[gemm.point.dtype].is_narrow:
        return gemm_loop(device, gemm)
    operands = gemm.a, gemm.b, gemm.c
    a, b, c = (replace(x, array=np.empty_like(x.array, np.float32, "F")) for x in operands)
    multiply = gemm_loop(device, replace(gemm, a=a, b=b, c=c))

    def call() -> None:
        for wide, narrow in zip((a, b, c)[: 3 if gemm.beta else 2], operands, strict=False):
            wide.array[...] = narrow.array
        multiply()
        gemm.c.array[...] = c.array

    return call


def gemm_stacked(device: Device, gemm: Gemm) -> Call:
    """NumPy's matmul has no alpha, beta or conjugate, so those are timed passes of their own."""
    trans = gemm.point.trans
    # As transposes, C^T = op(B)^T op(A)^T, all of which NumPy hands to BLAS without a copy.
    c = gemm.c.array.swapaxes(1, 2)
    product = np.empty_like(c) if gemm.beta else c

    def transposed(x: Array, letter: str) -> Array:
        return x.swapaxes(1, 2) if letter == "N" else x.conj() if letter == "C" else x

    def call() -> None:
        np.matmul(transposed(gemm.b.array, trans[1]), transposed(gemm.a.array, trans[0]), product)
        if gemm.alpha != 1:
            np.multiply(product, gemm.alpha, product)
        if gemm.beta:
            np.multiply(c, gemm.beta, c)
            np.add(c, product, c)

    return call
