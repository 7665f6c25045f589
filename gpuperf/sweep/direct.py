"""Measure points now, without Snakemake and without storing anything."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpuperf.backends import discovery
from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.core.files import existing
from gpuperf.core.job import Job
from gpuperf.measuring.supervisor import Supervisor
from gpuperf.operations.registry import in_file
from gpuperf.store import rows
from gpuperf.sweep.config import load
from gpuperf.sweep.planning import plan_jobs

_KINDS = {".py": "python", ".cu": "cuda", ".cuh": "cuda", ".so": "library"}


def _as_file(name: str) -> dict[str, str] | None:
    """The declaration for a contender that is named by its file."""
    kind = _KINDS.get(Path(name.partition(":")[0]).suffix)
    return {"name": name[-80:], kind: name} if kind else None


def plan_now(
    entry: Mapping[str, Any],
    settings: Mapping[str, Any],
    config_file: Path | None,
    declaration: Mapping[str, Any],
    origin: str,
) -> list[Job]:
    """`entry` is one of `sweep`, and `settings` are top-level keys.

    A contender may be a config entry or a file's name, and `declaration` adds keys to those.
    """
    base = [load.default_layer(), *([load.read_layer(config_file)] if config_file else [])]
    base, entry = _with_operation_file(base, entry, origin)
    declared = values.as_list(load.merge(base)[0].get("contenders"))
    known = {values.folded(own.get("name")) for own in declared if isinstance(own, Mapping)}
    names, added = [], []
    for given in values.as_list(entry.get("contenders")):
        own = given if isinstance(given, Mapping) else _as_file(str(given))
        if own is None or values.folded(given) in known:
            names.append(given)
        else:
            added.append({"operation": entry["operation"], **own, **declaration})
            names.append(added[-1].get("name"))
    if declaration and not added:
        raise UsageError("--with describes a contender that is given as a file; none is")

    sweep = {key: value for key, value in {**entry, "contenders": names}.items() if _given(value)}
    overrides = {key: value for key, value in settings.items() if _given(value)}
    # The cap keeps a sweep short; a point that is asked for by name is measured.
    overrides["cpu"] = {"max_gflop": 1e30, **overrides.get("cpu", {})}
    overrides |= {"sweep": [sweep], "report": {"figures": [], "tables": [], "macros": []}} | (
        {"contenders": [*added, *declared]} if added else {}
    )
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
            if measurement.fault:
                raise UsageError(measurement.fault)
            print(measurement.log, end="", file=sys.stderr)
            tables.append(rows.to_table(job.device.short_name, job, measurement))
    return tables


def _with_operation_file(
    base: list[load.Layer], entry: Mapping[str, Any], origin: str
) -> tuple[list[load.Layer], Mapping[str, Any]]:
    """An operation may be given as FILE.py, or as FILE.py:NAME if that has several."""
    file, _, name = str(entry["operation"]).partition(":")
    if Path(file).suffix != ".py":
        return base, entry
    try:
        names = [operation.name for operation in in_file(existing("operation", file))]
        if not name and len(names) > 1:
            raise ValueError(f"{file} has {', '.join(names)}; name one, as in {file}:{names[0]}")
        name = values.pick("operation", name or names[0], names)
    except ValueError as error:
        raise UsageError(f"{origin}: {error}") from None
    files = [*values.as_list(load.merge(base)[0].get("operations")), file]
    return [*base, load.Layer(origin, {"operations": files})], {**entry, "operation": name}


def _given(value: object) -> bool:
    return not (value is None or (isinstance(value, Sequence) and not value))
