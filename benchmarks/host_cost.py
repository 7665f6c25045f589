"""What a matmul costs the host, on a shape that it has met, awaited or not. Prints CSV."""

import sys
from collections.abc import Callable
from functools import partial
from statistics import median

import pandas as pd

from gpuperf.core.timing import time_on_host
from gpuperf.linalg import matmul

_CALLS = 100
CASES = [
    *(("float32", (size, size)) for size in (256, 512, 1024, 2048, 4096)),
    *((dtype, (4096, 4096)) for dtype in ("float64", "complex64")),
    *((dtype, (1024, 64, 64)) for dtype in ("float32", "float64")),
]


def main() -> None:
    import cupy

    wait = cupy.cuda.runtime.deviceSynchronize

    def host_us(call: Callable[[], object], awaited: bool) -> float:
        samples = [time_on_host(call, wait if awaited else lambda: None) for _ in range(_CALLS)]
        wait()
        return 1e6 * median(sample.host_wall_s for sample in samples)

    rows = []
    for dtype, shape in CASES:
        a, b = cupy.random.default_rng(0).standard_normal((2, *shape)).astype(dtype)
        calls = {"cupy": partial(cupy.matmul, a, b), "linalg": partial(matmul, a, b)}
        if dtype != "float64":
            calls["fp16x3"] = partial(matmul, a, b, arithmetic="fp16x3")
        point = {"dtype": dtype, "size": shape[-1], "batch": shape[0] if len(shape) > 2 else None}
        for awaited in (True, False):
            times = {name: host_us(call, awaited) for name, call in calls.items()}
            rows.append(point | {"awaited": awaited} | times)
    pd.DataFrame(rows).to_csv(sys.stdout, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
