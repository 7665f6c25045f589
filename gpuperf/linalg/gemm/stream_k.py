"""Plan a product in plain FP32, for linalg/gemm/stream_k.cu."""

from ctypes import c_uint64
from dataclasses import dataclass

from gpuperf.backends.cuda.plan import Hardware, Kernel, Launch, Source
from gpuperf.core.errors import Unsupported
from gpuperf.linalg.gemm.product import FOLDER, ITEM_BYTES, Factor, Product
from gpuperf.linalg.gemm.schedule import Schedule
from gpuperf.linalg.gemm.tilings import FASTEST, Tiling, choose

FILES = (FOLDER / "stream_k.cu",)
_LONGEST_SIDE = 2**30  # The kernels index lines and k with an int.


@dataclass(frozen=True)
class StreamK:
    product: Product
    tiling: Tiling
    schedule: Schedule

    @property
    def scratch_bytes(self) -> int:
        return self.schedule.partial_tiles * self.tiling.elements * ITEM_BYTES

    @property
    def counter_bytes(self) -> int:
        return self.schedule.counter_bytes(self.tiling.threads // 32)

    def launches(self, scratch: int, counters: int, unless: int = 0) -> list[Launch]:
        """With `unless`, the address of a word, it does nothing if the kernel before sets that."""
        product, tiling = self.product, self.tiling
        shape = (*tiling.tile, *tiling.patch, tiling.stages, tiling.resident, *tiling.bursts)
        accesses = map(_access, (product.a, product.b), tiling.tile)
        entry = f"stream_k<{', '.join(map(str, (*shape, tiling.run, *accesses)))}>"
        kernel = Kernel(Source(FILES[0], entry), tiling.threads, tiling.shared_bytes)
        arguments = (
            *product.factor_arguments(),
            product.result_argument(),
            self.schedule.argument(scratch, counters, tiling.tile[0]),
            c_uint64(unless),
        )
        blocks = self.schedule.workers
        return [Launch(kernel, blocks, tiling.shared_bytes, arguments, overlapping=bool(unless))]


def plan(hardware: Hardware, product: Product, family: tuple[Tiling, ...] = FASTEST) -> StreamK:
    if hardware.capability < 80:
        raise Unsupported(
            f"it needs cp.async, of compute capability 8.0 or newer; this card has {hardware}"
        )
    if max(product.a.lines, product.b.lines, product.k) > _LONGEST_SIDE:
        raise Unsupported(f"it takes no M, N or K above {_LONGEST_SIDE}")
    sizes = product.a.lines, product.b.lines, product.terms
    return StreamK(product, *choose(family, hardware, *sizes))


def _access(factor: Factor, side: int) -> str:
    """The template arguments of the factor's Fetcher."""
    aligned = (factor.pointer // ITEM_BYTES | factor.ld | factor.lines) % 4 == 0
    how = "kAlong" if factor.along_k else "kAcrossVectors" if aligned else "kAcross"
    return f"{how}, {str(factor.lines < side).lower()}"
