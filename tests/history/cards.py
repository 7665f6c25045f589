"""Synthetic runs of single cards."""

from dataclasses import replace
from functools import cache
from zlib import crc32

import numpy as np
import pyarrow as pa

from gpuperf.store import manifest, rows
from gpuperf.sweep.planning import file_stem
from tests.helpers import jobs_for
from tests.report.synthetic import GPU, measured, usual

ENTRY = {"operation": "gemm", "sizes": 256, "dtype": ["float32", "float64", "complex64"]}
STATE = {"sm_clock_mhz": 1980, "power_limit_w": 700, "temperature_c": 60, "pcie_width": 16}


@cache
def _jobs(repeats):
    return jobs_for(GPU, ENTRY | {"contenders": "cublas"}, repeats=repeats)


def card_run(
    folder, host, uuid, change=1, state=None, cublas="3.4", name=GPU.name, repeats=1, **listed
):
    """`change` is a factor or a status and reason, or by dtype one of those or more of an outcome.

    With `sweep`, the run is one card's as `cuda:each` writes it.
    """
    random = np.random.default_rng(crc32(folder.name.encode()))
    device = replace(GPU, name=name, uuid=uuid)

    def fate(job, entry):
        own = change.get(job.point.dtype, 1) if isinstance(change, dict) else change
        time_s = usual(job, entry) * random.lognormal(0, 0.002)
        if isinstance(own, dict):
            return own | {"time_s": time_s}
        return own if isinstance(own, tuple) else time_s * own

    files = {f"{file_stem(job)}.parquet": job for job in _jobs(repeats)}
    for file, job in files.items():
        if (folder / file).exists() or listed.get("missing"):
            continue
        found = measured(job, fate, device, cublas)
        found = replace(found, environment=found.environment | STATE | (state or {}))
        table = rows.to_table(folder.name, job, found)
        place = table.column_names.index("host")
        rows.write(folder / file, table.set_column(place, "host", pa.array([host] * len(table))))
    card = manifest.Card(host, uuid) if "sweep" in listed else None
    manifest.write(folder, manifest.Manifest(folder.name, name, {}, [*files], card=card, **listed))
    return folder
