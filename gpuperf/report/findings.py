"""What a run found, in sentences, and each number in them as a LaTeX macro."""

from collections.abc import Iterator, Mapping
from statistics import geometric_mean

import pandas as pd

from gpuperf.operations.gemm.views import choice_findings as batching_findings
from gpuperf.operations.qr.views import findings as qr_findings
from gpuperf.report.summary import FAULTS, QR_OPERATIONS, Row, contender_name, records, trusted
from gpuperf.views import coverage
from gpuperf.views.selection import CONTEXT, contender_label, with_shapes
from gpuperf.views.sentences import Finding, Parts, capitals, experiments, number, word
from gpuperf.views.text import TIMES, listing, rounded

__all__ = ["Finding", "find", "macros"]

_LARGE = 1024  # Below this size a product cannot fill a large card.


def _inverse_speedup(row: Row) -> str:
    return rounded(1 / row["speedup"], 1 / row["speedup_high"], 1 / row["speedup_low"])


def _fastest(rows: pd.DataFrame) -> Row:
    return records(rows.nlargest(1, "gflops"))[0]


def find(summary: pd.DataFrame, tables: Mapping[str, pd.DataFrame] | None = None) -> list[Finding]:
    """`tables` are the operations' own, without which nothing is said of QR's paths."""
    counts = summary["status"].value_counts()
    faults = int(counts.reindex(FAULTS).sum())
    tally = {"Ok": counts.get("ok", 0), "Faulty": faults}
    tally["Unmeasured"] = len(summary) - sum(tally.values())
    found = [
        Finding(
            "Rows",
            "Rows that passed their checks: {Ok}. Wrong or failed: {Faulty}. "
            "Skipped or unsupported: {Unmeasured}.",
            {name: str(count) for name, count in tally.items()},
        )
    ]
    for status in FAULTS:
        faulty = records(summary[summary["status"] == status])
        if names := list(dict.fromkeys(map(contender_name, faulty))):
            more = " These are left out below." if status == "wrong" else ""
            template = f"{status.title()} at one point or more: {{Names}}.{more}"
            found.append(Finding(status.title(), template, {"Names": listing(names)}))
    runs = list(summary["run"].unique())
    measured = with_shapes(trusted(summary))
    is_by_size = measured.index.isin(coverage.by_size(summary).index)
    measured, extra = measured[is_by_size], measured[~is_by_size]

    def rows_of(operation: str) -> pd.DataFrame:
        return measured[measured["operation"] == operation]

    for one in experiments(rows_of("sgemm"), runs):
        found += one.findings(_sgemm(one.rows, one.first))
        found += one.findings(_sgemm_kernels(one.rows, _on_any_input(extra, one.first)))
    found += batching_findings.find(summary, runs)
    for operation in QR_OPERATIONS:
        if len(own := summary[summary["operation"] == operation]):
            found += qr_findings.find(own, (tables or {}).get(operation), runs)
    for one in experiments(rows_of("memory"), runs):
        found += one.findings(_memory(one.rows, one.first))
    return found


def _largest(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["shape"] == rows.loc[rows["flops"].idxmax(), "shape"]]


def _sgemm(rows: pd.DataFrame, first: Row) -> Parts:
    baselines = rows[rows["contender"] == rows["baseline"]]
    if len(baselines):
        row = _fastest(_largest(baselines))
        yield (
            "SgemmBaseline",
            "SGEMM{context}: {Name} reaches {Gflops} GFLOP/s at {Shape}.",
            {"Name": row["contender"], "Gflops": number(row, "gflops"), "Shape": row["shape"]},
        )
    rivals = rows[(rows["origin"] != "vendor") & rows["speedup"].notna()]
    for (origin, arithmetic), own in rivals.groupby(["origin", "arithmetic"], sort=False):
        row = _fastest(_largest(own))
        whose = "Your fastest" if origin == "user" else "The fastest gpuperf"
        yield (
            ("SgemmOwn" if origin == "user" else "SgemmKernel")
            + ("" if arithmetic == "fp32" else word("arithmetic", arithmetic)),
            f"{whose} {str(arithmetic).upper()} SGEMM at {{Shape}}{{context}} is {{Name}}: "
            f"{{Gflops}} GFLOP/s, {{Speedup}}{TIMES} the speed of {{Baseline}}.",
            {
                "Name": contender_label(row),
                "Shape": row["shape"],
                "Gflops": number(row, "gflops"),
                "Speedup": number(row, "speedup"),
                "Baseline": row["baseline"],
            },
        )


def _on_any_input(rows: pd.DataFrame, like: Row) -> pd.DataFrame:
    for key in ("operation", *CONTEXT):
        if key != "input" and like[key] is not None:
            rows = rows[rows[key] == like[key]]
    return rows


def _sgemm_kernels(rows: pd.DataFrame, extra: pd.DataFrame) -> Parts:
    """Each kernel of ours beyond the ladder. `extra` has the points that only try other inputs."""
    compared = rows[(rows["origin"] == "gpuperf") & rows["step"].isna() & rows["speedup"].notna()]
    for name, own in compared.groupby("contender", sort=False):
        first, topic = records(own)[0], "Sgemm" + word("name", name)
        names = {"Name": f"{name} ({first['arithmetic'].upper()})", "Baseline": first["baseline"]}
        template, values = _speed_over_sizes(own)
        yield topic, template, names | values
        template, values = _errors_by_input(pd.concat([rows, extra]), first)
        if values:  # A baseline that is wrong anywhere has no rows here.
            yield topic + "Error", template, names | values


def _speed_over_sizes(own: pd.DataFrame) -> tuple[str, dict[str, str]]:
    """Over the square sizes, if there are any."""
    squares = own.dropna(subset="size")
    own = squares if len(squares) else own
    least, most = records(own.sort_values("speedup").iloc[[0, -1]])
    values = {"Least": number(least, "speedup"), "LeastShape": least["shape"]}
    if len(own) == 1:
        template = f"{{Name}}{{context}} has {{Least}}{TIMES} the speed of {{Baseline}}"
        return template + " at {LeastShape}.", values
    values |= {"Most": number(most, "speedup"), "MostShape": most["shape"]}
    values |= {"Mean": rounded(geometric_mean(own["speedup"])), "Count": str(len(own))}
    template = (
        f"{{Name}}{{context}} has {{Mean}}{TIMES} the speed of {{Baseline}} as a geometric mean "
        f"over {{Count}} {'sizes' if len(squares) else 'shapes'}"
    )
    if 1 < len(large := squares[squares["size"] >= _LARGE]) < len(squares):
        values["LargeMean"] = rounded(geometric_mean(large["speedup"]))
        template += f", and {{LargeMean}}{TIMES} over those from {_LARGE} up"
    template += f"; the least is {{Least}}{TIMES} at {{LeastShape}}, "
    return template + f"and the most {{Most}}{TIMES} at {{MostShape}}.", values


def _errors_by_input(rows: pd.DataFrame, kernel: Row) -> tuple[str, dict[str, str]]:
    """The kernel's and the baseline's, over the shapes at which both were measured."""
    own, baseline = (rows[rows["contender"] == kernel[key]] for key in ("contender", "baseline"))
    pairs = own.merge(baseline, on=["input", "shape"], suffixes=("", "_baseline"))
    values, clauses = {}, []
    for kind, pair in pairs.groupby("input", sort=False):
        key = word("input", kind)
        values[key] = rounded(pair["error"].max())
        values[f"{key}Baseline"] = rounded(pair["error_baseline"].max())
        clauses.append(f"{{{key}}} against {{{key}Baseline}} on {kind} input")
    lead = "The largest error of {Name}{context}, against that of {Baseline}, is "
    return f"{lead}{listing(clauses)}.", values


def _memory(rows: pd.DataFrame, first: Row) -> Parts:
    rivals = rows[(rows["contender"] != rows["baseline"]) & rows["speedup"].notna()]
    if len(rivals):
        row = _fastest(_largest(rivals))
        yield (
            "Memory",
            "From allocation to free at {Shape}{context}, the best alternative to {Baseline} "
            f"memory is {{Name}}, which takes {{Ratio}}{TIMES} its time.",
            {
                "Shape": row["shape"],
                "Baseline": row["baseline"],
                "Name": row["contender"],
                "Ratio": _inverse_speedup(row),
            },
        )


def macros(findings: list[Finding]) -> Iterator[tuple[Finding, dict[str, str]]]:
    """Each finding with its macros' names. Should a topic still recur, it gets B, C, ..."""
    seen: dict[str, int] = {}
    for finding in findings:
        count = seen[finding.topic] = seen.get(finding.topic, -1) + 1
        letters = capitals(count) if count else ""
        yield finding, {key: f"gpuperf{finding.topic}{letters}{key}" for key in finding.values}
