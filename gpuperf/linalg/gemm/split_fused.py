"""Plan float32 products in fp16x3 with no pre-pass: batched_staged.cu with split_patch.cuh."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpuperf.backends.cuda.plan import Hardware, Launch
from gpuperf.linalg.gemm import layers
from gpuperf.linalg.gemm.batched import Batched
from gpuperf.linalg.gemm.batched_tilings import Staged
from gpuperf.linalg.gemm.product import Product, ceil_div

# In cycles, fitted on an H100: for a block to take one step beside others and alone, and to store.
_COSTS = {
    Staged(128, 64, 32, 2, 2, 4, 2): (2750, 3550, 2350),
    Staged(64, 64, 32, 2, 2, 3, 3): (1720, 2200, 570),
    Staged(32, 32, 32, 2, 2, 4, 4): (850, 1300, 160),
}
_LAUNCH_CYCLES = 9000
# Each step of 32 adds to one FP32 sum. More would round worse than a split-K SGEMM.
_LONGEST_SUM, _MOST_LAYERS = 4096, 1024


@dataclass(frozen=True)
class Fused:
    hardware: Hardware
    product: Product
    tiling: Staged
    layer: int  # the depth of each; all of k if it is not cut
    counter_bytes = 0
    takes_stacks = True

    @property
    def _layers(self) -> layers.Layers:
        return layers.Layers(self.hardware, self.product, ceil_div(self.product.k, self.layer))

    @property
    def scratch_bytes(self) -> int:
        return self._layers.scratch_bytes if self._layers.count > 1 else 0

    def launches(self, scratch: int, counters: int) -> list[Launch]:
        if (cut := self._layers).count == 1:
            return [Batched(self.hardware, self.product, self.tiling).launch("kSplit")]
        product = cut.written_to(scratch)
        a, b = (
            replace(x, stride=self.layer * (1 if along_k else x.ld))
            for x, along_k in zip((product.a, product.b), product.along_k, strict=True)
        )
        batch = Batched(self.hardware, replace(product, a=a, b=b, count=cut.count), self.tiling)
        return [batch.launch("kSplit", self.layer), cut.adding(scratch)]

    @property
    def cycles(self) -> float:
        product, count, (shared, alone, storing) = (
            self.product,
            self._layers.count,
            _COSTS[self.tiling],
        )
        blocks = ceil_div(
            _tiles(product, self.tiling) * count * product.count, self.hardware.sm_count
        )
        steps = self.layer // self.tiling.depth
        adding = layers.cycles(self.hardware, count * product.m * product.n) if count > 1 else 0
        return _LAUNCH_CYCLES + steps * max(blocks * shared, alone) + blocks * storing + adding


def _tiles(product: Product, tiling: Staged) -> int:
    return ceil_div(product.m, tiling.rows) * ceil_div(product.n, tiling.cols)


def candidates(hardware: Hardware, product: Product) -> Iterator[Fused]:
    """Uncut, and in as many layers as give each SM up to its fill of blocks."""
    for tiling in _COSTS:
        tiles = _tiles(product, tiling)
        fills = range(1, tiling.resident + 1) if product.count == 1 else ()
        counts = {1, *(blocks * hardware.sm_count // tiles or 1 for blocks in fills)}
        if fills and (least := ceil_div(product.k, _LONGEST_SUM)) <= _MOST_LAYERS:
            counts.add(least)
        depths = {ceil_div(product.k, count * tiling.depth) * tiling.depth for count in counts}
        yield from (
            Fused(hardware, product, tiling, x) for x in sorted(depths) if x <= _LONGEST_SUM
        )
