"""What the two QR operations found: speed by shape, and path and speed by condition number."""

from collections.abc import Sequence
from itertools import groupby
from math import inf

import pandas as pd

from gpuperf.core.values import power
from gpuperf.operations.qr.views import pairs
from gpuperf.views import ratios
from gpuperf.views.names import best_vendor_name, contender_label, operation_name, value_label
from gpuperf.views.ratios import beats, trusted
from gpuperf.views.rows import Row, context_of, flagged, records, with_shapes
from gpuperf.views.sentences import Finding, Parts, capitals, experiments, number, span, word
from gpuperf.views.text import TIMES, listing, rounded


def find(summary: pd.DataFrame, by_size: pd.DataFrame, runs: list[str]) -> list[Finding]:
    """Of one operation. Nothing is said of the paths unless `summary` is its own table."""
    tried, sound = with_shapes(by_size), with_shapes(trusted(summary))
    rows = sound[sound.index.isin(tried.index)]
    is_added = pairs.added_baselines(summary)[rows.index]
    is_ours = rows["origin"] == "gpuperf"
    named = ["launch"] if rows["launch"].nunique() > 1 else []
    found = []
    # Apart, so that gpuperf's contender and its eager pair never rename the others' macros.
    for part, tag in ((~is_ours & ~is_added, ""), (is_added, "EagerPair"), (is_ours, "")):
        for one in experiments(rows[part], runs, named=named):
            found += one.findings(_rates(one.rows, one.first, tag))
    for one in experiments(_in_contested_modes(rows), runs, named=("dtype", "launch")):
        found += one.findings(_speed_by_shape(one.rows, one.first, tried))
    if "path" in summary:
        swept = pairs.by_condition(_in_contested_modes(sound), least=1)
        hard = with_shapes(summary[summary["input"] != "normal"])
        for one in experiments(swept, runs, pairs.SWEEP, named=("dtype", "shape", "launch")):
            found += one.findings(_by_condition(one.rows, one.first, hard))
    return found


def _in_contested_modes(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["launch"].isin(rows.loc[rows["contender"] != rows["baseline"], "launch"])]


def _rates(rows: pd.DataFrame, first: Row, tag: str) -> Parts:
    what = "QR" if first["operation"] == "geqrf" else "Explicit QR"
    for _, own in rows.groupby("contender", sort=False):
        slowest, *_, fastest = records(own.sort_values("gflops").iloc[[0, -1]])
        values = {"Name": contender_label(fastest), "Dtype": value_label(first, "dtype")}
        for end, row in {"Low": slowest, "High": fastest}.items():
            values |= {f"{end}Gflops": number(row, "gflops"), f"{end}Shape": row["shape"]}
        lowest = ", and its lowest is {LowGflops} at {LowShape}" if len(own) > 1 else ""
        # A baseline's eager rows can fall into two parts, each with its own sentence.
        scope = ", at the shapes where it was also queued" if tag else ""
        if fastest["origin"] == "vendor" and flagged(own, "not-queued").all():
            scope = ", at the shapes where it cannot be queued"
        yield (
            first["operation"].title()
            + (tag if fastest["origin"] == "vendor" else word("name", fastest["contender"])),
            what
            + " of {Dtype} data{context}"
            + scope
            + ": {Name} reaches {HighGflops} GFLOP/s at {HighShape}"
            + f"{lowest}.",
            values,
        )


def _factor(row: Row) -> str:
    return ratios.of_row(row) + TIMES


def _point(row: Row) -> tuple[object, ...]:
    return row["shape"], row["input"], row["condition"]


def _pairs(rows: pd.DataFrame) -> list[list[tuple[Row, Row]]]:
    """For each rival its rows, each with the vendor's best of the same point."""
    baselines, rivals = {}, dict[str, list[Row]]()
    for row in records(rows[rows["speedup_best"].notna()]):
        row["point"] = _point(row)
        if row["contender"] == row["best_vendor"]:
            baselines[row["point"]] = row
        if row["origin"] != "vendor":
            rivals.setdefault(row["contender"], []).append(row)
    both = (
        [(row, baselines[row["point"]]) for row in own if row["point"] in baselines]
        for own in rivals.values()
    )
    return [own for own in both if own]


def _missing(own: list[Row], tried: pd.DataFrame, keys: Sequence[str]) -> list[Row]:
    """A rival's rows at the other points of its sweep, each with `why` it is not among `own`.

    Of any mode: a row that was never timed keeps the mode that was asked for."""
    like, compared, found = own[0], set(map(_point, own)), {}
    rows = records(tried[tried["contender"] == like["contender"]])
    for row in rows:
        is_alike = all(row[key] == like[key] for key in keys if key != "launch")
        in_mode = row["launch"] == like["launch"]
        if is_alike and _point(row) not in compared and (in_mode or _point(row) not in found):
            why = "no baseline" if in_mode else f"timed {row['launch']}"
            found[_point(row)] = row | {"why": why if row["status"] == "ok" else row["status"]}
    return [*found.values()]


def _speed_by_shape(rows: pd.DataFrame, first: Row, tried: pd.DataFrame) -> Parts:
    for both in _pairs(rows):
        own = [row for row, _ in both]
        tall = [row for row in own if row["m"] > row["n"]]
        ranked = sorted(tall or own, key=lambda row: row["speedup_best"])
        values = {"Name": contender_label(own[0]), "Baseline": best_vendor_name(own)}
        values |= {"Least": ratios.of_row(ranked[0]), "LeastShape": ranked[0]["shape"]}
        values["Operation"] = operation_name(first)
        template = "{Operation}{context}: {Name} has "
        if len(ranked) == 1:
            template += f"{{Least}}{TIMES} the speed of {{Baseline}} at {{LeastShape}}."
        else:
            values |= {"Most": ratios.of_row(ranked[-1]), "MostShape": ranked[-1]["shape"]}
            values["Mean"] = ratios.mean(ranked)
            values["Count"] = str(len(ranked))
            template += (
                f"{{Mean}}{TIMES} the speed of {{Baseline}} as a geometric mean over {{Count}} "
                f"{'tall ' if tall else ''}shapes; the least is {{Least}}{TIMES} at "
                f"{{LeastShape}}, and the most {{Most}}{TIMES} at {{MostShape}}."
            )
        missing = _missing(own, tried, context_of(rows))
        if lost := [row for row, baseline in both if not beats(row, baseline)]:
            values["Lost"] = listing([f"{row['shape']} ({_factor(row)})" for row in lost])
            template += " The baseline is as fast or faster at {Lost}."
        elif len(own) > 1 and not missing:
            template += " It is the faster at every shape."
        if missing:
            values["Missing"] = listing([f"{row['shape']} ({row['why']})" for row in missing])
            template += " There is no comparison at {Missing}."
        topic = first["operation"].title() + word("name", own[0]["contender"]) + "Speed"
        yield topic, template, values


def _where(rows: list[Row]) -> str:
    if rows[0]["condition"] is None:
        return f"on {rows[0]['input']} input"
    return "at condition " + span([power(row["condition"]) for row in rows])


def _by_condition(rows: pd.DataFrame, first: Row, tried: pd.DataFrame) -> Parts:
    """A clause for each unbroken stretch of condition numbers on one path, and each other input."""
    rows = rows[rows["input"] != "normal"].sort_values("condition", kind="stable")
    for both in _pairs(rows):
        own = [row for row, _ in both]
        values = {"Name": contender_label(own[0]), "Baseline": best_vendor_name(own)}
        clauses: list[str] = []
        gaps = []
        line = sorted(
            own + _missing(own, tried, pairs.SWEEP), key=lambda row: row["condition"] or inf
        )
        for (kind, path, why), alike in groupby(
            line, lambda row: (row["input"], row.get("path"), row.get("why"))
        ):
            stretch = list(alike)
            if why:
                gaps.append(f"{_where(stretch)} ({why})")
                continue
            key = word("input", kind) + word("path", path or "")
            key += capitals(len(clauses)) if key in values else ""
            values[key] = span([*map(_factor, sorted(stretch, key=lambda x: x["speedup_best"]))])
            values[f"{key}Where"] = _where(stretch)
            clauses.append(f"{{{key}}} {{{key}Where}}" + (f" ({path} path)" if path else ""))
        values["Operation"] = operation_name(first)
        template = "{Operation}{context}: against {Baseline}, the speed of {Name} is "
        template += f"{listing(clauses)}."
        if gaps:
            values["Missing"] = listing(gaps)
            template += " There is no comparison {Missing}."
        if known := [pair for pair in both if None not in (x["orthogonality"] for x in pair)]:
            worst, baseline = max(known, key=lambda pair: pair[0]["orthogonality"])
            values |= {"Loss": rounded(worst["orthogonality"]), "LossWhere": _where([worst])}
            values["LossBaseline"] = rounded(baseline["orthogonality"])
            template += (
                " Its largest loss of orthogonality is {Loss}, {LossWhere}, where the baseline's "
                "is {LossBaseline}."
            )
        topic = first["operation"].title() + word("name", own[0]["contender"]) + "Hard"
        yield topic, template, values
