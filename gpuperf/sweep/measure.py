"""One measuring job: python -m gpuperf.sweep.measure RUN OUTPUT LOG OWNER_PID."""

import pickle
import sys
from dataclasses import replace
from pathlib import Path
from statistics import median

import psutil

from gpuperf.backends import discovery
from gpuperf.core import sources
from gpuperf.core.errors import UsageError
from gpuperf.core.job import Job
from gpuperf.measuring.supervisor import supervise
from gpuperf.sweep.steps import plain_errors, say


def _frozen(output: Path) -> Path:
    return Path(".snakemake", "gpuperf", output).with_suffix(".pickle")


def freeze(job: Job, output: Path) -> None:
    """Leave a job where its process will find it, which so never reads a config edited since."""
    _frozen(output).parent.mkdir(parents=True, exist_ok=True)
    _frozen(output).write_bytes(pickle.dumps(job))


def measure(job: Job, run: str, output: str, log: str, owner_pid: int) -> None:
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
    say(f"{job.point.label}: {counts}", log)


def main() -> None:
    run, output, log, owner_pid = sys.argv[1:]
    frozen = _frozen(Path(output))
    with plain_errors():
        job = pickle.loads(frozen.read_bytes())  # which reads the file of a user's operation
    measure(job, run, output, log, int(owner_pid))
    frozen.unlink()


if __name__ == "__main__":
    main()
