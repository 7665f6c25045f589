"""A run cut down to each job's medians, and kept beside it so that no later night rereads it."""

import hashlib
import json
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gpuperf.core.columns import LAYOUT, SAMPLES
from gpuperf.core.errors import UsageError
from gpuperf.core.files import write_atomically
from gpuperf.core.points import Point
from gpuperf.operations.registry import CEILINGS
from gpuperf.store import manifest
from gpuperf.store.runs import load_results
from gpuperf.views.captions import distinct, libraries
from gpuperf.views.rows import point_of, records

# Without .parquet, so that a query over results/ does not take it for a job's file.
_CACHE = ".medians"
_CACHE_VERSION = 1
_WORTH_A_POOL, _MOST_WORKERS = 20, 4
_ENVIRONMENT = {
    "driver": "driver_version",
    "node": "host",
    "commit": "commit",
    "rated clock (MHz)": "max_sm_clock_mhz",
    "memory clock (MHz)": "memory_clock_mhz",
    "power limit (W)": "power_limit_w",
}


@dataclass(frozen=True)
class RunMedians:
    """`jobs` has a line for each row of each job: row, point, baseline_row, launch, status,
    reason and time_s."""

    name: str
    device: str
    environment: dict[str, str]
    jobs: pd.DataFrame
    left_out: Sequence[str] = ()


def load_medians(folder: Path) -> RunMedians:
    listed = manifest.read(folder)
    sizes = [(name, _size_bytes(folder / name)) for name in listed.files]
    key = hashlib.sha256(repr((_CACHE_VERSION, listed.run, sizes)).encode()).hexdigest()
    with suppress(OSError, pa.ArrowException, KeyError, TypeError, ValueError):
        table = pq.ParquetFile(folder / _CACHE).read(use_threads=False)
        about = json.loads(table.schema.metadata[b"gpuperf"])
        if about.pop("key") == key:
            return RunMedians(**about, jobs=table.to_pandas(use_threads=False))

    found = _summarize(folder)
    about = {name: value for name, value in vars(found).items() if name != "jobs"} | {"key": key}
    table = pa.Table.from_pandas(found.jobs).replace_schema_metadata({"gpuperf": json.dumps(about)})
    pq.write_table(table, sink := pa.BufferOutputStream())
    with suppress(OSError):  # Someone else's run is still read, only more slowly.
        write_atomically(folder / _CACHE, sink.getvalue().to_pybytes())
    return found


def _load_or_explain(folder: Path) -> RunMedians | str:
    try:
        return load_medians(folder)
    except UsageError as error:
        return str(error)


def load_many(folders: Sequence[Path]) -> list[RunMedians | str]:
    """Each run, or why it cannot be read. On several cores if many have yet to be summarised."""
    if sum(not (folder / _CACHE).exists() for folder in folders) < _WORTH_A_POOL:
        return [*map(_load_or_explain, folders)]
    workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        return [*pool.map(_load_or_explain, folders, chunksize=4)]


def _size_bytes(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def _summarize(folder: Path) -> RunMedians:
    results = load_results([folder], without={*SAMPLES, "details"} - {"samples_s"})
    raw = results.rows
    wanted = [*point_of(raw), *LAYOUT, "contender", "baseline", "streams", "launch", "cache"]
    wanted += ["status", "reason", "samples_s"]
    lines = []
    for row in records(raw.loc[raw["operation"] != CEILINGS.name, wanted]):
        point = Point.of_row(row).label
        mode = f"{row['launch']}, {row['cache']}"
        streams = f", {row['streams']} streams" if row["streams"] > 1 else ""
        lines.append(
            (
                f"{point}: {row['contender']}{streams} ({mode})",
                point,
                f"{point}: {row['baseline']} ({mode})",
                *(row[name] for name in ("launch", "status", "reason")),
                median(row["samples_s"].tolist()) if row["status"] == "ok" else np.nan,
            )
        )
    columns = ["row", "point", "baseline_row", "launch", "status", "reason", "time_s"]
    environment = {
        label: ", ".join(sorted(distinct(raw[column]))) or "unknown"
        for label, column in _ENVIRONMENT.items()
    }
    clocks_mhz = raw["sm_clock_mhz"].dropna()
    environment["SM clock (MHz)"] = f"{clocks_mhz.median():.0f}" if len(clocks_mhz) else "unknown"
    first = records(raw.iloc[:1])[0]
    device = first["device"] + (f", {first['sm_count']} SMs" if first["sm_count"] else "")
    jobs = pd.DataFrame(lines, columns=columns)
    return RunMedians(first["run"], device, environment | libraries(raw), jobs, results.left_out)


def differences(before: dict[str, str], after: dict[str, str]) -> dict[str, tuple[str, str]]:
    pairs = {key: (before.get(key, "none"), after.get(key, "none")) for key in before | after}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
