"""QR's own drawings: where the baseline is the better choice, and what the condition costs."""

from math import ceil, floor
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Annotation

from gpuperf.core.columns import PLOTTED
from gpuperf.core.values import power
from gpuperf.linalg.cholesky.paths import CHOLESKY2, HOUSEHOLDER, SHIFTED
from gpuperf.operations.qr.views import pairs
from gpuperf.views import canvas, plots
from gpuperf.views.rows import contender_label, described, on_cpu, records
from gpuperf.views.style import Look, Looks, PageStyle
from gpuperf.views.text import factor

X = "Condition number (2-norm)"
ORTHOGONALITY, TIME = "Loss of orthogonality (Frobenius norm)", "Time (\u00b5s)"
_GREY = "#d4d4d4"
# From light to dark, so that greyscale tells them apart.
_PATH_COLOURS = {CHOLESKY2: "#e6f3fb", SHIFTED: "#fbe0ae", HOUSEHOLDER: "#bdbdbd"}
_TICKS = 5


def mark_winners(
    among: set[tuple[str, str, str]], axes: Axes, panel: pd.DataFrame, shapes: list[Any]
) -> dict[str, Artist]:
    """The best speed-up beside each shape, and a band behind those that have none to speak of."""
    notes: dict[str, Artist] = {}
    ratios = {}
    for shape, point in panel.groupby("x", sort=False):
        if found := pairs.best_rival(point, among):
            (rival, wins), at = found, shapes.index(shape)
            ratios[at] = factor(rival["speedup"])
            if not wins:
                axes.axhspan(at - 0.5, at + 0.5, color=_GREY, alpha=0.6, linewidth=0, zorder=0)
                notes[f"{rival['baseline']} is as fast or faster"] = Patch(color=_GREY, alpha=0.6)
    if ratios:
        _turn_high_values(axes, panel)
        side = axes.secondary_yaxis("right")
        side.set_yticks([*ratios], [*ratios.values()])
        side.set_ylabel("Speed-up")
        side.tick_params(length=0)
        side.spines["right"].set_visible(False)
    return notes


def _turn_high_values(axes: Axes, panel: pd.DataFrame) -> None:
    """To the left of their marks, so that their texts meet neither a ceiling nor a speed-up."""
    least, most = panel["y"].min(), panel[["y", "ceiling"]].max().max()
    lows = dict(zip(panel["y_high"], panel["y_low"], strict=True))
    for text in axes.texts:
        if isinstance(text, Annotation) and lows[text.xy[0]] > least * (most / least) ** 0.6:
            text.xy = lows[text.xy[0]], text.xy[1]
            text.set(position=(-4, 0), ha="right")


def condition_marks(rows: pd.DataFrame) -> pd.DataFrame:
    """Two panels for each sweep. `x` is the condition number, or the name of another input."""
    keys = [key for key in pairs.SWEEP if key == "shape" or rows[key].nunique() > 1]
    parts = []
    for _, sweep in rows.groupby(pairs.SWEEP, sort=False):
        each = records(sweep)
        title = on_cpu(sweep) + described(each[0], keys)
        marks = sweep.assign(
            series=[contender_label(row) for row in each],
            x=[row["condition"] or row["input"] for row in each],
            ceiling=np.nan,
            x_label=X,
        )
        times_us = {f"y{end}": 1e6 * sweep[f"time{end}_s"] for end in ("", "_low", "_high")}
        losses = {"y": sweep["orthogonality"], "y_low": np.nan, "y_high": np.nan}
        parts += [
            marks.assign(panel=title + ": orthogonality", y_label=ORTHOGONALITY, **losses),
            marks.assign(panel=title + ": time", y_label=TIME, **times_us),
        ]
    return pd.concat(parts, ignore_index=True)


def plotted(points: pd.DataFrame) -> pd.DataFrame:
    return points[[*PLOTTED, "x_label", "y_label", "path", "passes"]]


def draw_conditions(points: pd.DataFrame, style: PageStyle, looks: Looks) -> Figure:
    by_panel = {str(title): panel for title, panel in points.groupby("panel", sort=False)}
    figure, grid = canvas.panels([*by_panel], style, style.page_in, 2.15, most_across=2)
    by_series = looks.of_series(records(points.drop_duplicates("series")), ("contender",))
    entries: dict[str, Artist] = {}
    notes: dict[str, Artist] = {}
    for axes, panel in zip(grid, by_panel.values(), strict=True):
        placed = panel.assign(x=_condition_axis(axes, panel))
        is_time = panel["y_label"].iloc[0] == TIME
        for name, rows in placed.groupby("series", sort=False):
            _series(axes, rows, by_series[str(name)], notes)
            entries[str(name)] = Line2D([], [], **by_series[str(name)].line())
        _paths(axes, placed, is_time, notes)
        if is_time:
            axes.set_ylim(0, 1.2 * panel["y_high"].max())
            canvas.plain_ticks(axes.yaxis)
        else:
            _loss_axis(axes, panel["y"])
        axes.set_xlabel(X)
        axes.set_ylabel(canvas.wrapped(panel["y_label"].iloc[0], 1.3 * style.scale, style))
    canvas.legend(figure, entries | notes, style)
    return figure


def _condition_axis(axes: Axes, panel: pd.DataFrame) -> pd.Series:
    """Each row's place: in decades, with normal input to their left and any other to the right."""
    decades = np.log10(panel["condition"])
    low, high = floor(decades.min()), ceil(decades.max())
    step = ceil((high - low) / _TICKS)
    low, high = low - low % step, high + -high % step
    ticks = {float(at): power(10.0**at) for at in range(low, high + 1, step)}
    room = 0.27 * (high - low)
    kinds = list(panel.loc[decades.isna(), "input"].unique())
    others = [kind for kind in kinds if kind != "normal"]
    places = {kind: high + room * count for count, kind in enumerate(others, 1)}
    places |= {"normal": low - room} if "normal" in kinds else {}
    for at in places.values():
        axes.axvline(at + (room if at < low else -room) / 2, color="0.3", linewidth=0.5)
    ticks |= {at: kind for kind, at in places.items()}
    axes.set_xticks([*ticks], [*ticks.values()])
    axes.set_xlim(min(ticks) - room / 2, max(ticks) + room / 2)
    axes.grid(visible=False, axis="x")
    return decades.fillna(panel["input"].map(places))


def _loss_axis(axes: Axes, losses: pd.Series) -> None:
    """Whole decades, so that a slight difference looks slight."""
    decades = np.log10(losses[losses > 0])
    if len(decades):
        axes.set_yscale("log", nonpositive="mask")
        axes.set_ylim(10.0 ** floor(decades.min() - 0.1), 10.0 ** ceil(decades.max() + 0.1))
    canvas.plain_ticks(axes.yaxis)


def _series(axes: Axes, rows: pd.DataFrame, look: Look, notes: dict[str, Artist]) -> None:
    """No line leads to an input that has no condition number."""
    rows = rows.sort_values("x")
    swept = rows["condition"].notna()
    for part, mark in ((rows[swept], look.line()), (rows[~swept], look.dots())):
        if len(part):
            reach = plots.intervals(part)
            axes.errorbar(part["x"], part["y"], reach, elinewidth=0.6, capsize=1.2, **mark)
    gaps = rows[rows["y"].isna()]
    plots.crosses(axes, gaps, gaps["x"], [0] * len(gaps), axes.get_xaxis_transform(), look, notes)


def _paths(axes: Axes, panel: pd.DataFrame, with_passes: bool, notes: dict[str, Artist]) -> None:
    """A band behind each mark of the adaptive contender, in the colour of its path."""
    low, high = axes.get_xlim()
    half = 0.45 * min(np.diff(np.sort(panel["x"].unique())).min(), (high - low) / 12)
    for row in records(panel[panel["passes"].notna()]):
        colour = _PATH_COLOURS.get(row["path"], "white")
        axes.axvspan(row["x"] - half, row["x"] + half, color=colour, linewidth=0, zorder=0)
        notes[f"{row['path']} path"] = Patch(color=colour)
        if with_passes:
            top = (row["x"], 1), axes.get_xaxis_transform()
            where: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "top"}
            axes.annotate(str(row["passes"]), top[0], (0, -2), top[1], **where)
