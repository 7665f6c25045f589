"""Everything that a report shows, before any of it is written. Each part is made when asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TypeVar

import pandas as pd

from gpuperf.core.errors import UsageError
from gpuperf.core.values import folded
from gpuperf.core.view import FigureView, View
from gpuperf.operations.registry import BUILT_IN, CEILINGS
from gpuperf.report import macros, overview, roofline, summary
from gpuperf.report.findings import find
from gpuperf.report.operations import names_for, views_of
from gpuperf.report.settings import ReportSettings
from gpuperf.store.runs import Results
from gpuperf.views import captions, filters, maths, tables, text
from gpuperf.views.base import Views, best_variants, squares_apart
from gpuperf.views.declared import Declared
from gpuperf.views.looks import Looks
from gpuperf.views.names import named
from gpuperf.views.page import Page, Plot
from gpuperf.views.rows import for_views
from gpuperf.views.sentences import Finding, Question
from gpuperf.views.style import PAGE_STYLES
from gpuperf.views.tables import Table

_Made = TypeVar("_Made")
WHOLE_RUN = ""  # in place of an operation, for what belongs to none
_OF_MACHINES = [
    *("run", "operation", "device", "device_kind", "libraries", "driver_version", "host_threads")
]


class Contents:
    def __init__(
        self, results: Results, settings: ReportSettings, alerts: Sequence[str] = ()
    ) -> None:
        self.alerts = alerts
        self.results, self.raw, self.settings = results, results.rows, settings
        self.summary = summary.summarize(self.raw)
        self.runs: list[str] = list(self.summary["run"].unique())
        self.views = views_of(self.summary, results.operations)
        self.names = names_for(self.summary, self.views, settings.labels)
        self.ceilings = summary.ceilings(self.raw)
        self.style = PAGE_STYLES[settings.style]
        self._machines = self.raw[_OF_MACHINES].drop_duplicates()
        self._page = Page(self._machines, self.style, Looks(BUILT_IN.values(), settings.colors))
        self.warnings: list[str] = []
        self.operation_table = cache(self._operation_table)
        self.rows = cache(self._rows)

    def _operation_table(self, name: str) -> pd.DataFrame:
        return summary.operation_table(self.raw, self.summary, self.views[name])

    @property
    def operation_tables(self) -> dict[str, pd.DataFrame]:
        return {name: self.operation_table(name) for name in self.views}

    def _rows(self, operation: str) -> pd.DataFrame:
        """Its table, as views take it."""
        if operation not in self.views:
            return pd.DataFrame()
        return named(for_views(self.operation_table(operation)), self.names)

    def _or_warn(self, make: Callable[[], _Made]) -> Iterator[_Made]:
        """What cannot be made is reported and left out: a preset may lack its rows."""
        try:
            yield make()
        except UsageError as error:
            self.warnings.append(f"Left out: {error}")

    @cached_property
    def findings(self) -> list[Finding]:
        return [finding for own in self.findings_by_operation.values() for finding in own]

    @cached_property
    def findings_by_operation(self) -> dict[str, list[Finding]]:
        return find(named(self.summary, self.names), self.views, self.rows)

    @cached_property
    def questions(self) -> dict[str, list[Question]]:
        return {x: [*views.questions(self.rows(x), self.runs)] for x, views in self.views.items()}

    @cached_property
    def macros(self) -> dict[str, str]:
        """The author's own."""
        found = {}
        for one in self.settings.macros:
            rows, views = self.rows(one.operation), self._views_of(one.operation)
            for value in self._or_warn(lambda: macros.value(rows, views, one)):  # noqa: B023
                found[one.name] = value
                self.warnings += filters.unused(rows, one)
        return found

    def _views_of(self, operation: str) -> Views:
        return self.views.get(operation, Views(operation))

    def standard(self, operation: str) -> Iterator[Declared]:
        """The standard figures and their tables, with the author's adjustments."""
        for one in self._declared(operation):
            changes = self.settings.adjust.get(one.name, {})
            # The report's own words and colours come before an operation's.
            keys = one.keys | {
                key: {x: y for x, y in one.keys[key].items() if folded(x) not in theirs}
                for key, theirs in (
                    ("labels", self.settings.labels),
                    ("colors", self.settings.colors),
                )
                if key in one.keys
            }
            joined = {x: keys.get(x, {}) | changes[x] for x in {"labels", "colors"} & {*changes}}
            yield replace(one, keys=keys | changes | joined)

    def _declared(self, operation: str) -> Iterator[Declared]:
        if operation == WHOLE_RUN:
            each = [(self.rows(name), views) for name, views in self.views.items()]
            yield from overview.declared([(x, views.standings(x, self.runs)) for x, views in each])
            sound = (best_variants(views.sound(x)) for x, views in each if views.on_roofline)
            yield from roofline.declared(sound, self.ceilings)
        elif ((rows := best_variants(self.rows(operation)))["status"] == "ok").any():
            for one in self.views[operation].declared(rows):
                yield from squares_apart(one) if len(one.rows) else ()

    def own(self, view: View) -> Iterator[Declared]:
        """One of the author's figures or tables, unless it matches nothing."""
        rows, extras = self.rows(view.operation), self._views_of(view.operation).extras
        is_figure = isinstance(view, FigureView)
        keys = view.model_dump(include={*view.model_fields_set, "width", "legend"})
        for kept in self._or_warn(lambda: filters.required(rows, view, extras)):
            self.warnings += filters.unused(rows, view)
            yield Declared(view.name, kept, keys, is_figure=is_figure, is_table=not is_figure)

    @cached_property
    def declared(self) -> list[tuple[str, Declared]]:
        """Each with its operation. The author's replaces the standard one of its name."""
        figures, own_tables = self.settings.figures, self.settings.tables
        found = [
            (
                operation,
                replace(
                    one,
                    is_figure=one.is_figure and all(x.name != one.name for x in figures),
                    is_table=one.is_table and all(x.name != one.name for x in own_tables),
                ),
            )
            for operation in (WHOLE_RUN, *self.views)
            for one in self.standard(operation)
        ]
        return found + [(x.operation, one) for x in (*figures, *own_tables) for one in self.own(x)]

    def plots_of(self, declared: Declared) -> list[Plot]:
        if not declared.is_figure:
            return []
        return next(self._or_warn(lambda: [*self._page.plots(declared)]), [])

    def table_of(self, declared: Declared) -> list[Table]:
        made = self._or_warn(lambda: self._page.table(declared)) if declared.is_table else ()
        # Those names are the full tables', whose CSV must stay what it is.
        taken = ("summary", *self.views)
        return [replace(x, name=f"{x.name}-table") if x.name in taken else x for x in made]

    def other_tables(self, operation: str) -> Iterator[Table]:
        """Those that are no view: they take a caption from the author, and no other key."""
        found: list[Table] = []
        if operation != WHOLE_RUN:
            found += self.views[operation].tables(self.rows(operation), self._machines)
        elif len(self.ceilings):
            measured = self._machines[self._machines["operation"] == CEILINGS.name]
            caption = f"Measured ceilings. {captions.machines(measured, self.names)}."
            found.append(tables.of_ceilings(self.ceilings, caption, self.names))
        replaced = {text.file_name(view.name) for view in self.settings.tables}
        for table in (one for one in found if one.name not in replaced):
            whole = self.settings.adjust.get(table.name, {}).get("full_caption")
            yield replace(table, caption=maths.marked(str(whole))) if whole else table

    @cached_property
    def plots(self) -> list[Plot]:
        return [plot for _, one in self.declared for plot in self.plots_of(one)]

    @cached_property
    def tables_by_operation(self) -> dict[str, list[Table]]:
        found: dict[str, list[Table]] = {name: [] for name in (*self.views, WHOLE_RUN)}
        for operation, one in self.declared:
            found[operation] += self.table_of(one)
        return {name: [*own, *self.other_tables(name)] for name, own in found.items()}

    @property
    def tables(self) -> list[Table]:
        return [table for own in self.tables_by_operation.values() for table in own]

    def strangers(self) -> list[str]:
        """A warning for each of the report's labels, colours and adjustments that names nothing."""
        settings, found = self.settings, []
        if settings.labels or settings.colors:
            known = [
                x for name in self.views for x in filters.nameable(self.rows(name), ["family"])
            ]
            known += [x for _, one in self.declared for x in one.keys.get("colors", ())]
            found += [
                f"report.labels: {x}" for x in filters.strangers("value", settings.labels, known)
            ]
            found += [
                f"report.colors: {x}" for x in filters.strangers("value", settings.colors, known)
            ]
        names = [*(one.name for _, one in self.declared), *(table.name for table in self.tables)]
        lacking = filters.strangers("figure or table", settings.adjust, names)
        return found + [f"report.adjust: {line}" for line in lacking]
