"""Plan a batch of products in one launch, for linalg/gemm/batched_*.cu."""

import ctypes
from dataclasses import dataclass
from operator import mod

from gpuperf.backends.cuda.plan import Hardware, Launch
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import DTYPES
from gpuperf.linalg.fp64 import TYPES, require_fp64_mma
from gpuperf.linalg.gemm import batched_tilings
from gpuperf.linalg.gemm.batched_tilings import Tiling, choose
from gpuperf.linalg.gemm.product import LONGEST_SIDE, MembersArgument, Product, ceil_div
from gpuperf.linalg.placeholders import Address

FILES = batched_tilings.FILES
_TYPES = TYPES | {"float32": "float", "complex64": "float2"}


class _Argument(ctypes.Structure):
    _fields_ = (
        *((name, MembersArgument) for name in "abc"),
        *((name, ctypes.c_int) for name in ("m", "n", "k", "tiles")),
        *((name, ctypes.c_uint * 3) for name in ("tiles_down", "tiles_across")),
        *((name, ctypes.c_double * 2) for name in ("alpha", "beta")),
        ("layer", ctypes.c_int),
        ("done", Address),
    )


@dataclass(frozen=True)
class Batched:
    hardware: Hardware
    product: Product
    tiling: Tiling
    scratch_bytes = counter_bytes = 0
    takes_stacks = True

    def launches(self, scratch: int, counters: int, unless: int = 0) -> list[Launch]:
        """With `unless`, the address of a word, it does nothing if the kernel before sets that."""
        return [self.launch("kStandIn" if unless else "kExact", unless=unless)]

    def launch(self, role: str, layer: int = 0, unless: int = 0) -> Launch:
        """batch.cuh says what these are."""
        product, tiling = self.product, self.tiling
        sizes = product.m, product.n, product.terms
        down, across = ceil_div(product.m, tiling.rows), ceil_div(product.n, tiling.cols)
        if max(*sizes, tiles := down * across * product.count) > LONGEST_SIDE:
            raise Unsupported(f"it takes no M, N, K or number of tiles above {LONGEST_SIDE}")
        whole = not any(map(mod, sizes, (tiling.rows, tiling.cols, tiling.depth)))
        plain = (product.alpha, product.beta) == (1, 0)
        flags = (str(flag).lower() for flag in (whole, plain))
        traits = _TYPES[product.dtype], *map(repr, product.trans), *flags, role
        kernel = tiling.kernel(f"Form<{', '.join(traits)}>", DTYPES[product.dtype].item_bytes)
        argument = _Argument(
            *(x.argument() for x in (product.a, product.b, product.c)),
            *(*sizes, tiles, divisor(down), divisor(across)),
            *((x.real, x.imag) for x in (product.alpha, product.beta)),
            *(layer, unless),
        )
        blocks = tiling.blocks(self.hardware, tiles)
        launch = Launch(kernel, blocks, kernel.most_shared_bytes, [argument])
        return launch.as_stand_in() if unless else launch


def plan(hardware: Hardware, product: Product) -> Batched:
    require_fp64_mma(hardware)
    sizes = product.m, product.n, product.terms, product.count
    return Batched(hardware, product, choose(hardware, product.dtype, *sizes))


def divisor(value: int) -> tuple[int, int, int]:
    """With a multiplier and a shift that divide by it, exactly for numbers under 2^30."""
    shift = 30 + (value - 1).bit_length()
    return value, ceil_div(1 << shift, value), shift
