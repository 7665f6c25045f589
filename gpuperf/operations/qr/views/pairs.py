"""Which rows of the two QR operations are compared with each other."""

import pandas as pd

from gpuperf.core.precision import own_arithmetic
from gpuperf.views.ratios import beats, fastest, trusted
from gpuperf.views.rows import flagged, point_of, records, with_shapes

TITLES = {"qr": "QR with explicit Q", "geqrf": "QR in Householder form"}
# What the rows of one sweep over the condition number have in common.
SWEEP = ["run", "dtype", "batch", "shape", "launch", "cache"]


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


def comparable(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of contenders that are wrong nowhere, and of full precision."""
    sound = trusted(rows)
    is_own = sound["arithmetic"] == sound["dtype"].map(own_arithmetic)
    return sound[is_own & sound["speedup_best"].notna()]


def best_rival(point: pd.DataFrame) -> tuple[object, bool] | None:
    """The index of the fastest row that is not the vendor's, and whether it clearly wins."""
    is_vendors = point["origin"] == "vendor"
    if is_vendors.nunique() == 1:
        return None
    rivals = point[~is_vendors]
    wins = beats(fastest(records(rivals)), fastest(records(point[is_vendors])))
    return rivals["time_s"].idxmin(), wins


def by_condition(table: pd.DataFrame, least: int) -> pd.DataFrame:
    """Of an operation's table, every input at the shapes that have `least` condition numbers."""
    rows = with_shapes(table)
    measured = rows["condition"].where(rows["status"] == "ok")
    counts = measured.groupby([rows[key] for key in SWEEP], dropna=False).transform("nunique")
    return rows[counts >= least]
