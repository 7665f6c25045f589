"""Which rows belong to the sweep over sizes, and which only try something else at a few."""

import pandas as pd

from gpuperf.report.summary import FAULTS, QR_OPERATIONS

_SWEEP = ["run", "operation", "dtype", "batch"]
_MOST_COUNTS = 6  # of all dtypes together; each takes a panel for each mode


def extras(summary: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Which rows have a kind of input with fewer shapes than another kind, and which a shape
    that is not square, where all such shapes were also measured on those kinds.

    A sweep of condition numbers at one shape is such a kind. QR has no such shapes."""
    extra_kind, extra_shape = (pd.Series(False, summary.index) for _ in range(2))
    for _, rows in summary.groupby(_SWEEP, dropna=False):
        shape = rows.groupby([*"mnk"], dropna=False).ngroup()
        counts = shape.groupby(rows["input"]).transform("nunique")
        is_swept = rows["condition"].groupby(rows["input"]).transform("nunique") > 1
        extra_kind[rows.index] = is_extra = (counts < counts.max()) | (is_swept & (counts == 1))
        if rows["operation"].iloc[0] in QR_OPERATIONS:
            continue
        is_odd = rows[[*"mnk"]].nunique(axis=1) > 1
        if not is_odd.all() and shape[is_odd].isin(shape[is_extra]).all():
            extra_shape[rows.index] = is_odd
    return extra_kind, extra_shape


def extra_batches(summary: pd.DataFrame) -> pd.Series:
    """Which rows would crowd the figures by size. In a run with many batch counts, those of three
    or more that share their shapes, and have at most half as many as another count."""
    is_extra = pd.Series(False, summary.index)
    for _, run in summary.dropna(subset="batch").groupby(["run", "operation"]):
        if run.groupby(["dtype", "batch"]).ngroups <= _MOST_COUNTS:
            continue
        for _, rows in run.groupby("dtype"):
            shapes = rows.groupby([*"mnk"]).ngroup().groupby(rows["batch"]).apply(frozenset)
            sharing, reach = shapes.map([*shapes].count), shapes.map(len)
            swept = shapes.index[(sharing >= 3) & (2 * reach <= reach.max())]
            is_extra[rows.index] = rows["batch"].isin(swept).astype(bool)
    return is_extra


def by_size(summary: pd.DataFrame) -> pd.DataFrame:
    extra_kind, extra_shape = extras(summary)
    return summary[~(extra_kind | extra_shape)]


def by_input(summary: pd.DataFrame) -> pd.DataFrame:
    """At each shape that was measured on another input than normal, the contenders that were."""
    keys = [summary[key] for key in (*_SWEEP, "m", "n", "k", "contender")]
    is_other = (summary["input"] != "normal") & summary["status"].isin(["ok", *FAULTS])
    return summary[is_other.groupby(keys, dropna=False).transform("any")]
