"""GEMM in every precision: a panel for each, and every speed over the vendor's best in it."""

import pandas as pd

from gpuperf.operations.gemm.views.shared import ProductViews
from gpuperf.views.base import Declared, only


class GemmViews(ProductViews):
    def declared(self, rows: pd.DataFrame) -> Declared:
        yield {"name": "gemm_gflops", "caption": "GEMM throughput by size."}
        if len(rivals := rows[(rows["origin"] != "vendor") & rows["speedup_best"].notna()]):
            yield {
                "name": "gemm_speedup",
                "caption": "GEMM speed over that of the vendor's best in the same dtype.",
                "filter": only(rows, dtype=list(rivals["dtype"].unique())),
                "y": "speedup_best",
                "y_scale": "linear",
            }
