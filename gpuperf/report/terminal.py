"""An operation's table, cut down to what a terminal shows."""

from collections.abc import Iterator

import pandas as pd

from gpuperf.core.points import POINT_COLUMNS, Point
from gpuperf.operations.memory.definition import PHASES
from gpuperf.report.summary import FAULTS, Row, contender_name, records
from gpuperf.views.selection import contender_label
from gpuperf.views.text import rounded

WORDS = ("contender", "mode", "status", "path", "flags")
# A column, its heading and its scale.
_EXTRAS = [
    *((f"{phase}_s", f"{phase} ms", 1e3) for phase in PHASES),
    ("orthogonality", "orthogonality", 1),
    ("sustained_gflops", "sustained", 1),
    ("sustained_power_w", "W", 1),
    ("gflop_per_joule", "GFLOP/J", 1),
]


def blocks(table: pd.DataFrame) -> Iterator[tuple[str, list[dict[str, str]], list[str]]]:
    """For each point a title, its lines by heading, and the reasons that are no fault."""
    for _, point in table.groupby(POINT_COLUMNS, dropna=False, sort=False):
        rows = records(point)
        lines = [_line(row, bool(point["streams"].max() > 1)) for row in rows]
        filled = [heading for heading in lines[0] if any(line[heading] for line in lines)]
        label = Point(**{name: rows[0][name] for name in POINT_COLUMNS}).label
        notes = (
            f"{contender_name(row)}: {row['reason']}"
            for row in rows
            if row["reason"] and row["status"] not in FAULTS
        )
        yield (
            f"{label} on {rows[0]['device']}",
            [{heading: line[heading] for heading in filled} for line in lines],
            list(dict.fromkeys(notes)),
        )


def _line(row: Row, with_streams: bool) -> dict[str, str]:
    def number(*keys: str, scale: float = 1) -> str:
        return "" if row.get(keys[0]) is None else rounded(*(scale * row[key] for key in keys))

    return {
        "contender": contender_label(row),
        "streams": (str(row["streams"]) if with_streams else ""),
        "mode": f"{row['launch']}, {row['cache']}",
        "status": row["status"],
        "time us": number("time_s", "time_low_s", "time_high_s", scale=1e6),
        "GFLOP/s": number("gflops", "gflops_low", "gflops_high"),
        "speedup": number("speedup", "speedup_low", "speedup_high"),
        "error": number("error"),
        **{heading: number(key, scale=scale) for key, heading, scale in _EXTRAS},
        "path": row.get("path") or "",
        "passes": "" if row.get("passes") is None else str(row["passes"]),
        "flags": row["flags"],
    }
