"""Plan a product in fp16x3: split.cu, split_gemm.cu, and a stand-in in case the split fails.

The constants mirror those files'. Where a pre-pass costs more than it saves, split_fused plans it.
"""

from collections.abc import Sequence
from ctypes import c_int
from dataclasses import dataclass, replace

from gpuperf.backends.cuda.plan import Hardware, Kernel, Launch, Plan, Source
from gpuperf.core.errors import Unsupported
from gpuperf.linalg.gemm import batched, split_fused, stream_k
from gpuperf.linalg.gemm.product import (
    FOLDER,
    ITEM_BYTES,
    LONGEST_SIDE,
    Product,
    ceil_div,
    require_hopper,
)
from gpuperf.linalg.gemm.schedule import GemmSchedule, schedules
from gpuperf.linalg.gemm.tilings import CAREFUL
from gpuperf.linalg.placeholders import Address

_SPLIT_FILE, _GEMM_FILE = FOLDER / "split.cu", FOLDER / "split_gemm.cu"
FILES = (_SPLIT_FILE, _GEMM_FILE, *stream_k.FILES, *batched.FILES)
_TILE, _CHUNK, _STRIP = 128, 64, 32
_TILE_BYTES = _TILE * _TILE * ITEM_BYTES
_CLUSTER, _MULTIPLYING_WARPS = 2, 8
_CENSUS_BYTES = 32
VERDICT_OFFSET = 20  # in the counters, of the word that says whether the split held
_GEMM = Kernel(Source(_GEMM_FILE, "split_gemm"), 384, 7 * (2 * _TILE * 32 * ITEM_BYTES + 16))
# Two blocks of the split fit on an SM with this many chunks each, so one loads while one stores.
_MOST_KEPT_CHUNKS, _KEPT_CHUNK_BYTES = 12, _STRIP * (_CHUNK + 4) * ITEM_BYTES
_MOST_SPLIT_BLOCKS = 8  # in a cluster


@dataclass(frozen=True)
class SplitFp16:
    hardware: Hardware
    product: Product
    schedule: GemmSchedule
    fallback: stream_k.StreamK | batched.Batched
    takes_stacks = False

    @property
    def _padded_lines(self) -> list[int]:
        return [ceil_div(lines, _TILE) * _TILE for lines in _real_sides(self.product)[:2]]

    @property
    def _split_bytes(self) -> list[int]:
        """Of each factor: its panels, then a number for each line."""
        depth = self.schedule.slices * _CHUNK
        return [lines * (depth + 1) * ITEM_BYTES for lines in self._padded_lines]

    @property
    def scratch_bytes(self) -> int:
        sums = (self.schedule.workers + self.schedule.partial_tiles) * _CLUSTER * _TILE_BYTES
        return max(sum(self._split_bytes) + sums, self.fallback.scratch_bytes)

    @property
    def counter_bytes(self) -> int:
        own = self.schedule.counter_bytes(_CLUSTER * _MULTIPLYING_WARPS)
        return _CENSUS_BYTES + max(own, self.fallback.counter_bytes)

    @property
    def cycles(self) -> float:
        """Of all members, one after the other. Fitted on an H100."""
        schedule, sm_count = self.schedule, self.hardware.sm_count
        cluster = min(schedule.slices, _MOST_SPLIT_BLOCKS)
        blocks = sum(self._padded_lines) // _STRIP * cluster / sm_count
        splitting = ceil_div(schedule.slices, cluster) * max(1200, 2000 * blocks)
        storing = 5600 * (schedule.tiles_down * schedule.tiles_across * _CLUSTER // sm_count)
        return self.product.count * (19_000 + splitting + 1860 * _cost(schedule) + storing)

    def launches(self, scratch: int, counters: int) -> list[Launch]:
        census, arrivals = counters, counters + _CENSUS_BYTES
        factors, free = [], scratch
        for lines, size in zip(self._padded_lines, self._split_bytes, strict=True):
            factors.append((Address * 2)(free, free + size - lines * ITEM_BYTES))
            free += size
        blocks = self.schedule.workers * _CLUSTER
        schedule = self.schedule.argument(free + blocks * _TILE_BYTES, arrivals, _CLUSTER * _TILE)
        result = self.product.result_argument()
        pointers = Address(free), Address(census)
        arguments = (*factors, result, schedule, *pointers, c_int(_real_sides(self.product)[2]))
        return [
            self._split(factors, census),
            Launch(_GEMM, blocks, _GEMM.most_shared_bytes, arguments, _CLUSTER, overlapping=True),
            *self.fallback.launches(scratch, arrivals, unless=census + VERDICT_OFFSET),
        ]

    def _split(self, factors: Sequence[object], census: int) -> Launch:
        product, chunks = self.product, self.schedule.slices
        is_complex, stores = product.parts == 2, []
        for along_k, trans, is_a in zip(product.along_k, product.trans, (True, False), strict=True):
            traits = along_k, product.parts, is_complex and trans == "C", is_complex and is_a
            stores.append(f"Store<{', '.join(map(str, traits)).lower()}>")
        entry = f"split<{', '.join(stores)}>"
        kernel = Kernel(Source(_SPLIT_FILE, entry), 256, _MOST_KEPT_CHUNKS * _KEPT_CHUNK_BYTES)
        cluster = min(chunks, _MOST_SPLIT_BLOCKS)
        kept = min(ceil_div(chunks, cluster), _MOST_KEPT_CHUNKS)
        arguments = (*product.factor_arguments(), *factors, Address(census), c_int(kept))
        blocks = sum(self._padded_lines) // _STRIP * cluster
        return Launch(kernel, blocks, kept * _KEPT_CHUNK_BYTES, arguments, cluster)


def plan(hardware: Hardware, product: Product) -> Plan:
    """A complex product takes only real alpha and beta."""
    require_hopper(hardware)
    if max(_real_sides(product)) > LONGEST_SIDE:
        raise Unsupported(f"it takes no M, N or K above {LONGEST_SIDE // product.parts}")
    if not product.terms:
        return _fallback(hardware, product)
    plans: list[SplitFp16 | split_fused.Fused] = [*candidates(hardware, product)]
    plans += split_fused.candidates(hardware, product) if product.parts == 1 else ()
    return min(plans, key=lambda one: one.cycles)


def candidates(hardware: Hardware, product: Product) -> list[SplitFp16]:
    (m, n, k), fallback = _real_sides(product), _fallback(hardware, product)
    tiles = ceil_div(m, _CLUSTER * _TILE), ceil_div(n, _TILE)
    each = schedules(*tiles, ceil_div(k, _CHUNK), hardware.sm_count // _CLUSTER)
    return [SplitFp16(hardware, product, schedule, fallback) for schedule in each]


def _real_sides(product: Product) -> tuple[int, int, int]:
    return product.m * product.parts, product.n, product.k * product.parts


def _fallback(hardware: Hardware, product: Product) -> stream_k.StreamK | batched.Batched:
    if product.parts == 2:
        return batched.plan(hardware, replace(product, count=1))
    return stream_k.plan(hardware, product, CAREFUL)


def _cost(schedule: GemmSchedule) -> float:
    """In the time of one chunk, about a microsecond. Fitted on an H100."""
    whole = schedule.rounds * schedule.slices
    if not schedule.shared_tiles:
        return whole
    # Workers at unlike k find nothing of each other's in L2.
    shared = schedule.quota * (1 if schedule.in_step else 1.15)
    return whole + shared + 2.5 + 0.6 * schedule.most_pieces + 0.03 * schedule.sharers
