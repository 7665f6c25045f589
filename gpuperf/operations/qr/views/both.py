"""The views of `qr` and `geqrf`: speed by shape, and what the condition number costs."""

from collections.abc import Iterator
from functools import partial
from math import nan
from statistics import median_high, mode
from typing import TYPE_CHECKING

import pandas as pd

from gpuperf.linalg.cholesky.paths import HOUSEHOLDER, PATHS
from gpuperf.operations.qr.inputs import KINDS
from gpuperf.operations.qr.views import findings, pairs
from gpuperf.views.base import Declared, Views
from gpuperf.views.coverage import at_few_shapes
from gpuperf.views.rows import Row
from gpuperf.views.sentences import Finding
from gpuperf.views.tables import Table

if TYPE_CHECKING:
    from gpuperf.views.page import Page, Plot


class GeqrfViews(Views):
    """Its figure always has the mode that was asked for, whoever else is in it."""

    check = "factorisations by residual and orthogonality"
    inputs = KINDS
    shown = (("orthogonality", "orthogonality", 1), ("path", "path", None), ("passes", "passes", 1))
    returned = ("orthogonality", "path", "passes")

    def completed(self, table: pd.DataFrame, stored: list[list[Row]]) -> pd.DataFrame:
        routes = pd.DataFrame(map(_route, stored), columns=["path", "passes"])
        return table.drop(columns=[*routes], errors="ignore").assign(
            orthogonality=table.get("orthogonality", nan),
            path=routes["path"],
            passes=routes["passes"].astype("Int64"),
        )

    def extras(self, rows: pd.DataFrame) -> list[tuple[set[str], pd.Series]]:
        is_extra = at_few_shapes(rows, ["run", "dtype", "batch"], "input", "condition")
        return [({"input", "condition"}, is_extra)]

    def declared(self, rows: pd.DataFrame) -> Declared:
        yield {
            "name": f"{self.operation}_gflops",
            "caption": f"{pairs.TITLES[self.operation]}: throughput by shape, with LAPACK's flop "
            "count for the dtype.",
            "x": "shape",
            "y_scale": "log",
            "labels": {"x": "Rows \u00d7 columns"},
        }

    def plots(self, page: "Page") -> Iterator["Plot"]:
        from gpuperf.operations.qr.views import figures
        from gpuperf.views.page import Plot, pages

        winners = partial(figures.mark_winners, pairs.comparable(page.summary))
        for selection in self.selections(self.by_size(page.summary)):
            yield from page.plots_of(selection, winners)
        if (rows := pairs.by_condition(pairs.paired(page.table), least=2)).empty:
            return
        lead = (
            f"{pairs.TITLES[self.operation]}: loss of orthogonality and time by condition number."
        )
        notes = " Bands show the adaptive path, and the numbers on them its passes."
        for name, points in pages(f"{self.operation}_condition", figures.condition_marks(rows)):
            draw = partial(figures.draw_conditions, points, page.style, page.looks)
            caption = page.caption(lead + notes * int(points["passes"].notna().any()), points)
            yield Plot(name, lead, caption, figures.plotted(points), draw)

    def tables(self, page: "Page") -> Iterator[Table]:
        yield from super().tables(page)
        rows = page.table[page.table["status"] == "ok"]
        lead = "Relative residual of A - QR, and the Frobenius norm of I - Q^H Q."
        columns = {"error": "Residual", "orthogonality": "Orthogonality"}
        if rows["passes"].notna().any():
            columns |= {"path": "Path", "passes": "Passes", "speedup": "Speed-up"}
        yield from page.listing(f"{self.operation}_accuracy", lead, pairs.paired(rows), **columns)

    def findings(
        self, rows: pd.DataFrame, table: pd.DataFrame | None, runs: list[str]
    ) -> list[Finding]:
        return findings.find(rows, Views.by_size(self, rows), table, runs)


class QrViews(GeqrfViews):
    def by_size(self, rows: pd.DataFrame) -> pd.DataFrame:
        return super().by_size(pairs.paired(rows))


def _route(repeats: list[Row]) -> tuple[str | None, int | None]:
    """The path that most samples took, and their median count of passes."""
    if any(row["status"] != "ok" for row in repeats):
        return None, None
    taken: list[tuple[float, float]] = []
    for row in repeats:
        details = {detail["name"]: detail["values"] for detail in row["details"]}
        taken += zip(details.get("path", ()), details.get("passes", ()), strict=False)
    if not taken:
        return HOUSEHOLDER if repeats[0]["origin"] == "vendor" else None, None
    usual = mode(path for path, _ in taken)
    return PATHS[int(usual)], int(median_high(passes for path, passes in taken if path == usual))
