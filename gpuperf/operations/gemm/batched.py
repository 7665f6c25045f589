"""Many independent products: one batched call against a loop over streams."""

from gpuperf.contenders.vendor import vendor_contender
from gpuperf.core.operation import Operation
from gpuperf.operations.gemm import mma_batched
from gpuperf.operations.gemm import problem as gemm

OPERATION = Operation(
    name="batched_gemm",
    summary="many independent products, batched or dealt onto streams",
    sides=3,
    dtypes=("float64", "float32", "complex64", "complex128"),
    axes={"batch": 100, **gemm.AXES},
    launches=("eager", "graph"),
    contenders=(
        vendor_contender("cublas_batched", "cublas", "gemm_batched", pointer_arrays=True),
        vendor_contender("cublas_strided", "cublas", "gemm_strided"),
        vendor_contender("cublas_loop", "cublas", "gemm_loop", streamed=True),
        vendor_contender(
            "cublas_loop_3m",
            "cublas",
            "gemm_loop_3m",
            streamed=True,
            dtypes=("complex64", "complex128"),
            executed_share=0.75,
        ),
        mma_batched.CONTENDER,
        vendor_contender("host_stacked", "host_blas", "gemm_stacked"),
        vendor_contender("host_loop", "host_blas", "gemm_loop"),
    ),
    baselines={"cuda": "cublas_batched", "cpu": "host_stacked"},
    flops=gemm.flops,
    traffic_bytes=gemm.traffic_bytes,
    footprint_bytes=gemm.footprint_bytes,
    problem=gemm.GemmProblem,
    own_kinds=("python", "cuda"),
)
