"""One SGEMM's life, phase by phase."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from gpuperf.operations.gemm.views.shared import ProductViews
from gpuperf.operations.memory.definition import PHASES
from gpuperf.views.base import Declared, Views
from gpuperf.views.rows import Row, trusted, with_shapes
from gpuperf.views.sentences import Finding, Parts, experiments, fastest_row, largest
from gpuperf.views.tables import Table
from gpuperf.views.text import TIMES, rounded

if TYPE_CHECKING:
    from gpuperf.views.page import Page, Plot


class MemoryViews(Views):
    check, inputs = ProductViews.check, ProductViews.inputs
    on_roofline = False
    shown = tuple((f"{phase}_s", f"{phase} ms", 1e3) for phase in PHASES)

    def declared(self, rows: pd.DataFrame) -> Declared:
        return iter(())

    def plots(self, page: "Page") -> Iterator["Plot"]:
        from gpuperf.operations.memory.views import phases
        from gpuperf.views.page import Plot, pages

        if (page.table["status"] == "ok").any():
            lead = "One SGEMM from allocation to free, by where its operands live."
            caption = page.caption(lead, page.table)
            for name, times in pages("memory_phases", phases.phase_times(page.table)):
                yield Plot(name, lead, caption, times, partial(phases.draw, times, page.style))

    def tables(self, page: "Page") -> Iterator[Table]:
        from gpuperf.operations.memory.views import phases

        yield from super().tables(page)
        if (page.table["status"] == "ok").any():
            lead = "Wall time (ms) of each phase; the medians need not add up to the total's."
            yield phases.table(phases.phase_times(page.table), page.caption(lead, page.table))

    def findings(
        self, rows: pd.DataFrame, table: pd.DataFrame | None, runs: list[str]
    ) -> list[Finding]:
        each = experiments(with_shapes(trusted(rows)), runs)
        return [finding for one in each for finding in one.findings(_memory(one.rows))]


def _inverse_speedup(row: Row) -> str:
    return rounded(1 / row["speedup"], 1 / row["speedup_high"], 1 / row["speedup_low"])


def _memory(rows: pd.DataFrame) -> Parts:
    rivals = rows[(rows["contender"] != rows["baseline"]) & rows["speedup"].notna()]
    if len(rivals):
        row = fastest_row(largest(rivals))
        yield (
            "Memory",
            "From allocation to free at {Shape}{context}, the best alternative to {Baseline} "
            f"memory is {{Name}}, which takes {{Ratio}}{TIMES} its time.",
            {
                "Shape": row["shape"],
                "Baseline": row["baseline"],
                "Name": row["contender"],
                "Ratio": _inverse_speedup(row),
            },
        )
