"""The tiles of the batched kernels, and the choice among them."""

from dataclasses import astuple, dataclass

from gpuperf.backends.cuda.plan import Hardware, Kernel, Source
from gpuperf.core.precision import DTYPES
from gpuperf.linalg.gemm.product import FOLDER, ceil_div

FILES = tuple(FOLDER / f"batched_{kind}.cu" for kind in ("direct", "staged", "piped"))


@dataclass(frozen=True)
class Direct:
    """Each warp has a tile of its own."""

    rows: int
    cols: int
    depth: int
    warps: int

    def kernel(self, form: str, item_bytes: int) -> Kernel:
        return _kernel("batched_direct", form, astuple(self), self.warps, 0)

    def blocks(self, hardware: Hardware, tiles: int) -> int:
        return ceil_div(tiles, self.warps)


@dataclass(frozen=True)
class Staged:
    """A block's warps share a tile."""

    rows: int
    cols: int
    depth: int
    warps_down: int
    warps_across: int
    stages: int
    resident: int  # blocks on an SM that its registers must allow

    def shared_bytes(self, item_bytes: int) -> int:
        return self.stages * (self.rows + self.cols) * self.depth * item_bytes

    def kernel(self, form: str, item_bytes: int) -> Kernel:
        warps = self.warps_down * self.warps_across
        return _kernel("batched_staged", form, astuple(self), warps, self.shared_bytes(item_bytes))

    def blocks(self, hardware: Hardware, tiles: int) -> int:
        return tiles


@dataclass(frozen=True)
class Piped(Staged):
    """Blocks stay on their SMs, and four more warps do the fetching."""

    def kernel(self, form: str, item_bytes: int) -> Kernel:
        warps = self.warps_down * self.warps_across + 4
        return _kernel("batched_piped", form, astuple(self), warps, self.shared_bytes(item_bytes))

    def blocks(self, hardware: Hardware, tiles: int) -> int:
        return min(tiles, hardware.sm_count * self.resident)


Tiling = Direct | Staged


def _kernel(name: str, form: str, shape: tuple[int, ...], warps: int, shared_bytes: int) -> Kernel:
    entry = f"{name}<{form}, {', '.join(map(str, shape))}>"
    return Kernel(Source(FOLDER / f"{name}.cu", entry), 32 * warps, shared_bytes)


@dataclass(frozen=True)
class Candidate:
    tiling: Tiling
    least_tiles_per_sm: float = 0
    least_k: int = 0
    most_padding: float = 1.55  # of C, over what the smallest tile has
    needs_hopper: bool = False  # for its registers


# From the largest tile to the smallest. A larger one reads less, but needs more work to fill the
# card and to make up for its start and its end. The limits are from an H100.
CANDIDATES = {
    "float64": (
        Candidate(Piped(128, 128, 32, 4, 2, 3, 1), 1.9, 512, 1.1, needs_hopper=True),
        Candidate(Piped(128, 64, 32, 4, 2, 4, 1), 0.9, 128),
        Candidate(Staged(64, 64, 32, 2, 2, 2, 3), 1.8, 32),
        Candidate(Piped(64, 64, 64, 4, 2, 3, 1), 0.9, 256),
        Candidate(Staged(32, 32, 32, 2, 2, 4, 3), 1.8, 256),
        Candidate(Staged(32, 32, 32, 2, 2, 2, 6), 1.8, 24),
        Candidate(Staged(16, 16, 32, 1, 2, 4, 6), 0, 64),
        Candidate(Staged(16, 16, 16, 1, 1, 2, 16), 0, 9),
        Candidate(Direct(16, 8, 8, 4)),
    ),
    "complex128": (
        Candidate(Piped(64, 64, 32, 4, 2, 3, 1), 0.9, 512, 1.2),
        Candidate(Piped(64, 32, 32, 4, 2, 4, 1), 0.9, 128, 1.2),
        Candidate(Staged(32, 32, 16, 2, 2, 3, 4), 4, 0, 1.4),
        Candidate(Staged(16, 32, 8, 1, 2, 4, 7), 4),
        Candidate(Staged(16, 16, 16, 2, 2, 3, 4), 0, 17),
        Candidate(Direct(8, 8, 16, 2)),
    ),
    "float32": (
        Candidate(Piped(128, 64, 32, 4, 2, 6, 1), 1.8, 128, 1.1),
        Candidate(Staged(32, 32, 32, 1, 2, 2, 12), 6, 33, 2.5),
        Candidate(Staged(32, 32, 32, 2, 2, 2, 8), 0, 17, 2.5),
        Candidate(Direct(16, 8, 16, 2)),
    ),
    "complex64": (
        Candidate(Staged(32, 32, 32, 2, 2, 2, 4), 1.8, 24, 1.4),
        Candidate(Staged(16, 16, 16, 1, 1, 3, 16), 6, 9),
        Candidate(Staged(16, 16, 16, 2, 2, 3, 8), 0, 33),
        Candidate(Direct(8, 8, 8, 4)),
    ),
}


def choose(hardware: Hardware, dtype: str, m: int, n: int, k: int, count: int) -> Tiling:
    def tiles(tiling: Tiling) -> int:
        return ceil_div(m, tiling.rows) * ceil_div(n, tiling.cols)

    def area(tiling: Tiling) -> int:
        return tiles(tiling) * tiling.rows * tiling.cols

    *larger, smallest = CANDIDATES[dtype]
    for candidate in larger:
        tiling = candidate.tiling
        if (
            k >= candidate.least_k
            and (hardware.capability == 90 or not candidate.needs_hopper)
            and tiles(tiling) * count >= candidate.least_tiles_per_sm * hardware.sm_count
            and area(tiling) <= candidate.most_padding * area(smallest.tiling)
            and hardware.blocks_that_fit(
                tiling.kernel("", DTYPES[dtype].item_bytes).most_shared_bytes
            )
        ):
            return tiling
    return smallest.tiling
