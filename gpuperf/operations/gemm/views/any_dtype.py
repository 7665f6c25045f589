"""GEMM in every precision: a panel for each, and every speed over the vendor's best in it."""

from collections.abc import Iterator

import pandas as pd

from gpuperf.operations.gemm.views.shared import NAMES, ProductViews
from gpuperf.views.declared import Declared


class GemmViews(ProductViews):
    names = NAMES | {"gemm": "GEMM"}
    rank = 2

    def declared(self, rows: pd.DataFrame) -> Iterator[Declared]:
        rows = self.by_size(rows)
        # The precisions are up to thirty times apart.
        keys = {"caption": "GEMM throughput by size.", "share_y": False}
        yield Declared("gemm_gflops", rows, keys)
        if len(rivals := rows[(rows["origin"] != "vendor") & rows["speedup_best"].notna()]):
            keys = {"caption": "GEMM speed over that of the vendor's best in the same dtype."}
            keys |= {"y": "speedup_best", "y_scale": "linear"}
            yield Declared("gemm_speedup", rows[rows["dtype"].isin(rivals["dtype"])], keys)
