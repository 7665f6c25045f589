"""How the numbers were made, in words that come from the rows themselves."""

import json

import pandas as pd

from gpuperf.core.points import INPUTS
from gpuperf.core.precision import tensor_products
from gpuperf.views.text import TIMES, listing, power

_LIBRARY_NAMES = {"cublas": "cuBLAS", "cusolver": "cuSOLVER", "nvrtc": "NVRTC", "cupy": "CuPy"}
_LIBRARY_NAMES |= {"cudart": "CUDA runtime", "numpy": "NumPy", "scipy": "SciPy", "python": "Python"}
_LAUNCH_METHODS = {
    "queued": "In queued mode the work waits behind a gate kernel until the host has issued it, "
    "so CUDA events time the GPU alone.",
    "graph": "In graph mode a captured CUDA graph is replayed behind a gate kernel, "
    "between two CUDA events.",
    "eager": "In eager mode the host's clock runs from the first call until all work has ended.",
}
_CACHE_METHODS = {
    "cold": "With a cold cache, the last-level cache is flushed before each sample.",
    "hot": "With a hot cache, each sample follows an untimed call.",
}


def distinct(column: pd.Series) -> list[str]:
    return [str(value) for value in column.dropna().unique()]


def libraries(raw: pd.DataFrame) -> dict[str, str]:
    versions: dict[str, list[str]] = {}
    for text in raw["libraries"].unique():
        for name, version in json.loads(text).items():
            versions.setdefault(_LIBRARY_NAMES.get(name, name), []).append(version)
    return {name: " and ".join(dict.fromkeys(found)) for name, found in versions.items()}


def machines(raw: pd.DataFrame) -> str:
    """Each run's device with the libraries that decide its speed."""
    described = []
    for run, rows in raw.groupby("run", sort=False):
        on_gpu = rows["device_kind"].iloc[0] == "cuda"
        relevant = [
            f"{name} {version}"
            for name, version in libraries(rows).items()
            if (name in ("cuBLAS", "cuSOLVER", "NVRTC")) == on_gpu and name != "Python"
        ]
        drivers = [f"driver {version}" for version in distinct(rows["driver_version"])]
        threads = [] if on_gpu else [f"{listing(distinct(rows['host_threads']))} thread(s)"]
        prefix = f"{run}: " if raw["run"].nunique() > 1 else ""
        described.append(
            prefix + ", ".join([rows["device"].iloc[0], *threads, *drivers, *relevant])
        )
    return "; ".join(described)


def _sampling(rows: pd.DataFrame) -> str:
    measured = rows[rows["status"] == "ok"]
    if measured.empty:
        return "No row was measured."
    fewest, most = measured["samples"].min(), measured["samples"].max()
    kinds = {
        "Student's t over repeated jobs" if repeats > 1 else "order statistics of the samples"
        for repeats in measured["repeats"]
    }
    count = f"{fewest} to {most}" if fewest < most else str(most)
    return f"Medians of {count} samples, with 95% intervals from {listing(sorted(kinds))}."


def caption(lead: str, rows: pd.DataFrame, raw: pd.DataFrame) -> str:
    """`rows` are those of the summary that are shown."""
    stored = raw[raw["run"].isin(rows["run"]) & raw["operation"].isin(rows["operation"])]
    arithmetic = listing([name.upper() for name in distinct(rows["arithmetic"])])
    flags = sorted({flag for text in distinct(rows["flags"]) for flag in text.split(",") if flag})
    fixed = [
        f"{key} {rows[key].iloc[0]}"
        for key, usual in {"batch": None, "trans": "NN", "alpha": 1, "beta": 0}.items()
        if rows[key].notna().all() and rows[key].nunique() == 1 and rows[key].iloc[0] != usual
    ]
    shapes = rows[[*"mnk"]].drop_duplicates()
    if len(shapes) == 1:
        fixed.insert(0, "shape " + TIMES.join(map(str, shapes.iloc[0].dropna())))
    else:
        fixed += [f"{side} {shapes[side].iloc[0]}" for side in "mnk" if shapes[side].nunique() == 1]
    if len(streams := rows.loc[rows["streams"] > 1, "streams"].unique()) == 1:
        fixed.append(f"loops on {streams[0]} streams")
    if (kinds := distinct(rows["input"])) != ["normal"]:
        fixed.append(f"{listing(kinds)} input")
    if conditions := [power(value) for value in sorted(rows["condition"].dropna().unique())]:
        fixed.append("condition " + " to ".join(dict.fromkeys([conditions[0], conditions[-1]])))
    data = ", ".join([f"{listing(distinct(rows['dtype']))} data", *fixed])
    sentences = [
        lead,
        f"{machines(stored)}.",
        f"{arithmetic} arithmetic on {data}; {listing(distinct(rows['launch']))} launch, "
        f"{listing(distinct(rows['cache']))} cache.",
        _sampling(rows),
        f"Some rows are flagged {listing(flags)}." if flags else "",
    ]
    return " ".join(filter(None, sentences))


def _inputs(kinds: list[str]) -> list[str]:
    if kinds in ([], ["normal"]):
        return [
            "Inputs are seeded and standard normal, and the same for all contenders of a point."
        ]
    return [
        "Inputs are seeded, and the same for all contenders of a point.",
        *(f"Those called {kind} are {INPUTS[kind]}." for kind in kinds if kind in INPUTS),
        *(["They are normal wherever no other kind is named."] if "normal" in kinds else []),
    ]


def methods(summary: pd.DataFrame, raw: pd.DataFrame) -> str:
    sentences = [
        f"We measured with gpuperf {listing(distinct(raw['gpuperf_version']))} on {machines(raw)}.",
        *_inputs(distinct(summary["input"])),
        "Every result was checked before and after timing: products against a reference of "
        "higher precision, factorisations by residual and orthogonality.",
        "Compilation, handles, workspaces and restoring overwritten inputs are not timed.",
        *(_LAUNCH_METHODS[launch] for launch in distinct(summary["launch"])),
        *(_CACHE_METHODS[cache] for cache in distinct(summary["cache"])),
        "The contenders of a point take turns in one process, and a speed-up compares two of "
        "them in the same mode.",
        "We report " + _sampling(summary)[0].lower() + _sampling(summary)[1:],
        "Rates divide the operation's standard flop count by the time.",
        *(
            f"{name.upper()} arithmetic splits each input into a high and a low "
            f"{name.upper()[:-2]} part and adds three products of those."
            for name in distinct(summary["arithmetic"])
            if tensor_products(name)[1] == 3
        ),
    ]
    return " ".join(sentences)


def environment(raw: pd.DataFrame) -> dict[str, dict[str, str]]:
    """For each run, what its files recorded."""
    columns = [
        *("device", "device_uuid", "capability", "sm_count", "memory_bytes", "max_sm_clock_mhz"),
        *("memory_clock_mhz", "power_limit_w", "driver_version", "driver_cuda_version", "host"),
        *("host_threads", "gpuperf_version", "commit", "seed"),
    ]
    return {
        str(run): {
            **{name: ", ".join(distinct(rows[name])) or "unknown" for name in columns},
            **libraries(rows),
            "measured": f"{rows['created'].min()} to {rows['created'].max()}",
        }
        for run, rows in raw.groupby("run", sort=False)
    }
