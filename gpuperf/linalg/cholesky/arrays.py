"""From a caller's array to its factors."""

import numpy as np

from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.linalg import fp64, usage
from gpuperf.linalg.cholesky.factorisations import ExplicitQr
from gpuperf.linalg.usage import UsageMemoryError, UsageTypeError, UsageValueError


def qr(a: Array) -> tuple[Array, Array]:
    """The thin Q and the upper triangular R of a float64 or complex128 matrix, column-major.

    A CuPy array is factored on the current stream, which the host waits for once in each pass.
    A NumPy array is factored on the host. `a` is left as it is.
    """
    if not (usage.is_cupy(a) or isinstance(a, np.ndarray)):
        raise UsageTypeError(f"qr: a must be a CuPy or NumPy array, not {usage.type_name(a)}")
    if isinstance(a, np.ma.MaskedArray) and a.mask.any():
        raise UsageValueError("qr: a has masked elements; fill them first")
    usage.require_dtype("qr", "a", a, fp64.DTYPES)
    if a.ndim != 2:
        raise UsageValueError(f"qr: a must be a matrix, but has shape {a.shape}")
    try:
        if usage.is_cupy(a):
            return _factors(_on_card(a))
        return _factors(np.require(np.asarray(a), requirements=("F", "A")))
    except Unsupported as cause:
        raise UsageValueError(f"qr cannot run: {cause}") from None
    except MemoryError as cause:
        raise UsageMemoryError(
            f"qr: no room for the factors and their workspace ({cause})"
        ) from None


def _on_card(a: Array) -> Array:
    import cupy

    from gpuperf.linalg.cholesky.card import require_no_capture

    usage.require_reachable("qr", "a", a)
    require_no_capture()
    return cupy.asfortranarray(a)


def _factors(a: Array) -> tuple[Array, Array]:
    (m, n), side = a.shape, min(a.shape)
    q, r = (np.empty_like(a, order="F", shape=shape) for shape in ((m, side), (side, n)))
    return ExplicitQr(a, q, r)() if side else (q, r)
