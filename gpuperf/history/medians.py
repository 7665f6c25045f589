"""A run cut down to each job's medians, and kept beside it so that no later night rereads it."""

import hashlib
import json
import multiprocessing
import os
import signal
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpuperf.core.columns import CARD_LIMITS, SAMPLES, UNDER_LOAD
from gpuperf.core.errors import UsageError
from gpuperf.core.files import write_atomically
from gpuperf.core.points import Point
from gpuperf.core.rows import Row, distinct, grouped
from gpuperf.core.statistics import Estimate, estimate
from gpuperf.operations.registry import CEILINGS
from gpuperf.report.captions import libraries
from gpuperf.report.rows import flags_of, records
from gpuperf.report.summary import across_jobs
from gpuperf.store import manifest, rows, sealed
from gpuperf.store.runs import load_results

# Without .parquet, so that a query over results/ does not take it for a job's file.
_CACHE = ".medians"
_CACHE_VERSION = 3
_WORTH_A_POOL, _MOST_WORKERS = 20, 4
_ENVIRONMENT = {
    "driver": "driver_version",
    "node": "host",
    "card": "device_uuid",
    "commit": "commit",
    "rated clock (MHz)": "max_sm_clock_mhz",
    "memory clock (MHz)": "memory_clock_mhz",
    "power limit (W)": "power_limit_w",
}
_CLOCKS = ("sm_clock_mhz", "max_sm_clock_mhz", "memory_clock_mhz")
_STATE = (*_CLOCKS, "power_limit_w", "temperature_c", *CARD_LIMITS)
_SUSTAINED = ("sustained_time_s", *UNDER_LOAD)
TELEMETRY = ("clock_mhz", *_STATE, *UNDER_LOAD)
# Over a year of nights, these would take hundreds of megabytes.
_FOR_FLEET = [*TELEMETRY, "kind", "is_shared", "lacked_memory", "noise", "sustained_time_s"]
_HALF_WIDTH_IN_SIGMAS = 2
_MOST_CARDS_NAMED = 4


@dataclass(frozen=True)
class Card:
    """As one run found it."""

    host: str
    uuid: str | None  # A CPU has none.
    created: str = ""  # of its last job
    driver: str = ""
    setup: dict[str, str] = field(default_factory=dict)  # libraries' versions, and a CPU's threads

    @property
    def key(self) -> str:
        """It stays when a card moves to another node."""
        return self.uuid or self.host

    def __str__(self) -> str:
        return f"{self.uuid} on {self.host}" if self.uuid else self.host


def named(cards: Sequence[Card]) -> dict[str, str]:
    """As the columns of a job's file."""
    hosts, uuids = (sorted({getattr(x, name) for x in cards} - {None}) for name in ("host", "uuid"))
    return {"host": ", ".join(hosts), "device_uuid": ", ".join(uuids)}


@dataclass(frozen=True)
class RunMedians:
    """`jobs` has a `_line` for each row of each job, and the interval of the row over all its
    jobs, low_s and high_s."""

    name: str
    device: str
    environment: dict[str, str]
    jobs: pd.DataFrame
    left_out: Sequence[str] = ()
    unreadable: Sequence[str] = ()  # of those, the files that are there
    cards: Sequence[Card] = ()
    ceilings: Sequence[Row] = ()  # their lines

    @property
    def title(self) -> str:
        """Its name, and where it was measured."""
        shown = [*map(str, self.cards[:_MOST_CARDS_NAMED])]
        shown += [f"{len(self.cards) - len(shown)} more"] * (len(self.cards) > len(shown))
        return f"{self.name} ({', '.join(shown)})" if shown else self.name

    def cards_of(self, jobs: pd.DataFrame) -> dict[str, tuple[Card, ...]]:
        """By row, the cards of those of its jobs."""
        if len(self.cards) < 2:
            return dict.fromkeys(jobs["row"].tolist(), (*self.cards,))
        keys = jobs.groupby("row")["card"].agg(set)
        return {row: tuple(x for x in self.cards if x.key in own) for row, own in keys.items()}


def load_medians(folder: Path, for_fleet: bool = False) -> RunMedians:
    found = _load(folder)
    others = found.jobs.columns.difference(_FOR_FLEET, sort=False)
    return found if for_fleet else replace(found, jobs=found.jobs[others].copy())


def _load(folder: Path) -> RunMedians:
    key = _key(folder)
    with suppress(UsageError, KeyError, TypeError, ValueError):
        table = sealed.read(folder / _CACHE, _CACHE)
        about = json.loads(table.schema.metadata[b"gpuperf"])
        # A read can fail for a reason outside the file, so those that did are tried again.
        if about.pop("key") == key and not any(_reads(folder / x) for x in about["unreadable"]):
            about["cards"] = [Card(**card) for card in about["cards"]]
            return RunMedians(**about, jobs=table.to_pandas(use_threads=False))
    found = _summarize(folder)
    with suppress(OSError):  # Someone else's run is still read, only more slowly.
        keep(folder, found, key)
    return found


def keep(folder: Path, found: RunMedians, key: str | None = None) -> None:
    about = {name: value for name, value in vars(found).items() if name != "jobs"}
    footer = {"gpuperf": json.dumps(about | {"key": key or _key(folder)}, default=vars)}
    table = pa.Table.from_pandas(found.jobs, preserve_index=False).replace_schema_metadata(footer)
    write_atomically(folder / _CACHE, sealed.to_bytes(table, _CACHE))


def _key(folder: Path) -> str:
    listed = manifest.read(folder)
    states = [_state(folder / name) for name in listed.files]
    return hashlib.sha256(repr((_CACHE_VERSION, listed, states)).encode()).hexdigest()


def _state(path: Path) -> tuple[int, int] | None:
    """Unlike the time of modification, no copy can set the time of change back."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_ctime_ns


def _reads(path: Path) -> bool:
    try:
        rows.read(path)
    except UsageError:
        return False
    return True


def _load_or_explain(folder: Path, for_fleet: bool) -> RunMedians | str:
    try:
        return load_medians(folder, for_fleet)
    except UsageError as error:
        return str(error)


def load_many(folders: Sequence[Path], for_fleet: bool = False) -> list[RunMedians | str]:
    """Each run, or why it cannot be read. On several cores if many have yet to be summarised."""
    load = partial(_load_or_explain, for_fleet=for_fleet)
    if sum(not (folder / _CACHE).exists() for folder in folders) < _WORTH_A_POOL:
        return [*map(load, folders)]
    workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
    # Ctrl-C reaches them too, and the command speaks for them.
    context, quietly = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    with ProcessPoolExecutor(workers, context, signal.signal, quietly) as pool:
        return [*pool.map(load, folders, chunksize=4)]


def _line(row: Row, time: Estimate | None) -> Row:
    point = Point.of_row(row).label
    mode = f"{row['launch']}, {row['cache']}"
    streams = f", {row['streams']} streams" if row["streams"] > 1 else ""
    details = {one["name"]: one["values"] for one in row["details"]}
    series = {"clock_mhz": row["samples_clock_mhz"]} | {x: details.get(x, ()) for x in _SUSTAINED}
    return {
        "row": f"{point}: {row['contender']}{streams} ({mode})",
        "point": point,
        "kind": f"{row['operation']} {row['dtype']}",
        "baseline_row": f"{point}: {row['baseline']} ({mode})",
        **{name: row[name] for name in ("launch", "status", "reason")},
        "source": row["source_hash"],
        "card": row["device_uuid"] or row["host"],
        "is_shared": "shared-gpu" in flags_of(row),
        "lacked_memory": row["status"] == "skipped" and bool(row["retriable"]),
        "time_s": time.median if time else np.nan,
        "noise": time.half_width / _HALF_WIDTH_IN_SIGMAS if time else np.nan,
        **{name: np.nan if row[name] is None else float(row[name]) for name in _STATE},
        **{name: float(median(x)) if len(x) else np.nan for name, x in series.items()},
    }


def _card(own: Sequence[Row]) -> Card:
    last = max(own, key=lambda row: row["created"])
    threads = {"threads": str(last["host_threads"])} if last["device_kind"] == "cpu" else {}
    setup = libraries(distinct(own, "libraries")) | threads
    driver = last["driver_version"] or ""
    return Card(last["host"], last["device_uuid"], last["created"], driver, setup)


def _summarize(folder: Path) -> RunMedians:
    results = load_results([folder], without={*SAMPLES} - {"samples_s", "samples_clock_mhz"})
    raw = results.rows
    stored = records(raw)
    lines, ceilings, estimates = list[Row](), list[Row](), dict[str, list[Estimate]]()
    for row in stored:
        time = estimate(row["samples_s"].tolist()) if row["status"] == "ok" else None
        (ceilings if row["operation"] == CEILINGS.name else lines).append(line := _line(row, time))
        if time:
            estimates.setdefault(line["row"], []).append(time)
    environment = {
        label: ", ".join(sorted(map(str, raw[column].dropna().unique()))) or "unknown"
        for label, column in _ENVIRONMENT.items()
    }
    clocks_mhz = raw["sm_clock_mhz"].dropna()
    environment["SM clock (MHz)"] = f"{clocks_mhz.median():.0f}" if len(clocks_mhz) else "unknown"
    first = stored[0]
    device = first["device"] + (f", {first['sm_count']} SMs" if first["sm_count"] else "")
    jobs = pd.DataFrame(lines, columns=[*line])
    whole = {label: across_jobs(found) for label, found in estimates.items()}
    jobs["low_s"] = jobs["row"].map({label: one.low for label, one in whole.items()})
    jobs["high_s"] = jobs["row"].map({label: one.high for label, one in whole.items()})
    environment |= libraries(raw["libraries"]) | _settings(manifest.read(folder).config)
    unreadable = [str(path.relative_to(folder)) for path in results.unreadable]
    cards = [*map(_card, grouped(stored, "device_uuid", "host").values())]
    return RunMedians(
        first["run"], device, environment, jobs, results.left_out, unreadable, cards, ceilings
    )


def _settings(config: dict[str, Any]) -> dict[str, str]:
    """Those that can change a row's time and leave its name, where they are not the default."""
    groups = {key: config.get(key, {}) for key in ("timing", "cpu")}
    for own in config.get("contenders", ()):
        declared = {key: value for key, value in own.items() if key not in ("name", "operation")}
        groups[f"{own['operation']} {own['name']}"] = declared
    return {
        f"{group} {key}": json.dumps(value, ensure_ascii=False, sort_keys=True)
        for group, keys in groups.items()
        for key, value in keys.items()
    }


def differences(before: dict[str, str], after: dict[str, str]) -> dict[str, tuple[str, str]]:
    pairs = {key: (before.get(key, "none"), after.get(key, "none")) for key in before | after}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
