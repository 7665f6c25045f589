"""The work behind each of a card's ceilings."""

from pathlib import Path
from typing import Any

import cupy
import numpy as np
from nvmath.bindings import cublas

from gpuperf.backends.buffers import any_differ, words
from gpuperf.backends.cuda.cublas import DATA_TYPES, handle, scalar
from gpuperf.backends.cuda.nvrtc import Source
from gpuperf.core.errors import Unsupported, Wrong
from gpuperf.core.operation import Call, Finding, Solver
from gpuperf.core.points import Point

# The stored dtype, that of alpha and beta, the compute type and the relative error allowed.
_GEMMS = {
    "fp64": ("float64", "float64", cublas.ComputeType.COMPUTE_64F, 1e-13),
    "tf32": ("float32", "float32", cublas.ComputeType.COMPUTE_32F_FAST_TF32, 2e-3),
    "fp16": ("float16", "float32", cublas.ComputeType.COMPUTE_32F, 2e-3),
}


def make_solver(name: str, device: Any, point: Point) -> Solver:
    if name == "copy":
        return _Copy(device, point)
    return _Fma(device) if name == "fp32" else _Gemm(device, name, point)


class _Copy(Solver):
    def __init__(self, device: Any, point: Point) -> None:
        self._source = device.normal((point.m, point.n), "float64", 0)
        self._target = cupy.empty_like(self._source)

    def issue(self) -> None:
        self._target.data.copy_from_device_async(self._source.data, self._source.nbytes)

    def check(self, run: Call) -> Finding:
        words(self._target).fill(0)
        run()
        if any_differ(words(self._target), words(self._source)):
            raise Wrong("the copy differs from its source")
        return Finding(0.0, details={"traffic_bytes": 2.0 * self._source.nbytes})


class _Fma(Solver):
    _THREADS, _BLOCKS_PER_SM, _ROUNDS, _PER_ROUND = 256, 16, 128, 512

    def __init__(self, device: Any) -> None:
        self._kernel = device.kernel(Source(Path(__file__).with_name("fma_rate.cu"), "fma_rate"))[0]
        self._blocks = device.info.sm_count * self._BLOCKS_PER_SM
        self._counts = cupy.empty(self._blocks * self._THREADS, np.float32)

    def issue(self) -> None:
        arguments = self._counts, np.float32(1), np.int32(self._ROUNDS)
        self._kernel((self._blocks,), (self._THREADS,), arguments)

    def check(self, run: Call) -> Finding:
        words(self._counts).fill(0)
        run()
        each = self._ROUNDS * self._PER_ROUND
        if (self._counts.get() != each).any():
            raise Wrong("a thread did not execute every multiply-add")
        return Finding(0.0, details={"flops": 2.0 * each * self._counts.size})


class _Gemm(Solver):
    _CORNER = 32

    def __init__(self, device: Any, name: str, point: Point) -> None:
        if name == "tf32" and device.capability < 80:
            raise Unsupported("TF32 needs compute capability 8.0 or newer")
        dtype, scalar_dtype, compute, self._limit = _GEMMS[name]
        self._side = side = point.m // 2 if name == "fp64" else point.m
        self._a, self._b = (
            device.normal((side, side), scalar_dtype, seed).astype(dtype, copy=False)
            for seed in (1, 2)
        )
        self._c = cupy.empty_like(self._a)
        one, zero = (scalar(value, scalar_dtype).ctypes.data for value in (1.0, 0.0))
        a, b, c = ((x.data.ptr, DATA_TYPES[dtype], side) for x in (self._a, self._b, self._c))
        # A^T B, the arrangement in which tensor cores are fastest.
        self._arguments = 1, 0, side, side, side, one, *a, *b, zero, *c, compute, -1

    def issue(self) -> None:
        cublas.gemm_ex(handle(), *self._arguments)

    def check(self, run: Call) -> Finding:
        words(self._c).fill(0xFFFFFFFF)
        run()
        a, b, c = (x[-self._CORNER :].get().astype(np.float64) for x in (self._a, self._b, self._c))
        answer = b @ a.T
        error = float(np.linalg.norm(c[:, -self._CORNER :] - answer) / np.linalg.norm(answer))
        if not error <= self._limit:
            raise Wrong(f"relative error {error:.1e} against the host's BLAS")
        return Finding(error, details={"flops": 2.0 * self._side**3})
