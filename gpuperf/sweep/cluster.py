"""What a job asks of Slurm."""

from dataclasses import dataclass
from math import ceil

from gpuperf.core.job import Job
from gpuperf.measuring.sampling import ClockWatch

_PROCESS_MB = 3000  # a job's own 2 GB, and the Snakemake that wraps it
_START_S = 180
# Slow enough for a consumer card's FP64, and for one core of a CPU.
_SLOWEST_FLOPS = {"cuda": 2e11, "cpu": 5e9}
_CALLS_TO_CHECK, _CALLS_FOR_REFERENCES = 10, 20


@dataclass(frozen=True)
class Placement:
    partition: str | None = None
    account: str | None = None
    gres: str | None = None


def memory_mb(job: Job) -> int:
    operation, point = job.operation, job.point
    if all(entry.refusal for entry in job.entries):
        return _PROCESS_MB
    on_host = operation.host_bytes(point) if operation.host_bytes else 0
    if job.device.kind == "cpu" and operation.footprint_bytes:
        on_host = operation.footprint_bytes(point)
    return _PROCESS_MB + ceil(on_host / 1e6)


def runtime_minutes(job: Job, attempt: int) -> int:
    """Generous, with room for one hang. A job that ran out of time gets more on each retry."""
    entries = [entry for entry in job.entries if not entry.refusal]
    flops = job.operation.flops
    call_s = flops(job.point) / _SLOWEST_FLOPS[job.device.kind] if entries and flops else 0
    row_s = (
        _CALLS_TO_CHECK * call_s + job.stopping.limit_s + job.stopping.budget_s + job.sustained_s
    )
    fixed_s = _START_S + job.timeout_s + ClockWatch.PATIENCE_S + _CALLS_FOR_REFERENCES * call_s
    return attempt * ceil((fixed_s + len(entries) * row_s) / 60)
