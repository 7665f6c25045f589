"""An operation's table, cut down to what a terminal shows."""

from collections.abc import Iterator

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpuperf.core.points import Point
from gpuperf.core.presentation import Presentation
from gpuperf.core.rows import FAULTS, Row
from gpuperf.report.names import contender_name
from gpuperf.report.rows import layouts, point_of, records, roofline_scope
from gpuperf.report.text import rounded

_WORDS = (
    "problem",
    "dtype",
    "contender",
    "kernel",
    "mode",
    "status",
    "path",
    "best vendor",
    "occupancy",
    "compiler",
    "arch",
    "flags",
)
_VERDICT = ("contender", "mode", "status", "speedup", "over best", "best vendor", "flags")
_MOST_VARIANTS = 20
_SUSTAINED = (
    ("sustained_gflops", "sustained", 1),
    ("sustained_power_w", "W", 1),
    ("gflop_per_joule", "GFLOP/J", 1),
)


def blocks(
    table: pd.DataFrame, shown: Presentation
) -> Iterator[tuple[str, list[dict[str, str]], list[str]]]:
    """For each point a title, its lines by heading, and the reasons that are no fault."""
    for _, point in table.groupby(point_of(layouts(table)), dropna=False, sort=False):
        rows, with_streams = records(point), bool(point["streams"].max() > 1)
        rows, winners = _ranked(rows)
        with_best = any(row["best_vendor"] not in (None, row["baseline"]) for row in rows)
        lines = [_line(row, shown, with_streams, with_best) for row in rows]
        label = Point.of_row(rows[0]).label
        notes = (
            f"{contender_name(row)}: {row['reason']}"
            for row in rows
            if row["reason"] and row["status"] not in FAULTS
        )
        yield (
            f"{label} on {rows[0]['device']}",
            lines,
            [*dict.fromkeys(notes), *winners],
        )


def by_problem(table: pd.DataFrame) -> list[dict[str, str]]:
    """Of a folder of problems: a line for each of the user's rows, or else for every row."""
    rows = records(table)
    return [
        {"problem": row["problem"], "dtype": row["dtype"]} | {key: line[key] for key in _VERDICT}
        for row in [row for row in rows if row["origin"] == "user"] or rows
        for line in [_line(row, Presentation(), with_streams=False, with_best=True)]
    ]


def print_lines(lines: list[dict[str, str]]) -> None:
    """Without the columns that no line fills."""
    filled = [heading for heading in lines[0] if any(line[heading] for line in lines)]
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in filled:
        shown.add_column(heading, justify="left" if heading in _WORDS else "right")
    for line in lines:
        shown.add_row(*(Text(line[heading]) for heading in filled))
    # Never narrower than the table, which Rich would otherwise cut short.
    Console(width=1000).print(shown)


def rank(row: Row) -> tuple[bool, bool, float]:
    return row["status"] != "ok", "outrun" in (row["flags"] or "").split(","), row["time_s"] or 0


def _ranked(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """Each family's variants from the fastest down, and a line that names its winner."""
    groups: dict[tuple[object, ...], list[Row]] = {}
    for place, row in enumerate(rows):
        key = (row["family"], row["launch"], row["cache"]) if row["family"] else (place,)
        groups.setdefault(key, []).append(row)
    shown, notes = [], []
    for variants in groups.values():
        variants.sort(key=rank)
        shown += variants[:_MOST_VARIANTS]
        if len(variants) > 1 and (best := variants[0])["status"] == "ok":
            more = f" The first {_MOST_VARIANTS} are shown; --format csv has all."
            notes.append(
                f"Winner of {len(variants)} variants ({best['launch']}, {best['cache']}): "
                f"{best['contender']}.{more * (len(variants) > _MOST_VARIANTS)}"
            )
    return shown, notes


def resources(row: Row) -> dict[str, str]:
    def whole(key: str) -> str:
        return "" if row.get(key) is None else f"{row[key]:.0f}"

    occupancy = row.get("occupancy")
    return {
        **{key: whole(key) for key in ("registers", "spill_bytes", "shared_bytes")},
        "occupancy": "" if occupancy is None else f"{occupancy:.0%} ({row['occupancy_limit']})",
    }


def _line(row: Row, shown: Presentation, with_streams: bool, with_best: bool) -> dict[str, str]:
    def number(*keys: str, scale: float = 1) -> str:
        return "" if row.get(keys[0]) is None else rounded(*(scale * row[key] for key in keys))

    def extra(key: str, scale: float | None) -> str:
        if row.get(key) is None or (scale and isinstance(row[key], float)):
            return number(key, scale=scale or 1)
        return str(row[key])

    share = row["roofline_share"]
    return {
        "contender": contender_name(row, with_step=True),
        "streams": (str(row["streams"]) if with_streams else ""),
        "mode": f"{row['launch']}, {row['cache']}",
        "status": row["status"],
        "time us": number("time_s", "time_low_s", "time_high_s", scale=1e6),
        "GFLOP/s": number("gflops", "gflops_low", "gflops_high"),
        "speedup": number("speedup", "speedup_low", "speedup_high"),
        "over best": number("speedup_best", "speedup_best_low", "speedup_best_high") * with_best,
        "best vendor": (row["best_vendor"] or "") * with_best,
        "error": number("error"),
        **{heading: extra(key, scale) for key, heading, scale in (*shown.shown, *_SUSTAINED)},
        "roofline": "" if share is None else f"{share:.0%}{roofline_scope(row)}",
        **resources(row),
        "flags": row["flags"],
    }
