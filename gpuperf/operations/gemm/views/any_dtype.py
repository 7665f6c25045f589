"""GEMM in every precision: a panel for each, and every speed over the vendor's best in it."""

from collections.abc import Iterator

import pandas as pd

from gpuperf.operations.gemm.views.shared import NAMES, ProductViews
from gpuperf.views.declared import Declared
from gpuperf.views.names import value_label, value_name
from gpuperf.views.rows import Row, context_of, records


class GemmViews(ProductViews):
    names = NAMES | {"gemm": "GEMM"}
    rank = 2

    def declared(self, rows: pd.DataFrame) -> Iterator[Declared]:
        rows = self.by_size(rows)
        context = [key for key in context_of(rows) if key not in ("dtype", "out_dtype", "trans")]
        rows = rows.assign(_precision=[*map(_precision, records(rows))])
        # The precisions are up to thirty times apart.
        keys = {"caption": "GEMM throughput by size.", "share_y": False, "panels": "_precision"}
        yield Declared("gemm_gflops", rows, keys, context=context)
        if len(rivals := rows[(rows["origin"] != "vendor") & rows["speedup_best"].notna()]):
            keys = {"caption": "GEMM speed over that of the vendor's best in the same dtype."}
            keys |= {"y": "speedup_best", "y_scale": "linear", "panels": "_precision"}
            yield Declared(
                "gemm_speedup", rows[rows["dtype"].isin(rivals["dtype"])], keys, context=context
            )


def _precision(row: Row) -> str:
    """Its output's dtype and its layout only where they are not the usual ones."""
    words = value_label(row, "dtype")
    words += f" to {value_name(row, 'out_dtype')}" if row["out_dtype"] != row["dtype"] else ""
    return words + (f", {value_label(row, 'trans')}" if row["trans"] != "NN" else "")
