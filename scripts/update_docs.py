"""Rewrite the measured figures in README.md and docs/ from reports/reference/.

A block lies between `<!-- measured: NAME -->` and `<!-- end -->`. NAME is a table of the report or
of docs_tables.yaml, a benchmark below, or `overview` and some studies. With --check, change nothing
and exit 1 if a block is out of date.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from gpuperf.core.rows import TIMES
from gpuperf.core.view import OVERVIEW, TableView
from gpuperf.report import captions, drawn, overview
from gpuperf.report.contents import Contents
from gpuperf.report.tables import Table
from gpuperf.store.runs import load_results
from gpuperf.sweep.config.load import read_layer
from gpuperf.sweep.config.reporting import contents_of

ROOT = Path(__file__).resolve().parent.parent
REFERENCE = ROOT / "reports" / "reference"
_BLOCK = re.compile(r"(<!-- measured: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SHAPE = {"Shape": f"{{m}}{TIMES}{{n}}{TIMES}{{k}}"}
# By the name of its file: the rows to show, and the formats of each heading and cell. Rows with one
# first cell make one line.
_BENCHMARKS = {
    "sustained": (
        "",
        {"N = 4096": "`{contender}`", "Burst (GFLOP/s)": "{gflops:,.0f}"}
        | {"Sustained": "{sustained_gflops:,.0f}", "Watts": "{sustained_power_w:.0f}"},
    ),
    "sustained_fp64": (
        "",
        {"TFLOP/s, and joules a product": "{dtype}, {m}"}
        | {"`{contender}`": "{sustained_tflops:.1f}, {energy_j:#.3g} J"},
    ),
    "shapes": ("origin == 'gpuperf'", _SHAPE | {"`{contender}`": "{speedup_best:.2f}"}),
    "batched_shapes": ("origin == 'gpuperf'", _SHAPE | {"{dtype}": "{speedup_best:.2f}"}),
    "matmul": ("", {"Time (\u00b5s)": "{case}, {size}", "`{contender}`": "{time_us:,.0f}"}),
    "counters": (
        "time_ns > 80_000",
        {"Kernel": "{kernel}", "Issue slots": "{issue_percent:.0f}%"}
        | {"FP32 units": "{fp32_percent:.0f}%", "Tensor cores": "{tensor_percent:.0f}%"}
        | {"Memory": "{memory_percent:.0f}%"},
    ),
    "nvbench": (
        "n in (256, 1024, 4096)",
        {"N": "{n}", "gpuperf (\u00b5s)": "{gpuperf_us:.1f}", "NVBench": "{nvbench_us:.1f}"}
        | {"Cost with checks (s)": "{gpuperf_cost_with_checks_s:.2f}"}
        | {"NVBench's": "{nvbench_cost_s:.2f}"},
    ),
    "repeatability": (
        "",
        {"Rows": "{group}", "Median spread": "{median:.1%}", "Largest": "{max:.1%}"},
    ),
    "order": (
        "",
        {"Timed by the": "{timed_by}", "Median size of a change": "{median_size:.1%}"}
        | {"95th percentile": "{p95_size:.1%}"},
    ),
    "heat": ("contender == 'cublas'", {"`cublas`": "{job}", "Time (\u00b5s)": "{time_us:,.0f}"}),
    "alarms": (
        "",
        {"Host": "{host}", "Nights with a false alarm": "{nights_with_a_false_alarm} of {nights:,}"}
        | {"3% step, first night": "{steps_caught:.1%} ({short_steps_caught:.0%})"}
        | {"After a fast night": "{outlier_steps_caught:.1%} ({short_outlier_steps_caught:.0%})"}
        | {"Drift, before 5%": "{drifts_caught:.1%} ({short_drifts_caught:.0%})"},
    ),
    "fleet_rates": (
        "",
        {"Fleet": "{fleet}", "Nights with a false alarm": "{false_alarms:.2%}"}
        | {"A card 3% slow is named": "{card_named:.1%}"}
        | {
            "All cards of a node 3% slow": "{node_named:.1%}",
            "One row 20% slow": "{row_named:.1%}",
        },
    ),
    "fleet_steps": (
        "",
        {"Cards, and nights a turn": "{cards:.0f}, {nights_a_turn:.0f}"}
        | {
            "False steps": "{false_steps:,.0f}",
            "If cards are ignored": "{steps_ignoring_cards:,.0f}",
        }
        | {"A step of 3% is found": "{found:.0%}"},
    ),
    "fleet_time": ("", {"Medians": "{medians}", "Time (s)": "{time_s:.0f}"}),
    "checker": (
        "",
        {"Operations": "{part}: {what}", "Of": "{count}", "gpuperf": "{gpuperf:.1%}"}
        | {"`allclose`, PyTorch's tolerances": "{allclose_pytorch:.1%}"}
        | {"KernelBench's": "{allclose_kernelbench:.1%}"},
    ),
    "drop_in": (
        "",
        {"Call": "{library}: {call}", "Cases": "{count}", "Geometric mean": "{mean:.2f}"}
        | {"Least": "{least:.2f}", "Most": "{most:.1f}", "Slower": "{slower}"}
        | {"Mean on a new shape": "{new:.2f}"},
    ),
    "history": (
        "runs == 365",
        {"Medians": "{medians}", "Time (s)": "{time_s:.0f}", "Peak memory (MB)": "{peak_mb:.0f}"},
    ),
}


def _spreads(rows: pd.DataFrame) -> pd.DataFrame:
    group = (rows["median_us"] > 100).map({True: "over 100 \u00b5s", False: "under 100 \u00b5s"})
    group = ("queued or graph, " + group).mask(rows["launch"] == "eager", "eager").rename("group")
    spread = (rows["slowest_us"] - rows["fastest_us"]) / rows["median_us"]
    return spread.groupby(group).agg(["median", "max"]).reset_index()


def _with_energy(rows: pd.DataFrame) -> pd.DataFrame:
    energy_j = rows["sustained_time_s"] * rows["sustained_power_w"]
    return rows.assign(energy_j=energy_j, sustained_tflops=rows["sustained_gflops"] / 1000)


def _fooled(rows: pd.DataFrame) -> pd.DataFrame:
    """How often each judge of benchmarks/checker is wrong."""
    mutants, honest = (rows[rows["label"] == label] for label in ("mutant", "honest"))
    groups = {
        "mutants passed": (mutants, "fail"),
        "float32 mutants passed": (mutants[mutants["dtype"] == "float32"], "fail"),
        "honest kernels failed": (honest, "pass"),
    }
    judges = "gpuperf", "allclose_pytorch", "allclose_kernelbench"
    return pd.DataFrame(
        {"part": part, "what": what, "count": len(own), **(own[[*judges]] != right).mean()}
        for part in rows["part"].unique()
        for what, (group, right) in groups.items()
        for own in [group[group["part"] == part]]
    )


def _beside_the_library(rows: pd.DataFrame) -> pd.DataFrame:
    is_stack = rows["shapes"].str.match(r"\d+x\d+x") & (rows["function"] != "matmul")
    theirs, ours = rows["library_us"], rows["planned_us"]
    each = rows.assign(
        library=rows["library"].map({"torch": "PyTorch", "cupy": "CuPy"}),
        call="`" + rows["function"] + is_stack.map({True: "` of stacks", False: "`"}),
        speed=theirs / ours,
        slower=(ours > 1.05 * theirs) & (ours > theirs + 20),
        new=rows["library_beside_new_us"] / rows["new_us"],
    )
    of_speed = {"count": "size", "mean": geometric_mean, "least": "min", "most": "max"}
    columns = {name: ("speed", how) for name, how in of_speed.items()}
    columns |= {"slower": ("slower", "sum"), "new": ("new", geometric_mean)}
    return each.groupby(["library", "call"]).agg(**columns).reset_index()


def _benchmark(name: str) -> Table:
    rows = pd.read_csv(REFERENCE / "benchmarks" / f"{name}.csv")
    query, formats = _BENCHMARKS[name]
    summed_up = {"repeatability": _spreads, "checker": _fooled, "drop_in": _beside_the_library}
    summed_up["sustained_fp64"] = _with_energy
    rows = summed_up[name](rows) if name in summed_up else rows
    lines: dict[str, dict[str, str]] = {}
    for row in (rows.query(query) if query else rows).to_dict("records"):
        cells = {
            heading.format(**row): cell.format(**row).replace("nan%", "")
            for heading, cell in formats.items()
        }
        lines.setdefault(next(iter(cells.values())), {}).update(cells)
    return Table(name, "", {"": [*lines.values()]})


def block(contents: Contents, name: str, *studies: str) -> str:
    if name == "machine":
        return f"{captions.hardware(contents.machines, contents.names)}.\n"
    if name in _BENCHMARKS:
        return _benchmark(name).markdown().replace("\\`", "`")
    if name == OVERVIEW:
        each = (overview.table_lines(x, contents.quoted(x)) for x in studies)
        return Table(name, "", {"": [line for own in each for line in own]}).markdown()
    own = [x for x in contents.declared(name) if isinstance(x.view, TableView)]
    table = drawn.table_of(contents, *own) if own else drawn.tables_of_the_run(contents)[name]
    return replace(table, caption="").markdown()


def main() -> None:
    results, stale = load_results([REFERENCE / "results"]), []
    tables = read_layer(Path(__file__).with_name("docs_tables.yaml"))
    contents = contents_of(results, [tables])
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))):
        old = page.read_text()
        new = _BLOCK.sub(lambda x: x[1] + block(contents, *x[2].split()) + x[3], old)
        if new != old and "--check" in sys.argv:
            stale.append(page.name)
        elif new != old:
            page.write_text(new)
    if stale:
        sys.exit(f"Out of date: {', '.join(stale)}. Run: python scripts/update_docs.py")


if __name__ == "__main__":
    main()
