"""Nsight Compute's counters for one SGEMM by cuBLAS and by each arithmetic of ours. Prints CSV."""

import io
import subprocess
import sys

import pandas as pd

SIZE = 4096
_SHARE = ".avg.pct_of_peak_sustained_elapsed"
METRICS = {
    "time_ns": "gpu__time_duration.sum",
    "clock_hz": "gpc__cycles_elapsed.avg.per_second",
    "issue_percent": f"sm__issue_active{_SHARE}",
    "fp32_percent": f"sm__inst_executed_pipe_fma{_SHARE}",
    "tensor_percent": f"sm__pipe_tensor_op_hmma_cycles_active{_SHARE}",
    "memory_percent": f"dram__throughput{_SHARE}",
}
# In the order of their launches.
KERNELS = ("cuBLAS", "stream_k", "split", "split_gemm", "stream_k, not needed")
NARROW_KERNELS = ("fused, N = 64", "add_layers")


def multiply() -> None:
    import cupy

    from gpuperf.linalg import matmul

    a, b = cupy.random.default_rng(0).standard_normal((2, SIZE, SIZE), "float32")
    out = a @ b
    cupy.cuda.profiler.start()
    cupy.matmul(a, b, out=out)
    for arithmetic in ("fp32", "fp16x3"):
        matmul(a, b, out, arithmetic=arithmetic)
    matmul(a[:64], b, out[:64], arithmetic="fp16x3")
    cupy.cuda.runtime.deviceSynchronize()
    cupy.cuda.profiler.stop()


def main() -> None:
    command = [
        *("ncu", "--clock-control", "none", "--profile-from-start", "off"),
        *(
            "--kernel-name",
            "regex:gemm|stream_k|split|batched|layers",
            "--metrics",
            ",".join(METRICS.values()),
        ),
        *("--csv", "--page", "raw", "--print-units", "base"),
        *(sys.executable, "-c", "from benchmarks.counters import multiply; multiply()"),
    ]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    table = io.StringIO(printed[printed.index('"ID"') :])
    found = pd.read_csv(table, skiprows=[1], thousands=",")
    rows = {"kernel": KERNELS + NARROW_KERNELS} | {
        name: found[metric] for name, metric in METRICS.items()
    }
    pd.DataFrame(rows).to_csv(sys.stdout, index=False)


if __name__ == "__main__":
    main()
