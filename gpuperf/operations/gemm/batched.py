"""Many independent products: one batched call against a loop over streams."""

from dataclasses import replace

from gpuperf.core import values
from gpuperf.core.axes import Axis
from gpuperf.core.operation import Operation
from gpuperf.linalg.gemm import batched
from gpuperf.operations.gemm import common
from gpuperf.operations.gemm.common import on_gpu, on_host
from gpuperf.operations.gemm.planned import compile_ahead, planned, split_int8_contender

OPERATION = Operation(
    name="batched_gemm",
    summary="many independent products, batched or dealt onto streams",
    axes={
        "dtype": ["float64", "float32", "complex64", "complex128"],
        "batch": Axis(100, values.count, help="Members of a batch"),
        **common.AXES,
    },
    launches=("eager", "graph"),
    contenders=(
        on_gpu("cublas_batched", "gemm_batched", pointer_arrays=True),
        on_gpu("cublas_strided", "gemm_strided"),
        on_gpu("cublas_loop", "gemm_loop", streamed=True),
        on_gpu("cublas_loop_3m", "gemm_loop_3m", streamed=True, **common.THREE_M),
        planned("mma_batched", batched, arithmetic="fp64", pointer_arrays=True),
        split_int8_contender(least_side=1024),
        *common.FROM_PYTHON,
        on_host("host_stacked", "gemm_stacked"),
        on_host("host_loop", "gemm_loop"),
    ),
    baselines={"cuda": "cublas_batched", "cpu": "host_stacked"},
    interface=replace(
        common.INTERFACE,
        library_arguments=(
            *("m", "n", "k", "alpha", "a", "lda", "stride_a", "b", "ldb", "stride_b"),
            *("beta", "c", "ldc", "stride_c", "batch"),
        ),
    ),
    combine=common.combine,
    refusal=common.refusal,
    warm_up=compile_ahead,
    **common.SHARED,
)
