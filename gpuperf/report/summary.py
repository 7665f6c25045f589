"""From raw samples to one row per point, contender, stream count and mode."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from math import exp, log, nan, sqrt
from statistics import fmean, median, mode, stdev
from typing import Any

import pandas as pd

from gpuperf.core.columns import BUILT, COMMON, RESOURCES, SUMMARY
from gpuperf.core.points import Point
from gpuperf.core.precision import ARITHMETICS
from gpuperf.core.presentation import Presentation
from gpuperf.core.rows import FAULTS, Row, distinct
from gpuperf.core.statistics import Estimate, estimate
from gpuperf.operations.registry import CEILINGS
from gpuperf.report import ratios
from gpuperf.report.names import contender_name
from gpuperf.report.rows import WORST_FIRST, axes_of, layouts, records, sizes_of
from gpuperf.report.text import listing
from gpuperf.store.runs import column

Rates = dict[tuple[str, str], float]  # by run and ceiling
CEILING_COLUMNS = ["run", "ceiling", "per_s"]
_INTEGERS = ("m", "n", "k", "batch", "streams", "samples", "repeats", "step")


def _grouped(rows: Iterable[Row]) -> list[list[Row]]:
    """The repeats of each row."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        keys = ("run", "device", "contender", "streams", "launch", "cache")
        groups.setdefault((Point.of_row(row), *map(row.get, keys)), []).append(row)
    return list(groups.values())


def _own_columns(rows: pd.DataFrame) -> list[str]:
    """The sizes and axes that not every result has."""
    every = sizes_of(layouts(rows)) + axes_of(layouts(rows))
    return [name for name in dict.fromkeys(every) if name not in COMMON]


def _details(row: Row) -> dict[str, float]:
    return {detail["name"]: median(detail["values"].tolist()) for detail in row["details"]}


def ceilings(raw: pd.DataFrame) -> pd.DataFrame:
    """Each run's measured limits: bytes a second for `copy`, flops a second for the others."""
    found = []
    for row in records(raw[(raw["operation"] == CEILINGS.name) & (raw["status"] == "ok")]):
        details = _details(row)
        work = details.get("flops") or details["traffic_bytes"]
        found.append((row["run"], row["contender"], work / median(row["samples_s"])))
    return pd.DataFrame(found, columns=CEILING_COLUMNS)


def rates(limits: pd.DataFrame) -> Rates:
    return {(run, name): rate for run, name, rate in limits.itertuples(index=False)}


def roof(row: Row, limits: Rates) -> tuple[float | None, float | None]:
    """The flops and the bytes a second that bound this row."""
    kind = ARITHMETICS[row["arithmetic"]]
    # Tensor cores run BF16 at their FP16 rate.
    rate = limits.get((row["run"], "fp16" if kind.format == "bf16" else kind.format))
    return rate and rate / kind.products, limits.get((row["run"], "copy"))


def summarize(raw: pd.DataFrame) -> pd.DataFrame:
    # No axis begins with an underscore, so these keys of a row are free.
    rows = records(measured := raw[raw["operation"] != CEILINGS.name])
    comparisons: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        row["_time"] = estimate(row["samples_s"].tolist()) if row["status"] == "ok" else None
        if row["_time"]:
            comparisons.setdefault((row["job"], row["launch"], row["cache"]), []).append(row)
    for comparison in comparisons.values():
        _compare(comparison)
    limits = rates(ceilings(raw))
    groups = _grouped(rows)
    summary = pd.DataFrame([_pool(group, limits) for group in groups], columns=SUMMARY)
    numbers = SUMMARY[SUMMARY.index("time_s") : SUMMARY.index("device_kind")]
    kinds = {
        name: "float64" for name in numbers if name not in ("baseline", "family", "best_vendor")
    }
    kinds |= {name: "float64" for name, kind in COMMON.items() if kind is float}
    own = {name: column([group[0][name] for group in groups]) for name in _own_columns(measured)}
    return summary.astype(kinds | dict.fromkeys(_INTEGERS, "Int64")).assign(**own)


def _compare(comparison: list[Row]) -> None:
    """The measured rows of one job and mode, each with the baseline and with the vendor's best."""
    best = min(
        filter(ratios.may_be_best, comparison), key=lambda row: row["_time"].median, default=None
    )
    baseline = next((row for row in comparison if row["contender"] == row["baseline"]), None)
    for row in comparison:
        row["best_vendor"] = best and best["contender"]
        for name, other in {"_speedup": baseline, "_speedup_best": best}.items():
            row[name] = other and ratios.speedup(row["_time"], other["_time"])


def across_jobs(estimates: Sequence[Estimate]) -> Estimate:
    """The median of the jobs' medians, with Student's interval from the spread between them."""
    if len(estimates) == 1:
        return estimates[0]
    from scipy.special import stdtrit

    medians = [one.median for one in estimates]
    logs, centre = [log(value) for value in medians], median(medians)
    reach = float(stdtrit(len(logs) - 1, 0.975)) * stdev(logs) / sqrt(len(logs))
    low, high = exp(fmean(logs) - reach), exp(fmean(logs) + reach)
    return Estimate(centre, min(low, centre), max(high, centre))


def _pool(repeats: list[Row], limits: Rates) -> Row:
    """One bad repeat takes the time from all."""
    worst = min(repeats, key=lambda row: WORST_FIRST.index(row["status"]))
    pooled = {name: worst.get(name) for name in SUMMARY} | {"repeats": len(repeats)}
    if worst["status"] != "ok":
        return pooled
    flags = {flag for row in repeats for flag in row["flags"].split(",") if flag}
    time, flops = across_jobs([row["_time"] for row in repeats]), worst["flops"]
    pooled |= {
        "flags": ",".join(sorted(flags)),
        "error": max(row["error"] for row in repeats),
        "samples": sum(len(row["samples_s"]) for row in repeats),
        "time_s": time.median,
        "time_low_s": time.low,
        "time_high_s": time.high,
        "best_vendor": mode([*filter(None, (row["best_vendor"] for row in repeats))] or [None]),
    }
    if flops:
        gflops = (flops / time_s / 1e9 for time_s in (time.median, time.high, time.low))
        pooled |= zip(("gflops", "gflops_low", "gflops_high"), gflops, strict=True)
    for name in ("speedup", "speedup_best"):
        if each := [row[f"_{name}"] for row in repeats if row[f"_{name}"]]:
            ratio = across_jobs(each)
            pooled |= {name: ratio.median, f"{name}_low": ratio.low, f"{name}_high": ratio.high}
    return pooled | _roofline(worst, time.median, limits)


def _roofline(row: Row, time_s: float, limits: Rates) -> Row:
    """Without a flop count, the memory's alone."""
    flops, (rate, bandwidth) = row["flops"], roof(row, limits)
    if bandwidth and not flops:
        return {"roofline_share": row["traffic_bytes"] / bandwidth / time_s}
    if not (rate and bandwidth):
        return {}
    most = min(rate, bandwidth * flops / row["traffic_bytes"])
    return {"ceiling_gflops": most / 1e9, "roofline_share": flops / time_s / most}


def operation_table(
    raw: pd.DataFrame, summary: pd.DataFrame, operation: str, shown: Presentation
) -> pd.DataFrame:
    """The summary's rows of one operation, with the medians of what only it records."""
    extras: list[Row] = []
    groups = _grouped(records(raw[raw["operation"] == operation]))
    for repeats in groups:
        if any(row["status"] != "ok" for row in repeats):
            extras.append({})
            continue
        each = [
            {
                "host_wall_s": median(row["samples_host_wall_s"].tolist()),
                "host_cpu_s": median(row["samples_host_cpu_s"].tolist()),
                **_details(row),
            }
            for row in repeats
        ]
        names = dict.fromkeys(name for one in each for name in one)
        extras.append(
            {name: median(one[name] for one in each if name in one) for name in names}
            | {name: repeats[0][name] for name in BUILT if repeats[0].get(name)}
            | shown.derived(repeats)
        )
    own = summary[summary["operation"] == operation].reset_index(drop=True)
    table = pd.concat([own[[*SUMMARY, *_own_columns(own)]], pd.DataFrame(extras)], axis=1)
    table = table.reindex(columns=[*dict.fromkeys([*table, *shown.returned])])
    table = table.astype(dict.fromkeys(shown.counts, "Int64"))
    if "sustained_time_s" in table:
        table["sustained_gflops"] = table["flops"] / table["sustained_time_s"] / 1e9
        table["gflop_per_joule"] = table["sustained_gflops"] / table.get("sustained_power_w", nan)
    # Those that format 1 lacked come last here too.
    later = [*SUMMARY[SUMMARY.index("best_vendor") :], *_own_columns(own)]
    later += [name for name in (*RESOURCES, *BUILT) if name in table]
    return table[[*(name for name in table if name not in later), *later]]


def hosts(raw: pd.DataFrame, operation: str) -> Iterator[str | None]:
    """Where each row of that table was measured."""
    own = raw[raw["operation"] == operation]
    if len(names := own["host"].dropna().unique()) < 2:
        return repeat(next(iter(names), None))
    return (", ".join(sorted(distinct(repeats, "host"))) for repeats in _grouped(records(own)))


def fault_lines(raw: pd.DataFrame) -> list[str]:
    """One line for each wrong or failed contender at each point.

    A fault that took all of a job is the operation's, and has one line however often it struck.
    """
    faulty, found = raw[raw["status"].isin(FAULTS)], dict[object, list[Row]]()
    tried = raw[raw["status"].isin(["ok", *FAULTS])].groupby("job")
    took_all = (tried["reason"].nunique() == 1) & tried["status"].agg(
        lambda x: (x == "failed").all()
    )
    for row in records(faulty):
        key = () if took_all[row["job"]] else (row["contender"], Point.of_row(row).label)
        found.setdefault((row["status"], row["operation"], row["reason"], *key), []).append(row)
    lines = []
    for rows in found.values():
        names = listing([*dict.fromkeys(map(contender_name, rows))])
        first, *others = dict.fromkeys(Point.of_row(row).label for row in rows)
        more = f" and {len(others)} more point{'s' * (len(others) > 1)}" if others else ""
        lines.append(f"{rows[0]['status'].upper()}: {names} at {first}{more}: {rows[0]['reason']}")
    return lines
