"""A job's Parquet file: one row an entry, with its raw samples and its environment."""

import io
import json
import os
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from gpuperf import __version__
from gpuperf.core.errors import UsageError
from gpuperf.core.files import write_atomically
from gpuperf.core.job import Job
from gpuperf.core.sources import PACKAGE
from gpuperf.measuring.flags import Outcome
from gpuperf.measuring.supervisor import Measurement
from gpuperf.store import FORMAT_VERSION

_TEXT, _INTEGER, _REAL = pa.string(), pa.int64(), pa.float64()
_SAMPLES = pa.list_(_REAL)
_SAMPLE_COLUMNS = {
    "samples_s": "time_s",
    "samples_host_wall_s": "host_wall_s",
    "samples_host_cpu_s": "host_cpu_s",
    "samples_clock_mhz": "clock_mhz",
    "samples_clock_after_mhz": "clock_after_mhz",
}
SCHEMA = pa.schema(
    {
        "format_version": _INTEGER,
        **dict.fromkeys(("run", "device", "operation", "dtype"), _TEXT),
        **dict.fromkeys(("m", "n", "k", "batch"), _INTEGER),
        "trans": _TEXT,
        **dict.fromkeys(("alpha", "beta"), _REAL),
        "input": _TEXT,
        "condition": _REAL,
        **dict.fromkeys(("contender", "family", "origin", "arithmetic"), _TEXT),
        **dict.fromkeys(("step", "streams"), _INTEGER),
        **dict.fromkeys(("launch", "cache", "status", "reason", "flags", "baseline"), _TEXT),
        **dict.fromkeys(("flops", "traffic_bytes", "error"), _REAL),
        **dict.fromkeys(_SAMPLE_COLUMNS, _SAMPLES),
        "details": pa.list_(pa.struct({"name": _TEXT, "values": _SAMPLES})),
        **dict.fromkeys(("repeat", "seed", "host_threads"), _INTEGER),
        **dict.fromkeys(("created", "host", "gpuperf_version", "commit", "source_hash"), _TEXT),
        **dict.fromkeys(("device_kind", "device_uuid", "capability"), _TEXT),
        **dict.fromkeys(("memory_bytes", "sm_count"), _INTEGER),
        **dict.fromkeys(("sm_clock_mhz", "max_sm_clock_mhz", "memory_clock_mhz"), _REAL),
        **dict.fromkeys(("power_limit_w", "temperature_c"), _REAL),
        **dict.fromkeys(("driver_version", "driver_cuda_version", "libraries"), _TEXT),
    }
)


def to_table(run: str, job: Job, measurement: Measurement) -> pa.Table:
    device, environment = measurement.device, measurement.environment
    shared = {
        **asdict(job.point),
        **environment,
        "format_version": FORMAT_VERSION,
        "run": run,
        "device": device.name,
        "baseline": job.baseline,
        "flops": job.operation.flops(job.point),
        "traffic_bytes": job.operation.traffic_bytes(job.point),
        "repeat": job.repeat,
        "seed": job.seed,
        "host_threads": job.host_threads,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "host": socket.gethostname(),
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
        "libraries": json.dumps(environment.get("libraries", {})),
    }
    rows = (shared | _row(job, outcome) for outcome in measurement.outcomes)
    # Through JSON, because building Arrow arrays from Python objects imports pandas.
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows).encode(errors="replace")
    return pyarrow.json.read_json(
        io.BytesIO(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        pyarrow.json.ParseOptions(SCHEMA, unexpected_field_behavior="error"),
    )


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
        "details": [{"name": name, "values": kept} for name, kept in outcome.details.items()],
        **{
            column: [getattr(sample, field) for sample in outcome.samples]
            for column, field in _SAMPLE_COLUMNS.items()
        },
    }


def write(path: Path, table: pa.Table) -> None:
    buffer = io.BytesIO()
    pq.write_table(
        table,
        buffer,
        compression="zstd",
        compression_level=19,
        # A file has few rows, so a dictionary pays only where the samples themselves recur.
        use_dictionary=[f"{name}.list.element" for name in _SAMPLE_COLUMNS if "clock" in name],
        write_statistics=False,
        store_schema=False,  # Parquet's own schema says the same.
    )
    write_atomically(path, buffer.getvalue(), overwrite=False)


def read(path: Path, columns: Sequence[str] = (*SCHEMA.names,)) -> pa.Table:
    """Raises UsageError, with the file's name, unless it is a result that this version reads."""
    try:
        file = pq.ParquetFile(pa.BufferReader(path.read_bytes()), pre_buffer=False)
        table = file.read([*dict.fromkeys(("format_version", *columns))], use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise UsageError(f"{path} is not a whole Parquet file ({error})") from None
    if "format_version" not in table.column_names or not len(table):
        raise UsageError(f"{path} is not a gpuperf result")
    version = table["format_version"][0].as_py()
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UsageError(
            f"{path} has format version {version}, and this gpuperf reads up to "
            f"{FORMAT_VERSION}; upgrade gpuperf"
        )
    try:
        wanted, table = pa.schema(map(SCHEMA.field, columns)), table.select(columns)
        return table if table.schema.equals(wanted) else table.cast(wanted)
    except (KeyError, pa.ArrowException) as error:
        raise UsageError(f"{path} is not a gpuperf result ({error})") from None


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
