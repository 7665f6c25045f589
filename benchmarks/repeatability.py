"""How far five independent jobs agree, row by row. Prints CSV."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from gpuperf.store.runs import to_frame
from gpuperf.sweep.direct import measure_now, plan_now

JOBS = 5
POINTS: list[dict[str, Any]] = [
    {"operation": "sgemm", "sizes": [256, 1024, 4096]},
    {"operation": "batched_gemm", "sizes": 32, "dtype": "float64", "batch": 1024},
    {"operation": "batched_gemm", "sizes": 128, "dtype": "complex128", "batch": 100},
    {"operation": "geqrf", "sizes": "8192x128", "dtype": "complex128"},
]
KEYS = ["device", "operation", "dtype", "m", "n", "contender", "streams", "launch"]


def main() -> None:
    settings = {"repeats": JOBS, "device": "cuda"}
    jobs = [job for point in POINTS for job in plan_now(point, settings, None, {}, "benchmark")]
    tables = measure_now(sorted(jobs, key=lambda job: job.repeat))
    raw = to_frame(tables).query("status == 'ok'")
    raw = raw.assign(time_us=1e6 * raw["samples_s"].map(np.median))
    spread: pd.DataFrame = raw.groupby(KEYS, sort=False)["time_us"].agg(
        jobs="count", fastest_us="min", median_us="median", slowest_us="max"
    )
    spread.to_csv(sys.stdout, float_format="%.6g")


if __name__ == "__main__":
    main()
