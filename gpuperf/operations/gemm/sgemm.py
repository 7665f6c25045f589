"""C = alpha * A * B + beta * C in FP32: our kernels against cuBLAS."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpuperf.contenders.cuda_kernel import CudaKernel
from gpuperf.contenders.vendor import vendor_contender
from gpuperf.core.operation import Contender, Operation
from gpuperf.core.points import Point
from gpuperf.linalg.gemm import split_fp16, stream_k
from gpuperf.operations.gemm import problem as gemm
from gpuperf.operations.gemm.planned import PlannedKernel


def _step(step: int, name: str, tile: int, block: tuple[int, ...], slow: bool = False) -> Contender:
    """The kernel `name` in ladder/, of which one block computes a square tile of C."""
    kernel = CudaKernel(
        path=Path(__file__).with_name("ladder") / f"{step:02}_{name}.cu",
        entry=name,
        block=tuple(map(str, block)),
        grid=(f"ceil_div(m, {tile}) * ceil_div(n, {tile})",),
    )
    return Contender(name, kernel, step=step, slow=slow, sources=kernel.files())


def _planned(name: str, kernel: PlannedKernel, arithmetic: str | None = None) -> Contender:
    return Contender(
        name, kernel, arithmetic=arithmetic, gives_way=True, transposes=True, sources=kernel.files()
    )


def _compile_ahead(device: Any, point: Point, contenders: Sequence[Contender]) -> None:
    """Users' kernels are left out, since each of those must be able to fail alone."""
    ours = [contender.prepare for contender in contenders if contender.origin == "gpuperf"]
    sources = [x for one in ours if isinstance(one, PlannedKernel) for x in one.sources_at(point)]
    sources += [one.source() for one in ours if isinstance(one, CudaKernel)]
    if sources:
        from gpuperf.backends.cuda.nvrtc import compile_ahead

        compile_ahead(sources, device.architecture)


OPERATION = Operation(
    name="sgemm",
    summary="C = alpha*A*B + beta*C in FP32, column-major",
    sides=3,
    dtypes=("float32",),
    axes=gemm.AXES,
    launches=("queued",),
    contenders=(
        vendor_contender("cublas", "cublas", "gemm_single", step=0),
        _step(1, "naive", 32, (32, 32), slow=True),
        _step(2, "shared_tiles", 32, (32, 32), slow=True),
        _step(3, "flat_index", 32, (1024,), slow=True),
        _step(4, "conflict_free", 32, (1024,), slow=True),
        _step(5, "outputs_4x1", 32, (256,)),
        _step(6, "vector_access", 32, (256,)),
        _step(7, "tile_4x4", 64, (256,)),
        _step(8, "tile_8x8", 128, (256,)),
        _step(9, "warp_tiles", 128, (256,)),
        _step(10, "prefetch", 128, (256,)),
        _step(11, "double_buffer", 128, (256,)),
        _planned("stream_k", PlannedKernel(stream_k.plan, stream_k.FILES)),
        _planned("split_fp16", PlannedKernel(split_fp16.plan, split_fp16.FILES), "fp16x3"),
        vendor_contender("cublas_tf32", "cublas", "gemm_tf32", arithmetic="tf32"),
        vendor_contender("host_blas", "host_blas", "gemm_loop"),
    ),
    baselines={"cuda": "cublas", "cpu": "host_blas"},
    flops=gemm.flops,
    traffic_bytes=gemm.traffic_bytes,
    footprint_bytes=gemm.footprint_bytes,
    problem=gemm.GemmProblem,
    own_kinds=("python", "cuda", "library"),
    warm_up=_compile_ahead,
)
