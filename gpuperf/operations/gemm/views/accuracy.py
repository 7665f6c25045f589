"""SGEMM's error against its speed: what each contender's arithmetic buys, and what it costs."""

from math import log10

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gpuperf.operations.gemm.views import coverage
from gpuperf.operations.gemm.views.shared import in_order
from gpuperf.views import callouts, canvas
from gpuperf.views.rows import (
    Row,
    contender_label,
    context_of,
    on_cpu,
    records,
    value_label,
    with_shapes,
)
from gpuperf.views.style import Looks, PageStyle
from gpuperf.views.text import listing

X, Y = "Throughput (GFLOP/s)", "Relative error (Frobenius norm)"
_MOST_SHAPES = 2  # with three kinds of input, a page of panels
_PANEL_IN = 2.5


def _drawable(rows: pd.DataFrame) -> pd.DataFrame:
    """An exact answer has no place on a logarithmic axis."""
    return rows[(rows["status"] == "ok") & (rows["error"] > 0)]


def overview(sgemm: pd.DataFrame) -> pd.DataFrame:
    """For each run, the fewest points that show every contender: normal and large ones first."""
    rows = with_shapes(sgemm)
    rows["point"] = rows.groupby([*context_of(rows), "shape"], dropna=False, sort=False).ngroup()
    chosen = []
    for _, missing in _drawable(rows).groupby("run", sort=False):
        while len(missing):
            merits = missing.assign(normal=missing["input"] == "normal").groupby("point")
            ranked = merits.agg({"contender": "nunique", "normal": "all", "flops": "max"})
            best = ranked.sort_values(list(ranked), ascending=False, kind="stable").index[0]
            chosen.append(best)
            shown = missing.loc[missing["point"] == best, "contender"]
            missing = missing[~missing["contender"].isin(shown)]
    return rows[rows["point"].isin(chosen)].drop(columns="point")


def across_inputs(sgemm: pd.DataFrame) -> pd.DataFrame:
    """Of the shapes that were measured on several kinds of input, those with the longest sums."""
    rows = with_shapes(coverage.by_input(sgemm))
    kinds = _drawable(rows).groupby("shape")["input"].nunique()
    rows = rows[rows["shape"].isin(kinds.index[kinds > 1])]
    longest = rows.sort_values(["k", "flops"], ascending=False)["shape"].unique()[:_MOST_SHAPES]
    return rows[rows["shape"].isin(longest)]


def marks(rows: pd.DataFrame) -> pd.DataFrame:
    """With the columns that every figure's CSV has."""
    points = in_order(_drawable(rows)).reset_index(drop=True)
    varying = {key for key in context_of(points) if points[key].nunique() > 1}
    keys = [
        key
        for key in ("run", "shape", *context_of(points)[1:])
        if key in ("shape", "input", *varying)
    ]
    titles = [", ".join(value_label(row, key, {}) for key in keys) for row in records(points)]
    return points.assign(
        panel=on_cpu(points) + pd.Series(titles, dtype=str),
        series=[contender_label(row) for row in records(points)],
        x=points["gflops"],
        y=points["error"],
        y_low=float("nan"),
        y_high=float("nan"),
        ceiling=float("nan"),
    )


def absent(rows: pd.DataFrame) -> str:
    """A sentence on the rows that have no mark, if there are any."""
    lacking = records(rows.drop(_drawable(rows).index))
    names = [
        f"{contender_label(row)} ({'exact' if row['status'] == 'ok' else row['status']})"
        for row in lacking
    ]
    return f" Without a mark in some panel: {listing([*dict.fromkeys(names)])}." if names else ""


def _callout(row: Row, style: PageStyle) -> str:
    if row["step"]:
        return str(row["step"])
    name = canvas.wrapped(row["contender"], 1.1 * style.scale, style)
    return f"{name}\n({row['arithmetic'].upper()})"


def _range(values: pd.Series, share: float) -> tuple[float, float]:
    """With room for the texts, and so wide that a slight difference looks slight."""
    decades = log10(values.max() / values.min())
    room = 10 ** max(share * decades, (1.2 - decades) / 2)
    return values.min() / room, values.max() * room


def draw(points: pd.DataFrame, style: PageStyle, looks: Looks) -> Figure:
    by_panel = {str(title): panel for title, panel in points.groupby("panel", sort=False)}
    width_in = style.page_in if len(by_panel) > 1 else style.column_in
    figure, grid = canvas.panels([*by_panel], style, width_in, _PANEL_IN, sharex=True, sharey=True)
    by_series = looks.of_series(records(points.drop_duplicates("series")), ("contender",))
    steps: dict[str, Artist] = {}
    for axes, panel in zip(grid, by_panel.values(), strict=True):
        axes.set(xscale="log", yscale="log")
        axes.set(xlim=_range(points["x"], 0.14), ylim=_range(points["y"], 0.2))
        for row in records(panel):
            mark = by_series[row["series"]].dots()
            axes.plot(row["x"], row["y"], **mark)
            if row["step"]:
                steps[row["series"]] = Line2D([], [], **mark)
        canvas.plain_ticks(axes.xaxis)
        canvas.plain_ticks(axes.yaxis)
        axes.yaxis.set_major_formatter(lambda error, _: f"{error:.0e}".replace("e-0", "e-"))
    canvas.label_axes(grid, X, Y, style)
    canvas.legend(figure, steps, style, title="Ladder steps (FP32)")
    figure.draw_without_rendering()
    for axes, panel in zip(grid, by_panel.values(), strict=True):
        # Names need more room than the steps' numbers, and so choose first.
        rows = sorted(records(panel), key=lambda row: (bool(row["step"]), -row["x"]))
        callouts.place(axes, [(_callout(row, style), row["x"], row["y"]) for row in rows], style)
    return figure
