"""From a view and the summary to exactly the numbers that a figure or table shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from gpuperf.core.errors import UsageError, unknown
from gpuperf.core.values import folded
from gpuperf.report.settings import KEYS, View
from gpuperf.report.summary import Row, arithmetic_note, contender_name, records
from gpuperf.views import coverage
from gpuperf.views.text import TIMES, power

PLOTTED = ["panel", "series", "x", "y", "y_low", "y_high", "ceiling", "status"]
MOST_SERIES = 6  # in a panel, beside the baseline
# Rows that differ in one of these are different experiments, and never share a line.
CONTEXT = [
    *("run", "dtype", "batch", "trans", "alpha", "beta", "input", "condition", "launch", "cache")
]
_NAMED_IN_LABELS = ("m", "n", "k", "size", "batch", "alpha", "beta", "condition", "trans")
_AXIS_LABELS = {
    "size": "Matrix size N",
    "shape": "Shape",
    "batch": "Matrices in the batch",
    "condition": "Condition number",
    "gflops": "Throughput (GFLOP/s)",
    "time_s": "Time (\u00b5s)",
    "speedup": f"Speed relative to the baseline ({TIMES})",
    "error": "Relative error (Frobenius norm)",
    "roofline_share": "Share of the roofline",
}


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


def with_shapes(summary: pd.DataFrame) -> pd.DataFrame:
    """Adds `shape`, and `size` where all sides are equal."""
    sides = [[side for side in map(row.get, "mnk") if side] for row in records(summary[[*"mnk"]])]
    return summary.assign(
        shape=[TIMES.join(map(str, each)) for each in sides],
        size=pd.array([each[0] if len(set(each)) == 1 else None for each in sides], "Int64"),
    )


def on_cpu(rows: pd.DataFrame) -> pd.Series:
    """What begins a panel's title, so that not even a bare figure passes for a GPU's."""
    return rows["device"].str.startswith("CPU").map({True: "CPU, ", False: ""})


def contender_label(row: Row) -> str:
    return (f"{row['step']} " if row["step"] else "") + contender_name(row)


def value_label(row: Row, key: str, labels: dict[str, str]) -> str:
    if (value := row[key]) is None and key == "condition":
        return ""
    plain = f"{value:g}" if isinstance(value, float) else str(value)
    chosen = labels.get(folded(plain))
    if key == "condition":
        return chosen or labels.get(power(value), f"condition {power(value)}")
    if key == "contender":
        default = contender_label(row)
        # The precision stays even in a label that the user chose.
        return default if chosen is None else chosen + default.partition(value)[2]
    if chosen is not None:
        return chosen
    if key == "streams":
        return f"{value} streams" if value > 1 else "1 stream"
    if key in ("cache", "input"):
        return f"{value} {key}"
    return f"{key} {plain}" if key in _NAMED_IN_LABELS else plain


def described(row: Row, keys: Sequence[str], labels: dict[str, str] | None = None) -> str:
    return ", ".join(filter(None, (value_label(row, key, labels or {}) for key in keys)))


def _matches(column: pd.Series, wanted: Sequence[str]) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        numbers = pd.to_numeric(pd.Series([text.replace("_", "") for text in wanted]), "coerce")
        return column.isin(numbers.dropna())

    def normal(value: object) -> str:
        return folded(value).replace("_x_", "x").replace(TIMES, "x")

    return column.map(normal).isin([normal(text) for text in wanted])


def _keeps(rows: pd.DataFrame, key: str, wanted: Sequence[str]) -> pd.Series:
    also = {"contender": ("family", "step"), "shape": ("size",)}.get(key, ())
    return pd.concat([_matches(rows[name], wanted) for name in (key, *also)], axis=1).any(axis=1)


def filtered(summary: pd.DataFrame, view: View) -> pd.DataFrame:
    """Points that only try other inputs stay out, unless the view asks or has nothing else."""
    rows = with_shapes(summary[summary["operation"] == view.operation]).reset_index(drop=True)
    extras = zip(({"input", "condition"}, {"shape", *"mnk"}), coverage.extras(rows), strict=True)
    if view.x == "condition" and rows["condition"].notna().any():
        rows = rows.dropna(subset="condition")
    for key, wanted in view.filter.items():
        rows = rows[_keeps(rows, key, wanted)]
    for keys, is_extra in extras:
        is_asked = keys & {view.x, *view.filter, *view.series, *view.panels}
        if not is_asked and not is_extra[rows.index].all():
            rows = rows[~is_extra[rows.index]]
    return rows


def _unused(summary: pd.DataFrame, view: View) -> tuple[str, ...]:
    """A warning for each filter value and label that names nothing in the results."""
    rows = with_shapes(summary[summary["operation"] == view.operation])
    present = {key: [str(value) for value in rows[key].dropna().unique()] for key in KEYS}
    found = [
        unknown(key, text, present[key])
        for key, wanted in view.filter.items()
        for text in wanted
        if not _keeps(rows, key, [text]).any()
    ]
    names = ["x", "y", *(name for key in (view.x, *view.series, *CONTEXT) for name in present[key])]
    names += [name for key in (*view.panels, "contender", "streams") for name in present[key]]
    names += map(power, rows["condition"].dropna().unique())
    known = {folded(name).removesuffix(".0") for name in names}
    found += [
        unknown("label", key, dict.fromkeys(names)) for key in view.labels if key not in known
    ]
    return tuple(f"{view.name}: {line}" for line in found)


def select(summary: pd.DataFrame, view: View) -> Selection | None:
    """None if no row matches. A key that varies and has no role gets panels of its own."""
    rows = filtered(summary, view)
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
    panels += [key for key in unplaced(CONTEXT, []) if key not in (*series, *panels)]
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
                "series": (described(row, shown or keys, view.labels) or f"{row['input']} input")
                + note,
                "x": row[x] if _is_number(row[x]) else value_label(row, x, view.labels),
                **_measure(row, view.y),
            }
        )
    points = pd.concat([pd.DataFrame(marks), rows.reset_index(drop=True)], axis=1)
    points["panel"] = (on_cpu(points) + points["panel"]).str.removesuffix(", ")
    points = points.astype(dict.fromkeys(("y", "y_low", "y_high", "ceiling"), "float64"))
    x_label = view.labels.get("x", _AXIS_LABELS.get(x, x.upper() if len(x) == 1 else x.title()))
    y_label = view.labels.get("y", _y_label(view.y, rows))
    if (clash := points[points.duplicated(["panel", "series", "x"])]).size:
        where = ", ".join(filter(None, clash.iloc[0][["panel", "series"]]))
        raise UsageError(f"{view.name}: `labels` gives two things the one name {where!r}")
    return Selection(view, _split_crowded(points), x_label, y_label, tuple(keys))


def require(summary: pd.DataFrame, view: View) -> Selection:
    if selection := select(summary, view):
        return replace(selection, warnings=_unused(summary, view))
    rows = with_shapes(summary[summary["operation"] == view.operation])
    present = [
        f"{key}: {', '.join(map(str, rows[key].dropna().unique()[:30]))}" for key in view.filter
    ]
    has = "; ".join(present) if len(rows) else f"no {view.operation} row"
    raise UsageError(f"No row matches the figure or table {view.name!r}. The results have {has}")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _y_label(measure: str, rows: pd.DataFrame) -> str:
    baselines = rows["baseline"].dropna().unique()
    label = _AXIS_LABELS[measure]
    return label.replace("the baseline", baselines[0]) if len(baselines) == 1 else label


def _measure(row: Row, measure: str) -> dict[str, Any]:
    time, low, high = (row[name] for name in ("time_s", "time_low_s", "time_high_s"))
    value, roof = row[measure], row["ceiling_gflops"]
    if value is None:
        return dict.fromkeys(("y", "y_low", "y_high", "ceiling"))
    if measure == "time_s":
        found = 1e6 * time, 1e6 * low, 1e6 * high, roof and row["flops"] / roof / 1e3
    elif measure == "gflops":
        found = value, row["gflops_low"], row["gflops_high"], roof
    elif measure == "speedup":
        found = value, row["speedup_low"], row["speedup_high"], None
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
