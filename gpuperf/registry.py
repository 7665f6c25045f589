"""The operations, and through them every built-in contender."""

from gpuperf.operations import batched_gemm, geqrf, memory, qr, sgemm
from gpuperf.operations.base import Operation

OPERATIONS: dict[str, Operation] = {
    module.OPERATION.name: module.OPERATION for module in (sgemm, batched_gemm, geqrf, qr, memory)
}
