"""Which rows of the two QR operations are compared with each other."""

import pandas as pd

from gpuperf.core.precision import own_arithmetic
from gpuperf.views.ranking import beats, fastest
from gpuperf.views.rows import Row, flagged, point_of, records, trusted, with_shapes

TITLES = {"qr": "QR with explicit Q", "geqrf": "QR in Householder form"}
# What the rows of one sweep over the condition number have in common.
SWEEP = ["run", "dtype", "shape", "launch", "cache"]


def _anywhere_at_point(rows: pd.DataFrame, holds: pd.Series, *more: str) -> pd.Series:
    keys = [rows[key] for key in ("run", *point_of(rows), "cache", *more)]
    return holds.groupby(keys, dropna=False).transform("any")


def added_baselines(rows: pd.DataFrame) -> pd.Series:
    """Which are a baseline's eager rows that exist only because gpuperf's contender waits for the
    host. Without that contender, the same config has all the other rows."""
    is_ours, is_baseline = rows["origin"] == "gpuperf", rows["contender"] == rows["baseline"]
    moved = flagged(rows, "not-queued")
    # A contender that fails after its move has no flag, so the baseline's own mark counts too.
    is_partner = rows["partner"] & _anywhere_at_point(
        rows, is_ours & (rows["status"] != "unsupported")
    )
    is_partner |= _anywhere_at_point(rows, is_ours & moved)
    is_needed = _anywhere_at_point(rows, ~is_ours & moved)
    return is_baseline & (rows["launch"] == "eager") & is_partner & ~is_needed


def paired(rows: pd.DataFrame) -> pd.DataFrame:
    """Without a mode that the baseline has to itself, because gpuperf's contender went eager."""
    contested = _anywhere_at_point(rows, rows["contender"] != rows["baseline"], "launch")
    is_added = added_baselines(rows)
    return rows[~(_anywhere_at_point(rows, is_added) & ~is_added & ~contested)]


def comparable(rows: pd.DataFrame) -> set[tuple[str, str, str]]:
    """The run, dtype and name of each contender that is wrong nowhere, and of full precision."""
    return {
        (row["run"], row["dtype"], row["contender"])
        for row in records(trusted(rows))
        if row["arithmetic"] == own_arithmetic(row["dtype"])
    }


def best_rival(point: pd.DataFrame, among: set[tuple[str, str, str]]) -> tuple[Row, bool] | None:
    """The fastest `comparable` contender beside the baseline, and whether it clearly beats that."""
    rows = records(point[point["speedup"].notna()])
    rows = [row for row in rows if (row["run"], row["dtype"], row["contender"]) in among]
    baselines = [row for row in rows if row["contender"] == row["baseline"]]
    rivals = [row for row in rows if row["contender"] != row["baseline"]]
    if not (baselines and rivals):
        return None
    return fastest(rivals), beats(fastest(rivals), baselines[0])


def by_condition(table: pd.DataFrame, least: int) -> pd.DataFrame:
    """Of an operation's table, every input at the shapes that have `least` condition numbers."""
    rows = with_shapes(table)
    measured = rows["condition"].where(rows["status"] == "ok")
    counts = measured.groupby([rows[key] for key in SWEEP]).transform("nunique")
    return rows[counts >= least]
