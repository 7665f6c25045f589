"""C = alpha * A * B + beta * C in FP32: the kernel ladder against cuBLAS."""

from collections.abc import Sequence
from typing import Any

from gpuperf.contenders.cuda_kernel import CudaKernel, compile_ahead
from gpuperf.operations import gemm
from gpuperf.operations.base import Contender, Operation
from gpuperf.sources import KERNELS
from gpuperf.vendor import vendor_contender


def _step(step: int, name: str, tile: int, block: tuple[int, ...], slow: bool = False) -> Contender:
    """The kernel `name` in kernels/sgemm/, of which one block computes a square tile of C."""
    kernel = CudaKernel(
        path=KERNELS / "sgemm" / f"{step:02}_{name}.cu",
        entry=name,
        block=tuple(map(str, block)),
        grid=(f"ceil_div(m, {tile}) * ceil_div(n, {tile})",),
    )
    return Contender(name, kernel, step=step, slow=slow, sources=kernel.files())


def _compile_ladder(device: Any, contenders: Sequence[Contender]) -> None:
    """Users' kernels are left out, since each of those must be able to fail alone."""
    kernels = [c.prepare for c in contenders if c.step and isinstance(c.prepare, CudaKernel)]
    if kernels:
        compile_ahead(kernels, device.architecture)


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
        vendor_contender("cublas_tf32", "cublas", "gemm_tf32", arithmetic="tf32"),
        vendor_contender("host_blas", "host_blas", "gemm_loop"),
    ),
    baselines={"cuda": "cublas", "cpu": "host_blas"},
    flops=gemm.flops,
    traffic_bytes=gemm.traffic_bytes,
    footprint_bytes=gemm.footprint_bytes,
    problem=gemm.GemmProblem,
    own_kinds=("python", "cuda", "library"),
    warm_up=_compile_ladder,
)
