"""From a caller's arrays to their solution."""

import sys
from typing import Any

import numpy as np

from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg import usage
from gpuperf.linalg.least_squares.solving import solution
from gpuperf.linalg.usage import UsageTypeError, UsageValueError


def lstsq(a: Array, b: Array) -> Array:
    """The x of least norm among those that minimise the norm of a @ x - b.

    `a` is a matrix and `b` a vector or a matrix, both float32, float64, complex64 or complex128,
    and both are left as they are. Arrays on the GPU are solved on the current stream, which the
    host waits for. NumPy arrays are solved on the host.
    """
    xp: Any = np
    if not isinstance(a := usage.on_either("lstsq", "a", a), np.ndarray):
        xp, b = sys.modules["cupy"], usage.on_card("lstsq", "b", b)
    elif isinstance(b, np.ndarray):
        b = usage.on_host("lstsq", "b", b)
    else:
        raise UsageTypeError(f"lstsq: b must be a NumPy array, like a, not {usage.type_name(b)}")
    _require_system(a, b)
    try:
        if not (a.size and b.size):
            return xp.zeros((a.shape[1], *b.shape[1:]), a.dtype, "F")
        return solution(xp, a, b) if b.ndim == 2 else solution(xp, a, b[:, None])[:, 0]
    except (Unsupported, MemoryError) as cause:
        raise usage.unfactored("lstsq", cause) from None


def _require_system(a: Array, b: Array) -> None:
    usage.require_dtype("lstsq", "a", a, BLAS_DTYPES)
    if b.dtype != a.dtype:
        raise UsageTypeError(f"lstsq: b must be {a.dtype}, like a, not {b.dtype}")
    if a.ndim != 2:
        raise UsageValueError(f"lstsq: a must be a matrix, but has shape {a.shape}")
    if b.ndim not in (1, 2):
        raise UsageValueError(f"lstsq: b must be a vector or a matrix, but has shape {b.shape}")
    if len(b) != len(a):
        raise UsageValueError(
            f"lstsq: a has shape {a.shape}, so b must have {len(a)} rows, but has shape {b.shape}"
        )
