"""The roofline: throughput against flops per byte, under the card's measured ceilings."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gpuperf.views import canvas, plots
from gpuperf.views.rows import contender_label, context_of, on_cpu, records, trusted
from gpuperf.views.style import Looks, PageStyle

X, Y = "Arithmetic intensity (FLOP/byte)", "Throughput (GFLOP/s)"


def choose(summary: pd.DataFrame) -> pd.DataFrame:
    """Each operation's baseline and its fastest other kernel of the same arithmetic.

    Along the sizes alone: in one mode, timed on the device if there is one, and at the first
    value of every other axis.
    """
    rows = trusted(summary.dropna(subset="flops"))
    parts = []
    for _, own in rows.groupby(["run", "operation", "dtype"], sort=False):
        ranked = own.sort_values(["launch", "cache"], ascending=[False, True], kind="stable")
        context = own.groupby(context_of(own), dropna=False).ngroup()
        own = own[context == context[ranked.index[0]]]
        native = own.loc[own["contender"] == own["baseline"], "arithmetic"]
        others = own[(own["origin"] != "vendor") & own["arithmetic"].isin(native)]
        fastest = others.loc[others["gflops"].idxmax(), "contender"] if len(others) else None
        parts.append(own[(own["contender"] == own["baseline"]) | (own["contender"] == fastest)])
    if not parts:
        return pd.DataFrame()
    chosen = pd.concat(parts, ignore_index=True)
    run = chosen["run"] + ", " if chosen["run"].nunique() > 1 else ""
    return chosen.assign(
        panel=run
        + on_cpu(chosen)
        + chosen["operation"]
        + ", "
        + chosen["dtype"]
        + ": "
        + chosen["baseline"],
        series=[
            "baseline" if row["contender"] == row["baseline"] else contender_label(row)
            for row in records(chosen)
        ],
        x=chosen["flops"] / chosen["traffic_bytes"],
        y=chosen["gflops"],
        y_low=chosen["gflops_low"],
        y_high=chosen["gflops_high"],
        ceiling=chosen["ceiling_gflops"],
    )


def draw(points: pd.DataFrame, limits: pd.DataFrame, style: PageStyle, looks: Looks) -> Figure:
    by_panel = {str(title): panel for title, panel in points.groupby("panel", sort=False)}
    width_in = style.page_in if len(by_panel) > 1 else style.column_in
    figure, grid = canvas.panels([*by_panel], style, width_in, 2.15, sharex=True, sharey=True)
    rates = limits.set_index(["run", "ceiling"])["per_s"] / 1e9
    entries: dict[str, Artist] = {}
    notes: dict[str, Artist] = {}
    by_series = looks.of_series(records(points.drop_duplicates("series")), ("contender",))
    for axes, panel in zip(grid, by_panel.values(), strict=True):
        axes.set(xscale="log", yscale="log")
        for name, rows in panel.groupby("series", sort=False):
            mark = by_series[str(name)].dots()
            axes.errorbar(rows["x"], rows["y"], plots.intervals(rows), elinewidth=0.6, **mark)
            entries[str(name)] = Line2D([], [], **mark)
        run, arithmetic = panel.iloc[0][["run", "arithmetic"]]
        rate, bandwidth = (rates.get((run, key)) for key in (arithmetic, "copy"))
        if rate and bandwidth:
            ridge = rate / bandwidth
            x = np.array(
                [min(points["x"].min(), ridge) / 2, ridge, max(points["x"].max(), ridge) * 2]
            )
            axes.plot(x, np.minimum(rate, bandwidth * x), zorder=1, **plots.CEILING)
            notes["measured ceiling"] = Line2D([], [], **plots.CEILING)
    for axes in grid:
        canvas.plain_ticks(axes.xaxis)
        canvas.plain_ticks(axes.yaxis)
    canvas.label_axes(grid, X, Y, style)
    canvas.legend(figure, entries | notes, style)
    return figure
