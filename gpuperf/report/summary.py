"""From raw samples to one row per point, contender, stream count and mode."""

from collections.abc import Iterable, Sequence
from math import exp, hypot, log, nan, sqrt
from statistics import fmean, median, median_high, mode, stdev
from typing import Any

import numpy as np
import pandas as pd

from gpuperf.core.points import POINT_COLUMNS, Point, own_arithmetic
from gpuperf.core.precision import tensor_products
from gpuperf.core.statistics import Estimate, estimate
from gpuperf.linalg.cholesky.paths import HOUSEHOLDER, PATHS

ROW_KEYS = ["run", "device", *POINT_COLUMNS, "contender", "streams", "launch", "cache"]
COLUMNS = [
    *("run", "device", *POINT_COLUMNS, "contender", "origin", "arithmetic", "streams"),
    *("launch", "cache", "status", "reason", "flags", "time_s", "time_low_s", "time_high_s"),
    *("gflops", "gflops_low", "gflops_high", "baseline", "speedup", "speedup_low", "speedup_high"),
    *("error", "roofline_share", "ceiling_gflops", "flops", "traffic_bytes"),
    *("samples", "repeats", "family", "step"),
]
CEILING_COLUMNS = ["run", "ceiling", "per_s"]
QR_OPERATIONS = ("qr", "geqrf")
FAULTS = ("wrong", "failed")
WORST_FIRST = (*FAULTS, "skipped", "unsupported", "ok")
_INTEGERS = ("m", "n", "k", "batch", "streams", "samples", "repeats", "step")

Row = dict[str, Any]


def records(frame: pd.DataFrame) -> list[Row]:
    """With None for every kind of empty cell."""
    plain = frame.astype(object).where(frame.notna(), None)
    return [dict(zip(frame.columns, row, strict=True)) for row in plain.to_numpy()]


def arithmetic_note(row: Row) -> str:
    """Other arithmetic is always named, so that it cannot pass for the dtype's own."""
    own = own_arithmetic(row["dtype"])
    return "" if row["arithmetic"] == own else f" ({row['arithmetic'].upper()})"


def contender_name(row: Row) -> str:
    return f"{row['contender']}{arithmetic_note(row)}"


def _grouped(rows: Iterable[Row]) -> list[list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in ROW_KEYS), []).append(row)
    return list(groups.values())


def _details(row: Row) -> dict[str, float]:
    return {detail["name"]: float(np.median(detail["values"])) for detail in row["details"]}


def ceilings(raw: pd.DataFrame) -> pd.DataFrame:
    """Each run's measured limits: bytes a second for `copy`, flops a second for the others."""
    found = []
    for row in records(raw[(raw["operation"] == "ceilings") & (raw["status"] == "ok")]):
        details = _details(row)
        work = details.get("flops") or details["traffic_bytes"]
        found.append((row["run"], row["contender"], work / median(row["samples_s"])))
    return pd.DataFrame(found, columns=CEILING_COLUMNS)


def summarize(raw: pd.DataFrame) -> pd.DataFrame:
    rows = records(raw[raw["operation"] != "ceilings"])
    for row in rows:
        row["time"] = estimate(list(row["samples_s"])) if row["status"] == "ok" else None
    baselines = {
        (row["job"], row["launch"], row["cache"]): row["time"]
        for row in rows
        if row["contender"] == row["baseline"]
    }
    for row in rows:
        row["ratio"] = _ratio(row, baselines.get((row["job"], row["launch"], row["cache"])))
    limits = {(run, name): rate for run, name, rate in ceilings(raw).itertuples(index=False)}
    summary = pd.DataFrame([_pool(group, limits) for group in _grouped(rows)], columns=COLUMNS)
    numbers = [*COLUMNS[COLUMNS.index("time_s") :], "alpha", "beta", "condition"]
    kinds = {name: "float64" for name in numbers if name not in ("baseline", "family")}
    return summary.astype(kinds | dict.fromkeys(_INTEGERS, "Int64"))


def _ratio(row: Row, baseline: Estimate | None) -> Estimate | None:
    """The baseline's time over this row's; the two intervals add in quadrature."""
    own: Estimate | None = row["time"]
    if not (own and baseline):
        return None
    if own is baseline:
        return Estimate(1.0, 1.0, 1.0)
    ratio = baseline.median / own.median
    down = hypot(log(baseline.median / baseline.low), log(own.high / own.median))
    up = hypot(log(baseline.high / baseline.median), log(own.median / own.low))
    return Estimate(ratio, ratio * exp(-down), ratio * exp(up))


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


def _pool(repeats: list[Row], limits: dict[tuple[str, str], float]) -> Row:
    """One bad repeat takes the time from all."""
    worst = min(repeats, key=lambda row: WORST_FIRST.index(row["status"]))
    pooled = {name: worst.get(name) for name in COLUMNS} | {"repeats": len(repeats)}
    if worst["status"] != "ok":
        return pooled
    flags = {flag for row in repeats for flag in row["flags"].split(",") if flag}
    time, flops = across_jobs([row["time"] for row in repeats]), worst["flops"]
    pooled |= {
        "flags": ",".join(sorted(flags)),
        "error": max(row["error"] for row in repeats),
        "samples": sum(len(row["samples_s"]) for row in repeats),
        "time_s": time.median,
        "time_low_s": time.low,
        "time_high_s": time.high,
        "gflops": flops / time.median / 1e9,
        "gflops_low": flops / time.high / 1e9,
        "gflops_high": flops / time.low / 1e9,
    }
    if ratios := [row["ratio"] for row in repeats if row["ratio"]]:
        ratio = across_jobs(ratios)
        pooled |= {"speedup": ratio.median, "speedup_low": ratio.low, "speedup_high": ratio.high}
    # Tensor cores run BF16 at their FP16 rate.
    multiplied, products = tensor_products(worst["arithmetic"].replace("bf16", "fp16"))
    rate, bandwidth = (limits.get((worst["run"], name)) for name in (multiplied, "copy"))
    if rate and bandwidth:
        roof = min(rate / products, bandwidth * flops / worst["traffic_bytes"])
        pooled |= {"ceiling_gflops": roof / 1e9, "roofline_share": flops / time.median / roof}
    return pooled


def operation_table(raw: pd.DataFrame, summary: pd.DataFrame, operation: str) -> pd.DataFrame:
    """The summary's rows of one operation, with the medians of what only it records."""
    extras: list[dict[str, float]] = []
    groups = _grouped(records(raw[raw["operation"] == operation]))
    for repeats in groups:
        if any(row["status"] != "ok" for row in repeats):
            extras.append({})
            continue
        each = [
            {
                "host_wall_s": float(np.median(row["samples_host_wall_s"])),
                "host_cpu_s": float(np.median(row["samples_host_cpu_s"])),
                **_details(row),
            }
            for row in repeats
        ]
        names = dict.fromkeys(name for one in each for name in one)
        extras.append({name: median(one[name] for one in each if name in one) for name in names})
    own = summary[summary["operation"] == operation].reset_index(drop=True)
    table = pd.concat([own, pd.DataFrame(extras)], axis=1)
    if operation in QR_OPERATIONS:
        routes = pd.DataFrame(map(_route, groups), columns=["path", "passes"])
        table = table.drop(columns=[*routes], errors="ignore").assign(
            orthogonality=table.get("orthogonality", nan),
            path=routes["path"],
            passes=routes["passes"].astype("Int64"),
        )
    if "sustained_time_s" in table:
        table["sustained_gflops"] = table["flops"] / table["sustained_time_s"] / 1e9
        table["gflop_per_joule"] = table["sustained_gflops"] / table.get("sustained_power_w", nan)
    return table


def _route(repeats: list[Row]) -> tuple[str | None, int | None]:
    """The path that most samples took, and their median count of passes."""
    if any(row["status"] != "ok" for row in repeats):
        return None, None
    taken: list[tuple[float, float]] = []
    for row in repeats:
        details = {detail["name"]: detail["values"] for detail in row["details"]}
        taken += zip(details.get("path", ()), details.get("passes", ()), strict=False)
    if not taken:
        return HOUSEHOLDER if repeats[0]["origin"] == "vendor" else None, None
    usual = mode(path for path, _ in taken)
    return PATHS[int(usual)], int(median_high(passes for path, passes in taken if path == usual))


def trusted(summary: pd.DataFrame) -> pd.DataFrame:
    """The measured rows of contenders that are wrong nowhere: only those make a headline."""
    is_wrong = summary["status"] == "wrong"
    ever = is_wrong.groupby([summary[key] for key in ("run", "operation", "contender")]).transform(
        "any"
    )
    return summary[(summary["status"] == "ok") & ~ever]


def fault_lines(raw: pd.DataFrame) -> list[str]:
    """One line for each wrong or failed contender at each point."""
    lines = (
        f"{row['status'].upper()}: {contender_name(row)} at "
        f"{Point(**{name: row[name] for name in POINT_COLUMNS}).label}: {row['reason']}"
        for row in records(raw[raw["status"].isin(FAULTS)])
    )
    return list(dict.fromkeys(lines))
