"""gpuperf.linalg's batched FP64 kernels as a contender that takes arrays of pointers."""

from typing import Any

from gpuperf.core import sources
from gpuperf.core.operation import Call, Contender
from gpuperf.linalg import fp64
from gpuperf.linalg.gemm import batched, batched_tilings
from gpuperf.operations.gemm.problem import Gemm


def prepare(device: Any, gemm: Gemm) -> Call:
    from gpuperf.backends.cuda.card import current_card

    card, point, operands = current_card(), gemm.point, (gemm.a, gemm.b, gemm.c)
    a, b, c = (batched.Members(x.addresses.data.ptr, 0, x.ld, True) for x in operands)
    sizes = point.m, point.n, point.k or 1, len(gemm.c.array)
    batch = batched.Batch(point.dtype, *sizes, point.trans or "NN", a, b, c, gemm.alpha, gemm.beta)
    return card.starter([batched.launch(card.hardware, batch)], operands)


CONTENDER = Contender(
    "mma_batched",
    prepare,
    dtypes=fp64.DTYPES,
    gives_way=True,
    transposes=True,
    pointer_arrays=True,
    sources=sources.kernels_in(batched_tilings.FOLDER),
)
