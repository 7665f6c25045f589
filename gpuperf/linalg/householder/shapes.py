"""How many threads share a panel or an update, and what each holds. Needs no GPU."""

from dataclasses import dataclass

from gpuperf.backends.cuda.plan import Hardware
from gpuperf.core.precision import DTYPES
from gpuperf.linalg.gemm.product import ceil_div

WIDEST = 32  # of a panel, and of an update by our own kernel
_RUN_BYTES = 128  # of one column in one thread, which holds three such in 96 registers
_MOST_WARPS = 16
_SPREAD_WARPS = 4  # of a block, while there are SMs to spare: one for each scheduler
_UPDATE_WARPS, _UPDATE_ROWS = 8, 32  # of a block, and of a warp while there are warps to spare


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def most_ranks(hardware: Hardware) -> int:
    """Blocks in a cluster. A slice of a card may lack 16 SMs that belong together."""
    if hardware.capability < 90:
        return 1
    return 16 if hardware.capability == 90 and hardware.sm_count >= 114 else 8


def span(warps: int, ranks: int) -> str:
    return "kCluster" if ranks > 1 else "kBlock" if warps > 1 else "kCrew"


@dataclass(frozen=True)
class PanelShape:
    """As in householder/team.cuh and strip.cuh."""

    item_bytes: int
    width: int
    run: int
    row_lanes: int
    warps: int = 1
    ranks: int = 1

    @property
    def template(self) -> tuple[object, ...]:
        most_warps = 1 if self.warps == 1 else max(4, _power_of_two(self.warps))
        return self.width, self.run, self.row_lanes, most_warps, span(self.warps, self.ranks)

    @property
    def members(self) -> int:
        """In one block."""
        return 64 // (self.width * self.row_lanes)

    @property
    def shared_bytes(self) -> int:
        """Of the strips."""
        return 64 * self.warps * (self.run * self.item_bytes + 16)

    def fits(self, hardware: Hardware) -> bool:
        rows = self.members * (self.width + 6) + 20 + 34 * (self.ranks > 1)  # Records, and a Board
        has_room = (
            hardware.blocks_that_fit(self.shared_bytes + rows * self.width * self.item_bytes) > 0
        )
        return has_room and self.warps <= _MOST_WARPS


def panel_shape(
    hardware: Hardware, dtype: str, members: int, rows: int, cols: int
) -> PanelShape | None:
    """None if the registers of a cluster cannot hold that many rows."""
    item_bytes, width = DTYPES[dtype].item_bytes, max(2, _power_of_two(cols))
    run = min(_RUN_BYTES // item_bytes, max(4, _power_of_two(rows)))
    if rows <= 64 // width * run:
        return PanelShape(item_bytes, width, run, _power_of_two(ceil_div(rows, run)))
    warps = ceil_div(rows, 64 // width * run)
    ranks = 1
    while True:
        shape = PanelShape(item_bytes, width, run, 64 // width, ceil_div(warps, ranks), ranks)
        # A step across blocks takes longer, which only pays if it relieves a crowded block.
        is_crowded = shape.warps > _SPREAD_WARPS and warps > 2 * _SPREAD_WARPS
        spreads = is_crowded and 2 * ranks * members <= hardware.sm_count
        if ranks == most_ranks(hardware) or (shape.fits(hardware) and not spreads):
            return shape if shape.fits(hardware) else None
        ranks *= 2


def panel_width(hardware: Hardware, dtype: str, rows: int) -> int:
    """The most columns of this many rows that one launch factors."""
    widths = (WIDEST >> halvings for halvings in range(5))
    return next((x for x in widths if panel_shape(hardware, dtype, 1, rows, x)), 1)


@dataclass(frozen=True)
class UpdateShape:
    width: int
    cols: int
    warps: int
    ranks: int
    shared_bytes: int


def update_shape(
    hardware: Hardware, dtype: str, members: int, rows: int, reflectors: int, cols: int
) -> UpdateShape:
    parts = DTYPES[dtype].parts
    width = WIDEST if reflectors > 16 else 16
    warps = min(_UPDATE_WARPS, ceil_div(rows, _UPDATE_ROWS))
    tile, ranks = 32 // parts, 1

    def blocks() -> int:
        return members * ceil_div(cols, tile) * ranks

    while ranks < most_ranks(hardware) and blocks() <= hardware.sm_count:
        if rows <= _UPDATE_ROWS * warps * ranks:
            break
        ranks *= 2
    if blocks() <= hardware.sm_count // 2 or cols <= 8:
        tile, warps = 8, min(_UPDATE_WARPS, ceil_div(rows, 16))
    return UpdateShape(width, tile, warps, ranks, warps * tile * (width + 4) * 8 * parts)
