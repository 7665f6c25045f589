"""The host's BLAS."""

import numpy as np

from gpuperf.core.device import Array, Device
from gpuperf.core.operation import Call
from gpuperf.operations.gemm.problem import Gemm


def gemm_loop(device: Device, gemm: Gemm) -> Call:
    from scipy.linalg.blas import get_blas_funcs

    function = get_blas_funcs("gemm", dtype=gemm.point.dtype)
    trans_a, trans_b = ("NTC".index(letter) for letter in gemm.point.trans or "NN")
    members = list(zip(gemm.a.array, gemm.b.array, gemm.c.array, strict=True))

    def call() -> None:
        for a, b, c in members:
            function(gemm.alpha, a, b, gemm.beta, c, trans_a, trans_b, True)

    return call


def gemm_stacked(device: Device, gemm: Gemm) -> Call:
    """NumPy's matmul has no alpha, beta or conjugate, so those are timed passes of their own."""
    trans = gemm.point.trans or "NN"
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
