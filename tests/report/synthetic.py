"""Synthetic runs for tests: real plans and files, with made-up times."""

from gpuperf.devices.discovery import DeviceInfo
from gpuperf.measuring.outcome import Outcome
from gpuperf.measuring.sampling import Sample
from gpuperf.measuring.supervisor import Measurement
from gpuperf.planning import file_stem
from gpuperf.store import manifest, rows
from tests.helpers import jobs_for

GPU = DeviceInfo("cuda", "Synthetic GPU", driver_version="1.2")


def usual(job, entry):
    """Step s takes 1 + s milliseconds."""
    return 1e-3 * (1 + (entry.contender.step or 0))


def tiny(job, entry):
    return 1e-7


def measured(job, fate, device=GPU, cublas="3.4", error=tiny):
    """`fate` gives each entry a time, or a status and a reason."""
    outcomes = []
    for entry in job.entries:
        found = entry.refusal or fate(job, entry)
        if isinstance(found, tuple):
            outcomes.append(Outcome(entry, *found))
        else:
            samples = [Sample(found * (1 + step / 1000), 0, 0) for step in range(-5, 6)]
            outcomes.append(Outcome(entry, error=error(job, entry), samples=samples))
    return Measurement(device, outcomes, {"libraries": {"cublas": cublas}})


def write_run(
    folder, *sweep, name="synthetic", fate=usual, device=GPU, cublas="3.4", error=tiny, **settings
):
    files = []
    for job in jobs_for(GPU, *sweep, **settings):
        files.append(f"{file_stem(job)}.parquet")
        rows.write(
            folder / files[-1], rows.to_table(name, job, measured(job, fate, device, cublas, error))
        )
    config = {"report": settings.get("report", {})}
    manifest.write(folder, manifest.Manifest(name, device.model, config, files))
    return folder
