"""Draw a selection: lines over a numeric x, and bars or dots over a named one."""

from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from gpuperf.core.axes import wording
from gpuperf.core.values import power
from gpuperf.core.view import FigureView
from gpuperf.views import canvas
from gpuperf.views.rows import FAULTS, records
from gpuperf.views.selection import RATIOS, Selection
from gpuperf.views.style import Look, Looks, PageStyle
from gpuperf.views.text import rounded

CEILING: dict[str, Any] = {"color": "0.45", "linestyle": (0, (7, 2)), "linewidth": 0.9}
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----", "++++", "oo")
_GAPS = {"wrong or failed": "X", "no value": "x"}
_WIDE_RANGE = 100
_PAGE_HEIGHT_IN, _FRAME_IN = 7.0, 0.75
_CEILING_LABEL = "at the measured ceiling"

# Adds to a sideways panel, given the names down its side, and returns what the legend must explain.
Decoration = Callable[[Axes, pd.DataFrame, list[Any]], dict[str, Artist]]


def _is_sideways(selection: Selection, view: FigureView) -> bool:
    return view.kind == "bar" or not selection.numeric


def _name_height_in(points: pd.DataFrame) -> float:
    return 0.07 + 0.09 * int(points.groupby(["panel", "x"]).size().max())


def most_x(selection: Selection, view: FigureView) -> int | None:
    """How many names down the side leave room on a page for the legend and caption."""
    if not _is_sideways(selection, view):
        return None
    count = min(selection.points["panel"].nunique(), canvas.MOST_PANELS)
    down = count if view.width == "column" else ceil(count / 3)
    return max(1, int((_PAGE_HEIGHT_IN / down - _FRAME_IN) / _name_height_in(selection.points)))


def draw(
    selection: Selection,
    view: FigureView,
    style: PageStyle,
    looks: Looks,
    decorate: Decoration | None = None,
) -> Figure:
    points = selection.points
    by_series = looks.of_series(records(points.drop_duplicates("series")), selection.series_keys)
    by_panel = {str(title): panel for title, panel in points.groupby("panel", sort=False)}
    sideways = _is_sideways(selection, view)
    log_y = _is_log(view.y_scale, points["y"], view.kind == "line")
    bars = view.kind == "bar" and not log_y

    names = list(points["x"].unique())
    height_in = _FRAME_IN + len(names) * _name_height_in(points) if sideways else 2.15
    width_in = style.width_in(view.width)
    figure, grid = canvas.panels(
        [*by_panel], style, width_in, height_in, sharex=_share_x(by_panel, sideways), sharey=True
    )
    entries: dict[str, Artist] = {}
    notes: dict[str, Artist] = {}
    for axes, panel in zip(grid, by_panel.values(), strict=True):
        if log_y:
            (axes.set_xscale if sideways else axes.set_yscale)("log")
        if sideways:
            _categories(axes, panel, names, by_series, bars, entries, notes, style)
            notes |= decorate(axes, panel, names) if decorate else {}
        else:
            _lines(axes, panel, by_series, entries, notes)
            _x_axis(axes, panel["x"], _is_log(view.x_scale, points["x"], True, 30))
            if wording(view.x).spell is power:
                axes.xaxis.set_major_formatter(lambda value, _: power(value))
        if view.y in RATIOS:
            (axes.axvline if sideways else axes.axhline)(1, color="black", linewidth=0.6, zorder=1)
    for axes in grid:
        if not log_y:
            (axes.set_xlim if sideways else axes.set_ylim)(0, None, auto=None)
        canvas.plain_ticks(axes.xaxis if sideways else axes.yaxis)
    if sideways:
        named = selection.x_label if view.x != "contender" else ""
        canvas.label_axes(grid, selection.y_label, named, style)
    else:
        canvas.label_axes(grid, selection.x_label, selection.y_label, style)
    named_by_axis = points["series"].equals(points["x"])
    canvas.legend(figure, notes if named_by_axis else entries | notes, style)
    return figure


def _is_log(scale: str, values: pd.Series, allowed: bool, wide: float = _WIDE_RANGE) -> bool:
    if values.isna().all() or not values.min() > 0:
        return False
    return scale == "log" or (scale == "auto" and allowed and values.max() > wide * values.min())


def _share_x(by_panel: dict[str, pd.DataFrame], sideways: bool) -> bool:
    """Runs side by side share their axes; so do panels with the same sizes."""
    panels = list(by_panel.values())
    runs = {run for panel in panels for run in panel["run"]}
    return sideways or len(runs) > 1 or len({frozenset(panel["x"]) for panel in panels}) == 1


def _x_axis(axes: Axes, values: pd.Series, log: bool) -> None:
    ticks = sorted(values.unique())
    if log:
        axes.set_xscale("log")
    canvas.plain_ticks(axes.xaxis)
    gaps = np.diff(np.log(ticks) if log else ticks)
    if len(ticks) == 1 or (len(ticks) <= 8 and gaps.min() > gaps.sum() / 9):
        axes.xaxis.set_major_locator(ticker.FixedLocator(ticks))


def intervals(rows: pd.DataFrame) -> np.ndarray:
    return np.nan_to_num([rows["y"] - rows["y_low"], rows["y_high"] - rows["y"]]).clip(0)


def _lines(
    axes: Axes,
    panel: pd.DataFrame,
    looks: dict[str, Look],
    entries: dict[str, Artist],
    notes: dict[str, Artist],
) -> None:
    all_x = sorted(panel["x"].unique())
    gap_rows = 0
    for name, rows in panel.groupby("series", sort=False):
        look = looks[str(name)]
        # A point without a value breaks the line instead of being bridged.
        full = rows.set_index("x").reindex(all_x)
        axes.errorbar(all_x, full["y"], intervals(full), elinewidth=0.6, capsize=1.2, **look.line())
        entries[str(name)] = Line2D([], [], **look.line())
        if (gaps := rows[rows["y"].isna()]).size:
            # Grey crosses lie on the axis itself, where no line can be taken to go on.
            is_fault = gaps["status"].isin(FAULTS)
            heights = np.where(is_fault, 0.035 * (1 + gap_rows), 0)
            crosses(axes, gaps, gaps["x"], heights, axes.get_xaxis_transform(), look, notes)
            gap_rows += int(is_fault.any())
    roofs = panel.dropna(subset="ceiling").groupby("arithmetic")
    for place, (arithmetic, rows) in enumerate(roofs):
        roof = rows.groupby("x")["ceiling"].max()
        line: dict[str, Any] = CEILING | ({"linestyle": (0, (2 * place, 2))} if place else {})
        axes.plot(roof.index, roof, marker="_" if len(roof) == 1 else "", zorder=1, **line)
        named = f"{_CEILING_LABEL} of {str(arithmetic).upper()}" if len(roofs) > 1 else None
        notes[named or _CEILING_LABEL] = Line2D([], [], **line)


def crosses(
    axes: Axes,
    rows: pd.DataFrame,
    across: Any,
    up: Any,
    transform: Any,
    look: Look,
    notes: dict[str, Artist],
) -> None:
    """Crosses along the axis, where a point has no value."""
    is_fault = rows["status"].isin(FAULTS).to_numpy()
    for (label, marker), chosen in zip(_GAPS.items(), (is_fault, ~is_fault), strict=True):
        if chosen.any():
            fault = marker == "X"
            mark: dict[str, Any] = {"marker": marker, "linestyle": "", "color": "0.55"}
            mark |= (
                {"markersize": 6, "color": look.colour, "markeredgecolor": "black"} if fault else {}
            )
            where = np.asarray(across, float)[chosen], np.asarray(up, float)[chosen]
            axes.plot(*where, transform=transform, clip_on=False, **mark)
            notes[label] = Line2D([], [], **mark)
            notes[label].set(color="0.55")


def _categories(
    axes: Axes,
    panel: pd.DataFrame,
    names: list[Any],
    looks: dict[str, Look],
    bars: bool,
    entries: dict[str, Artist],
    notes: dict[str, Artist],
    style: PageStyle,
) -> None:
    """Sideways, so that long names stay level."""
    count = panel.groupby("x")["x"].transform("size")
    place = panel["x"].map(names.index) + (panel.groupby("x").cumcount() - (count - 1) / 2) * (
        0.8 / count
    )
    for name, rows in panel.groupby("series", sort=False):
        look, at = looks[str(name)], place[rows.index]
        if bars:
            hatch = (
                _HATCHES[list(looks).index(str(name)) % len(_HATCHES)] if count.max() > 1 else ""
            )
            fill: dict[str, Any] = {"facecolor": look.colour, "hatch": hatch, "edgecolor": "white"}
            axes.barh(at, rows["y"].fillna(0), 0.8 / count[rows.index], linewidth=0, **fill)
            entries[str(name)] = Patch(**fill)
            mark: dict[str, Any] = {"fmt": "none", "ecolor": "0.3"}
        else:
            mark = look.dots()
            entries[str(name)] = Line2D([], [], **mark)
        axes.errorbar(rows["y"], at, xerr=intervals(rows), elinewidth=0.6, capsize=1.2, **mark)
        for row, height in zip(records(rows), at, strict=True):
            if row["y"] is not None:
                text = rounded(row["y"], row["y_low"], row["y_high"])
                end = row["y_high"] or row["y"], height
                axes.annotate(text, end, (4, 0), textcoords="offset points", va="center_baseline")
        gaps = rows[rows["y"].isna()]
        edge = np.full(len(gaps), 0.03)
        crosses(axes, gaps, edge, at[gaps.index], axes.get_yaxis_transform(), look, notes)
    roofs = panel.dropna(subset="ceiling")
    if len(roofs):
        at, reach = place[roofs.index], 0.5 / count[roofs.index]
        axes.vlines(roofs["ceiling"], at - reach, at + reach, color=CEILING["color"], linewidth=0.9)
        notes[_CEILING_LABEL] = Line2D([], [], color=CEILING["color"], linewidth=0.9)
    labels = [canvas.wrapped(str(name), 1.4 * style.scale, style) for name in names]
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")
    axes.margins(x=0.15)
