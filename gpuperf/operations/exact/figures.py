"""What a report shows of `exact_gemm` and `bandwidth`."""

from statistics import median

from gpuperf.core.presentation import Presentation, Standard, table
from gpuperf.core.rows import Row
from gpuperf.operations.gemm.figures import SGEMM

_BARS = {"kind": "bar", "x": "contender", "share_y": False}
EXACT_GEMM = Presentation(
    title="Exact GEMM",
    names=SGEMM.names,
    standards=(Standard("gflops", {"caption": "Throughput", **_BARS}),),
    check="products of whole numbers bit for bit, against integer arithmetic",
    on_roofline=False,
)


def _rate(repeats: list[Row]) -> Row:
    time_s = median(median(row["samples_s"].tolist()) for row in repeats)
    return {"gb_per_second": repeats[0]["traffic_bytes"] / time_s / 1e9}


_CAPTION = "Bytes moved a second, with a copy within the device as read plus write"
BANDWIDTH = Presentation(
    title="Bandwidth",
    names={"memcpy": "cudaMemcpy", "host_copy": "Host copy"},
    standards=(
        Standard("rate", {"caption": _CAPTION, "y": "gb_per_second", **_BARS}, is_table=False),
        table("rate", _CAPTION, "gb_per_second", "time_s"),
    ),
    check="copies bit for bit",
    on_roofline=False,
    shown=[("gb_per_second", "GB/s", 1), ("tested_bytes", "tested GiB", 2.0**-30)],
    returned=["gb_per_second", "tested_bytes"],
    derived=_rate,
)
