"""Batched GEMM: one call against a loop over streams, and our kernel beside both."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from gpuperf.operations.gemm.views import choice, choice_findings, coverage
from gpuperf.operations.gemm.views.shared import ProductViews
from gpuperf.views.base import Declared, only
from gpuperf.views.sentences import Finding
from gpuperf.views.tables import Table
from gpuperf.views.text import listing

if TYPE_CHECKING:
    from gpuperf.views.page import Page, Plot

_CHOICE_LEAD = "Batched or streamed: the vendor's best batched call against its best plain loop."


class BatchedViews(ProductViews):
    def declared(self, rows: pd.DataFrame) -> Declared:
        return _declared(rows)

    def plots(self, page: "Page") -> Iterator["Plot"]:
        from gpuperf.operations.gemm.views import choice_map
        from gpuperf.views.page import Plot, numbered

        rows = self.by_size(page.summary)
        is_extra = coverage.extra_batches(rows)
        for selection in self.selections(rows[~is_extra]):
            left_out = rows[is_extra & rows["dtype"].isin(selection.points["dtype"])]
            counts = [str(count) for count in sorted(left_out["batch"].unique())]
            note = f" Batch counts {listing(counts)} have few sizes, and are left to the table."
            yield from page.plots_of(selection, notes=note if counts else "")
        notes = "Each cell names the faster, and the other's time over its own."
        maps = choice_map.pages(chosen) if len(chosen := choice.choices(page.summary)) else ()
        for name, cells in numbered("batched_gemm_choice", maps):
            draw = partial(choice_map.draw, cells, page.style)
            caption = _choice_caption(page, notes, cells)
            yield Plot(name, _CHOICE_LEAD, caption, choice_map.plotted(cells), draw)

    def tables(self, page: "Page") -> Iterator[Table]:
        yield from super().tables(page)
        if len(chosen := choice.choices(page.summary)):
            caption = _choice_caption(
                page, "Streams are the fewest that tie with the best count.", chosen
            )
            yield choice.table("batched_gemm_choice", caption, chosen)

    def findings(
        self, rows: pd.DataFrame, table: pd.DataFrame | None, runs: list[str]
    ) -> list[Finding]:
        return choice_findings.find(rows, self.by_size(rows).index, runs)


def _choice_caption(page: "Page", notes: str, chosen: pd.DataFrame) -> str:
    """The samples and flags are those of the loops too."""
    keys, rows = [*choice.CONTEXT, *"mnk"], choice.measured(page.summary)
    shown = pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(chosen[keys]))
    return page.caption(f"{_CHOICE_LEAD} {notes}", rows[shown & (rows["origin"] == "vendor")])


def _declared(rows: pd.DataFrame) -> Declared:
    is_3m = rows["contender"].isin(choice.LOOPS - choice.PLAIN_LOOPS)
    common = {"x_scale": "log", "y_scale": "log"}
    yield {
        "name": "batched_gemm_time",
        "caption": "Time for a whole batch of products: one batched call against a loop.",
        "filter": only(rows[~is_3m]),
        "y": "time_s",
        **common,
    }
    is_call = rows["contender"].isin(choice.CALLS)
    if len(ours := rows[(rows["origin"] == "gpuperf") & rows["speedup"].notna()]):
        yield {
            "name": "batched_gemm_kernel",
            "caption": "The batched kernel of gpuperf beside the vendor's batched calls.",
            "filter": only(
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
            "filter": only(
                rows[is_3m | (rows["contender"] == rows["baseline"])],
                dtype=list(rows.loc[is_3m, "dtype"].unique()),
            ),
            "y": "speedup",
            **common,
        }
