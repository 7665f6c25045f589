"""Which rows belong to the sweep over sizes, and which only try something else at a few."""

import pandas as pd

from gpuperf.views.rows import with_shapes


def at_few_shapes(
    rows: pd.DataFrame, sweep: list[str], kind: str, level: str | None = None
) -> pd.Series:
    """Which rows have a value of `kind` with fewer shapes than another value in their `sweep`.

    So has one at a single shape where `level` is swept instead.
    """
    is_extra, shapes = pd.Series(False, rows.index), with_shapes(rows)["shape"]
    for _, part in rows.groupby(sweep, dropna=False):
        counts = shapes[part.index].groupby(part[kind]).transform("nunique")
        levels = part[level or kind].groupby(part[kind]).transform("nunique")
        is_extra[part.index] = (counts < counts.max()) | ((counts == 1) & (levels > 1))
    return is_extra
