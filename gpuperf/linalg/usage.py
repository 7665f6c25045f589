"""The errors of gpuperf.linalg's functions, and the checks that they share."""

import sys
from collections.abc import Sequence
from typing import Any

from gpuperf.core.device import Array
from gpuperf.core.errors import UsageError

_DLPACK_GPU = (2, 13)  # device and managed memory


class UsageTypeError(UsageError, TypeError):
    pass


class UsageValueError(UsageError, ValueError):
    pass


class UsageMemoryError(UsageError, MemoryError):
    pass


def is_cupy(x: object) -> bool:
    # Whoever has a CuPy array has imported CuPy.
    cupy: Any = sys.modules.get("cupy")
    return cupy is not None and isinstance(x, cupy.ndarray)


def as_cupy(function: str, name: str, x: Any) -> Array:
    """The same memory. Its owner's pending work comes before that of CuPy's current stream."""
    if is_cupy(x):
        return x
    if not hasattr(x, "__dlpack_device__") or x.__dlpack_device__()[0] not in _DLPACK_GPU:
        raise UsageTypeError(
            f"{function}: {name} must be a CuPy array, not {type_name(x)}, unless it is on the GPU "
            "and offers DLPack; see cupy.asarray"
        )
    import cupy

    try:
        return cupy.from_dlpack(x)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise UsageTypeError(f"{function}: {name} cannot be shared by DLPack: {cause}") from None


def require_dtype(function: str, name: str, x: Array, dtypes: Sequence[str]) -> None:
    if x.dtype not in dtypes:
        choices = " or ".join(filter(None, (", ".join(dtypes[:-1]), dtypes[-1])))
        raise UsageTypeError(f"{function}: {name} must be {choices}, not {x.dtype}")


def require_reachable(function: str, name: str, x: Array) -> None:
    """That kernels on the current GPU can read this CuPy array."""
    import cupy

    if x.size and x.device.id != (current := cupy.cuda.runtime.getDevice()):
        raise UsageValueError(
            f"{function}: {name} is on GPU {x.device.id}, but the current one is GPU {current}"
        )
    if any(offset % x.itemsize for offset in (x.data.ptr, *x.strides)):
        raise UsageValueError(
            f"{function}: the elements of {name} are not aligned to {x.itemsize} bytes"
        )


def type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
