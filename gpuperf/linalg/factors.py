"""`qr`: from a caller's array to its factors, by the method that suits its shape."""

from math import prod

import numpy as np

from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg import usage
from gpuperf.linalg.casts import converted, matrices_like
from gpuperf.linalg.cholesky.factorisations import ExplicitQr
from gpuperf.linalg.cholesky.paths import HOUSEHOLDER
from gpuperf.linalg.householder.factorisations import ExplicitHouseholder
from gpuperf.linalg.usage import UsageValueError


def qr(a: Array) -> tuple[Array, Array]:
    """The thin Q and the upper triangular R of a matrix, or of each in a stack, column-major.

    `a` is float32, float64, complex64 or complex128, and is left as it is. An array on the GPU,
    CuPy's or any that offers DLPack, is factored on CuPy's current stream, and a NumPy array on
    the host. docs/python.md says when the host waits for that stream.
    """
    a = usage.on_either("qr", "a", a)
    usage.require_dtype("qr", "a", a, BLAS_DTYPES)
    if a.ndim < 2:
        raise UsageValueError(f"qr: a must be a matrix or a stack of them, but has shape {a.shape}")
    try:
        return factored(a)[:2] if a.ndim == 2 and a.size else _by_householder(a)
    except (Unsupported, MemoryError) as cause:
        raise usage.unfactored("qr", cause) from None


def factored(a: Array) -> tuple[Array, Array, int | None]:
    """Of one matrix that is not empty: Q, R, and CholeskyQR's passes unless Householder ran."""
    if not isinstance(a, np.ndarray) and _suits_householder(*a.shape):
        return *_by_householder(a), None
    call = ExplicitQr(converted(a, a.dtype), *_new_factors(a))
    return *call(), None if call.route.path == HOUSEHOLDER else call.route.passes


def _suits_householder(m: int, n: int) -> bool:
    """CholeskyQR has twice the flops, and its small factorisations grow with n^3."""
    import cupy

    return m < n or (n > 2560 and m <= 2 * n) or cupy.cuda.get_current_stream().is_capturing()


def _make_diagonal_positive(q: Array, r: Array) -> None:
    """As CholeskyQR's is."""
    import cupy

    # On the bits, since CuPy's arithmetic would flush single precision's subnormals.
    kind, side = f"u{r.real.itemsize}", len(r)
    signs = r.diagonal().real.view(kind) & cupy.dtype(kind).type(1 << 8 * r.real.itemsize - 1)
    for factor, sign in ((q, signs[:, None, None]), (r, signs[:, None])):
        bits = factor.T.view(kind).reshape(side, len(factor), -1)
        bits ^= sign


def _new_factors(a: Array) -> tuple[Array, Array]:
    (*stack, m, n), side = a.shape, min(a.shape[-2:])
    return matrices_like(a, (*stack, m, side)), matrices_like(a, (*stack, side, n))


def _by_householder(a: Array) -> tuple[Array, Array]:
    (*stack, m, n), (q, r) = a.shape, _new_factors(a)
    if a.size and isinstance(a, np.ndarray):
        q[...], r[...] = np.linalg.qr(a)
    elif a.size:
        from gpuperf.backends.cuda.card import temporaries

        with temporaries():
            ExplicitHouseholder(a.reshape(prod(stack), m, n) if a.ndim > 3 else a, q, r)()
            if not stack and m >= n:
                _make_diagonal_positive(q, r)
    return q, r
