"""The operations, and through them every built-in contender."""

from gpuperf.core.operation import Operation
from gpuperf.operations.gemm import batched as batched_gemm
from gpuperf.operations.gemm import sgemm
from gpuperf.operations.memory import definition as memory
from gpuperf.operations.qr import explicit as qr
from gpuperf.operations.qr import geqrf

OPERATIONS: dict[str, Operation] = {
    module.OPERATION.name: module.OPERATION for module in (sgemm, batched_gemm, geqrf, qr, memory)
}
