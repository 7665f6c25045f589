"""What the views of the GEMM operations share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from gpuperf.operations.gemm.inputs import KINDS
from gpuperf.operations.gemm.views import coverage
from gpuperf.views.base import Views
from gpuperf.views.rows import (
    arithmetic_note,
    contender_label,
    context_of,
    records,
    value_label,
    with_shapes,
)
from gpuperf.views.tables import FLAGGED, Table, cell

if TYPE_CHECKING:
    from gpuperf.views.page import Page


class ProductViews(Views):
    check = "products against a reference of higher precision"
    inputs = KINDS

    def extras(self, rows: pd.DataFrame) -> list[tuple[set[str], pd.Series]]:
        return coverage.extras(rows)

    def accuracy_rows(self, summary: pd.DataFrame) -> pd.DataFrame:
        return with_shapes(coverage.by_input(summary))

    def tables(self, page: "Page") -> Iterator[Table]:
        yield from super().tables(page)
        if ((rows := self.accuracy_rows(page.summary))["status"] == "ok").any():
            caption = page.caption("Relative Frobenius error, and speed over the baseline's.", rows)
            yield _accuracy_table(f"{self.operation}_accuracy", caption, in_order(rows))


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Each shape's kinds of input side by side, and otherwise as they were measured."""
    keys = ["run", "shape", "input"]
    return rows.sort_values(keys, key=lambda key: pd.Series(pd.factorize(key)[0]), kind="stable")


def _accuracy_table(name: str, caption: str, rows: pd.DataFrame) -> Table:
    """Error and speed-up by shape, kind of input and contender."""
    others = [
        key for key in [*context_of(rows), "streams"] if key != "input" and rows[key].nunique() > 1
    ]
    lines = (
        {
            "Shape": row["shape"],
            "Input": row["input"],
            **{key: value_label(row, key, {}).removeprefix(f"{key} ") for key in others},
            "Contender": contender_label(row).removesuffix(arithmetic_note(row)),
            "Arithmetic": row["arithmetic"].upper(),
            "Error": f"{row['error']:.1e}" if row["status"] == "ok" else row["status"],
            "Speed-up": cell(row, "speedup", "speedup_low", "speedup_high"),
        }
        for row in records(rows)
    )
    marked = f" {FLAGGED} marks a flagged row." if rows["flags"].any() else ""
    return Table(name, caption + marked, {"": pd.DataFrame(lines)})
