"""Rewrite the measured figures in README.md and docs/ from reports/reference/.

A block lies between `<!-- measured: NAME -->` and `<!-- end -->`. With --check, change
nothing and exit 1 if a block is out of date.
"""

import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

import gpuperf
from gpuperf.report import captions, text
from gpuperf.report.summary import records

ROOT = Path(__file__).resolve().parent.parent
REFERENCE = ROOT / "reports" / "reference"
_BLOCK = re.compile(r"(<!-- measured: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SHORT_US = 100


def table(rows: Iterable[dict[str, str]]) -> str:
    frame = pd.DataFrame(rows)
    lines = [frame.columns, [":--", *["--:"] * (frame.shape[1] - 1)], *frame.to_numpy()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def benchmark(name: str) -> pd.DataFrame:
    return pd.read_csv(REFERENCE / "benchmarks" / f"{name}.csv")


def generated_table(name: str) -> str:
    """A table of the report, without its caption."""
    return (REFERENCE / "tables" / f"{name}.md").read_text().rsplit("\n\n", 1)[0] + "\n"


def machine() -> str:
    return captions.machines(gpuperf.load_samples(REFERENCE / "results")) + ".\n"


def findings() -> str:
    return (REFERENCE / "findings.md").read_text()


def _sgemm_at(sizes: list[int]) -> pd.DataFrame:
    summary = gpuperf.load_runs(REFERENCE / "results")
    return summary[(summary["operation"] == "sgemm") & summary["m"].isin(sizes)]


def ladder(only: tuple[int, ...] | None = None) -> str:
    lines: dict[str, dict[str, str]] = {}
    for row in records(_sgemm_at([1024, 2048, 4096, 6144])):
        if row["step"] is not None and (only is None or row["step"] in only):
            name = f"{row['step']} `{row['contender']}`"
            cell = ""
            if row["status"] == "ok":
                rate = text.rounded(row["gflops"], row["gflops_low"], row["gflops_high"])
                cell = f"{rate} ({row['speedup']:.2f})"
            line = lines.setdefault(name, {"GFLOP/s (share of cuBLAS)": name})
            line[f"N = {row['m']}"] = cell
    return table(lines.values())


def nvbench() -> str:
    return table(
        {
            "N": str(row.n),
            "gpuperf (\u00b5s)": f"{row.gpuperf_us:.1f}",
            "NVBench (\u00b5s)": f"{row.nvbench_us:.1f}",
            "Difference": f"{row.gpuperf_us / row.nvbench_us - 1:+.1%}",
            "gpuperf's cost (s)": f"{row.gpuperf_cost_s:.3f}",
            "with its checks": f"{row.gpuperf_cost_with_checks_s:.3f}",
            "NVBench's cost (s)": f"{row.nvbench_cost_s:.2f}",
        }
        for row in benchmark("nvbench").itertuples()
    )


def repeatability() -> str:
    rows = benchmark("repeatability")
    rows["spread"] = (rows["slowest_us"] - rows["fastest_us"]) / rows["median_us"]
    timed, long = rows["launch"] != "eager", rows["median_us"] > _SHORT_US
    branching = rows["streams"] > 2
    groups = {
        "queued or graph, over 100 \u00b5s": timed & long & ~branching,
        "the same, graphs on 8 or 32 streams": timed & long & branching,
        "queued or graph, under 100 \u00b5s": timed & ~long,
        "eager": ~timed,
    }
    return table(
        {
            "Rows": name,
            "Count": str(chosen.sum()),
            "Median spread": f"{rows['spread'][chosen].median():.2%}",
            "Largest spread": f"{rows['spread'][chosen].max():.2%}",
        }
        for name, chosen in groups.items()
    )


def heat() -> str:
    return table(
        {
            "Row": f"`{row.contender}`" + (f", {row.job}" if row.contender == "cublas" else ""),
            "Time (\u00b5s)": f"{row.time_us:,.0f}",
            "Clock before (MHz)": f"{row.clock_before_mhz:.0f}",
            "Clock after (MHz)": f"{row.clock_after_mhz:.0f}",
        }
        for row in benchmark("heat").itertuples()
    )


def sustained() -> str:
    return table(
        {
            "N = 4096": f"`{row.contender}`",
            "Burst (GFLOP/s)": text.rounded(row.gflops),
            "Sustained (GFLOP/s)": text.rounded(row.sustained_gflops),
            "Power (W)": text.rounded(row.sustained_power_w),
            "GFLOP/J": text.rounded(row.gflop_per_joule),
        }
        for row in benchmark("sustained").itertuples()
    )


def nightly() -> str:
    rows = benchmark("nightly")
    usual_us = rows[~rows["slowed"]].groupby("row")["time_us"].mean()
    rows["change"] = rows["time_us"] / rows["row"].map(usual_us) - 1
    lines = []
    for (night, slowed), own in rows.groupby(["night", "slowed"]):
        timed = own[own["row"].str.contains("queued")]
        is_delayed = timed["row"].str.contains("delayed")
        lines.append(
            {
                "Night": f"{night}{', slowed' if slowed else ''}",
                "The spinning contender's queued rows": ", ".join(
                    f"{row.change:+.1%}{' (alarm)' if row.alarm else ''}"
                    for row in timed[is_delayed].itertuples()
                ),
                "Other alarms": str(own["alarm"].sum() - timed.loc[is_delayed, "alarm"].sum()),
                "Exit status": str(own["status"].iloc[0]),
            }
        )
    return table(lines)


def alarms() -> str:
    nights, false_alarms, slowdowns, caught = benchmark("alarms").iloc[0]
    return (
        f"Nights with a false alarm: {false_alarms} of {nights:,}. "
        f"Slowdowns of 3% caught: {caught:,} of {slowdowns:,}.\n"
    )


def history() -> str:
    return table(
        {
            "Medians": row.medians,
            "Runs": str(row.runs),
            "Time (s)": f"{row.time_s:.1f}",
            "Peak memory (MB)": f"{row.peak_mb:.0f}",
        }
        for row in benchmark("history").itertuples()
    )


BLOCKS: dict[str, Callable[[], str]] = {
    **{block.__name__: block for block in (machine, findings, nvbench, repeatability, heat)},
    **{block.__name__: block for block in (sustained, nightly, alarms, history)},
    "ladder": ladder,
    "headline": lambda: ladder(only=(0, 11)),
    "ceilings": lambda: generated_table("ceilings"),
    "geqrf": lambda: generated_table("geqrf_gflops"),
}


def main() -> None:
    stale = []
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))):
        old = page.read_text()
        new = _BLOCK.sub(lambda block: block[1] + BLOCKS[block[2]]() + block[3], old)
        if new != old and "--check" in sys.argv:
            stale.append(page.name)
        elif new != old:
            page.write_text(new)
    if stale:
        sys.exit(f"Out of date: {', '.join(stale)}. Run: python scripts/update_docs.py")


if __name__ == "__main__":
    main()
