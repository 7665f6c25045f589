"""From a view and the summary to exactly the numbers that a figure or table shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from gpuperf.core.axes import wording
from gpuperf.core.columns import PLOTTED
from gpuperf.core.errors import UsageError, unknown
from gpuperf.core.values import folded
from gpuperf.core.view import KEYS, View
from gpuperf.views.rows import (
    Row,
    arithmetic_note,
    axes_of,
    context_of,
    described,
    on_cpu,
    records,
    sizes_of,
    value_label,
    with_shapes,
)
from gpuperf.views.text import TIMES

RATIOS = ("speedup", "speedup_best")
MOST_SERIES = 6  # in a panel, beside the baseline


_MEASURE_LABELS = {
    "gflops": "Throughput (GFLOP/s)",
    "time_s": "Time (\u00b5s)",
    "speedup": f"Speed relative to the baseline ({TIMES})",
    "speedup_best": f"Speed relative to the vendor's best ({TIMES})",
    "error": "Relative error (Frobenius norm)",
    "roofline_share": "Share of the roofline",
}
# Of an operation's rows, those that only try something at a few points. Each group comes with the
# columns by which a view asks for it.
Extras = Callable[[pd.DataFrame], list[tuple[set[str], pd.Series]]]


@dataclass(frozen=True)
class Selection:
    """`points` has one row a mark: panel, series, x, y, y_low, y_high, ceiling and status,
    and then the columns of the summary. Its order is the order of drawing."""

    view: View
    points: pd.DataFrame
    x_label: str
    y_label: str
    series_keys: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    @property
    def numeric(self) -> bool:
        return bool(pd.api.types.is_numeric_dtype(self.points["x"]))

    @property
    def plotted(self) -> pd.DataFrame:
        return self.points[PLOTTED].assign(x_label=self.x_label, y_label=self.y_label)


def _matches(column: pd.Series, wanted: Sequence[str]) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        numbers = pd.to_numeric(pd.Series([text.replace("_", "") for text in wanted]), "coerce")
        return column.isin(numbers.dropna())

    def normal(value: object) -> str:
        return folded(value).replace("_x_", "x").replace(TIMES, "x")

    return column.map(normal).isin([normal(text) for text in wanted])


def _keeps(rows: pd.DataFrame, key: str, wanted: Sequence[str]) -> pd.Series:
    also = {"contender": ("family", "step"), "shape": ("size",)}.get(key, ())
    return pd.concat([_matches(rows[name], wanted) for name in (key, *also)], axis=1).any(axis=1)


def _rows_of(summary: pd.DataFrame, view: View) -> pd.DataFrame:
    rows = summary[summary["operation"] == view.operation].reset_index(drop=True)
    # A column that two operations share with unlike types has one type again.
    mixed = [name for name in axes_of(rows) + sizes_of(rows) if rows[name].dtype == object]
    return with_shapes(rows.assign(**{name: rows[name].infer_objects() for name in mixed}))


def filtered(summary: pd.DataFrame, view: View, extras: Extras) -> pd.DataFrame:
    """Extra points stay out, unless the view asks for them or has nothing else."""
    if (rows := _rows_of(summary, view)).empty:
        return rows
    groups = extras(rows)
    if view.x in axes_of(rows) and rows[view.x].notna().any():
        rows = rows.dropna(subset=view.x)
    for key, wanted in view.filter.items():
        rows = rows[_keeps(rows, key, wanted)]
    for keys, is_extra in groups:
        is_asked = keys & {view.x, *view.filter, *view.series, *view.panels}
        if not is_asked and not is_extra[rows.index].all():
            rows = rows[~is_extra[rows.index]]
    return rows


def _unused(summary: pd.DataFrame, view: View) -> tuple[str, ...]:
    """A warning for each filter value and label that names nothing in the results."""
    rows = _rows_of(summary, view)
    keys = dict.fromkeys([*KEYS, *sizes_of(rows), *axes_of(rows)])
    present = {key: [str(value) for value in rows[key].dropna().unique()] for key in keys}
    found = [
        unknown(key, text, present[key])
        for key, wanted in view.filter.items()
        for text in wanted
        if not _keeps(rows, key, [text]).any()
    ]
    names = [
        "x",
        "y",
        *(name for key in (view.x, *view.series, *context_of(rows)) for name in present[key]),
    ]
    names += [name for key in (*view.panels, "contender", "streams") for name in present[key]]
    names += [wording(key).spell(x) for key in axes_of(rows) for x in rows[key].dropna().unique()]
    known = {folded(name).removesuffix(".0") for name in names}
    found += [
        unknown("label", key, dict.fromkeys(names)) for key in view.labels if key not in known
    ]
    return tuple(f"{view.name}: {line}" for line in found)


def select(summary: pd.DataFrame, view: View, extras: Extras) -> Selection | None:
    """None if no row matches. A key that varies and has no role gets panels of its own."""
    rows = filtered(summary, view, extras)
    if rows.empty:
        return None
    x = "shape" if view.x == "size" and rows["size"].isna().any() else view.x

    def unplaced(keys: Sequence[str], placed: Sequence[str]) -> list[str]:
        """Those that vary among rows that agree in every placed key."""
        groups = rows.groupby(list(placed), dropna=False) if placed else None
        return [
            key
            for key in keys
            if key not in (x, *placed)
            and np.max((rows if groups is None else groups)[key].nunique(dropna=False)) > 1
        ]

    series = [
        key for key in view.series if key not in view.panels or "series" in view.model_fields_set
    ]
    series += unplaced(["contender", "streams"], [x, *series, *view.panels])
    panels = [*view.panels]
    panels += [key for key in unplaced(context_of(rows), []) if key not in (*series, *panels)]
    panels += unplaced(["shape"], [x, *series, *panels])
    panels = [key for key in panels if key not in series]

    streamed = set(rows.loc[rows["streams"] > 1, "contender"])
    keys, marks = series or ["contender"], []
    is_named = {"contender", "arithmetic"} & {x, *keys, *panels}
    for row in records(rows):
        note = "" if is_named else arithmetic_note(row)
        shown = [key for key in series if key != "streams" or row["contender"] in streamed]
        marks.append(
            {
                "panel": described(row, panels, view.labels),
                "series": (described(row, shown or keys, view.labels) or _other_name(row)) + note,
                "x": row[x] if _is_number(row[x]) else value_label(row, x, view.labels),
                **_measure(row, view.y),
            }
        )
    points = pd.concat([pd.DataFrame(marks), rows.reset_index(drop=True)], axis=1)
    points["panel"] = (on_cpu(points) + points["panel"]).str.removesuffix(", ")
    points = points.astype(dict.fromkeys(("y", "y_low", "y_high", "ceiling"), "float64"))
    x_label = view.labels.get("x", wording(x).title)
    y_label = view.labels.get("y", _y_label(view.y, rows))
    if (clash := points[points.duplicated(["panel", "series", "x"])]).size:
        where = ", ".join(filter(None, clash.iloc[0][["panel", "series"]]))
        raise UsageError(f"{view.name}: `labels` gives two things the one name {where!r}")
    return Selection(view, _split_crowded(points), x_label, y_label, tuple(keys))


def require(summary: pd.DataFrame, view: View, extras: Extras) -> Selection:
    if selection := select(summary, view, extras):
        return replace(selection, warnings=_unused(summary, view))
    rows = _rows_of(summary, view)
    present = (
        f"{key}: {', '.join(map(str, rows[key].dropna().unique()[:30]))}" for key in view.filter
    )
    has = "; ".join(present) if len(rows) else f"no {view.operation} row"
    raise UsageError(f"No row matches the figure or table {view.name!r}. The results have {has}")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _other_name(row: Row) -> str:
    """For a row that lacks the axis which tells the series apart."""
    return (
        described(row, [x for x in row["axis_names"].split(",") if wording(x).always_named])
        or "other"
    )


def _y_label(measure: str, rows: pd.DataFrame) -> str:
    baselines = rows["baseline"].dropna().unique()
    label = _MEASURE_LABELS[measure]
    return label.replace("the baseline", baselines[0]) if len(baselines) == 1 else label


def _measure(row: Row, measure: str) -> dict[str, Any]:
    time, low, high = (row[name] for name in ("time_s", "time_low_s", "time_high_s"))
    value, roof = row.get(measure), row["ceiling_gflops"]
    if value is None:
        return dict.fromkeys(("y", "y_low", "y_high", "ceiling"))
    if measure == "time_s":
        share = row["roofline_share"]
        found = 1e6 * time, 1e6 * low, 1e6 * high, share and 1e6 * time * share
    elif measure == "gflops":
        found = value, row["gflops_low"], row["gflops_high"], roof
    elif measure in RATIOS:
        found = value, row[f"{measure}_low"], row[f"{measure}_high"], None
    elif measure == "roofline_share":
        found = value, value * time / high, value * time / low, 1.0
    else:
        found = value, None, None, None
    return dict(zip(("y", "y_low", "y_high", "ceiling"), found, strict=True))


def _split_crowded(points: pd.DataFrame) -> pd.DataFrame:
    """Deal a panel's series evenly onto as many as they need, each with the baseline."""
    parts = []
    for title, panel in points.groupby("panel", sort=False):
        is_baseline = panel["contender"] == panel["baseline"]
        if panel.loc[is_baseline, "series"].nunique() != 1:
            is_baseline[:] = False
        others = panel.loc[~is_baseline, "series"].unique()
        if len(others) <= MOST_SERIES or panel["series"].equals(panel["x"]):
            parts.append(panel)
            continue
        for share in np.array_split(np.asarray(others), ceil(len(others) / MOST_SERIES)):
            name = ": ".join(filter(None, [str(title), f"{share[0]} to {share[-1]}"]))
            parts.append(panel[is_baseline | panel["series"].isin(share)].assign(panel=name))
    return pd.concat(parts, ignore_index=True)
