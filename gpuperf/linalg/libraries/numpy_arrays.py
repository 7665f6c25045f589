"""NumPy's arrays, and whatever it takes for one."""

from typing import Any

import numpy as np

from gpuperf.backends.buffers import steps_of
from gpuperf.core.device import Array
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg.casts import assign as assign
from gpuperf.linalg.casts import converted as converted
from gpuperf.linalg.casts import matrices_like
from gpuperf.linalg.usage import UsageTypeError, UsageValueError, type_name

xp, DTYPES = np, {np.dtype(name): name for name in BLAS_DTYPES}
ARRAY = np.ndarray
CAN_BE_CAPTURED = True
empty, to_host, qr = matrices_like, np.asarray, np.linalg.qr
qr_to_apply = qr


def adopted(function: str, name: str, x: Any) -> Array:
    if name == "out" and not isinstance(x, np.ndarray):
        raise UsageTypeError(f"{function}: out must be an array, not a {type_name(x)}")
    if isinstance(x, np.ma.MaskedArray):
        if x.mask.any():
            raise UsageValueError(f"{function}: {name} has masked elements; fill them first")
        return np.asarray(x)
    return np.asanyarray(x)


def kernel_dtype(x: Array) -> str | None:
    return DTYPES.get(x.dtype)


def matmul(a: Array, b: Array, out: Array | None, keys: dict[str, Any]) -> Array:
    return np.matmul(a, b, out=out, **keys)


def by_rows(like: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    return np.ndarray(shape, dtype)


def zeros(like: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    return np.zeros(shape, dtype)


def identity(like: Array) -> Array:
    return np.eye(like.shape[-1], dtype=like.dtype)


def norms(x: Array) -> Array:
    return np.linalg.norm(x, axis=(-2, -1))


def substituted(r: Array, c: Array, adjoint: bool) -> Array:
    from scipy.linalg import get_blas_funcs

    trsm, found = get_blas_funcs("trsm", dtype=r.dtype), empty(c, c.shape)
    for member in np.ndindex(r.shape[:-2]):
        found[member] = trsm(1.0, r[member], c[member], trans_a=2 * adjoint)
    return found


def common_dtype(a: Array, b: Array) -> Any:
    """Integers count as float64."""
    dtypes = [np.dtype(float if x.dtype.kind in "biu" else x.dtype.type) for x in (a, b)]
    for name, dtype in zip("ab", dtypes, strict=True):
        if dtype not in DTYPES:
            raise UsageTypeError(f"lstsq: {name} is {dtype}, which is unsupported in linalg")
    return np.promote_types(*dtypes)


def is_capturing(x: Array) -> bool:
    return False


def card(*arrays: Array) -> None:
    return None


def place(x: Array) -> tuple[Any, ...]:
    return tuple(steps_of(x)), None


def is_particular(x: Array, is_product: bool) -> bool:
    return True


def is_compiling() -> bool:
    return False
