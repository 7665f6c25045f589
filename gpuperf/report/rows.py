"""Rows of the summary: which columns describe them, and what their flags say."""

from collections.abc import Iterable, Sequence

import pandas as pd

from gpuperf.core.columns import COMMON_AXES, LAYOUT
from gpuperf.core.rows import FAULTS, UNMEASURED, Row, distinct

OUTRUN = "outrun"  # the flag of a tuning variant that was dropped after a few samples
WORST_FIRST = (*FAULTS, *UNMEASURED, "ok")
MOST_RUNS = 5  # that a figure tells apart, and that get findings


def records(frame: pd.DataFrame) -> list[Row]:
    """With None for every kind of empty cell."""
    plain, names = frame.to_numpy(object, copy=True), list(frame.columns)
    plain[pd.isna(plain)] = None
    return [dict(zip(names, row, strict=True)) for row in plain.tolist()]


def layouts(frame: pd.DataFrame) -> list[Row]:
    """Enough of a frame for the functions below."""
    return records(frame[[*LAYOUT]].drop_duplicates())


def _named(rows: Iterable[Row], column: str) -> list[str]:
    each = (name for names in distinct(rows, column) for name in names.split(","))
    return [*dict.fromkeys(filter(None, each))]


def sizes_of(rows: Sequence[Row]) -> list[str]:
    return _named(rows, "size_names")


def axes_of(rows: Sequence[Row]) -> list[str]:
    sizes, every = sizes_of(rows), dict.fromkeys([*COMMON_AXES, *_named(rows, "axis_names")])
    return [name for name in every if name not in sizes]


def context_of(rows: Sequence[Row]) -> list[str]:
    """Rows that differ in one of these never share a line."""
    return ["run", *axes_of(rows), "launch", "cache"]


def point_of(rows: Sequence[Row]) -> list[str]:
    return ["operation", *sizes_of(rows), *axes_of(rows)]


def varying(rows: Sequence[Row], keys: Iterable[str]) -> list[str]:
    return [key for key in keys if any(row.get(key) != rows[0].get(key) for row in rows)]


def flags_of(row: Row) -> list[str]:
    return [*filter(None, (row.get("flags") or "").split(","))]


def roofline_scope(row: Row) -> str:
    """To follow its share. Without a flop count, a small one need not mean a slow kernel."""
    return "" if row["flops"] or row["roofline_share"] is None else " of bandwidth"


def doubts(row: Row) -> list[str]:
    """Its flags, without the one that only explains its mode, which is stated beside it anyway."""
    return [flag for flag in flags_of(row) if flag != "not-queued"]
