"""The ways to deal tiles onto workers. linalg/gemm/schedule.cuh follows them."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass

from gpuperf.linalg.gemm.product import ceil_div
from gpuperf.linalg.placeholders import Address

# The kernels count the slices of all shared tiles in an int.
_MOST_SHARED_SLICES = 2**30
# Makes a round of tiles about square, which is when it reads least from outside L2.
_BAND_ROWS = 2048


class ScheduleArgument(ctypes.Structure):
    _fields_ = (
        ("partials", Address),
        ("arrivals", Address),
        *(
            (name, ctypes.c_int)
            for name in (
                *("tiles_down", "tiles_across", "slices"),
                *("workers", "whole_tiles", "sharers", "quota", "pitch", "band"),
            )
        ),
    )


@dataclass(frozen=True)
class GemmSchedule:
    tiles_down: int
    tiles_across: int
    slices: int  # of a tile, along k
    workers: int
    shared_tiles: int  # the last ones, each of which several workers may sum
    quota: int  # of their slices, for one worker
    pitch: int  # slices from one shared tile to the next
    layered: bool = False  # A second launch adds the pieces, of which all tiles have as many.

    @property
    def whole_tiles(self) -> int:
        return self.tiles_down * self.tiles_across - self.shared_tiles

    @property
    def rounds(self) -> int:
        """Of whole tiles."""
        return ceil_div(self.whole_tiles, self.workers)

    @property
    def sharers(self) -> int:
        return ceil_div(self.shared_tiles * self.pitch, self.quota)

    @property
    def in_step(self) -> bool:
        """Whether all shared tiles are cut at the same k, so that their workers read alike."""
        return self.pitch % self.quota == 0

    @property
    def most_pieces(self) -> int:
        """Of one tile."""
        if not self.shared_tiles:
            return 1
        return ceil_div(self.slices, self.quota) + (not self.in_step)

    @property
    def partial_tiles(self) -> int:
        return self.sharers + self.shared_tiles

    def counter_bytes(self, warps: int) -> int:
        return 0 if self.layered else self.shared_tiles * warps * ctypes.sizeof(ctypes.c_uint)

    def argument(self, partials: int, arrivals: int, tile_rows: int) -> ScheduleArgument:
        band = min(_BAND_ROWS // tile_rows, self.tiles_down)
        tiles = self.tiles_down, self.tiles_across, self.slices
        dealt = self.workers, self.whole_tiles, self.sharers, self.quota, self.pitch
        return ScheduleArgument(partials, arrivals, *tiles, *dealt, band)


def schedules(down: int, across: int, slices: int, most_workers: int) -> Iterator[GemmSchedule]:
    """No sharing; the last round's tiles cut into equal parts; and those tiles dealt evenly."""
    tiles = down * across
    yield GemmSchedule(down, across, slices, min(tiles, most_workers), 0, slices, slices)
    left = tiles % most_workers
    if not left or left * slices > _MOST_SHARED_SLICES:
        return
    cuts = {ceil_div(slices, parts) for parts in _part_counts(most_workers // left)}
    even = ceil_div(left * slices, most_workers)
    options = {(quota, quota * ceil_div(slices, quota)) for quota in cuts} | {(even, slices)}
    for quota, pitch in sorted(options):
        if quota < slices:
            workers = most_workers if tiles > left else ceil_div(left * pitch, quota)
            yield GemmSchedule(down, across, slices, workers, left, quota, pitch)


def _part_counts(most: int) -> set[int]:
    return {most} | {
        base << power for base in (2, 3) for power in range(10) if base << power < most
    }
