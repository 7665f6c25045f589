"""CuPy's arrays, and others on a GPU that offer DLPack."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import cupy
from cupy.cuda import runtime

from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.linalg import libraries
from gpuperf.linalg.casts import assign as assign
from gpuperf.linalg.casts import converted as converted
from gpuperf.linalg.casts import matrices_like
from gpuperf.linalg.gemm.routes import is_forced_to_tf32
from gpuperf.linalg.gemm.strides import View
from gpuperf.linalg.libraries.numpy_arrays import DTYPES as DTYPES
from gpuperf.linalg.libraries.numpy_arrays import common_dtype as common_dtype
from gpuperf.linalg.usage import UsageTypeError, type_name

xp, empty, to_host, qr = cupy, matrices_like, cupy.asnumpy, cupy.linalg.qr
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


def is_column_major(x: Array) -> bool:
    if x.ndim == 2 and (x.flags.c_contiguous or x.flags.f_contiguous):  # which is quicker to see
        return bool(x.flags.f_contiguous)
    return x.ndim > 1 and View.of(x).column_major


def new_product(a: Array, b: Array, shape: tuple[int, ...]) -> Array:
    by_columns = is_column_major(a) and is_column_major(b)
    return matrices_like(a, shape) if by_columns else cupy.ndarray(shape, a.dtype)


def matmul(a: Array, b: Array, out: Array | None, keys: dict[str, Any]) -> Array:
    if out is not None:
        cupy.matmul(a, b, out=out, **keys)
        return out
    is_turned = not keys and is_column_major(a) and is_column_major(b)
    if is_turned and a.shape[-1] == b.shape[-2]:
        return cupy.matmul(b.swapaxes(-2, -1), a.swapaxes(-2, -1)).swapaxes(-2, -1)
    return cupy.matmul(a, b, **keys)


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
    return x.strides, x.data.device_id


def is_particular(x: Array, is_product: bool) -> bool:
    if not is_product or x.dtype.char not in "fF":
        return False
    is_set = cupy._core.get_compute_type(x.dtype) == cupy._core._routines_linalg.COMPUTE_TYPE_TF32
    return is_set or is_forced_to_tf32("float32")


def on_card(x: Array) -> AbstractContextManager[None]:
    from gpuperf.backends.cuda.card import temporaries

    return temporaries()


def shared(x: Array, is_written: bool = False) -> Array:
    if x.data.ptr % x.itemsize or any(stride % x.itemsize for stride in x.strides):
        raise Unsupported(f"an array's elements are not aligned to {x.itemsize} bytes")
    return x
