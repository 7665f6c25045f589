"""Which rows belong to the sweep over sizes, and which only try other inputs at a few shapes."""

import pandas as pd

from gpuperf.report.summary import FAULTS

_SWEEP = ["run", "operation", "dtype", "batch"]


def extras(summary: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Which rows have a kind of input with fewer shapes than another kind, and which a shape
    that is not square, where all such shapes were also measured on those kinds."""
    extra_kind, extra_shape = (pd.Series(False, summary.index) for _ in range(2))
    for _, rows in summary.groupby(_SWEEP, dropna=False):
        shape = rows.groupby([*"mnk"], dropna=False).ngroup()
        counts = shape.groupby(rows["input"]).transform("nunique")
        extra_kind[rows.index] = is_extra = counts < counts.max()
        is_odd = rows[[*"mnk"]].nunique(axis=1) > 1
        if not is_odd.all() and shape[is_odd].isin(shape[is_extra]).all():
            extra_shape[rows.index] = is_odd
    return extra_kind, extra_shape


def by_size(summary: pd.DataFrame) -> pd.DataFrame:
    extra_kind, extra_shape = extras(summary)
    return summary[~(extra_kind | extra_shape)]


def by_input(summary: pd.DataFrame) -> pd.DataFrame:
    """At each shape that was measured on another input than normal, the contenders that were."""
    keys = [summary[key] for key in (*_SWEEP, "m", "n", "k", "contender")]
    is_other = (summary["input"] != "normal") & summary["status"].isin(["ok", *FAULTS])
    return summary[is_other.groupby(keys, dropna=False).transform("any")]
