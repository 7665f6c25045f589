"""Plan a product in fp16x3: split.cu, split_gemm.cu, and the FP32 kernel in case the split fails.

The constants mirror those files'.
"""

from collections.abc import Sequence
from ctypes import c_int, c_uint64
from dataclasses import dataclass
from functools import lru_cache

from gpuperf.backends.cuda.plan import Hardware, Kernel, Launch, Plan, Source
from gpuperf.core.errors import Unsupported
from gpuperf.linalg.gemm import stream_k
from gpuperf.linalg.gemm.product import FOLDER, ITEM_BYTES, Product, ceil_div
from gpuperf.linalg.gemm.schedule import Schedule, schedules
from gpuperf.linalg.gemm.tilings import CAREFUL

_SPLIT_FILE, _GEMM_FILE = FOLDER / "split.cu", FOLDER / "split_gemm.cu"
FILES = (_SPLIT_FILE, _GEMM_FILE, *stream_k.FILES)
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
    product: Product
    schedule: Schedule
    fallback: stream_k.StreamK

    @property
    def _padded_lines(self) -> list[int]:
        return [ceil_div(x.lines, _TILE) * _TILE for x in (self.product.a, self.product.b)]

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

    def launches(self, scratch: int, counters: int) -> list[Launch]:
        census, arrivals = counters, counters + _CENSUS_BYTES
        factors, free = [], scratch
        for lines, size in zip(self._padded_lines, self._split_bytes, strict=True):
            factors.append((c_uint64 * 2)(free, free + size - lines * ITEM_BYTES))
            free += size
        blocks = self.schedule.workers * _CLUSTER
        schedule = self.schedule.argument(free + blocks * _TILE_BYTES, arrivals, _CLUSTER * _TILE)
        result = self.product.result_argument()
        pointers = c_uint64(free), c_uint64(census)
        arguments = (*factors, result, schedule, *pointers, c_int(self.product.k))
        return [
            self._split(factors, census),
            Launch(_GEMM, blocks, _GEMM.most_shared_bytes, arguments, _CLUSTER, overlapping=True),
            *self.fallback.launches(scratch, arrivals, unless=census + VERDICT_OFFSET),
        ]

    def _split(self, factors: Sequence[object], census: int) -> Launch:
        product, chunks = self.product, self.schedule.slices
        entry = f"split<{product.a.along_k}, {product.b.along_k}>".lower()
        kernel = Kernel(Source(_SPLIT_FILE, entry), 256, _MOST_KEPT_CHUNKS * _KEPT_CHUNK_BYTES)
        cluster = min(chunks, _MOST_SPLIT_BLOCKS)
        kept = min(ceil_div(chunks, cluster), _MOST_KEPT_CHUNKS)
        arguments = (*product.factor_arguments(), *factors, c_uint64(census), c_int(kept))
        blocks = sum(self._padded_lines) // _STRIP * cluster
        return Launch(kernel, blocks, kept * _KEPT_CHUNK_BYTES, arguments, cluster)


def plan(hardware: Hardware, product: Product) -> Plan:
    if hardware.capability != 90:
        raise Unsupported(
            f"it needs Hopper's wgmma and TMA (compute capability 9.0); this card has {hardware}"
        )
    fallback = stream_k.plan(hardware, product, CAREFUL)
    if not product.terms:
        return fallback
    schedule = _choose(hardware, product.a.lines, product.b.lines, product.k)
    return SplitFp16(product, schedule, fallback)


def candidates(hardware: Hardware, m: int, n: int, k: int) -> list[Schedule]:
    tiles = ceil_div(m, _CLUSTER * _TILE), ceil_div(n, _TILE)
    return list(schedules(*tiles, ceil_div(k, _CHUNK), hardware.sm_count // _CLUSTER))


@lru_cache(1024)
def _choose(hardware: Hardware, m: int, n: int, k: int) -> Schedule:
    return min(candidates(hardware, m, n, k), key=_cost)


def _cost(schedule: Schedule) -> float:
    """In the time of one chunk, about a microsecond. Fitted on an H100."""
    whole = schedule.rounds * schedule.slices
    if not schedule.shared_tiles:
        return whole
    # Workers at unlike k find nothing of each other's in L2.
    shared = schedule.quota * (1 if schedule.in_step else 1.15)
    return whole + shared + 2.5 + 0.6 * schedule.most_pieces + 0.03 * schedule.sharers
