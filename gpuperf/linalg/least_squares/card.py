"""A solve's steps on the current GPU and stream, in double precision.

They call cuBLAS directly, since CuPy's wrappers copy their operands and cost more on the host.
"""

import cupy
from nvmath.bindings import cublas as bindings

from gpuperf.backends.cuda import cublas
from gpuperf.core.device import Array
from gpuperf.linalg.least_squares.steps import piece_rows

_PLAIN, _ADJOINT = 0, 2  # cublasOperation_t
_LEFT, _UPPER, _NON_UNIT = 0, 1, 0
_NAMES = {"d": "float64", "D": "complex128"}  # NumPy takes microseconds to spell a dtype's name.

to_host = cupy.asnumpy


def project(q: Array, b: Array) -> Array:
    """Q^H b."""
    q, b, dtype = cupy.asfortranarray(q), cupy.asfortranarray(b), _NAMES[q.dtype.char]
    (m, n), count = q.shape, b.shape[1]
    rows = piece_rows(m, n)
    whole, rest = divmod(m, rows)
    partials = cupy.empty((whole + bool(rest), count, n), q.dtype)
    multiply = getattr(bindings, cublas.PREFIXES[dtype] + "gemm_strided_batched")
    one, zero = (cublas.scalar(x, dtype).ctypes.data for x in (1, 0))
    for first, pieces, length in ((0, whole, rows), (whole, bool(rest), rest)):
        if pieces:
            left, right = ((x.data.ptr + first * rows * q.itemsize, m, rows) for x in (q, b))
            out = partials.data.ptr + first * n * count * q.itemsize, n, n * count
            sizes = _ADJOINT, _PLAIN, n, count, length
            multiply(cublas.handle(), *sizes, one, *left, *right, zero, *out, int(pieces))
    return partials.sum(axis=0).T


def substitute(r: Array, c: Array, adjoint: bool = False) -> Array:
    """R^-1 c or R^-H c for an upper triangular R, which may overwrite c."""
    r, x, dtype = cupy.asfortranarray(r), cupy.asfortranarray(c), _NAMES[r.dtype.char]
    form = _LEFT, _UPPER, _ADJOINT if adjoint else _PLAIN, _NON_UNIT
    operands = cublas.scalar(1, dtype).ctypes.data, r.data.ptr, len(r), x.data.ptr, len(x)
    getattr(bindings, cublas.PREFIXES[dtype] + "trsm")(cublas.handle(), *form, *x.shape, *operands)
    return x


def svd(x: Array) -> tuple[Array, Array, Array]:
    factors: tuple[Array, Array, Array] = cupy.linalg.svd(x, full_matrices=False)
    return factors
