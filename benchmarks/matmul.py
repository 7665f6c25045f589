"""gpuperf.linalg.matmul beside cupy.matmul, which is cuBLAS, on the same arrays. Prints CSV."""

import sys
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import pandas as pd

from gpuperf.backends import discovery
from gpuperf.core.timing import StoppingRule
from gpuperf.linalg import matmul
from gpuperf.measuring.sampling import ClockWatch, Series, take_round

# By name: the size, the memory orders of a, b and out, and whether a has a NaN.
CASES = {
    "row-major": (4096, "CCC", False),
    "column-major": (4096, "FFF", False),
    "a transposed": (4096, "FCC", False),
    "b transposed": (4096, "CFC", False),
    "both transposed": (4096, "FFC", False),
    "unaligned": (4095, "CCC", False),
    "with a NaN": (4096, "CCC", True),
}


def timed(device: Any, calls: dict[str, Callable[[], object]]) -> dict[str, Series]:
    timer, series = device.timer, {}
    for name, call in calls.items():
        call()
        series[name] = Series(partial(timer.sample, timer.launcher(call, "queued"), "queued", True))
    watch = ClockWatch(timer.clock_mhz, device.telemetry.max_clock_mhz())
    unfinished = list(series.values())
    while unfinished:
        unfinished = take_round(unfinished, StoppingRule(), watch)
    return series


def main() -> None:
    import cupy

    from gpuperf.backends.cuda.device import CudaDevice

    device, rows = CudaDevice(discovery.resolve("cuda")), []
    for case, (size, orders, spoilt) in CASES.items():
        a, b, out = (
            cupy.asarray(device.normal((size, size), "float32", seed), order=order)
            for seed, order in enumerate(orders)
        )
        if spoilt:
            a[0, 0] = cupy.nan
        calls: dict[str, Callable[[], object]] = {
            "cublas": partial(cupy.matmul, a, b),
            **{name: partial(matmul, a, b, out, arithmetic=name) for name in ("fp32", "fp16x3")},
        }
        rows += [
            {
                "device": device.info.name,
                "case": case,
                "size": size,
                "contender": name,
                "time_us": 1e6 * median(series.times_s),
            }
            for name, series in timed(device, calls).items()
        ]
    pd.DataFrame(rows).to_csv(sys.stdout, index=False, float_format="%.6g")


if __name__ == "__main__":
    main()
