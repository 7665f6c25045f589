"""The work behind each of a card's ceilings."""

from ctypes import c_float, c_int, c_uint64
from pathlib import Path
from typing import Any

import cupy
import ml_dtypes  # noqa: F401  (teaches NumPy the name bfloat16)
import numpy as np
from nvmath.bindings import cublas

from gpuperf.backends import formats
from gpuperf.backends.buffers import any_differ, poison, words
from gpuperf.backends.cuda import cublaslt
from gpuperf.backends.cuda.cublas import DATA_TYPES, handle, scalar
from gpuperf.backends.cuda.plan import Kernel, Launch, Source
from gpuperf.core.contender import Call
from gpuperf.core.errors import Unsupported, Wrong
from gpuperf.core.points import Point
from gpuperf.core.solver import Finding, Solver

# The dtype of A and B, that of C, the compute type and the relative error allowed.
_GEMMS = {
    "fp64": ("float64", "float64", cublas.ComputeType.COMPUTE_64F, 1e-13),
    "tf32": ("float32", "float32", cublas.ComputeType.COMPUTE_32F_FAST_TF32, 2e-3),
    "fp16": ("float16", "float16", cublas.ComputeType.COMPUTE_32F, 2e-3),
    "fp8": ("float8_e4m3", "bfloat16", cublas.ComputeType.COMPUTE_32F, 4e-3),
}


def make_solver(name: str, device: Any, point: Point) -> Solver:
    if name == "copy":
        return _Copy(device, point)
    return _Fma(device) if name == "fp32" else _Gemm(device, name, point)


class _Rate(Solver):
    output: Any

    def arm(self, variation: int) -> None:
        poison(self.output)


class _Copy(_Rate):
    def __init__(self, device: Any, point: Point) -> None:
        source = self._source = device.normal((point.m, point.n), "float64", 0)
        self.output = cupy.empty_like(source)
        super().__init__(
            lambda: self.output.data.copy_from_device_async(source.data, source.nbytes)
        )

    def judge(self, again: Call | None) -> Finding:
        if any_differ(words(self.output), words(self._source)):
            raise Wrong("the copy differs from its source")
        return Finding(0.0, details={"traffic_bytes": 2.0 * self._source.nbytes})


class _Fma(_Rate):
    _THREADS, _BLOCKS_PER_SM, _ROUNDS, _PER_ROUND = 256, 16, 128, 512

    def __init__(self, device: Any) -> None:
        kernel = Kernel(Source(Path(__file__).with_name("fma_rate.cu"), "fma_rate"), self._THREADS)
        blocks = device.info.sm_count * self._BLOCKS_PER_SM
        self.output = cupy.empty(blocks * self._THREADS, np.float32)
        arguments = c_uint64(self.output.data.ptr), c_float(1), c_int(self._ROUNDS)
        super().__init__(device.card.starter([Launch(kernel, blocks, 0, arguments)]))

    def judge(self, again: Call | None) -> Finding:
        each = self._ROUNDS * self._PER_ROUND
        if (self.output.get() != each).any():
            raise Wrong("a thread did not execute every multiply-add")
        return Finding(0.0, details={"flops": 2.0 * each * self.output.size})


class _Gemm(_Rate):
    """A^T B, the arrangement in which tensor cores are fastest."""

    _CORNER = 32

    def __init__(self, device: Any, name: str, point: Point) -> None:
        if name == "tf32" and device.capability < 80:
            raise Unsupported("TF32 needs compute capability 8.0 or newer")
        dtype, out_dtype, compute, self._limit = _GEMMS[name]
        self._dtype, drawn = dtype, "float64" if name == "fp64" else "float32"
        self._side = side = point.m // 2 if name == "fp64" else point.m
        self._a, self._b = (
            formats.encode(cupy, device.normal((side, side), drawn, seed), dtype) for seed in (1, 2)
        )
        self.output = cupy.empty((side, side), out_dtype)
        one, zero = (scalar(value, drawn).ctypes.data for value in (1.0, 0.0))
        a, b, c = (x.data.ptr for x in (self._a, self._b, self.output))
        if name == "fp8":
            if not (
                found := cublaslt.Product(dtype, out_dtype, "TN", side, side, side).algorithms(1)
            ):
                raise Unsupported("FP8 needs compute capability 8.9 or newer")
            super().__init__(found[0].bind(one, a, b, zero, c))
            return
        kind = DATA_TYPES[dtype], side
        arguments = 1, 0, side, side, side, one, a, *kind, b, *kind, zero, c, *kind, compute, -1
        super().__init__(lambda: cublas.gemm_ex(handle(), *arguments))

    def judge(self, again: Call | None) -> Finding:
        corner = slice(-self._CORNER, None)
        a, b = (
            formats.decode(np, x[corner].get(), self._dtype).astype(np.float64)
            for x in (self._a, self._b)
        )
        answer, found = b @ a.T, self.output[corner].get()[:, corner].astype(np.float64)
        error = float(np.linalg.norm(found - answer) / np.linalg.norm(answer))
        if not error <= self._limit:
            raise Wrong(f"relative error {error:.1e} against the host's BLAS")
        return Finding(error, details={"flops": 2.0 * self._side**3})
