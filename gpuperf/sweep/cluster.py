"""What a batch or a node's job asks of Slurm."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from gpuperf.core.job import Job
from gpuperf.measuring.sampling import ClockWatch
from gpuperf.sweep.batches import estimate_s

_PROCESS_MB = 3000  # a job's own 2 GB, and the Snakemake that wraps it
_EXTRA_PROCESS_MB = {"cuda": 1500, "cpu": 200}
_START_S, _MARGIN = 180, 3
_USABLE_MEMORY = 0.9  # of a node's; sites keep some for the system
# Slow enough for a consumer card's FP64, and for one core of a CPU.
_SLOWEST_FLOPS = {"cuda": 2e11, "cpu": 5e9}
_CALLS_TO_CHECK, _CALLS_FOR_REFERENCES = 10, 20


@dataclass(frozen=True)
class Placement:
    partition: str | None = None
    account: str | None = None
    gres: str | None = None


@dataclass(frozen=True)
class Request:
    """For all cards of one node."""

    placement: Placement
    cards: int
    cpus: int
    memory_mb: int
    minutes: int
    wait_s: float  # for its job to start


def request(
    jobs: Sequence[Job], where: Placement, cards: int, cpus: int, node_mb: int, wait_s: float
) -> Request:
    """Enough to measure them side by side, as far as the node has it."""
    threads = max(job.host_threads for job in jobs)
    # Twice, since Slurm may count a core's two threads.
    cpus = max(1, min(cpus, cards * threads * (2 if where.gres else 1)))
    rounds = ceil(cards / max(1, cpus // threads))
    memory = min(cards * memory_mb(jobs), int(_USABLE_MEMORY * node_mb))
    return Request(where, cards, cpus, memory, rounds * runtime_minutes(jobs, 1), wait_s)


def memory_mb(jobs: Sequence[Job]) -> int:
    return _PROCESS_MB + max(map(_point_mb, jobs))


def _point_mb(job: Job) -> int:
    operation, point = job.operation, job.point
    if all(entry.refusal for entry in job.entries):
        return 0
    on_host = operation.host_bytes(point) if operation.host_bytes else 0
    if job.device.kind == "cpu" and operation.footprint_bytes:
        on_host = operation.footprint_bytes(point)
    own_mb = ceil(on_host / 1e6)
    return own_mb + job.extra_processes * (own_mb + _EXTRA_PROCESS_MB[job.device.kind])


def runtime_minutes(jobs: Sequence[Job], attempt: int) -> int:
    """Generous, with room for one hang. After running out of time, a retry goes on with more."""
    usual_s = _MARGIN * sum(map(estimate_s, jobs))
    return attempt * ceil((_START_S + usual_s + max(map(_at_worst_s, jobs))) / 60)


def silence_s(jobs: Sequence[Job]) -> float:
    """More than any one of them takes, even if each of its contenders hangs."""
    return _START_S + max(_at_worst_s(job) + job.timeout_s * len(job.entries) for job in jobs)


def _at_worst_s(job: Job) -> float:
    entries = [entry for entry in job.entries if not entry.refusal]
    flops = job.operation.flops
    call_s = flops(job.point) / _SLOWEST_FLOPS[job.device.kind] if entries and flops else 0
    row_s = (
        _CALLS_TO_CHECK * call_s + job.stopping.limit_s + job.stopping.budget_s + job.sustained_s
    )
    fixed_s = job.timeout_s + ClockWatch.PATIENCE_S + _CALLS_FOR_REFERENCES * call_s
    return fixed_s + len(entries) * row_s
