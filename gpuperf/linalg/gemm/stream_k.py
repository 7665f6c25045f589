"""Plan a product in plain FP32, for linalg/gemm/stream_k.cu."""

from dataclasses import dataclass

from gpuperf.backends.cuda.plan import Hardware, Kernel, Launch, Source
from gpuperf.core.errors import Unsupported
from gpuperf.linalg.gemm import layers
from gpuperf.linalg.gemm.product import FOLDER, ITEM_BYTES, LONGEST_SIDE, Matrices, Product
from gpuperf.linalg.gemm.schedule import GemmSchedule
from gpuperf.linalg.gemm.tilings import FASTEST, Tiling, choose
from gpuperf.linalg.placeholders import Address

FILES = (FOLDER / "stream_k.cu", layers.FILE)


@dataclass(frozen=True)
class StreamK:
    hardware: Hardware
    product: Product
    tiling: Tiling
    schedule: GemmSchedule
    takes_stacks = False

    @property
    def _layers(self) -> layers.Layers:
        return layers.Layers(self.hardware, self.product, self.schedule.most_pieces)

    @property
    def scratch_bytes(self) -> int:
        if self.schedule.layered:
            return self._layers.scratch_bytes
        return self.schedule.partial_tiles * self.tiling.elements * ITEM_BYTES

    @property
    def counter_bytes(self) -> int:
        return self.schedule.counter_bytes(self.tiling.threads // 32)

    def launches(self, scratch: int, counters: int, unless: int = 0) -> list[Launch]:
        """With `unless`, the address of a word, it does nothing if the kernel before sets that."""
        tiling, layered = self.tiling, self.schedule.layered
        product = self._layers.written_to(scratch) if layered else self.product
        shape = (*tiling.tile, *tiling.patch, tiling.stages, tiling.resident, *tiling.bursts)
        factors = (product.a, product.b), (product.m, product.n), product.along_k
        traits = *shape, tiling.run, str(layered).lower(), *map(_access, *factors, tiling.tile)
        entry = f"stream_k<{', '.join(map(str, traits))}>"
        kernel = Kernel(Source(FILES[0], entry), tiling.threads, tiling.shared_bytes)
        arguments = (
            *product.factor_arguments(),
            product.result_argument(),
            self.schedule.argument(scratch, counters, tiling.tile[0]),
            Address(unless),
        )
        launch = Launch(kernel, self.schedule.workers, tiling.shared_bytes, arguments)
        launch = launch.as_stand_in() if unless else launch
        return [launch, self._layers.adding(scratch)] if layered else [launch]


def plan(hardware: Hardware, product: Product, family: tuple[Tiling, ...] = FASTEST) -> StreamK:
    if hardware.capability < 80:
        raise Unsupported(
            f"it needs cp.async, of compute capability 8.0 or newer; this card has {hardware}"
        )
    if max(product.m, product.n, product.k) > LONGEST_SIDE:
        raise Unsupported(f"it takes no M, N or K above {LONGEST_SIDE}")
    return StreamK(
        hardware, product, *choose(family, hardware, product.m, product.n, product.terms)
    )


def _access(factor: Matrices, lines: int, along_k: bool, side: int) -> str:
    """The template arguments of the factor's Fetcher."""
    aligned = (factor.pointer // ITEM_BYTES | factor.ld | lines) % 4 == 0
    how = "kAlong" if along_k else "kAcrossVectors" if aligned else "kAcross"
    return f"{how}, {str(lines < side).lower()}"
