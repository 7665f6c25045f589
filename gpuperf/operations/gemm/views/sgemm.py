"""SGEMM: our kernels and the ladder against cuBLAS, and what each arithmetic costs."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from gpuperf.core.columns import PLOTTED
from gpuperf.core.precision import ARITHMETICS
from gpuperf.operations.gemm.views import sgemm_findings
from gpuperf.operations.gemm.views.shared import ProductViews
from gpuperf.views.base import Declared, best_variants, only
from gpuperf.views.sentences import Finding

if TYPE_CHECKING:
    from gpuperf.views.page import Page, Plot


class SgemmViews(ProductViews):
    def declared(self, rows: pd.DataFrame) -> Declared:
        return _declared(rows)

    def plots(self, page: "Page") -> Iterator["Plot"]:
        from gpuperf.operations.gemm.views import accuracy
        from gpuperf.views.page import Plot, pages

        yield from super().plots(page)
        for stem, lead, choose in (
            ("sgemm_accuracy", "Error against speed of every SGEMM contender.", accuracy.overview),
            (
                "sgemm_accuracy_inputs",
                "SGEMM error against speed by input.",
                accuracy.across_inputs,
            ),
        ):
            if (rows := choose(best_variants(page.summary))).empty:
                continue
            notes = " The reference is in FP64; lower and further right is better."
            notes += accuracy.absent(rows)
            for name, points in pages(stem, accuracy.marks(rows)):
                draw = partial(accuracy.draw, points, page.style, page.looks)
                plotted = points[PLOTTED].assign(x_label=accuracy.X, y_label=accuracy.Y)
                yield Plot(name, lead, page.caption(lead + notes, points), plotted, draw)

    def accuracy_rows(self, summary: pd.DataFrame) -> pd.DataFrame:
        from gpuperf.operations.gemm.views import accuracy

        rows = pd.concat(
            [accuracy.overview(best_variants(summary)), super().accuracy_rows(summary)]
        )
        return rows[~rows.index.duplicated()].sort_index()

    def findings(
        self, rows: pd.DataFrame, table: pd.DataFrame | None, runs: list[str]
    ) -> list[Finding]:
        return sgemm_findings.find(rows, self.by_size(rows), runs)


def _declared(rows: pd.DataFrame) -> Declared:
    # A contender that the device cannot run at all would only leave empty figures behind.
    runs_here = (rows["status"] != "unsupported") | (rows["origin"] == "user")
    rows = rows[runs_here.groupby(rows["contender"]).transform("any")]
    is_fp32, is_baseline = rows["arithmetic"] == "fp32", rows["contender"] == rows["baseline"]
    fp32, linear = rows[is_fp32], {"y_scale": "linear"}
    yield {
        "name": "sgemm_gflops",
        "caption": "SGEMM throughput by size.",
        "filter": only(fp32),
        **linear,
    }
    measured = fp32[(fp32["status"] == "ok") & ~is_baseline[is_fp32]]
    if len(measured):
        yield {
            "name": "sgemm_share",
            "caption": "SGEMM speed as a share of the baseline's.",
            "filter": only(fp32),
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
            "filter": only(fp32, m=m, n=n, k=k),
            "x": "contender",
            "kind": "bar",
            "labels": {"y": f"Throughput at {m}\u00d7{n}\u00d7{k} (GFLOP/s)"},
            "table": False,
        }
    if not is_fp32.all():
        yield {
            "name": "sgemm_other_precision",
            "caption": "SGEMM contenders that do not multiply in FP32, beside the FP32 baseline.",
            "filter": only(rows[~is_fp32 | is_baseline]),
            **linear,
        }
    for arithmetic in rows.loc[rows["speedup"].notna(), "arithmetic"].unique():
        part, products = ARITHMETICS[arithmetic].format, ARITHMETICS[arithmetic].products
        if products > 1:
            yield {
                "name": f"sgemm_{arithmetic}",
                "caption": f"SGEMM as {products} {part.upper()} products on tensor cores, which "
                "is not plain FP32: its speed over that of the FP32 baseline.",
                "filter": only(rows[(rows["arithmetic"] == arithmetic) | is_baseline]),
                "y": "speedup",
                **linear,
            }
