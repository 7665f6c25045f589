"""CuPy's arrays, and others on a GPU that offer DLPack."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from math import gcd
from typing import Any

import cupy
from cupy.cuda import runtime

from gpuperf.backends.buffers import steps_of
from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.linalg import libraries
from gpuperf.linalg.casts import assign as assign
from gpuperf.linalg.casts import converted as converted
from gpuperf.linalg.casts import matrices_like
from gpuperf.linalg.gemm.routes import is_forced_to_tf32
from gpuperf.linalg.gemm.strides import View
from gpuperf.linalg.libraries.numpy_arrays import common_dtype as common_dtype
from gpuperf.linalg.libraries.numpy_arrays import is_compiling as is_compiling
from gpuperf.linalg.libraries.numpy_arrays import kernel_dtype as kernel_dtype
from gpuperf.linalg.usage import UsageTypeError, type_name

xp, empty, to_host, qr = cupy, matrices_like, cupy.asnumpy, cupy.linalg.qr
qr_to_apply = qr
ARRAY = cupy.ndarray
CAN_BE_CAPTURED = False  # Its wrappers of cuBLAS and cuSOLVER raise.


def adopted(function: str, name: str, x: Any) -> Array:
    """The same memory. Its owner's pending work comes before that of the current stream."""
    if isinstance(x, cupy.ndarray):
        return x
    if not libraries.is_on_gpu(x):
        raise UsageTypeError(
            f"{function}: {name} must be on the GPU like the others, not a {type_name(x)}"
        )
    if (owner := libraries.of(x)).xp is not cupy:
        x = owner.resolved(x)
    try:
        return cupy.from_dlpack(x)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise UsageTypeError(f"{function}: {name} cannot be shared by DLPack: {cause}") from None


def _lie_by_columns(a: Array, b: Array) -> bool:
    if a.flags.c_contiguous and b.flags.c_contiguous:
        return False
    return all(x.ndim > 1 and (x.shape[-2] <= 1 or x.strides[-2] == x.itemsize) for x in (a, b))


def new_product(a: Array, b: Array, shape: tuple[int, ...]) -> Array:
    return matrices_like(a, shape) if _lie_by_columns(a, b) else cupy.ndarray(shape, a.dtype)


def matmul(a: Array, b: Array, out: Array | None, keys: dict[str, Any]) -> Array:
    if out is not None:
        # CuPy takes two imports of one buffer to be apart.
        low, high = _span(out)
        a, b = (x.copy() if (at := _span(x))[0] < high and low < at[1] else x for x in (a, b))
        cupy.matmul(a, b, out=out, **keys)
        return out
    if not keys and _lie_by_columns(a, b) and a.shape[-1] == b.shape[-2]:
        return cupy.matmul(b.swapaxes(-2, -1), a.swapaxes(-2, -1)).swapaxes(-2, -1)
    return cupy.matmul(a, b, **keys)


def _span(x: Array) -> tuple[int, int]:
    low, high = (0, x.size) if x.flags.forc else View.of(x).span
    return x.data.ptr + low * x.itemsize, x.data.ptr + high * x.itemsize


def by_rows(like: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    return cupy.ndarray(shape, dtype)


def zeros(like: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    return cupy.zeros(shape, dtype)


def identity(like: Array) -> Array:
    return cupy.eye(like.shape[-1], dtype=like.dtype)


def norms(x: Array) -> Array:
    return cupy.linalg.norm(x, axis=(-2, -1))


def substituted(r: Array, c: Array, adjoint: bool) -> Array:
    from cupyx.scipy.linalg import solve_triangular

    return solve_triangular(r, c, "C" if adjoint else "N", check_finite=False)


def is_capturing(x: Array) -> bool:
    stream = cupy.cuda.get_current_stream()
    return bool(stream.ptr and stream.is_capturing())


def card(*arrays: Array) -> tuple[str, int] | None:
    index = runtime.getDevice()
    is_here = all(x.data.device_id == index or not x.size for x in arrays)
    return _described(index) if is_here else None


@cache
def _described(index: int) -> tuple[str, int]:
    facts = runtime.getDeviceProperties(index)
    return facts["name"].decode(), facts["multiProcessorCount"]


def place(x: Array) -> tuple[Any, ...]:
    return tuple(steps_of(x)), x.data.device_id


def is_particular(x: Array, is_product: bool) -> bool:
    if not is_product or x.dtype.char not in "fF":
        return False
    is_set = cupy._core.get_compute_type(x.dtype) == cupy._core._routines_linalg.COMPUTE_TYPE_TF32
    return is_set or is_forced_to_tf32("float32")


def on_card(x: Array) -> AbstractContextManager[None]:
    if not is_capturing(x):
        return nullcontext()
    from gpuperf.backends.cuda.card import temporaries

    return temporaries()


def shared(x: Array, is_written: bool = False) -> Array:
    if gcd(x.data.ptr, *x.strides) % x.itemsize:
        raise Unsupported(f"an array's elements are not aligned to {x.itemsize} bytes")
    return x
