"""Measure points now, without Snakemake and without storing anything."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpuperf.backends import discovery
from gpuperf.core.errors import UsageError
from gpuperf.core.files import cache_folder
from gpuperf.core.job import Job
from gpuperf.measuring.supervisor import Supervisor
from gpuperf.store import rows
from gpuperf.sweep.config import load
from gpuperf.sweep.config.model import Config
from gpuperf.sweep.config.typed import base_layers, declare, with_operation_file
from gpuperf.sweep.planning import ceilings_job, file_stem, plan_jobs


def plan_now(
    entry: Mapping[str, Any],
    settings: Mapping[str, Any],
    config_file: Path | None,
    declaration: Mapping[str, Any],
    origin: str,
) -> list[Job]:
    """`entry` is one of `sweep`, and `settings` are top-level keys."""
    base, entry = with_operation_file(base_layers(config_file), entry, origin)
    names, declared = declare(base, entry["operation"], entry.get("contenders"), declaration)

    sweep = {key: value for key, value in {**entry, "contenders": names}.items() if _given(value)}
    overrides = {key: value for key, value in settings.items() if _given(value)}
    # The cap keeps a sweep short; a point that is asked for by name is measured.
    overrides["cpu"] = {"max_gflop": 1e30, **overrides.get("cpu", {})}
    views: dict[str, Any] = {"figures": [], "tables": [], "macros": [], "external": []}
    overrides |= {"sweep": [sweep], "add_to_sweep": [], "studies": [], "report": views, **declared}
    try:
        loaded = load.load([*base, load.Layer(origin, overrides)])
        device = discovery.resolve(loaded.config.device)
        jobs = plan_jobs(loaded, device, with_ceilings=False)
    except UsageError as error:
        raise UsageError(str(error).replace("sweep[0].", "").replace("sweep[0]: ", "")) from None
    if device.kind == "cpu" and loaded.config.device == "auto":
        print(discovery.NO_GPU, file=sys.stderr)
    return jobs


def measure_now(
    jobs: Sequence[Job],
    progress: Callable[[str], object] = lambda label: None,
    supervisor: Supervisor | None = None,
) -> list[pa.Table]:
    """With a `supervisor`, its workers stay warm afterwards."""
    tables = []
    with nullcontext(supervisor) if supervisor else Supervisor() as chosen:
        for job in jobs:
            progress(job.point.label)
            measurement = chosen.measure(job)
            if measurement.fault and not job.operation.is_folder:
                raise UsageError(measurement.fault)
            print(measurement.log, end="", file=sys.stderr)
            tables.append(rows.to_table(job.device.short_name, job, measurement))
    return tables


def ceilings_now(job: Job, supervisor: Supervisor) -> list[pa.Table]:
    """The limits of the job's card, for the roofline. Measured once, and then cached."""
    if job.device.kind != "cuda":
        return []
    rates = ceilings_job(Config.model_construct(sweep=()), job.device)
    file = cache_folder() / f"{file_stem(rates)}.parquet"
    with suppress(UsageError):
        return [rows.read(file)]
    print("Measuring the card's ceilings, once", file=sys.stderr)
    table = rows.to_table(job.device.short_name, rates, measurement := supervisor.measure(rates))
    if any(x.status in ("wrong", "failed", "skipped") for x in measurement.outcomes):
        return []
    if not any("shared-gpu" in x.flags for x in measurement.outcomes):
        with suppress(OSError):
            file.unlink(missing_ok=True)
            rows.write(file, table)
    return [table]


def _given(value: object) -> bool:
    return not (value is None or (isinstance(value, Sequence) and not value))
