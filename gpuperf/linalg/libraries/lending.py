"""Our kernels are launched through CuPy. For tensors, it borrows PyTorch's stream and memory."""

import ctypes
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cupy
import torch
from cupy.cuda import MemoryPointer, UnownedMemory

from gpuperf.backends.cuda.launcher import driver
from gpuperf.core.device import Array

_RELAXED = 2  # CUstreamCaptureMode


def as_cupy(x: Array, dtype: str) -> Array:
    """The same memory, which it keeps alive. Nothing waits for a stream, as it does in DLPack."""
    strides = [x.itemsize * stride for stride in x.stride()]
    return cupy.ndarray(x.shape, dtype, _pointer(x, x.untyped_storage().nbytes()), strides)


def _pointer(x: Array, size_bytes: int) -> Any:
    return MemoryPointer(UnownedMemory(x.data_ptr(), size_bytes, x, x.get_device()), 0)


def _allocate(size_bytes: int) -> Any:
    """While a graph is captured, that is memory of the graph's own."""
    return _pointer(torch.empty(size_bytes, dtype=torch.uint8, device="cuda"), size_bytes)


@dataclass(frozen=True)
class _Handle:
    pointer: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.pointer


@lru_cache
def _stream(pointer: int) -> Any:
    return cupy.cuda.Stream.from_external(_Handle(pointer))


class Lent(ExitStack):
    def __init__(self, index: int) -> None:
        super().__init__()
        if index != torch.cuda.current_device() or index != cupy.cuda.runtime.getDevice():
            self.enter_context(torch.cuda.device(index))
            self.enter_context(cupy.cuda.Device(index))
        self.enter_context(_stream(pointer := torch._C._cuda_getCurrentRawStream(index)))
        self.enter_context(cupy.cuda.using_allocator(_allocate))
        if pointer and torch.cuda.is_current_stream_capturing():
            # PyTorch's mode forbids what a first call does: loading a kernel, making a handle.
            exchange, mode = driver().cuThreadExchangeStreamCaptureMode, ctypes.c_int(_RELAXED)
            exchange(ctypes.byref(mode))
            self.callback(exchange, ctypes.byref(mode))
