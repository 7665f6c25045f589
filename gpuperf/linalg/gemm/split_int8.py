"""Plan an FP64 product on INT8 tensor cores.

It goes in pieces that fit a bounded workspace, each with a stand-in in case its guard refuses.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpuperf.backends.cuda.plan import Hardware, Launch, Plan
from gpuperf.linalg.gemm import batched
from gpuperf.linalg.gemm.modular import launches as modular
from gpuperf.linalg.gemm.modular.launches import CENSUS_BYTES, MOST_TERMS, TILE, ModularProduct
from gpuperf.linalg.gemm.modular.scheme import SCHEMES
from gpuperf.linalg.gemm.product import Product, ceil_div, require_hopper

FILES = (*modular.FILES, *batched.FILES)
_MOST_SCRATCH_BYTES = 8 << 30
_FEWEST_TERMS = 16  # Under this, the textbook bound leaves little beside the last rounding.
_WORD_BYTES = 4
_NATIVE_FLOPS_PER_SM = {"float64": 62e12 / 132, "complex128": 66e12 / 132}
_MARGIN = 1.08  # for the error of the estimate
_HOST_S = 30e-6  # that its launches take beyond cuBLAS's one


@dataclass(frozen=True)
class SplitInt8:
    hardware: Hardware
    pieces: tuple[ModularProduct, ...]
    takes_stacks = True

    @property
    def scratch_bytes(self) -> int:
        return max(piece.scratch_bytes for piece in self.pieces)

    @property
    def counter_bytes(self) -> int:
        """The census, and then each piece's number of moduli."""
        return CENSUS_BYTES + _WORD_BYTES * len(self.pieces)

    def launches(self, scratch: int, counters: int) -> list[Launch]:
        found = []
        for index, piece in enumerate(self.pieces):
            verdict = counters + CENSUS_BYTES + _WORD_BYTES * index
            found += piece.launches(self.hardware, scratch, counters, verdict)
            found += batched.plan(self.hardware, piece.product).launches(0, 0, unless=verdict)
        return found

    @property
    def time_s(self) -> float:
        return sum(piece.time_s(self.hardware) for piece in self.pieces)


def plan(hardware: Hardware, product: Product, most_bytes: int = _MOST_SCRATCH_BYTES) -> Plan:
    require_hopper(hardware)
    if product.terms < _FEWEST_TERMS:
        return batched.plan(hardware, product)
    whole = ModularProduct(product, SCHEMES[product.dtype])
    return SplitInt8(hardware, tuple(_pieces(whole, most_bytes)))


def plan_if_faster(hardware: Hardware, product: Product) -> SplitInt8 | None:
    """Than FP64 tensor cores at cuBLAS's best, on inputs that take the fewest moduli."""
    found = plan(hardware, product) if hardware.capability == 90 else None
    if not isinstance(found, SplitInt8):
        return None
    flops = 2 * product.parts**2 * product.m * product.n * product.k * product.count
    native_s = flops / (_NATIVE_FLOPS_PER_SM[product.dtype] * hardware.sm_count)
    return found if _MARGIN * found.time_s + _HOST_S < native_s else None


def details(counters: bytes) -> dict[str, float]:
    """What a row records of the product that left these. A plan without a guard has none."""
    moduli = [*memoryview(counters[CENSUS_BYTES:]).cast("I")] or [0]
    return {"moduli": max(moduli), "int8_share": sum(map(bool, moduli)) / len(moduli)}


def _pieces(whole: ModularProduct, most_bytes: int) -> Iterator[ModularProduct]:
    product = whole.product
    if product.k <= MOST_TERMS and whole.scratch_bytes <= most_bytes:
        yield whole
        return
    if product.k > MOST_TERMS:
        side = "k"
    elif product.count > 1:
        side = "count"
    else:
        side = max("mnk", key=lambda name: getattr(product, name))
    unit = 1 if side == "count" else TILE
    for half in product.cut(side, ceil_div(getattr(product, side), 2 * unit) * unit):
        yield from _pieces(replace(whole, product=half), most_bytes)
