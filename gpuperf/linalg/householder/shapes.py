"""How many threads share a matrix, a panel or an update, and what each holds. Needs no GPU."""

from dataclasses import dataclass, replace

from gpuperf.backends.cuda.plan import Hardware
from gpuperf.core.precision import DTYPES
from gpuperf.linalg.gemm.product import ceil_div

WIDEST = 32  # of a panel, and of an update by our own kernel
_RUN_BYTES = 128  # of one column in one thread, which holds three such in 96 registers
_MOST_WARPS = 16
_SPREAD_WARPS = 4  # of a block, while there are SMs to spare: one for each scheduler
_UPDATE_WARPS, _UPDATE_ROWS = 8, 32  # of a block, and of a warp while there are warps to spare
_MOST_RUN, _MOST_OWN_COLS = 16, 12  # rows and columns of a small matrix in one thread
_MOST_OWN_BYTES = 576  # of those: 144 registers
_MOST_ASPECT = 8  # of its longer side to its shorter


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
class WholeShape:
    """As in householder/whole.cu. Rows and columns are those of one thread."""

    dtype: str
    row_lanes: int
    col_lanes: int
    rows: int
    cols: int
    factored: int  # of the columns. The next launch takes the others.

    @property
    def lanes(self) -> int:
        return self.row_lanes * self.col_lanes

    @property
    def threads(self) -> int:
        """Of a block."""
        return max(self.lanes, 32)

    @property
    def template(self) -> tuple[int, ...]:
        blocks = 32 * self.resident_warps // self.threads
        sides = self.row_lanes, self.col_lanes, self.rows, self.cols
        return *sides, self.factored, self.threads, blocks

    @property
    def resident_warps(self) -> int:
        """That an SM is to hold at least. Each of its schedulers has 512 registers for a lane, and
        more than four warps on one gain less than their fewer registers cost."""
        # Beside the matrix: the pivot column, a sum for each column, and the reflector.
        elements = self.rows * self.cols + self.rows + self.cols + 12
        registers = 8 * ceil_div(elements * DTYPES[self.dtype].item_bytes // 4 + 4, 8)
        return 4 * min(4, max(2, 512 // registers))


def whole_shape(dtype: str, rows: int, cols: int) -> WholeShape | None:
    """The smallest team that holds the matrix, if eight warps do and it is not too oblong."""
    item_bytes, side = DTYPES[dtype].item_bytes, min(rows, cols)
    most_run = min(_MOST_RUN, _RUN_BYTES // item_bytes)
    # Two lanes down a column use only part of a memory sector, which pays only if it is short.
    row_lanes = max(2 if rows * item_bytes <= 64 else 4, _power_of_two(ceil_div(rows, most_run)))
    run = ceil_div(rows, row_lanes)
    most_cols = min(_MOST_OWN_COLS, _MOST_OWN_BYTES // (run * item_bytes))
    col_lanes = max(row_lanes, _power_of_two(ceil_div(cols, most_cols)))
    if row_lanes > 8 or row_lanes * col_lanes > 256 or max(rows, cols) > _MOST_ASPECT * side:
        return None
    own_cols = ceil_div(cols, col_lanes)
    shape = WholeShape(dtype, row_lanes, col_lanes, run, own_cols, own_cols)
    # A step across warps is slow in double precision, so a smaller team takes the second half.
    factored = side // 2 // col_lanes
    if factored and shape.lanes > 32 and item_bytes // DTYPES[dtype].parts == 8:
        rest = whole_shape(dtype, rows - factored * col_lanes, cols - factored * col_lanes)
        if rest and rest.lanes < shape.lanes:
            return replace(shape, factored=factored)
    return shape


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
