"""The bodies of the workflow's rules. Each imports only what its own job needs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

from gpuperf.errors import UsageError

if TYPE_CHECKING:
    from gpuperf.config.report import ReportSettings
    from gpuperf.job import Job
    from gpuperf.store.manifest import Manifest


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the process on bad input with the message alone.

    Without unwinding, because Snakemake would bury the message in a traceback.
    """
    try:
        yield
    except UsageError as error:
        sys.stdout.flush()
        print(f"gpuperf: {error}", file=sys.stderr, flush=True)
        os._exit(2)


def _say(text: str, log: str) -> None:
    print(text, file=sys.stderr)
    with Path(log).open("a", encoding="utf-8") as file:
        print(text, file=file)


def write_manifest(manifest: "Manifest", marker: str) -> None:
    from gpuperf.store.manifest import write

    path = Path(marker)
    for earlier in path.parent.glob(".plan-*"):
        earlier.unlink()
    write(path.parent, manifest)
    path.touch()


def measure(job: "Job", run: str, output: str, log: str, owner_pid: int) -> None:
    import psutil

    from gpuperf import sources
    from gpuperf.devices import discovery
    from gpuperf.measuring.supervisor import supervise
    from gpuperf.store import rows

    def owner_lives() -> bool:
        try:
            return bool(psutil.Process(owner_pid).status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return False

    def require_planned_sources() -> None:
        present = all(path.is_file() for path in job.sources)
        if not present or sources.digest(job.sources) != job.source_hash:
            raise UsageError(f"The code for {job.point.label} changed in flight; sweep again.")

    with plain_errors():
        require_planned_sources()
        if job.device.remote:
            job = replace(job, device=discovery.resolve(job.device.kind))
        measurement = supervise(job, owner_lives)
        Path(log).write_text(measurement.log, encoding="utf-8")
        require_planned_sources()
    rows.write(Path(output), rows.to_table(run, job, measurement))

    statuses = [outcome.status for outcome in measurement.outcomes]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    first = measurement.outcomes[0]
    if first.samples:
        time_us = 1e6 * median(sample.time_s for sample in first.samples)
        counts += f"; {first.entry.contender.name} {time_us:,.1f} us"
    _say(f"{job.point.label}: {counts}", log)


def report(run: str, log: str, settings: "ReportSettings | None" = None) -> None:
    """From the manifest on disk alone; `settings` replace those that it holds."""
    from gpuperf.report.build import build_report
    from gpuperf.report.runs import load_results

    output = Path("reports", run)
    with plain_errors():
        faults = build_report(load_results([Path("results", run)]), output, settings)
    _say(f"Report: {output / 'index.html'}", log)
    # A sweep has its verdict for this, and would lose the report if this step failed.
    if faults and settings is not None:
        _say(faults.rstrip(), log)
        sys.exit(1)
