"""When one row counts as faster than another."""

from gpuperf.views.rows import Row

# Two contenders this close change places from one job to the next.
TIE = 0.02


def beats(row: Row, other: Row) -> bool:
    """By more than a tie, and with intervals that do not overlap. Both are of one mode."""
    apart = row["time_high_s"] < other["time_low_s"]
    return bool(apart and other["time_s"] > (1 + TIE) * row["time_s"])


def fastest(rows: list[Row]) -> Row:
    return min(rows, key=lambda row: row["time_s"])
