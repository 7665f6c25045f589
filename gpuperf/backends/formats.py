"""Values in a dtype with fewer bits than FP32. The same code runs on NumPy and CuPy arrays.

CuPy can label an array as FP8 but not compute with it, so FP8 is stored as bytes.
"""

from typing import Any

import numpy as np

from gpuperf.core.device import Array
from gpuperf.core.precision import DTYPES

_FP8 = "float8_e4m3"
_FP8_LEAST_NORMAL, _FP8_LARGEST = 2.0**-6, 448.0


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    """The hardware's e4m3 has no infinities, which ml_dtypes calls e4m3fn."""
    if not dtype.startswith(("float8", "bfloat16")):
        return np.dtype(dtype)
    import ml_dtypes  # which takes over a second, and teaches NumPy the name bfloat16

    return np.dtype(ml_dtypes.float8_e4m3fn if dtype == _FP8 else dtype)


def stored_dtype(dtype: str) -> np.dtype[Any]:
    return numpy_dtype("uint8" if dtype == _FP8 else dtype)


def encode(xp: Any, values: Array, dtype: str) -> Array:
    """To the nearest, ties to even. Takes finite float32 values, or those of the dtype itself."""
    if dtype != _FP8:
        return values.astype(numpy_dtype(dtype), copy=False)
    size = xp.minimum(xp.abs(values), np.float32(_FP8_LARGEST))
    bits = size.view(np.int32)
    # FP32 has 20 more bits in its fraction, and an exponent bias that is larger by 120.
    normal = ((bits + 0x7FFFF + ((bits >> 20) & 1)) >> 20) - (120 << 3)
    code = xp.where(size < _FP8_LEAST_NORMAL, xp.rint(size * 2**9).astype(np.int32), normal)
    return (code + 128 * xp.signbit(values)).astype(np.uint8)


def fp8_values(dtype: np.dtype[Any]) -> Array:
    """Of each byte, as float32 on the host."""
    return np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32)


def decode(xp: Any, stored: Array, dtype: str) -> Array:
    """As float32, unless the dtype is at least that wide."""
    if dtype == _FP8:
        return xp.asarray(fp8_values(numpy_dtype(dtype)))[stored]
    return stored.astype(np.float32) if DTYPES[dtype].is_narrow else stored


def rounded(xp: Any, values: Array, dtype: str) -> Array:
    return decode(xp, encode(xp, values, dtype), dtype)
