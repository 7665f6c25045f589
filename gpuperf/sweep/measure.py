"""Measures the batches that standard input names: python -m gpuperf.sweep.measure OWNER_PID FD.

It answers on FD with a dot for each point and a line for each batch, and ends at the first batch
that fails. Each point's file is written as soon as it is measured, so a lost batch keeps those.
"""

import json
import os
import pickle
import signal
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median

import psutil

from gpuperf.backends import discovery, lock
from gpuperf.backends.packages import canonical
from gpuperf.core import sources
from gpuperf.core.errors import OperationFault, UsageError
from gpuperf.core.job import Job, Measurement
from gpuperf.measuring.supervisor import Supervisor
from gpuperf.sweep.overlay import Overlay
from gpuperf.sweep.steps import plain_errors, say

_own_device = cache(discovery.resolve)


class _Edited(UsageError):
    """It costs its point, and the batch goes on."""


def batch_folder(run: str) -> Path:
    return Path(".snakemake", "gpuperf", run)


def batch_listing(run: str, batch: str) -> Path:
    """Of its files, once they all exist."""
    return batch_folder(run) / f"{batch}.txt"


def freeze(run: str, batch: str, jobs: Mapping[str, Job], overlay: Overlay) -> None:
    """Leave jobs where their process will find them, which so never reads a config edited since."""
    batch_folder(run).mkdir(parents=True, exist_ok=True)
    # One by one, since each may read the file of a user's operation when it is loaded.
    each = {name: pickle.dumps(job) for name, job in jobs.items()}
    (batch_folder(run) / f"{batch}.pickle").write_bytes(pickle.dumps(each))
    (batch_folder(run) / "overlay").write_bytes(pickle.dumps(overlay))


def frozen_overlay(run: str) -> Overlay:
    overlay: Overlay = pickle.loads((batch_folder(run) / "overlay").read_bytes())
    return overlay


def measure(
    supervisor: Supervisor, job: Job, run: str, name: str, overlay: Overlay | None = None
) -> None:
    from gpuperf.store import rows

    def require_planned_sources() -> None:
        if sources.digest(job.sources) != job.source_hash:
            raise _Edited(f"The code for {job.point.label} changed in flight; sweep again.")

    require_planned_sources()
    if job.device.remote:
        job = replace(job, device=_own_device(job.device.kind))
    # Cards that are measured side by side would share the host's memory and its links.
    uses_link = job.device.uuid and job.operation.host_bytes and job.operation.host_bytes(job.point)
    with lock.in_turn("link") if uses_link else nullcontext():
        measurement = supervisor.measure(job)
    if overlay:
        _add_versions(measurement, overlay)
    log = Path("logs", run, name).with_suffix(".log")
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(measurement.log, encoding="utf-8")
    require_planned_sources()
    rows.write(Path("results", run, name), rows.to_table(run, job, measurement))

    statuses = [outcome.status for outcome in measurement.outcomes]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    first = measurement.outcomes[0]
    if first.samples:
        time_us = 1e6 * median(sample.time_s for sample in first.samples)
        counts += f"; {first.entry.contender.name} {time_us:,.1f} us"
    say(f"{job.point.label}: {counts}", log)


def _add_versions(measurement: Measurement, overlay: Overlay) -> None:
    """Of what tells the targets apart, as far as the job has loaded it."""
    loaded = {canonical(name): version for name, version in measurement.used.packages.items()}
    own = {name: loaded[name] for name in overlay.compared if name in loaded}
    own |= {"modules": overlay.loaded_modules} if overlay.modules else {}
    for libraries in (
        measurement.environment.get("libraries"),
        *measurement.own_libraries.values(),
    ):
        if libraries:
            libraries |= own | libraries


def _require_alive(owner_pid: int) -> None:
    try:
        if psutil.Process(owner_pid).status() != psutil.STATUS_ZOMBIE:
            return
    except psutil.NoSuchProcess:
        pass
    raise UsageError("The sweep that started this job has ended.")


def _measure_batch(supervisor: Supervisor, run: str, batch: str, answers: int) -> None:
    frozen = pickle.loads((batch_folder(run) / f"{batch}.pickle").read_bytes())
    log = Path("logs", run, f"batch-{batch}.log")
    # A point that has ended an earlier attempt goes last, so that it cannot cost the others again.
    begun = batch_folder(run) / f"{batch}.begun"
    tried = begun.read_text().splitlines() if begun.exists() else []
    left = [name for name in frozen if not Path("results", run, name).exists()]
    is_whole = True
    for name in sorted(left, key=tried.count):
        with begun.open("a") as file:
            print(name, file=file)
        try:
            measure(supervisor, pickle.loads(frozen[name]), run, name, frozen_overlay(run))
        except (_Edited, OperationFault) as error:
            is_whole = False
            say(f"gpuperf: {error}", log)
        os.write(answers, b".")
    if not is_whole:
        sys.exit(2)
    listed = "".join(f"{Path('results', run, name)}\n" for name in frozen)
    batch_listing(run, batch).write_text(listed, encoding="utf-8")


def main() -> None:
    # By unwinding, which ends the workers and what they have started.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    owner_pid, answers = map(int, sys.argv[1:])
    with plain_errors(), Supervisor(lambda: _require_alive(owner_pid)) as supervisor:
        for request in sys.stdin:
            run, batch = json.loads(request)
            _measure_batch(supervisor, run, batch, answers)
            os.write(answers, b"\n")


if __name__ == "__main__":
    main()
