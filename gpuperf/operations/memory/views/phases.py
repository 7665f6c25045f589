"""The `memory` operation's figure and table: where one SGEMM's life goes."""

from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gpuperf.operations.memory.definition import PHASES
from gpuperf.views import canvas
from gpuperf.views.rows import records, value_label, with_shapes
from gpuperf.views.style import COLOURS, PageStyle
from gpuperf.views.tables import Table, cell
from gpuperf.views.text import rounded

_NAMES = ("allocate and fill", "copy in", "multiply", "copy out", "first read", "second read")
LABELS = dict(zip(PHASES, (*_NAMES, "free"), strict=True))
_HATCHES = ("", "/////", "....", "\\\\\\\\\\", "xxxx", "----", "||||")


def phase_times(table: pd.DataFrame) -> pd.DataFrame:
    """In milliseconds, one row for each placement in each panel."""
    rows = with_shapes(table)
    keys = [key for key in ("run", "cache") if rows[key].nunique() > 1]
    totals = {"total": "time_s", "total_low": "time_low_s", "total_high": "time_high_s"}
    columns = {**{phase: f"{phase}_s" for phase in PHASES}, **totals}
    found = pd.DataFrame(
        {
            "panel": ", ".join(
                [
                    *(value_label(row, key, {}) for key in keys),
                    f"N = {row['size']}" if row["size"] else row["shape"],
                ]
            ),
            "placement": row["contender"],
            "status": row["status"],
            **{f"{name}_ms": row.get(column) for name, column in columns.items()},
        }
        for row in records(rows)
    )
    milliseconds = [f"{name}_ms" for name in columns]
    found[milliseconds] = 1e3 * found[milliseconds].astype("float64")
    return found


def draw(times: pd.DataFrame, style: PageStyle) -> Figure:
    by_panel = {str(title): panel for title, panel in times.groupby("panel", sort=False)}
    names = list(times["placement"].unique())
    figure, grid = canvas.panels(
        [*by_panel], style, style.page_in, 0.75 + 0.27 * len(names), sharey=True
    )
    entries: dict[str, Artist] = {}
    for axes, panel in zip(grid, by_panel.values(), strict=True):
        at, left = panel["placement"].map(names.index), pd.Series(0.0, panel.index)
        for phase, colour, hatch in zip(PHASES, COLOURS, _HATCHES, strict=True):
            fill: dict[str, Any] = {"facecolor": colour, "hatch": hatch, "edgecolor": "white"}
            length = panel[f"{phase}_ms"].fillna(0)
            axes.barh(at, length, 0.7, left, linewidth=0, **fill)
            entries[LABELS[phase]] = Patch(linewidth=0, **fill)
            left += length
        total, low, high = (panel[f"total{end}_ms"] for end in ("", "_low", "_high"))
        reach = [(total - low).fillna(0), (high - total).fillna(0)]
        axes.errorbar(
            total, at, xerr=reach, fmt="none", ecolor="black", elinewidth=0.6, capsize=1.5
        )
        for row, height, end in zip(records(panel), at, left, strict=True):
            measured = row["status"] == "ok"
            interval = row["total_low_ms"], row["total_high_ms"]
            text = rounded(row["total_ms"], *interval) if measured else row["status"]
            where = max(end, row["total_high_ms"] or 0), height
            axes.annotate(text, where, (3, 0), textcoords="offset points", va="center_baseline")
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.set_xlim(0, 1.18 * max(left.max(), high.fillna(0).max()) or 1)
        axes.grid(visible=False, axis="y")
        canvas.plain_ticks(axes.xaxis)
    canvas.label_axes(grid, "Wall time (ms)", "", style)
    canvas.legend(figure, entries, style)
    return figure


def table(times: pd.DataFrame, caption: str) -> Table:
    parts = {
        str(title): pd.DataFrame(
            {
                "Placement": row["placement"],
                # A phase is no more certain than the total that it is part of.
                **{
                    label: cell(row, f"{phase}_ms", "total_low_ms", "total_high_ms")
                    for phase, label in LABELS.items()
                },
                "total": cell(row, "total_ms", "total_low_ms", "total_high_ms"),
            }
            for row in records(panel)
        )
        for title, panel in times.groupby("panel", sort=False)
    }
    return Table("memory_phases", caption, parts)
