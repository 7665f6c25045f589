"""What the two QR operations found: speed by shape, and path and speed by condition number."""

from itertools import groupby
from statistics import geometric_mean

import pandas as pd

from gpuperf.report import qr
from gpuperf.report.ranking import beats
from gpuperf.report.sentences import Finding, Parts, capitals, experiments, number, span, word
from gpuperf.report.summary import Row, records, trusted
from gpuperf.report.text import TIMES, factor, listing, power, rounded
from gpuperf.report.views import contender_label


def find(by_shape: pd.DataFrame, table: pd.DataFrame | None, runs: list[str]) -> list[Finding]:
    """Of one operation. `table` is its own, with the paths."""
    found = []
    for one in experiments(by_shape, runs):
        found += one.findings(_rates(one.rows, one.first))
    for one in experiments(by_shape, runs, named=("dtype", "launch")):
        found += one.findings(_speed_by_shape(one.rows, one.first))
    if table is not None:
        swept = qr.by_condition(trusted(qr.paired(table)), least=1)
        for one in experiments(swept, runs, qr.SWEEP, named=("dtype", "shape", "launch")):
            found += one.findings(_by_condition(one.rows, one.first))
    return found


def _rates(rows: pd.DataFrame, first: Row) -> Parts:
    what = "QR" if first["operation"] == "geqrf" else "Explicit QR"
    for _, own in rows.groupby("contender", sort=False):
        slowest, *_, fastest = records(own.sort_values("gflops").iloc[[0, -1]])
        values = {"Name": contender_label(fastest), "Dtype": first["dtype"]}
        for end, row in {"Low": slowest, "High": fastest}.items():
            values |= {f"{end}Gflops": number(row, "gflops"), f"{end}Shape": row["shape"]}
        lowest = ", and its lowest is {LowGflops} at {LowShape}" if len(own) > 1 else ""
        yield (
            first["operation"].title()
            + ("" if fastest["origin"] == "vendor" else word("name", fastest["contender"])),
            what
            + " of {Dtype} data{context}: {Name} reaches {HighGflops} GFLOP/s at {HighShape}"
            + f"{lowest}.",
            values,
        )


def _pairs(rows: pd.DataFrame) -> list[list[tuple[Row, Row]]]:
    """For each rival its rows, each with the baseline's of the same point."""
    baselines, rivals = {}, dict[str, list[Row]]()
    for row in records(rows[rows["speedup"].notna()]):
        row["point"] = row["shape"], row["input"], row["condition"]
        if row["contender"] == row["baseline"]:
            baselines[row["point"]] = row
        else:
            rivals.setdefault(row["contender"], []).append(row)
    # A baseline that is wrong anywhere has no rows here.
    pairs = (
        [(row, baselines[row["point"]]) for row in own if row["point"] in baselines]
        for own in rivals.values()
    )
    return [own for own in pairs if own]


def _speed_by_shape(rows: pd.DataFrame, first: Row) -> Parts:
    for pairs in _pairs(rows):
        own = [row for row, _ in pairs]
        tall = [row for row in own if row["m"] > row["n"]]
        ranked = sorted(tall or own, key=lambda row: row["speedup"])
        values = {"Name": contender_label(own[0]), "Baseline": first["baseline"]}
        values |= {"Least": number(ranked[0], "speedup"), "LeastShape": ranked[0]["shape"]}
        template = qr.TITLES[first["operation"]] + "{context}: {Name} has "
        if len(ranked) == 1:
            template += f"{{Least}}{TIMES} the speed of {{Baseline}} at {{LeastShape}}."
        else:
            values |= {"Most": number(ranked[-1], "speedup"), "MostShape": ranked[-1]["shape"]}
            values["Mean"] = rounded(geometric_mean(row["speedup"] for row in ranked))
            values["Count"] = str(len(ranked))
            template += (
                f"{{Mean}}{TIMES} the speed of {{Baseline}} as a geometric mean over {{Count}} "
                f"{'tall ' if tall else ''}shapes; the least is {{Least}}{TIMES} at "
                f"{{LeastShape}}, and the most {{Most}}{TIMES} at {{MostShape}}."
            )
        if lost := [row for row, baseline in pairs if not beats(row, baseline)]:
            values["Lost"] = listing([f"{row['shape']} ({factor(row['speedup'])})" for row in lost])
            template += " The baseline is as fast or faster at {Lost}."
        elif len(own) > 1:
            template += " It is the faster at every shape."
        topic = first["operation"].title() + word("name", own[0]["contender"]) + "Speed"
        yield topic, template, values


def _where(rows: list[Row]) -> str:
    if rows[0]["condition"] is None:
        return f"on {rows[0]['input']} input"
    return "at condition " + span([power(row["condition"]) for row in rows])


def _by_condition(rows: pd.DataFrame, first: Row) -> Parts:
    """A clause for each stretch of condition numbers on one path, and for each other input."""
    rows = rows[rows["input"] != "normal"].sort_values("condition", kind="stable")
    for pairs in _pairs(rows):
        own = [row for row, _ in pairs]
        values = {"Name": contender_label(own[0]), "Baseline": first["baseline"]}
        clauses: list[str] = []
        for (kind, path), alike in groupby(own, lambda row: (row["input"], row["path"])):
            stretch = list(alike)
            key = word("input", kind) + word("path", path or "")
            key += capitals(len(clauses)) if key in values else ""
            values[key] = span([factor(x) for x in sorted(row["speedup"] for row in stretch)])
            values[f"{key}Where"] = _where(stretch)
            clauses.append(f"{{{key}}} {{{key}Where}}" + (f" ({path} path)" if path else ""))
        template = (
            qr.TITLES[first["operation"]]
            + f"{{context}}: against {{Baseline}}, the speed of {{Name}} is {listing(clauses)}."
        )
        if known := [pair for pair in pairs if None not in (x["orthogonality"] for x in pair)]:
            worst, baseline = max(known, key=lambda pair: pair[0]["orthogonality"])
            values |= {"Loss": rounded(worst["orthogonality"]), "LossWhere": _where([worst])}
            values["LossBaseline"] = rounded(baseline["orthogonality"])
            template += (
                " Its largest loss of orthogonality is {Loss}, {LossWhere}, where the baseline's "
                "is {LossBaseline}."
            )
        topic = first["operation"].title() + word("name", own[0]["contender"]) + "Hard"
        yield topic, template, values
