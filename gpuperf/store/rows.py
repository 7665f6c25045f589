"""A job's Parquet file: one row an entry, with its raw samples and its environment."""

import io
import json
import os
import subprocess
from collections.abc import Collection
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from gpuperf.core.columns import BUILT, CARD_LIMITS, LAYOUT, SAMPLES, STORED
from gpuperf.core.errors import UsageError
from gpuperf.core.files import write_atomically
from gpuperf.core.job import Job, Measurement, Outcome
from gpuperf.core.sources import PACKAGE
from gpuperf.core.version import __version__
from gpuperf.store import FORMAT_VERSION, dependencies, sealed
from gpuperf.store.format_1 import ADDED_SINCE
from gpuperf.store.manifest import host_name

_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    list: pa.list_(pa.float64()),
    dict: pa.list_(pa.struct({"name": pa.string(), "values": pa.list_(pa.float64())})),
}
SCHEMA = pa.schema({name: _TYPES[kind] for name, kind in STORED.items()})


def to_table(run: str, job: Job, measurement: Measurement) -> pa.Table:
    device, environment = measurement.device, measurement.environment
    flops, traffic = job.operation.flops, job.operation.traffic_bytes
    shared = {
        **job.point.to_row(),
        **environment,
        "format_version": FORMAT_VERSION,
        "run": run,
        "device": device.name,
        "baseline": job.baseline,
        "flops": flops and flops(job.point),
        "traffic_bytes": traffic(job.point) if traffic else measurement.traffic_bytes,
        "repeat": job.repeat,
        "seed": job.seed,
        "host_threads": job.host_threads,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "host": host_name(),
        "gpuperf_version": __version__,
        "commit": _commit(),
        "source_hash": job.source_hash,
        "device_kind": device.kind,
        "device_uuid": device.uuid,
        "capability": device.capability,
        "memory_bytes": device.memory_bytes,
        "sm_count": device.sm_count,
        "driver_version": device.driver_version,
        "driver_cuda_version": device.cuda_version,
    }
    rows = (
        shared | _row(job, outcome) | {"libraries": json.dumps(measurement.libraries_of(outcome))}
        for outcome in measurement.outcomes
    )
    own = [(name, x) for name, x in job.point.sizes + job.point.axes if name not in STORED]
    schema = pa.schema([*SCHEMA, *((name, _TYPES.get(type(x), pa.null())) for name, x in own)])
    # Through JSON, because building Arrow arrays from Python objects imports pandas.
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows).encode(errors="replace")
    return pyarrow.json.read_json(
        io.BytesIO(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error"),
    ).replace_schema_metadata(dependencies.footer(replace(measurement.used, plan=dict(job.plan))))


def _row(job: Job, outcome: Outcome) -> dict[str, Any]:
    entry, contender = outcome.entry, outcome.entry.contender
    return {
        **asdict(entry.mode),
        "contender": contender.name,
        "family": contender.family,
        "origin": contender.origin,
        "arithmetic": contender.arithmetic or job.point.arithmetic,
        "step": contender.step,
        "streams": entry.streams,
        "status": outcome.status,
        "reason": outcome.reason,
        "flags": ",".join(outcome.flags),
        "error": outcome.error,
        "partner": outcome.partner,
        **{name: getattr(outcome, name) for name in BUILT},
        # Unlike what planning refused, what ran out of memory may fit another time.
        "retriable": outcome.status in ("failed", "skipped") and not entry.refusal,
        "details": [{"name": name, "values": kept} for name, kept in outcome.details.items()],
        **{
            column: [getattr(sample, field) for sample in outcome.samples]
            for column, field in SAMPLES.items()
        },
    }


def _listed_as(path: Path) -> str:
    """In a manifest. Without the run, whose folder may be renamed."""
    return f"{path.parent.name}/{path.name}"


def write(path: Path, table: pa.Table) -> None:
    data = sealed.to_bytes(
        table,
        _listed_as(path),
        compression="zstd",
        compression_level=19,
        # A file has few rows, so a dictionary pays only where the samples themselves recur.
        use_dictionary=[f"{name}.list.element" for name in SAMPLES if "clock" in name],
        write_statistics=False,
    )
    write_atomically(path, data, overwrite=False)


def read(path: Path, without: Collection[str] = ()) -> pa.Table:
    """SCHEMA's columns, and then any others. Those that an earlier format lacks are empty.

    Raises UsageError, with the file's name, unless it is a result that this version reads.
    """
    table = sealed.read(path, _listed_as(path), without)
    if "format_version" not in (wanted := table.column_names) or not len(table):
        raise UsageError(f"{path} is not a gpuperf result")
    version = table["format_version"][0].as_py()
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UsageError(
            f"{path} has format version {version}, and this gpuperf reads up to "
            f"{FORMAT_VERSION}; upgrade gpuperf"
        )
    columns = dict(zip(wanted, table.columns, strict=True))
    try:
        for name in (*BUILT, *CARD_LIMITS, *(ADDED_SINCE if version == 1 else ())):
            columns.setdefault(name, pa.nulls(len(table), SCHEMA.field(name).type))
        known = {
            name: column if (column := columns.pop(name)).type == kind else column.cast(kind)
            for name, kind in zip(SCHEMA.names, SCHEMA.types, strict=True)
            if name not in without
        }
        for name in (x for key in LAYOUT for x in (known[key][0].as_py() or "dtype").split(",")):
            _ = name in known or columns[name]
    except (KeyError, pa.ArrowException) as error:
        raise UsageError(f"{path} is not a gpuperf result ({error!r})") from None
    return pa.Table.from_arrays([*known.values(), *columns.values()], [*known, *columns])


@cache
def _commit() -> str | None:
    """Of gpuperf's checkout. A copy without .git can say in GPUPERF_COMMIT where it is from."""
    if stated := os.environ.get("GPUPERF_COMMIT"):
        return stated
    if not (PACKAGE.parent / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        done = subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True, check=False)
    except OSError:
        return None
    return done.stdout.strip() or None
