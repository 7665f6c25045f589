"""Launch every ladder step on allocations of exactly the operands' size, for compute-sanitizer.

A job's guard zones and CuPy's pool would both hide an access outside them.
"""

import cupy
import numpy as np

from gpuperf.backends.cuda.device import CudaDevice
from gpuperf.backends.discovery import resolve
from gpuperf.operations.gemm.operands import Gemm, Operand
from gpuperf.operations.gemm.sgemm import OPERATION
from tests.helpers import point_at

SHAPES = [(1, 1, 1), (35, 79, 19), (3, 3, 431), (128, 128, 8), (256, 128, 96), (132, 260, 48)]

cupy.cuda.set_allocator(None)
device, random, launches = CudaDevice(resolve("cuda")), np.random.default_rng(0), 0
device.timer.clock_mhz()
for m, n, k in SHAPES:
    a, b, c = (random.standard_normal(shape, np.float32) for shape in ((k, m), (n, k), (n, m)))
    for step in (contender for contender in OPERATION.contenders if contender.step):
        for beta in (0.0, 2.0):
            arrays = [cupy.asarray(x[None]) for x in (a, b, c)]
            operands = [Operand(x.swapaxes(1, 2), x.shape[2], x, "float32") for x in arrays]
            step.prepare(
                device, Gemm(point_at("sgemm", "float32", m, n, k), 0.5, beta, *operands)
            )()
            np.testing.assert_allclose(arrays[2].get()[0], 0.5 * b @ a + beta * c, atol=1e-3)
            launches += 1
print(f"{launches} launches were right")
