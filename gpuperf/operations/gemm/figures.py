"""What a report shows of the three GEMM operations."""

from dataclasses import replace
from statistics import median_high

from gpuperf.core.precision import ARITHMETICS
from gpuperf.core.presentation import (
    FROM_PYTHON,
    GFLOPS,
    PYTHON_NAMES,
    RIVALS,
    Presentation,
    Standard,
    table,
)
from gpuperf.core.rows import LARGEST, TIMES, Row
from gpuperf.operations.gemm.inputs import KINDS


def _path(repeats: list[Row]) -> Row:
    """Of `split_int8`'s samples, each of which may have several pieces."""
    recorded = [
        (x["name"], value) for row in repeats for x in row["details"] for value in x["values"]
    ]
    if not (shares := {value for name, value in recorded if name == "int8_share"}):
        return {}
    moduli = median_high(value for name, value in recorded if name == "moduli")
    path = "int8" if shares == {1} else "native" if shares == {0} else "mixed"
    return {"path": path, "moduli": int(moduli) or None}


_SPLIT_INT8 = {"split_int8": "Split INT8"}
_EMULATED = {"contender": ["cublas_emulated", "split_int8"]}
_FP64_ERRORS = {"filter": _EMULATED, "with_baseline": True, "y": "error", "y_scale": "log"}
_ACCURACY = table("accuracy", "Error, and speed over the baseline's", "error", "speedup")
GEMM = Presentation(
    title="GEMM",
    names=PYTHON_NAMES
    | {"cublas": "cuBLAS", "cublaslt": "cuBLASLt", "host_blas": "Host BLAS"}
    | {"cublas_3m": "cuBLAS 3M", "cublas_emulated": "cuBLAS emulated", "split_fp16": "Split FP16"}
    | _SPLIT_INT8,
    standards=(
        # The precisions are up to thirty times apart.
        replace(GFLOPS, keys={"caption": "Throughput", "share_y": False, "y_scale": "linear"}),
        Standard(
            "speedup",
            {"caption": "Speed over the vendor's best in the same dtype", "y": "speedup_best"},
            needs=RIVALS,
        ),
        Standard(
            "error",
            {"caption": "Error of FP64 and of its emulations", **_FP64_ERRORS},
            needs={"contender": [*_SPLIT_INT8]},
            varies="size",
        ),
        Standard(
            "error_inputs",
            {"caption": "Error of FP64 and of its emulations, with the path that Split INT8 took"}
            | _FP64_ERRORS
            | {"x": "input", "note": "path"},
            needs={"contender": [*_SPLIT_INT8]},
            varies="input",
        ),
        _ACCURACY,
        FROM_PYTHON,
    ),
    check="products against a reference of higher precision",
    inputs=KINDS,
    shown=(("path", "path", None), ("moduli", "moduli", 1)),
    returned=("path", "moduli"),
    counts=("moduli",),
    derived=_path,
)

_FP32 = {"filter": {"arithmetic": ["fp32"]}, "y_scale": "linear", "faint": range(1, 11)}
_OTHER_ARITHMETICS = [name for name in ARITHMETICS if name != "fp32"]
_ERRORS = {"kind": "scatter", "x": "gflops", "y": "error", "x_scale": "log", "y_scale": "log"}
SGEMM = replace(
    GEMM,
    title="SGEMM",
    returned=(),
    counts=(),
    names={
        **GEMM.names,
        **{"stream_k": "Stream-K", "cublas_tf32": "cuBLAS", "naive": "Naive"},
        **{"shared_tiles": "Shared tiles", "flat_index": "Flat index", "prefetch": "Prefetch"},
        **{"conflict_free": "Conflict-free", "outputs_4x1": f"Outputs 4{TIMES}1"},
        **{"tile_4x4": f"Tiles 4{TIMES}4", "tile_8x8": f"Tiles 8{TIMES}8"},
        **{"vector_access": "Vector access", "warp_tiles": "Warp tiles"},
        "double_buffer": "Double buffer",
    },
    standards=(
        Standard("gflops", {"caption": "Throughput in FP32", **_FP32}),
        Standard(
            "share",
            {"caption": "Speed in FP32 as a share of the baseline's", "y": "speedup", **_FP32},
            needs=RIVALS,
        ),
        Standard(
            "ladder",
            {"caption": "Every FP32 contender at one shape", "kind": "bar", "x": "contender"}
            | {"filter": {"arithmetic": ["fp32"], "shape": [LARGEST]}, "note": "speedup_best"},
            is_table=False,
            needs=RIVALS,
        ),
        Standard(
            "other_precision",
            {"caption": "Contenders that do not multiply in FP32, beside the FP32 baseline"}
            | {"filter": {"arithmetic": _OTHER_ARITHMETICS}, "with_baseline": True},
        ),
        *(
            Standard(
                name,
                {
                    "caption": f"Three {kind.format.upper()} products on tensor cores, which is "
                    "not plain FP32: their speed over that of the FP32 baseline",
                    **{"filter": {"arithmetic": [name]}, "with_baseline": True, "y": "speedup"},
                },
            )
            for name, kind in ARITHMETICS.items()
            if kind.products == 3
        ),
        Standard(
            "accuracy",
            {"caption": "Error against throughput", "filter": {"shape": [LARGEST]}, **_ERRORS}
            | {"faint": _FP32["faint"]},
            is_table=False,
        ),
        replace(_ACCURACY, keys={**_ACCURACY.keys, "filter": {"shape": [LARGEST]}}),
        Standard(
            "accuracy_inputs",
            {"caption": "Error against throughput", "panels": "input", **_ERRORS},
            is_table=False,
            varies="input",
        ),
        replace(_ACCURACY, name="accuracy_inputs", varies="input"),
        FROM_PYTHON,
    ),
)

_CALLS, _LOOPS = ["cublas_batched", "cublas_strided", "host_stacked"], ["cublas_loop", "host_loop"]
_BY_SIZE = {"x_scale": "log", "legend": "below"}
_CHOICE = {"filter": {"contender": _LOOPS}, "baseline": _CALLS, "fastest": "streams"}
_CHOICE_CAPTION = (
    "Batched or streamed: the speed of the best plain loop over the faster batched call"
)
BATCHED = replace(
    GEMM,
    title="Batched GEMM",
    names={
        **PYTHON_NAMES,
        **_SPLIT_INT8,
        **{"mma_batched": "MMA batched", "host_stacked": "Host stacked", "host_loop": "Host loop"},
        **{"cublas_batched": "cuBLAS batched", "cublas_strided": "cuBLAS strided"},
        **{"cublas_loop": "cuBLAS loop", "cublas_loop_3m": "cuBLAS 3M loop"},
    },
    standards=(
        Standard(
            "kernel",
            {"caption": "Speed over the vendor's best call or loop", "y": "speedup_best"}
            | _BY_SIZE
            | {"filter": RIVALS, "with_baseline": True},
        ),
        Standard(
            "time",
            {"caption": "Time for a whole batch", "y": "time_s", "y_scale": "log", **_BY_SIZE},
        ),
        Standard("gflops", {"caption": "Throughput", "fastest": "streams", **_BY_SIZE}),
        Standard(
            "choice",
            {"caption": f"{_CHOICE_CAPTION}. S is the fewest streams that tie with the best"}
            | {"kind": "heatmap", "series": "batch", "y": "speedup", "note": "streams", **_CHOICE}
            | {"labels": {"y": f"Speed of the loop over the batched call ({TIMES})"}},
            is_table=False,
        ),
        table("choice", _CHOICE_CAPTION, "time_s", "baseline_time_s", "speedup", **_CHOICE),
        Standard(
            "3m",
            {"caption": "The 3M loop's speed over the baseline's", "y": "speedup", **_BY_SIZE}
            | {"filter": {"contender": ["cublas_loop_3m"]}, "with_baseline": True},
        ),
        replace(_ACCURACY, varies="input"),
        FROM_PYTHON,
    ),
)
