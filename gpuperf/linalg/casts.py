"""Copies between single and double precision, on the host or the GPU."""

import sys
from functools import cache
from typing import Any

import numpy as np

from gpuperf.core.device import Array

# CuPy compiles with -ftz, so its own casts would take single precision's subnormals for zero.
_CASTS = """
__device__ double other(float x) {
  double y;
  asm("cvt.f64.f32 %0, %1;" : "=d"(y) : "f"(x));
  return y;
}
__device__ float other(double x) {
  float y;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(y) : "d"(x));
  return y;
}
"""


@cache
def _kernel(is_complex: bool) -> Any:
    import cupy

    value = "T(other(x.real()), other(x.imag()))" if is_complex else "other(x)"
    return cupy.ElementwiseKernel("S x", "T y", f"y = {value}", "gpuperf_cast", preamble=_CASTS)


def matrices_like(a: Array, shape: tuple[int, ...], dtype: Any = None) -> Array:
    """A new matrix or stack on the same device, with each matrix column-major."""
    xp: Any = np if isinstance(a, np.ndarray) else sys.modules["cupy"]
    if len(shape) == 2:
        return xp.ndarray(shape, dtype or a.dtype, order="F")
    return xp.ndarray((*shape[:-2], shape[-1], shape[-2]), dtype or a.dtype).swapaxes(-2, -1)


def _convert(source: Array, target: Array) -> None:
    """Into a column-major array of the other precision."""
    if isinstance(source, np.ndarray):
        target[...] = source
    else:
        # It is quick along the last side only.
        turned = (x.swapaxes(-2, -1) if x.ndim > 1 else x for x in (source, target))
        _kernel(source.dtype.kind == "c")(*turned)


def converted(x: Array, dtype: Any) -> Array:
    """Column-major matrices without gaps. It is x itself if nothing changes."""
    turned = x.swapaxes(-2, -1)
    if x.dtype == dtype:
        return x if turned.flags.c_contiguous else turned.copy().swapaxes(-2, -1)
    assign(out := matrices_like(x, x.shape, dtype), x)
    return out


def assign(target: Array, source: Array) -> None:
    """Of any dtypes."""
    if source.dtype.kind == target.dtype.kind and source.dtype != target.dtype:
        _convert(source, target)
    elif source.dtype.char == "f" and target.dtype.char == "D":
        target[...] = converted(source, float)
    else:
        target[...] = source
