"""Plan a batch of FP64 products, for the kernels in linalg/gemm/."""

import ctypes
from dataclasses import dataclass
from operator import mod

from gpuperf.backends.cuda.plan import Hardware, Launch
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import DTYPES
from gpuperf.linalg.fp64 import TYPES, require_fp64_mma
from gpuperf.linalg.gemm.batched_tilings import Tiling, choose
from gpuperf.linalg.gemm.product import ceil_div

_MOST = 2**30  # The kernels index sides, members and tiles with an int.


class Members(ctypes.Structure):
    """Column-major matrices. If `listed`, `data` is the address of an array of their addresses."""

    _fields_ = (
        ("data", ctypes.c_uint64),
        ("stride", ctypes.c_int64),
        ("ld", ctypes.c_int64),
        ("listed", ctypes.c_int),
    )


class _Argument(ctypes.Structure):
    _fields_ = (
        *((name, Members) for name in "abc"),
        *((name, ctypes.c_int) for name in ("m", "n", "k", "tiles")),
        *((name, ctypes.c_uint * 3) for name in ("tiles_down", "tiles_across")),
        *((name, ctypes.c_double * 2) for name in ("alpha", "beta")),
    )


@dataclass(frozen=True)
class Batch:
    """C = alpha * op(A) * op(B) + beta * C for each of `count` members."""

    dtype: str
    m: int
    n: int
    k: int
    count: int
    trans: str
    a: Members
    b: Members
    c: Members
    alpha: complex = 1.0
    beta: complex = 0.0


def launch(hardware: Hardware, batch: Batch, tiling: Tiling | None = None) -> Launch:
    require_fp64_mma(hardware)
    # As in the BLAS, alpha = 0 means that A and B are not read.
    sizes = batch.m, batch.n, batch.k if batch.alpha else 0
    tiling = tiling or choose(hardware, batch.dtype, *sizes, batch.count)
    down, across = ceil_div(batch.m, tiling.rows), ceil_div(batch.n, tiling.cols)
    if max(*sizes, tiles := down * across * batch.count) > _MOST:
        raise Unsupported(f"it takes no M, N, K or number of tiles above {_MOST}")
    whole = not any(map(mod, sizes, (tiling.rows, tiling.cols, tiling.depth)))
    plain = (batch.alpha, batch.beta) == (1, 0)
    traits = TYPES[batch.dtype], *map(repr, batch.trans), str(whole).lower(), str(plain).lower()
    kernel = tiling.kernel(f"Form<{', '.join(traits)}>", DTYPES[batch.dtype].item_bytes)
    scalars = [(x.real, x.imag) for x in (batch.alpha, batch.beta)]
    argument = _Argument(
        batch.a, batch.b, batch.c, *sizes, tiles, divisor(down), divisor(across), *scalars
    )
    return Launch(kernel, tiling.blocks(hardware, tiles), kernel.most_shared_bytes, [argument])


def divisor(value: int) -> tuple[int, int, int]:
    """With a multiplier and a shift that divide by it, exactly for numbers under 2^30."""
    shift = 30 + (value - 1).bit_length()
    return value, ceil_div(1 << shift, value), shift
