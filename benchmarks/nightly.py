"""Five unchanged small nights on the GPU, then one with a contender slowed by 3%. Prints CSV."""

import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

UNCHANGED_NIGHTS, SLOWDOWN = 5, 0.03
_DELAYS = "delays_ns.json"
_SPIN = """extern "C" __global__ void spin(unsigned long long ns) {
  unsigned long long began, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(began));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - began < ns);
}"""
CONFIG = {
    "device": "cuda:all",
    "sweep": [
        {"operation": "sgemm", "sizes": [1280, 4096], "contenders": [11, "delayed"]},
        {"operation": "batched_gemm", "sizes": 128, "batch": 1024, "launch": ["queued", "eager"]}
        | {"contenders": ["cublas_strided", "delayed"]},
    ],
    "contenders": [
        {"name": "delayed", "operation": operation, "python": f"{__file__}:delayed"}
        | {"plain": True, "layout": "row", "depends": _DELAYS}
        for operation in ("sgemm", "batched_gemm")
    ],
}


@cache
def _spin_and_delays() -> tuple[Any, dict[str, int]]:
    import cupy

    return cupy.RawKernel(_SPIN, "spin"), json.loads(Path(_DELAYS).read_text())


def delayed(a: Any, b: Any, c: Any, alpha: float, beta: float) -> None:
    """cuBLAS through CuPy, and then a kernel that spins for this size's delay."""
    import cupy

    spin, delays_ns = _spin_and_delays()
    cupy.matmul(a, b, out=c)
    spin((1,), (1,), (cupy.uint64(delays_ns.get(str(a.shape[-1]), 0)),))


def main() -> None:
    import pandas as pd

    from gpuperf.history.medians import load_medians
    from gpuperf.measuring.process import worker_environment
    from gpuperf.sweep.night import Record

    found = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        delays_ns: dict[str, int] = {}
        (folder / "config.yaml").write_text(json.dumps(CONFIG))
        for night in range(1, UNCHANGED_NIGHTS + 2):
            slowed, date = night > UNCHANGED_NIGHTS, f"2000-01-{night:02}"
            (folder / _DELAYS).write_text(json.dumps(delays_ns if slowed else {}))
            command = [sys.executable, "-m", "gpuperf", "nightly", "--date", date]
            status = subprocess.call(
                command, cwd=folder, env=worker_environment(1), stdout=sys.stderr
            )
            (run,) = (folder / "results").glob(f"{date}-*")
            medians, alarms = load_medians(run), Record.read(run).alarms
            for row, jobs in medians.jobs.dropna().groupby("row", sort=False):
                time_us = 1e6 * jobs["time_s"].median()
                found.append(
                    {"device": medians.device, "night": night, "slowed": slowed, "status": status}
                    | {"row": row, "jobs": len(jobs), "time_us": time_us, "alarm": row in alarms}
                )
                if "delayed (queued" in row:
                    delays_ns[row.split()[2].partition("x")[0]] = round(1e3 * SLOWDOWN * time_us)
    pd.DataFrame(found).to_csv(sys.stdout, index=False, float_format="%.6g")


if __name__ == "__main__":
    main()
