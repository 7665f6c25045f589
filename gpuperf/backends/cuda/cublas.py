"""cuBLAS through nvmath's bindings, because CuPy's wrappers cannot be captured in a graph."""

import threading
from functools import cache
from typing import Any

import cupy
import numpy as np
from nvmath.bindings import cublas

WORKSPACE_BYTES = 32 << 20
PREFIXES = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}
# cudaDataType
DATA_TYPES = {"float32": 0, "float64": 1, "float16": 2, "complex64": 4, "complex128": 5}
DATA_TYPES |= {"bfloat16": 14, "float8_e4m3": 28}


def handle_key(stream: int | None = None) -> tuple[int, int, int]:
    """Device, thread and stream. Every device's default stream has the same pointer, and two
    threads on one stream would overwrite each other's workspace."""
    pointer = cupy.cuda.get_current_stream().ptr if stream is None else stream
    return cupy.cuda.runtime.getDevice(), threading.get_ident(), pointer


@cache
def workspace(device: int, thread: int, stream: int) -> Any:
    return cupy.cuda.Memory(WORKSPACE_BYTES)


@cache
def _handle(device: int, thread: int, stream: int, math_mode: int) -> int:
    handle: int = cublas.create()
    cublas.set_stream(handle, stream)  # First: it resets the workspace.
    cublas.set_workspace(handle, workspace(device, thread, stream).ptr, WORKSPACE_BYTES)
    cublas.set_math_mode(handle, math_mode)
    return handle


def handle(stream: int | None = None, math_mode: int = 0) -> int:
    """The stream's own handle. The default math mode never uses TF32."""
    return _handle(*handle_key(stream), math_mode)


@cache
def scalar(value: float, dtype: str) -> Any:
    """Kept for good, since calls hold its address."""
    return np.array(value, dtype)
