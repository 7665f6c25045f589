"""Synthetic runs for tests: real plans and files, with made-up times."""

from dataclasses import replace

from gpuperf.core.contender import Contender
from gpuperf.core.device import DeviceInfo
from gpuperf.core.job import Entry, Measurement, Outcome
from gpuperf.core.timing import Sample
from gpuperf.linalg.cholesky.paths import Route
from gpuperf.store import manifest, rows
from gpuperf.sweep.planning import file_stem
from tests.helpers import jobs_for, loaded

GPU = DeviceInfo("cuda", "Synthetic GPU", driver_version="1.2")


def usual(job, entry):
    """Step s takes 1 + s milliseconds."""
    return 1e-3 * (1 + (entry.contender.step or 0))


def tiny(job, entry):
    return 1e-7


def measured(job, fate, device=GPU, cublas="3.4", error=tiny):
    """`fate` gives each entry a time, a status and a reason, or a time with more of its outcome."""
    outcomes = []
    for entry in job.entries:
        found = entry.refusal or fate(job, entry)
        if isinstance(found, tuple):
            outcomes.append(Outcome(entry, *found))
        else:
            more = dict(found) if isinstance(found, dict) else {"time_s": found}
            time_s = more.pop("time_s")
            samples = [Sample(time_s * (1 + step / 1000), 0, 0) for step in range(-5, 6)]
            outcomes.append(Outcome(entry, error=error(job, entry), samples=samples, **more))
    return Measurement(device, outcomes, {"libraries": {"cublas": cublas}}, traffic_bytes=1e3)


def with_ours(job):
    """On one matrix cholesky_qr stands for any contender that waits for the host: it turns eager,
    and the baseline with it. A batched GEMM in double precision has mma_batched, even unasked."""

    def eager(entry):
        return replace(entry, mode=replace(entry.mode, launch="eager"))

    def waits(entry):
        return entry.contender.name == "cholesky_qr" and not job.point.get("batch")

    entries = [eager(x) if waits(x) else x for x in job.entries]
    baselines = [entry for entry in entries if entry.contender.name == job.baseline]
    if any(x.contender.from_python or waits(x) for x in entries):
        entries += map(eager, baselines)
    if job.point.operation == "batched_gemm" and job.point.arithmetic == "fp64":
        entries = [entry for entry in entries if entry.contender.name != "mma_batched"]
        entries += [Entry(Contender("mma_batched", None), 1, x.mode) for x in baselines]
    return replace(job, entries=tuple({(x.contender_id, x.mode): x for x in entries}.values()))


def factored(job, entry):
    """cholesky_qr is 4 times as fast up to 128 columns and 16 times beyond; half that when it
    shifts, from condition 1e8; and 0.9 times as fast on square and helmholtz input.

    householder_qr is twice as fast on squares and half as fast otherwise, and on a batch 20 times
    as fast as cublas_batched. cusolver_loop has that call's speed at 8 streams and 64 columns,
    and goes with both.
    """
    point, name = job.point, entry.contender.name
    time_s = 5e-4 + job.operation.flops(point) / 3e12
    time_s /= 2 if entry.mode.launch == "queued" else 1
    was_queued = job.entries[0].mode.launch == "queued"
    if name != "cholesky_qr":
        speedups = {"cusolver_loop": entry.streams * point.n / 512, "cupy": 0.8, "linalg": 4}
        speedups["householder_qr"] = 20 if point.get("batch") else 2 if point.m == point.n else 0.5
        is_added = was_queued and entry.mode.launch == "eager" and name == job.baseline
        more = {"details": {"orthogonality": [4e-15]}, "partner": is_added}
        return {"time_s": time_s / speedups.get(name, 1), **more}
    route, speedup = Route(2), 4 if point.n <= 128 else 16
    if point.m == point.n or point.input == "helmholtz":
        route, speedup = Route(0), 0.9
    elif (point.condition or 1) >= 1e8:
        route, speedup = Route(3 + (point.condition > 1e12)), speedup / 2
    details = {name: [value] * 11 for name, value in route.details().items()}
    details["orthogonality"] = [1e-15 * (2 + route.passes)]
    return {"time_s": time_s / speedup, "details": details, "flags": ["not-queued"] * was_queued}


def multiplied(job, entry):
    """A call costs 10 us. A loop's products run 10% faster, and its calls overlap on up to two
    streams. mma_batched is 1.5 times as fast as cublas_batched up to size 128, and then 0.8."""
    point, name = job.point, entry.contender.name
    work_s = job.operation.flops(point) / 5e13
    if "loop" in name:
        gain = 1.3 if "3m" in name else 1.1
        return 1e-5 * point.batch / min(entry.streams, 2) + work_s / gain
    speedups = {"cublas_strided": 1.2 if point.m == 64 else 1}
    speedups["mma_batched"] = 1.5 if point.m <= 128 else 0.8
    return (1e-5 + work_s) / speedups.get(name, 1)


def write_run(
    folder, *sweep, name="synthetic", fate=usual, device=GPU, cublas="3.4", error=tiny, **settings
):
    studies = loaded(*sweep, **settings).studies
    files, described = [], {}
    for job in map(with_ours, jobs_for(GPU, *sweep, **settings)):
        described[job.operation.name] = job.operation.description()
        files.append(f"{file_stem(job)}.parquet")
        rows.write(
            folder / files[-1], rows.to_table(name, job, measured(job, fate, device, cublas, error))
        )
    config = {"report": settings.get("report", {})}
    manifest.write(folder, manifest.Manifest(name, device.model, config, files, described, studies))
    return folder
