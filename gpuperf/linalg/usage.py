"""The errors of gpuperf.linalg's functions, and the checks that they share."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported, UsageError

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


def on_host(function: str, name: str, x: np.ndarray) -> Array:
    if isinstance(x, np.ma.MaskedArray) and x.mask.any():
        raise UsageValueError(f"{function}: {name} has masked elements; fill them first")
    return np.require(np.asarray(x), requirements="A")


def on_card(function: str, name: str, x: Any) -> Array:
    x = as_cupy(function, name, x)
    require_reachable(function, name, x)
    return x


def on_either(function: str, name: str, x: Any) -> Array:
    """A NumPy or a CuPy array."""
    if isinstance(x, np.ndarray):
        return on_host(function, name, x)
    if not hasattr(x, "__dlpack_device__"):
        raise UsageTypeError(
            f"{function}: {name} must be a CuPy or NumPy array, not {type_name(x)}"
        )
    return on_card(function, name, x)


def unfactored(function: str, cause: Unsupported | MemoryError) -> UsageError:
    """What to tell the caller of a factorisation that could not run."""
    if isinstance(cause, Unsupported):
        return UsageValueError(f"{function} cannot run: {cause}")
    return UsageMemoryError(f"{function}: no room for the factors and their workspace ({cause})")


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
