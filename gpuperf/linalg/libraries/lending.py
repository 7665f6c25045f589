"""Our kernels are launched through CuPy. For tensors, it borrows PyTorch's stream and memory."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cupy
import torch
from cupy.cuda import MemoryPointer, UnownedMemory, runtime

from gpuperf.backends.cuda.launcher import driver
from gpuperf.core.device import Array
from gpuperf.core.precision import BLAS_DTYPES

_RELAXED = 2  # CUstreamCaptureMode
_DTYPES = {getattr(torch, name): cupy.dtype(name) for name in BLAS_DTYPES}


def as_cupy(x: Array) -> Array:
    """The same memory, which it keeps alive. Nothing waits for a stream, as it does in DLPack."""
    item_bytes = (dtype := _DTYPES[x.dtype]).itemsize
    return cupy.ndarray(x.shape, dtype, _pointer(x), [item_bytes * step for step in x.stride()])


def _pointer(x: Array) -> Any:
    return MemoryPointer(UnownedMemory(x.data_ptr(), x.nbytes, x, x.get_device()), 0)


def _allocate(size_bytes: int) -> Any:
    """While a graph is captured, that is memory of the graph's own."""
    if not size_bytes:
        return MemoryPointer(UnownedMemory(0, 0, None, 0), 0)
    return _pointer(torch.empty(size_bytes, dtype=torch.uint8, device=runtime.getDevice()))


@dataclass(frozen=True)
class _Handle:
    pointer: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.pointer


@lru_cache
def _stream(pointer: int) -> Any:
    return cupy.cuda.Stream.from_external(_Handle(pointer))


@contextmanager
def lent(index: int) -> Iterator[None]:
    """On the GPU of that number."""
    if index != runtime.getDevice():
        with torch.cuda.device(index), cupy.cuda.Device(index), lent(index):
            yield
        return
    stream = _stream(torch._C._cuda_getCurrentRawStream(index))
    with stream, cupy.cuda.using_allocator(_allocate):
        if not (stream.ptr and stream.is_capturing()):
            yield
            return
        # PyTorch's mode forbids what a first call does: loading a kernel, making a handle.
        exchange, mode = driver().cuThreadExchangeStreamCaptureMode, ctypes.c_int(_RELAXED)
        exchange(ctypes.byref(mode))
        try:
            yield
        finally:
            exchange(ctypes.byref(mode))
