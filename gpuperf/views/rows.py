"""Rows of the summary: which columns describe them, and the words for their values."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from gpuperf.core.axes import wording
from gpuperf.core.columns import STANDING_AXES
from gpuperf.core.precision import own_arithmetic
from gpuperf.core.values import folded
from gpuperf.views.text import TIMES, rounded

FAULTS = ("wrong", "failed")
OUTRUN = "outrun"  # the flag of a tuning variant that was dropped after a few samples


WORST_FIRST = (*FAULTS, "skipped", "unsupported", "ok")


Row = dict[str, Any]


def records(frame: pd.DataFrame) -> list[Row]:
    """With None for every kind of empty cell."""
    plain, names = frame.to_numpy(object, copy=True), list(frame.columns)
    plain[pd.isna(plain)] = None
    return [dict(zip(names, row, strict=True)) for row in plain]


def arithmetic_note(row: Row) -> str:
    """Other arithmetic is always named, so that it cannot pass for the dtype's own."""
    own = own_arithmetic(row["dtype"])
    return "" if row["arithmetic"] == own else f" ({row['arithmetic'].upper()})"


def contender_name(row: Row) -> str:
    return f"{row['contender']}{arithmetic_note(row)}"


def trusted(summary: pd.DataFrame) -> pd.DataFrame:
    """The measured rows of contenders that are wrong nowhere: only those make a headline."""
    is_wrong = summary["status"] == "wrong"
    ever = is_wrong.groupby([summary[key] for key in ("run", "operation", "contender")]).transform(
        "any"
    )
    return summary[(summary["status"] == "ok") & ~ever]


def _named(rows: pd.DataFrame, column: str) -> list[str]:
    return [*dict.fromkeys(name for names in rows[column].unique() for name in names.split(","))]


def sizes_of(rows: pd.DataFrame) -> list[str]:
    return _named(rows, "size_names")


def axes_of(rows: pd.DataFrame) -> list[str]:
    """The standing ones first, whose order is part of the names of macros."""
    sizes = sizes_of(rows)
    return [
        x for x in dict.fromkeys([*STANDING_AXES, *_named(rows, "axis_names")]) if x not in sizes
    ]


def context_of(rows: pd.DataFrame) -> list[str]:
    """Rows that differ in one of these are different experiments, and never share a line."""
    return ["run", *axes_of(rows), "launch", "cache"]


def point_of(rows: pd.DataFrame) -> list[str]:
    return ["operation", *sizes_of(rows), *axes_of(rows)]


def with_shapes(summary: pd.DataFrame) -> pd.DataFrame:
    """Adds `shape`, and `size` where all sides are equal."""
    rows = records(summary[["size_names", *sizes_of(summary)]])
    sides = [[int(row[name]) for name in row["size_names"].split(",")] for row in rows]
    return summary.assign(
        shape=[TIMES.join(map(str, each)) for each in sides],
        size=pd.array([each[0] if len(set(each)) == 1 else None for each in sides], "Int64"),
    )


def on_cpu(rows: pd.DataFrame) -> pd.Series:
    """What begins a panel's title, so that not even a bare figure passes for a GPU's."""
    return (rows["device_kind"] == "cpu").map({True: "CPU, ", False: ""})


def time_us(row: Row, prefix: str = "") -> str:
    return rounded(*(1e6 * row[f"{prefix}time{end}_s"] for end in ("", "_low", "_high")))


def value_label(row: Row, key: str, labels: dict[str, str]) -> str:
    if (value := row[key]) is None:
        return ""
    words = wording(key)
    plain = f"{value:g}" if isinstance(value, float) else str(value)
    chosen = labels.get(folded(plain), labels.get(folded(words.spell(value))))
    if key == "contender":
        default = contender_label(row)
        # The precision stays even in a label that the user chose.
        return default if chosen is None else chosen + arithmetic_note(row)
    if chosen is not None:
        return chosen
    if key == "streams":
        return f"{value} streams" if value > 1 else "1 stream"
    return words.words(value)


def contender_label(row: Row) -> str:
    return (f"{row['step']} " if row["step"] else "") + contender_name(row)


def described(row: Row, keys: Sequence[str], labels: dict[str, str] | None = None) -> str:
    return ", ".join(filter(None, (value_label(row, key, labels or {}) for key in keys)))


def flagged(rows: pd.DataFrame, flag: str) -> pd.Series:
    return rows["flags"].fillna("").map(lambda flags: flag in flags.split(",")).astype(bool)
