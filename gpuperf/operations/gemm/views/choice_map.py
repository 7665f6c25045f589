"""The map of the winner, batched or streamed, over size and batch count."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from gpuperf.core.columns import PLOTTED
from gpuperf.operations.gemm.views import choice
from gpuperf.operations.gemm.views.choice import BATCHED, LOOP, TIED
from gpuperf.views import canvas
from gpuperf.views.ranking import TIE
from gpuperf.views.rows import Row, on_cpu, records
from gpuperf.views.style import PageStyle
from gpuperf.views.text import TIMES, factor

X, Y = "Matrix size N", "Batch (matrices)"
_COLOURS = {BATCHED: "#bfe0f5", LOOP: "#f0b03c", TIED: "#f0f0f0"}
_MOST_PANELS, _MOST_SIZES, _MOST_SHAPES, _MOST_BATCHES = 4, 8, 4, 8
_CELL_IN, _FRAME_IN = 0.3, 0.7


def pages(chosen: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """As many as the cells need to hold their text."""
    cells = chosen.assign(
        panel=on_cpu(chosen) + pd.Series(choice.titles(chosen), dtype=str),
        series=chosen["winner"],
        x=chosen["label"],
        y=chosen["batch"],
        **dict.fromkeys(("y_low", "y_high", "ceiling"), np.nan),
    )
    ordered = cells.sort_values(choice.ORDER).groupby("map")
    across = ordered["x"].transform(lambda sizes: pd.factorize(sizes)[0]).astype(int)
    up = cells.groupby("map")["batch"].rank(method="dense") - 1
    most = _MOST_SIZES if cells["size"].notna().all() else _MOST_SHAPES
    for _, page in cells.groupby(
        [cells["map"] // _MOST_PANELS, across // most, up // _MOST_BATCHES]
    ):
        yield page


def plotted(cells: pd.DataFrame) -> pd.DataFrame:
    numbers = {"loop_over_call": cells["ratio"], "streams": cells["loop_streams"]}
    return cells[PLOTTED].assign(x_label=X, y_label=Y, **numbers)


def _code(row: Row) -> tuple[str, str]:
    """What a cell says, and what that means."""
    if row["winner"] == BATCHED:
        return "B", "B: one batched call is faster"
    if row["winner"] == TIED:
        return "=", f"=: within {TIE:.0%} or their intervals"
    if row["loop_streams"] is None:
        return "L", "L: a loop is faster"
    return f"S{row['loop_streams']}", "Sn: a loop on n streams is faster"


def draw(cells: pd.DataFrame, style: PageStyle) -> Figure:
    by_panel = {str(title): panel for title, panel in cells.groupby("panel", sort=False)}
    width_in = style.page_in if len(by_panel) > 1 else style.column_in
    height_in = _FRAME_IN + _CELL_IN * max(2, cells.groupby("panel")["y"].nunique().max())
    figure, grid = canvas.panels([*by_panel], style, width_in, height_in, most_across=2)
    entries: dict[str, Artist] = {}
    for axes, panel in zip(grid, by_panel.values(), strict=True):
        sizes = list(panel.sort_values(choice.ORDER)["x"].unique())
        batches = sorted(panel["y"].unique())
        for row in records(panel):
            x, y, colour = sizes.index(row["x"]), batches.index(row["y"]), _COLOURS[row["winner"]]
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=colour, edgecolor="white"))
            code, meaning = _code(row)
            margin = factor(max(row["ratio"], 1 / row["ratio"]))
            words = code if row["winner"] == TIED else f"{code}\n{margin}"
            axes.text(x, y, words, ha="center", va="center", linespacing=1)
            entries[meaning] = Patch(color=colour)
        stacked = [size.replace(TIMES, f"\n{TIMES}") for size in sizes]
        axes.set_xticks(range(len(sizes)), stacked)
        axes.set_yticks(range(len(batches)), [f"{batch:,}" for batch in batches])
        axes.set(xlim=(-0.5, len(sizes) - 0.5), ylim=(-0.5, len(batches) - 0.5))
        axes.grid(visible=False)
    canvas.label_axes(grid, X if cells["size"].notna().all() else "Shape", Y, style)
    canvas.legend(figure, dict(sorted(entries.items(), reverse=True)), style)
    return figure
