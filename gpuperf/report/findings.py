"""What a run found, in sentences, and each number in them as a LaTeX macro."""

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

import pandas as pd

from gpuperf.report import coverage
from gpuperf.report.summary import FAULTS, Row, contender_name, records, trusted
from gpuperf.report.text import TIMES, listing, rounded
from gpuperf.report.views import CONTEXT, contender_label, value_label, with_shapes

_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
_LARGE = 1024  # Below this size a product cannot fill a large card.
_DTYPE_WORDS = {
    "float32": "Single",
    "float64": "Double",
    "complex64": "Complex",
    "complex128": "DoubleComplex",
}


@dataclass(frozen=True)
class Finding:
    """`template` names its numbers in braces, and `topic` begins the name of their macros."""

    topic: str
    template: str
    values: dict[str, str] = field(default_factory=dict)
    context: str = ""

    @property
    def sentence(self) -> str:
        return self.template.format(
            context=(f" ({self.context})" if self.context else ""), **self.values
        )


def _letters(text: str, digits: Sequence[str]) -> str:
    """LaTeX takes nothing else in a macro's name."""
    spelt = (digits[int(one)] if one in string.digits else one for one in text)
    return "".join(one for one in spelt if one.isascii() and one.isalpha())


def _word(key: str, value: object) -> str:
    if isinstance(value, str):
        return _DTYPE_WORDS.get(value) or _letters(value[:1].upper() + value[1:], _DIGITS)
    number = f"{value:g}".replace("-", "Minus").replace(".", "Point")
    return key.title() + _letters(number, _DIGITS)


def _number(row: Row, name: str) -> str:
    return rounded(row[name], row[f"{name}_low"], row[f"{name}_high"])


def _inverse_speedup(row: Row) -> str:
    return rounded(1 / row["speedup"], 1 / row["speedup_high"], 1 / row["speedup_low"])


def _fastest(rows: pd.DataFrame) -> Row:
    return records(rows.nlargest(1, "gflops"))[0]


def find(summary: pd.DataFrame) -> list[Finding]:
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
    finders = {"sgemm": _sgemm, "batched_gemm": _batched, "geqrf": _geqrf, "memory": _memory}
    measured = with_shapes(trusted(summary))
    is_by_size = measured.index.isin(coverage.by_size(summary).index)
    measured, extra = measured[is_by_size], measured[~is_by_size]
    for operation, finder in finders.items():
        rows = measured[measured["operation"] == operation]
        several_runs = ["run"] if summary["run"].nunique() > 1 else []
        keys = [key for key in CONTEXT if key in several_runs or rows[key].nunique() > 1]
        for _, group in rows.groupby(CONTEXT, dropna=False, sort=False):
            first = records(group)[0]
            always = ["dtype", "batch"] if first["batch"] else []
            always += [] if first["input"] == "normal" else ["input"]
            shown = [key for key in CONTEXT if key in (*keys, *always)]
            context = ", ".join(value_label(first, key, {}) for key in shown)
            # Whatever tells this finding from its like is in its macros' names, so that a name
            # never passes to another number.
            runs = list(summary["run"].unique())
            suffix = "".join(
                _letters(f"{runs.index(first[key])}", string.ascii_uppercase)
                if key == "run"
                else _word(key, first[key])
                for key in keys
            )
            parts = [*finder(group, first)]
            if operation == "sgemm":
                parts += _sgemm_kernels(group, _on_any_input(extra, first))
            found += [
                Finding(topic + suffix, text, values, context) for topic, text, values in parts
            ]
    return found


_Parts = Iterator[tuple[str, str, dict[str, str]]]


def _largest(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["shape"] == rows.loc[rows["flops"].idxmax(), "shape"]]


def _sgemm(rows: pd.DataFrame, first: Row) -> _Parts:
    baselines = rows[rows["contender"] == rows["baseline"]]
    if len(baselines):
        row = _fastest(_largest(baselines))
        yield (
            "SgemmBaseline",
            "SGEMM{context}: {Name} reaches {Gflops} GFLOP/s at {Shape}.",
            {"Name": row["contender"], "Gflops": _number(row, "gflops"), "Shape": row["shape"]},
        )
    rivals = rows[(rows["origin"] != "vendor") & rows["speedup"].notna()]
    for (origin, arithmetic), own in rivals.groupby(["origin", "arithmetic"], sort=False):
        row = _fastest(_largest(own))
        whose = "Your fastest" if origin == "user" else "The fastest gpuperf"
        yield (
            ("SgemmOwn" if origin == "user" else "SgemmKernel")
            + ("" if arithmetic == "fp32" else _word("arithmetic", arithmetic)),
            f"{whose} {str(arithmetic).upper()} SGEMM at {{Shape}}{{context}} is {{Name}}: "
            f"{{Gflops}} GFLOP/s, {{Speedup}}{TIMES} the speed of {{Baseline}}.",
            {
                "Name": contender_label(row),
                "Shape": row["shape"],
                "Gflops": _number(row, "gflops"),
                "Speedup": _number(row, "speedup"),
                "Baseline": row["baseline"],
            },
        )


def _on_any_input(rows: pd.DataFrame, like: Row) -> pd.DataFrame:
    for key in ("operation", *CONTEXT):
        if key != "input" and like[key] is not None:
            rows = rows[rows[key] == like[key]]
    return rows


def _sgemm_kernels(rows: pd.DataFrame, extra: pd.DataFrame) -> _Parts:
    """Each kernel of ours beyond the ladder. `extra` has the points that only try other inputs."""
    compared = rows[(rows["origin"] == "gpuperf") & rows["step"].isna() & rows["speedup"].notna()]
    for name, own in compared.groupby("contender", sort=False):
        first, topic = records(own)[0], "Sgemm" + _word("name", name)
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
    values = {"Least": _number(least, "speedup"), "LeastShape": least["shape"]}
    if len(own) == 1:
        template = f"{{Name}}{{context}} has {{Least}}{TIMES} the speed of {{Baseline}}"
        return template + " at {LeastShape}.", values
    values |= {"Most": _number(most, "speedup"), "MostShape": most["shape"]}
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
        word = _word("input", kind)
        values[word] = rounded(pair["error"].max())
        values[f"{word}Baseline"] = rounded(pair["error_baseline"].max())
        clauses.append(f"{{{word}}} against {{{word}Baseline}} on {kind} input")
    lead = "The largest error of {Name}{context}, against that of {Baseline}, is "
    return f"{lead}{listing(clauses)}.", values


def _batched(rows: pd.DataFrame, first: Row) -> _Parts:
    loops = rows[rows["contender"].str.contains("loop") & (rows["origin"] == "vendor")]
    loops = loops.dropna(subset="speedup").sort_values("flops")
    if loops.empty:
        return
    best = [_fastest(point) for _, point in loops.groupby("shape", sort=False)]
    ends = {"Small": best[0], "Large": best[-1]} if len(best) > 1 else {"Small": best[0]}
    values, clauses = {"Baseline": first["baseline"]}, []
    for end, row in ends.items():
        streams = f", {value_label(row, 'streams', {})}" if row["streams"] > 1 else ""
        values |= {f"{end}Shape": row["shape"], f"{end}Loop": row["contender"] + streams}
        values[f"{end}Ratio"] = _inverse_speedup(row)
        clauses.append(f"{{{end}Ratio}}{TIMES} at {{{end}Shape}} ({{{end}Loop}})")
    yield (
        "Batched",
        "Batched GEMM{context}: against {Baseline}, the best loop's time is "
        + " and ".join(clauses)
        + ".",
        values,
    )


def _geqrf(rows: pd.DataFrame, first: Row) -> _Parts:
    for _, own in rows.groupby("contender", sort=False):
        slowest, *_, fastest = records(own.sort_values("gflops").iloc[[0, -1]])
        values = {"Name": contender_label(fastest), "Dtype": first["dtype"]}
        for end, row in {"Low": slowest, "High": fastest}.items():
            values |= {f"{end}Gflops": _number(row, "gflops"), f"{end}Shape": row["shape"]}
        lowest = ", and its lowest is {LowGflops} at {LowShape}" if len(own) > 1 else ""
        yield (
            "Geqrf"
            + ("" if fastest["origin"] == "vendor" else _word("name", fastest["contender"])),
            "QR of {Dtype} data{context}: {Name} reaches {HighGflops} GFLOP/s at {HighShape}"
            + f"{lowest}.",
            values,
        )


def _memory(rows: pd.DataFrame, first: Row) -> _Parts:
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
        letters = _letters(str(count), string.ascii_uppercase) if count else ""
        yield finding, {key: f"gpuperf{finding.topic}{letters}{key}" for key in finding.values}
