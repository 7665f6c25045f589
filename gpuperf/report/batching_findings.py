"""What batched GEMM found: batched or streamed by the vendor, and how other kernels compare."""

from itertools import groupby, pairwise
from statistics import geometric_mean

import pandas as pd

from gpuperf.report import batching, coverage
from gpuperf.report.batching import BATCHED, LOOP, TIED
from gpuperf.report.ranking import fastest
from gpuperf.report.sentences import Finding, Parts, experiments, span, word
from gpuperf.report.summary import Row, contender_name, records
from gpuperf.report.text import TIMES, factor, listing, rounded
from gpuperf.report.views import value_label

SMALL = 128  # Up to this size memory limits a product, and above it arithmetic.
_KERNEL_KEYS = [key for key in batching.MAP if key != "dtype"]


def find(summary: pd.DataFrame, runs: list[str]) -> list[Finding]:
    batched = summary[summary["operation"] == "batched_gemm"]
    extra_kind, extra_shape = coverage.extras(batched)
    kept = batched.index[~(extra_kind | extra_shape)]
    rows = batching.measured(batched).filter(items=kept, axis="index")
    found: list[Finding] = []
    if len(chosen := batching.choices(rows)):
        for one in experiments(chosen, runs, batching.MAP, named=("dtype", "launch")):
            found += one.findings(_choice(one.rows))
    is_minor = coverage.extra_batches(batched)
    for one in experiments(rows, runs, named=("dtype", "batch")):
        headline = not is_minor[one.rows.index].all()
        found += one.findings(_best_loop(one.rows, one.first), headline)
    # A graph leaves the launches out, and so compares the kernels themselves.
    has_graph = (rows["launch"] == "graph").groupby(rows["run"]).transform("any")
    for one in experiments(rows, runs, _KERNEL_KEYS, named=("launch",)):
        headline = one.first["launch"] == "graph" or not has_graph[one.rows.index].any()
        found += one.findings(_kernels(one.rows, one.first), headline)
    return found


def _choice(chosen: pd.DataFrame) -> Parts:
    """Along the sizes for each batch count, or along the counts if there is only one size."""
    by_size = chosen["shape"].nunique() > 1 or chosen["batch"].nunique() == 1
    fixed, along = ("batch", "label") if by_size else ("label", "batch")
    names = {"batch": "batch", "label": "size"}
    values, sentences = {}, []
    for value, line in chosen.groupby(fixed, sort=False):
        key, rows = word("batch", value) if by_size else "Size", records(line)
        stretches = [list(alike) for _, alike in groupby(rows, lambda row: row["winner"])]
        values[key] = listing([_stretch(stretch, along, names[along]) for stretch in stretches])
        decided = [row for row in rows if row["winner"] != TIED]
        turns = [(a, b) for a, b in pairwise(decided) if a["winner"] != b["winner"]]
        ending = ", with no crossover" if len(rows) > 1 else ""
        if turns:
            between = (f"between {a[along]} and {b[along]}" for a, b in turns)
            values[f"{key}Crossover"] = ", and again ".join(between)
            ending = f"; the crossover lies {{{key}Crossover}}"
        sentences.append(f"At {names[fixed]} {value}, {{{key}}}{ending}.")
    yield "BatchedChoice", "Batched or streamed{context}? " + " ".join(sentences), values


def _stretch(rows: list[Row], along: str, name: str) -> str:
    where = f"at {name} {span([str(row[along]) for row in rows])}"
    if rows[0]["winner"] == TIED:
        return f"they tie {where}"
    most = factor(max(max(row["ratio"], 1 / row["ratio"]) for row in rows))
    counts = sorted({row["loop_streams"] for row in rows} - {None})
    streams = f" on {span([*map(str, counts)])} stream{'s' * (counts != [1])}" if counts else ""
    winner = {BATCHED: "the batched call", LOOP: f"a loop{streams}"}[rows[0]["winner"]]
    return f"{winner} wins {where} ({'up to ' * (len(rows) > 1)}{most})"


def _best_loop(rows: pd.DataFrame, first: Row) -> Parts:
    loops = rows[rows["contender"].str.contains("loop") & (rows["origin"] == "vendor")]
    loops = loops.dropna(subset="speedup").sort_values("flops")
    if loops.empty:
        return
    best = [fastest(records(point)) for _, point in loops.groupby("shape", sort=False)]
    ends = {"Small": best[0], "Large": best[-1]} if len(best) > 1 else {"Small": best[0]}
    values, clauses = {"Baseline": first["baseline"]}, []
    for end, row in ends.items():
        streams = f", {value_label(row, 'streams', {})}" if row["streams"] > 1 else ""
        values |= {f"{end}Shape": row["shape"], f"{end}Loop": row["contender"] + streams}
        values[f"{end}Ratio"] = rounded(*(1 / row[f"speedup{x}"] for x in ("", "_high", "_low")))
        clauses.append(f"{{{end}Ratio}}{TIMES} at {{{end}Shape}} ({{{end}Loop}})")
    yield (
        "Batched",
        "Batched GEMM{context}: against {Baseline}, the best loop's time is "
        + " and ".join(clauses)
        + ".",
        values,
    )


def _kernels(rows: pd.DataFrame, first: Row) -> Parts:
    """Each of gpuperf's, over every dtype and batch count: the small sizes apart from the rest."""
    by_name: dict[str, list[Row]] = {}
    for point in batching.points(rows):
        calls = batching.batched_calls(point)
        for row in point:
            if calls and row["origin"] == "gpuperf" and row["speedup"]:
                share = fastest(calls)["time_s"] / row["time_s"]
                by_name.setdefault(row["contender"], []).append(row | {"share": share})
    for name, own in by_name.items():
        values = {"Name": contender_name(own[0]), "Baseline": first["baseline"]}
        sentences: list[str] = []
        for key, where in {"Small": "up to", "Large": "above"}.items():
            part = [x for x in own if (max(map(x.__getitem__, "mnk")) <= SMALL) == (key == "Small")]
            if not part:
                continue
            least = min(part, key=lambda row: row["share"])
            values[f"{key}Mean"] = rounded(geometric_mean(row["speedup"] for row in part))
            values |= {f"{key}Count": str(len(part)), f"{key}Least": rounded(least["share"])}
            values[f"{key}LeastPoint"] = (
                f"{least['dtype']} {least['shape']}, batch {least['batch']}"
            )
            sentences.append(
                f"{'It' if sentences else '{Name}{context}'} has {{{key}Mean}}{TIMES} the speed "
                f"of {{Baseline}} as a geometric mean over {{{key}Count}} "
                f"point{'s' * (len(part) > 1)} {where} size {SMALL}, and at least "
                f"{{{key}Least}}{TIMES} that of the faster vendor call ({{{key}LeastPoint}})."
            )
        yield "Batched" + word("name", name), " ".join(sentences), values
