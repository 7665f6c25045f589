"""The figures and tables that every report has, each the answer to one question."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gpuperf.core.precision import tensor_products
from gpuperf.operations.qr.views import pairs as qr
from gpuperf.report.settings import FigureView
from gpuperf.views.selection import with_shapes


def best_variants(summary: pd.DataFrame) -> pd.DataFrame:
    """Of each swept kernel, only the variant that is right at most sizes, and then fastest."""
    swept = summary.dropna(subset="family").assign(log_rate=lambda rows: np.log(rows["gflops"]))
    scores = swept.groupby(["operation", "family", "contender"])["log_rate"].agg(["count", "mean"])
    best = scores.sort_values(["count", "mean"], na_position="first").groupby(level=[0, 1]).tail(1)
    return summary[summary["family"].isna() | summary["contender"].isin(best.index.unique(2))]


def standard_views(summary: pd.DataFrame) -> Iterator[tuple[FigureView, bool]]:
    """Each view, and whether it is also a table."""
    makers = {"sgemm": _sgemm, "batched_gemm": _batched, "qr": _qr, "geqrf": _qr}
    for operation, views in makers.items():
        rows = summary[summary["operation"] == operation]
        if (rows["status"] == "ok").any():
            for settings in views(rows):
                is_table = settings.pop("table", True)
                for part in _squares_apart(settings, with_shapes(rows)):
                    yield FigureView.model_validate({"operation": operation, **part}), is_table


def _squares_apart(settings: dict[str, Any], rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """One odd shape must not turn the lines over the square sizes into a list."""
    is_square = rows["size"].notna()
    if "x" in settings or is_square.nunique() == 1:
        yield settings
        return
    for suffix, chosen in {"": is_square, "_shapes": ~is_square}.items():
        shapes = settings["filter"] | {"shape": list(rows.loc[chosen, "shape"].unique())}
        yield settings | {"name": settings["name"] + suffix, "filter": shapes}


def _only(rows: pd.DataFrame, **more: Any) -> dict[str, Any]:
    return {"contender": list(rows["contender"].unique()), **more}


def _sgemm(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    # A contender that the device cannot run at all would only leave empty figures behind.
    runs_here = (rows["status"] != "unsupported") | (rows["origin"] == "user")
    rows = rows[runs_here.groupby(rows["contender"]).transform("any")]
    is_fp32, is_baseline = rows["arithmetic"] == "fp32", rows["contender"] == rows["baseline"]
    fp32, linear = rows[is_fp32], {"y_scale": "linear"}
    yield {
        "name": "sgemm_gflops",
        "caption": "SGEMM throughput by size.",
        "filter": _only(fp32),
        **linear,
    }
    measured = fp32[(fp32["status"] == "ok") & ~is_baseline[is_fp32]]
    if len(measured):
        yield {
            "name": "sgemm_share",
            "caption": "SGEMM speed as a share of the baseline's.",
            "filter": _only(fp32),
            "y": "speedup",
            **linear,
        }
        # The largest shape that most runs and contenders reach.
        reach = measured.groupby(["m", "n", "k"]).agg(
            {"run": "nunique", "contender": "nunique", "flops": "max"}
        )
        m, n, k = reach.sort_values(["run", "contender", "flops"]).index[-1]
        yield {
            "name": "sgemm_ladder",
            "caption": f"Every FP32 SGEMM contender at {m}\u00d7{n}\u00d7{k}.",
            "filter": _only(fp32, m=m, n=n, k=k),
            "x": "contender",
            "kind": "bar",
            "labels": {"y": f"Throughput at {m}\u00d7{n}\u00d7{k} (GFLOP/s)"},
            "table": False,
        }
    if not is_fp32.all():
        yield {
            "name": "sgemm_other_precision",
            "caption": "SGEMM contenders that do not multiply in FP32, beside the FP32 baseline.",
            "filter": _only(rows[~is_fp32 | is_baseline]),
            **linear,
        }
    for arithmetic in rows.loc[rows["speedup"].notna(), "arithmetic"].unique():
        part, products = tensor_products(arithmetic)
        if products > 1:
            yield {
                "name": f"sgemm_{arithmetic}",
                "caption": f"SGEMM as {products} {part.upper()} products on tensor cores, which "
                "is not plain FP32: its speed over that of the FP32 baseline.",
                "filter": _only(rows[(rows["arithmetic"] == arithmetic) | is_baseline]),
                "y": "speedup",
                **linear,
            }


def _batched(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    is_3m = rows["contender"] == "cublas_loop_3m"
    common = {"x_scale": "log", "y_scale": "log"}
    yield {
        "name": "batched_gemm_time",
        "caption": "Time for a whole batch of products: one batched call against a loop.",
        "filter": _only(rows[~is_3m]),
        "y": "time_s",
        **common,
    }
    is_call = (rows["origin"] == "vendor") & ~rows["contender"].str.contains("loop")
    if len(ours := rows[(rows["origin"] == "gpuperf") & rows["speedup"].notna()]):
        yield {
            "name": "batched_gemm_kernel",
            "caption": "The batched kernel of gpuperf beside the vendor's batched calls.",
            "filter": _only(
                rows[is_call | rows["contender"].isin(ours["contender"])],
                dtype=list(ours["dtype"].unique()),
                **({"launch": "graph"} if (ours["launch"] == "graph").any() else {}),
            ),
            "y": "speedup",
            "x_scale": "log",
            "y_scale": "linear",
        }
    if is_3m.any():
        yield {
            "name": "batched_gemm_3m",
            "caption": "The 3M loop, which trades a quarter of the multiplications for additions.",
            "filter": _only(
                rows[is_3m | (rows["contender"] == rows["baseline"])],
                dtype=list(rows.loc[is_3m, "dtype"].unique()),
            ),
            "y": "speedup",
            **common,
        }


def _qr(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    operation = rows["operation"].iloc[0]
    yield {
        "name": f"{operation}_gflops",
        "caption": f"{qr.TITLES[operation]}: throughput by shape, with LAPACK's flop count for "
        "the dtype.",
        "x": "shape",
        "y_scale": "log",
        "labels": {"x": "Rows \u00d7 columns"},
    }
