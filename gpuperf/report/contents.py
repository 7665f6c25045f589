"""Everything that a report shows, before any of it is written."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import pandas as pd

from gpuperf.core.columns import PLOTTED
from gpuperf.core.errors import UsageError
from gpuperf.core.view import View
from gpuperf.operations.registry import BUILT_IN, CEILINGS
from gpuperf.report import roofline, summary
from gpuperf.report.findings import find
from gpuperf.report.operations import views_of
from gpuperf.report.settings import ReportSettings
from gpuperf.store.runs import Results
from gpuperf.views import captions, tables
from gpuperf.views.base import Views
from gpuperf.views.page import Page, Plot, pages
from gpuperf.views.selection import Selection, require
from gpuperf.views.sentences import Finding
from gpuperf.views.style import PAGE_STYLES, Looks
from gpuperf.views.tables import Table


class Contents:
    def __init__(
        self, results: Results, settings: ReportSettings, alerts: Sequence[str] = ()
    ) -> None:
        self.alerts = alerts
        self.results, self.raw, self._settings = results, results.rows, settings
        self.summary = summary.summarize(self.raw)
        self.views = views_of(self.summary, results.operations)
        self.ceilings = summary.ceilings(self.raw)
        self.style = PAGE_STYLES[settings.style]
        self._looks = Looks(self.summary, BUILT_IN.values())
        self.warnings: list[str] = []

    @cached_property
    def operation_tables(self) -> dict[str, pd.DataFrame]:
        each = self.views.items()
        return {
            name: summary.operation_table(self.raw, self.summary, views) for name, views in each
        }

    @cached_property
    def findings(self) -> list[Finding]:
        return find(self.summary, self.operation_tables, self.views)

    def _page(self, operation: str) -> Page:
        rows = self.summary[self.summary["operation"] == operation]
        return Page(rows, self.operation_tables[operation], self.raw, self.style, self._looks)

    def _own(self, wanted: tuple[View, ...]) -> Iterator[tuple[Page, Selection]]:
        """One that matches nothing is reported and left out: a preset may lack its rows."""
        for view in wanted:
            views = self.views.get(view.operation, Views(view.operation))
            try:
                selection = require(self.summary, view, views.extras)
            except UsageError as error:
                self.warnings.append(f"Left out: {error}")
            else:
                self.warnings += selection.warnings
                yield self._page(view.operation), selection

    def _rooflines(self) -> Iterator[Plot]:
        shown = (views for views in self.views.values() if views.on_roofline)
        rows = [views.by_size(self._page(views.operation).summary) for views in shown]
        if not rows or (chosen := roofline.choose(pd.concat(rows).sort_index())).empty:
            return
        lead = "Roofline of each baseline and the fastest other kernel, at each size."
        lead += " The CPU's ceilings are not measured." if self.ceilings.empty else ""
        for name, points in pages("roofline", chosen):
            draw = partial(roofline.draw, points, self.ceilings, self.style, self._looks)
            plotted = points[PLOTTED].assign(x_label=roofline.X, y_label=roofline.Y)
            yield Plot(name, lead, captions.caption(lead, points, self.raw), plotted, draw)

    @cached_property
    def plots(self) -> list[Plot]:
        found = [
            plot for name, views in self.views.items() for plot in views.plots(self._page(name))
        ]
        found += self._rooflines()
        for page, selection in self._own(self._settings.figures):
            found += page.plots_of(selection)
        # A user's figure replaces the standard one of its name.
        return list({plot.name: plot for plot in found}.values())

    @cached_property
    def tables(self) -> list[Table]:
        found = [
            one for name, views in self.views.items() for one in views.tables(self._page(name))
        ]
        if len(self.ceilings):
            measured = self.raw[self.raw["operation"] == CEILINGS.name]
            caption = f"Measured ceilings. {captions.machines(measured)}."
            found.append(tables.of_ceilings(self.ceilings, caption))
        found += [page.table_of(selection) for page, selection in self._own(self._settings.tables)]
        # Those names are the full tables', whose CSV must stay what it is.
        taken = ("summary", *self.views)
        found = [replace(x, name=f"{x.name}-table") if x.name in taken else x for x in found]
        return list({table.name: table for table in found}.values())
