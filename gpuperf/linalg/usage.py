"""The errors of gpuperf.linalg's functions, and the checks that they share."""

import sys
from collections.abc import Sequence
from typing import Any

from gpuperf.core.device import Array
from gpuperf.core.errors import UsageError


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
