"""cuBLAS alone, and beside a contender that drives the card to its power cap. Prints CSV."""

import sys
from functools import cache
from typing import Any

SIZE = 4096
_HEATING_CALLS = 300


@cache
def _heating_operands() -> Any:
    import cupy

    return cupy.random.default_rng(0).standard_normal((3, 8192, 8192), "float32").astype("float16")


def heater(a: Any, b: Any, c: Any, alpha: float, beta: float) -> None:
    """A right SGEMM, and then about half a second of FP16 GEMMs."""
    import cupy

    c[...] = a @ b
    left, right, out = _heating_operands()
    for _ in range(_HEATING_CALLS):
        cupy.matmul(left, right, out=out)


def main() -> None:
    import numpy as np
    import pandas as pd

    from gpuperf.store.runs import to_frame
    from gpuperf.sweep.direct import measure_now, plan_now

    hot = {"name": "heater", "python": f"{__file__}:heater", "plain": True}
    # So that the heater has a turn in every round of cuBLAS's.
    settings = {"device": "cuda", "timing": {"limit_s": 3}}
    rows = []
    for company, contender in {"alone": "cublas", "beside the heater": hot}.items():
        entry = {"operation": "sgemm", "sizes": SIZE, "contenders": [contender]}
        jobs = plan_now(entry, settings, None, {}, "benchmark")
        for row in to_frame(measure_now(jobs)).itertuples():
            rows.append(
                {
                    "device": row.device,
                    "job": company,
                    "contender": row.contender,
                    "launch": row.launch,
                    "time_us": 1e6 * np.median(row.samples_s),
                    "clock_before_mhz": np.median(row.samples_clock_mhz),
                    "clock_after_mhz": np.median(row.samples_clock_after_mhz),
                    "flags": row.flags,
                }
            )
    pd.DataFrame(rows).to_csv(sys.stdout, index=False, float_format="%.6g")


if __name__ == "__main__":
    main()
