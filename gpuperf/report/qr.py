"""Which rows of the two QR operations are compared with each other."""

import pandas as pd

from gpuperf.points import POINT_COLUMNS
from gpuperf.report.ranking import beats, fastest
from gpuperf.report.summary import QR_OPERATIONS, Row, records
from gpuperf.report.views import with_shapes

TITLES = {"qr": "QR with explicit Q", "geqrf": "QR in Householder form"}
# What the rows of one sweep over the condition number have in common.
SWEEP = ["run", "dtype", "shape", "launch", "cache"]


def paired(summary: pd.DataFrame) -> pd.DataFrame:
    """Without a mode that QR's baseline has to itself, because its rivals had to be timed eager."""
    rows = summary[summary["operation"].isin(QR_OPERATIONS)]
    point = rows.groupby(["run", *POINT_COLUMNS, "cache"], dropna=False).ngroup()
    is_rival = rows["contender"] != rows["baseline"]
    moved = is_rival & rows["flags"].str.contains("not-queued", na=False)
    contested = is_rival.groupby([point, rows["launch"]]).transform("any")
    return summary.drop(rows.index[moved.groupby(point).transform("any") & ~contested])


def best_rival(point: pd.DataFrame) -> tuple[Row, bool] | None:
    """The fastest contender beside the baseline, and whether it is clearly the faster of them."""
    rows = records(point[point["speedup"].notna()])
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
