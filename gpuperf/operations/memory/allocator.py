"""The CUDA runtime's allocators, without any pool in between."""

import ctypes

import numpy as np
from cupy.cuda import runtime
from nvmath.bindings import cublas

from gpuperf.backends.cuda.cublas import handle, scalar
from gpuperf.core.points import Point
from gpuperf.operations.memory.definition import Block
from gpuperf.operations.memory.prefetch import prefetch


class CudaAllocator:
    def free_device_bytes(self) -> int:
        return int(runtime.memGetInfo()[0])

    def allocate(self, kind: str, size_bytes: int) -> Block:
        if kind == "device":
            return Block(kind, runtime.malloc(size_bytes), size_bytes)
        if kind == "pageable":
            array = np.empty(size_bytes // 4, np.float32)
            return Block(kind, array.ctypes.data, size_bytes, array)
        if kind == "managed":
            address = runtime.mallocManaged(size_bytes)
        else:
            flags = runtime.hostAllocMapped if kind == "mapped" else runtime.hostAllocDefault
            address = runtime.hostAlloc(size_bytes, flags)
        memory = (ctypes.c_char * size_bytes).from_address(address)
        return Block(kind, address, size_bytes, np.frombuffer(memoryview(memory), np.float32))

    def free(self, block: Block) -> None:
        """A pageable block is freed when the last reference to it goes."""
        if block.kind in ("device", "managed"):
            runtime.free(block.address)
        elif block.kind != "pageable":
            runtime.freeHost(block.address)

    def copy(self, target: Block, source: Block) -> None:
        runtime.memcpy(target.address, source.address, source.size_bytes, runtime.memcpyDefault)
        runtime.deviceSynchronize()

    def prefetch(self, block: Block, to_device: bool) -> None:
        prefetch(block.address, block.size_bytes, runtime.getDevice() if to_device else None)
        runtime.deviceSynchronize()

    def multiply(self, point: Point, a: Block, b: Block, c: Block) -> None:
        one, zero = (scalar(value, "float32").ctypes.data for value in (1.0, 0.0))
        m, n, k = point.m, point.n, point.k
        cublas.sgemm(handle(), 0, 0, m, n, k, one, a.address, m, b.address, k, zero, c.address, m)
        runtime.deviceSynchronize()
