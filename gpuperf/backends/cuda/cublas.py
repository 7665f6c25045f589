"""cuBLAS through nvmath's bindings, because CuPy's wrappers cannot be captured in a graph."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import cupy
import numpy as np
from nvmath.bindings import cublas

from gpuperf.backends.cuda.device import CudaDevice
from gpuperf.backends.cuda.streams import Forked, stream_pointers
from gpuperf.core.errors import Skipped, Unsupported
from gpuperf.core.operation import Call
from gpuperf.operations.gemm.problem import Gemm

_WORKSPACE_BYTES = 32 << 20
PREFIXES = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}
# cudaDataType
DATA_TYPES = {"float32": 0, "float64": 1, "float16": 2, "complex64": 4, "complex128": 5}


def handle_key(stream: int | None = None) -> tuple[int, int, int]:
    """Device, thread and stream. Every device's default stream has the same pointer, and two
    threads on one stream would overwrite each other's workspace."""
    pointer = cupy.cuda.get_current_stream().ptr if stream is None else stream
    return cupy.cuda.runtime.getDevice(), threading.get_ident(), pointer


@cache
def _handle_and_workspace(device: int, thread: int, stream: int) -> tuple[int, Any]:
    handle, workspace = cublas.create(), cupy.cuda.Memory(_WORKSPACE_BYTES)
    cublas.set_stream(handle, stream)  # First: it resets the workspace.
    cublas.set_workspace(handle, workspace.ptr, _WORKSPACE_BYTES)
    return handle, workspace


def handle(stream: int | None = None) -> int:
    """The stream's own handle, in the default math mode, which never uses TF32."""
    return _handle_and_workspace(*handle_key(stream))[0]


@cache
def scalar(value: float, dtype: str) -> Any:
    """Kept for good, since calls hold its address."""
    return np.array(value, dtype)


def _head(gemm: Gemm) -> tuple[int, ...]:
    point = gemm.point
    trans_a, trans_b = ("NTC".index(letter) for letter in point.trans or "NN")
    alpha = scalar(gemm.alpha, point.dtype).ctypes.data
    return trans_a, trans_b, point.m, point.n, point.k or 1, alpha


def _beta(gemm: Gemm) -> int:
    return int(scalar(gemm.beta, gemm.point.dtype).ctypes.data)


def _arguments(gemm: Gemm, a: int, b: int, c: int) -> tuple[int, ...]:
    return *_head(gemm), a, gemm.a.ld, b, gemm.b.ld, _beta(gemm), c, gemm.c.ld


def _function(gemm: Gemm, name: str) -> Callable[..., None]:
    function: Callable[..., None] = getattr(cublas, PREFIXES[gemm.point.dtype] + name)
    return function


def _on_current_stream(function: Callable[..., None], *arguments: int) -> Call:
    return lambda: function(handle(), *arguments)


def gemm_single(device: CudaDevice, gemm: Gemm) -> Call:
    arguments = _arguments(gemm, gemm.a.pointer, gemm.b.pointer, gemm.c.pointer)
    return _on_current_stream(_function(gemm, "gemm"), *arguments)


def gemm_tf32(device: CudaDevice, gemm: Gemm) -> Call:
    if device.capability < 80:
        raise Unsupported("TF32 needs compute capability 8.0 or newer")
    a, b, c = ((x.pointer, DATA_TYPES["float32"], x.ld) for x in (gemm.a, gemm.b, gemm.c))
    compute = cublas.ComputeType.COMPUTE_32F_FAST_TF32, cublas.GemmAlgo.DFALT
    return _on_current_stream(cublas.gemm_ex, *_head(gemm), *a, *b, _beta(gemm), *c, *compute)


def gemm_batched(device: CudaDevice, gemm: Gemm) -> Call:
    a, b, c = (x.addresses.data.ptr for x in (gemm.a, gemm.b, gemm.c))
    arguments = *_arguments(gemm, a, b, c), len(gemm.c.array)
    return _on_current_stream(_function(gemm, "gemm_batched"), *arguments)


def gemm_strided(device: CudaDevice, gemm: Gemm) -> Call:
    a, b, c = ((x.pointer, x.ld, x.stride) for x in (gemm.a, gemm.b, gemm.c))
    arguments = *_head(gemm), *a, *b, _beta(gemm), *c, len(gemm.c.array)
    return _on_current_stream(_function(gemm, "gemm_strided_batched"), *arguments)


def gemm_loop(device: CudaDevice, gemm: Gemm, name: str = "gemm") -> Call:
    if gemm.streams * _WORKSPACE_BYTES > device.free_bytes():
        raise Skipped(f"no room for a cuBLAS workspace on each of {gemm.streams} streams")
    function = _function(gemm, name)
    handles = [handle(stream) for stream in stream_pointers(gemm.streams)]
    members = zip(*(x.addresses.get().tolist() for x in (gemm.a, gemm.b, gemm.c)), strict=True)
    calls = [
        (handles[index % gemm.streams], *_arguments(gemm, a, b, c))
        for index, (a, b, c) in enumerate(members)
    ]

    def work() -> None:
        for arguments in calls:
            function(*arguments)

    return Forked(gemm.streams, work)


def gemm_loop_3m(device: CudaDevice, gemm: Gemm) -> Call:
    return gemm_loop(device, gemm, "gemm3m")
