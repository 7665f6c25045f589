"""An operation's table, cut down to what a terminal shows."""

from collections.abc import Iterator

import pandas as pd

from gpuperf.core.points import Point
from gpuperf.views.base import Views
from gpuperf.views.names import contender_label, contender_name
from gpuperf.views.rows import FAULTS, Row, point_of, records
from gpuperf.views.text import rounded

WORDS = ("contender", "mode", "status", "path", "best vendor", "flags")
_SUSTAINED = (
    ("sustained_gflops", "sustained", 1),
    ("sustained_power_w", "W", 1),
    ("gflop_per_joule", "GFLOP/J", 1),
)


def blocks(
    table: pd.DataFrame, views: Views
) -> Iterator[tuple[str, list[dict[str, str]], list[str]]]:
    """For each point a title, its lines by heading, and the reasons that are no fault."""
    for _, point in table.groupby(point_of(table), dropna=False, sort=False):
        rows, with_streams = records(point), bool(point["streams"].max() > 1)
        with_best = any(row["best_vendor"] not in (None, row["baseline"]) for row in rows)
        lines = [_line(row, views, with_streams, with_best) for row in rows]
        filled = [heading for heading in lines[0] if any(line[heading] for line in lines)]
        label = Point.of_row(rows[0]).label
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


def _line(row: Row, views: Views, with_streams: bool, with_best: bool) -> dict[str, str]:
    def number(*keys: str, scale: float = 1) -> str:
        return "" if row.get(keys[0]) is None else rounded(*(scale * row[key] for key in keys))

    def extra(key: str, scale: float | None) -> str:
        if row.get(key) is None or (scale and isinstance(row[key], float)):
            return number(key, scale=scale or 1)
        return str(row[key])

    return {
        "contender": contender_label(row),
        "streams": (str(row["streams"]) if with_streams else ""),
        "mode": f"{row['launch']}, {row['cache']}",
        "status": row["status"],
        "time us": number("time_s", "time_low_s", "time_high_s", scale=1e6),
        "GFLOP/s": number("gflops", "gflops_low", "gflops_high"),
        "speedup": number("speedup", "speedup_low", "speedup_high"),
        "over best": number("speedup_best", "speedup_best_low", "speedup_best_high") * with_best,
        "best vendor": (row["best_vendor"] or "") * with_best,
        "error": number("error"),
        **{heading: extra(key, scale) for key, heading, scale in (*views.shown, *_SUSTAINED)},
        "flags": row["flags"],
    }
