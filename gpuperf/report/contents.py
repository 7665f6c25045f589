"""Everything that a report shows, before any of it is written. Each part is made when asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, TypeVar

import pandas as pd
from pydantic import ValidationError

from gpuperf.core.errors import UsageError
from gpuperf.core.points import Point
from gpuperf.core.rows import EXTERNAL, Row, distinct, grouped, with_shape
from gpuperf.core.sections import explain
from gpuperf.core.study import Study, with_baseline
from gpuperf.core.values import folded
from gpuperf.core.view import OVERVIEW, ROOFLINE, FigureView, Query, TableView, View, unit_of
from gpuperf.operations.registry import BUILT_IN, presentation_of
from gpuperf.report import (
    captions,
    external,
    filters,
    findings,
    maths,
    overview,
    private,
    ratios,
    summary,
)
from gpuperf.report.drawing.style import PAGE_STYLES
from gpuperf.report.names import Names, name_of, named
from gpuperf.report.rows import MOST_RUNS, axes_of, point_of, records
from gpuperf.report.settings import ReportSettings
from gpuperf.store import manifest
from gpuperf.store.runs import Results, load_results

_Made = TypeVar("_Made")
_FEW_CONTENDERS = 6  # up to which a standard figure has no faint ones


@dataclass(frozen=True, eq=False)
class Declared:
    """A figure or a table, standard or the author's, with the rows that it chooses from."""

    view: View
    rows: list[Row]
    subject: str  # which opens its caption, unless the author has written that
    study: str = ""  # of a standard one
    is_usual: bool = True  # If not, it is made only when asked for by name.
    is_own: bool = False


class Contents:
    def __init__(self, results: Results, settings: ReportSettings) -> None:
        self.chosen: Sequence[str] = ()  # of the studies, if not all
        hosts = results.rows["host"].dropna().unique()
        self.public = private.remover(hosts, results.folders.values())
        reasons = results.rows["reason"].map(self.public, na_action="ignore")
        self.raw = results.rows.assign(reason=reasons)
        self.results, self.settings = results, settings
        self.summary = summary.summarize(self.raw)
        self.runs: list[str] = list(self.summary["run"].unique())
        self.style, self.names = PAGE_STYLES[settings.style], Names(settings.labels)
        self.machines, self.ceilings = captions.machines_of(self.raw), summary.ceilings(self.raw)
        self.shown = {
            name: presentation_of(name, results.operations.get(name, {}).get("origin"))
            for name in self.summary["operation"].unique()
        }
        self.warnings, self.printed = list[str](), set[str]()
        wrong = records(self.summary[self.summary["status"] == "wrong"])
        self._wrong = grouped(wrong, "operation")
        self.other_machines: captions.Machines = {}  # of the runs that only serve as a baseline
        self.operation_table, self.rows = cache(self._operation_table), cache(self._rows)
        self.trusted, self.results_of = cache(self._trusted), cache(self._results_of)
        self.standards_of, self.of_run = cache(self._standards_of), cache(self._of_run)
        self._stored = cache(lambda folder: Contents(load_results([folder]), ReportSettings()))

    def only(self, names: Sequence[str]) -> "Contents":
        """Of these studies, if any. A contender that is wrong in another is still not trusted."""
        if not names:
            return self
        own = (row for name in names if name in self.studies for row in self.studies[name][1])
        points = {(row["run"], Point.of_row(row)) for row in own}
        jobs = [
            row["job"]
            for row in records(self.raw.drop_duplicates("job"))
            if row["operation"] not in self.shown or (row["run"], Point.of_row(row)) in points
        ]
        others = {folded(name) for name in self.studies if name not in names}
        views = {
            key: [x for x in getattr(self.settings, key) if folded(x.study) not in others]
            for key in ("figures", "tables", "macros")
        }
        results = replace(self.results, rows=self.raw[self.raw["job"].isin(jobs)])
        part = Contents(results, self.settings.model_copy(update=views))
        part.chosen, part._wrong = names, self._wrong
        elsewhere = self.raw[~self.raw["job"].isin(jobs) & (self.raw["status"] == "wrong")]
        part.warnings += [f"In another study, {x}" for x in summary.fault_lines(elsewhere)]
        return part

    def or_warn(self, make: Callable[..., _Made], *arguments: Any) -> list[_Made]:
        """What cannot be made is reported and left out: a preset may lack its rows."""
        try:
            return [make(*arguments)]
        except UsageError as error:
            self.warnings.append(f"Left out: {error}")
            return []

    def _operation_table(self, name: str) -> pd.DataFrame:
        return summary.operation_table(self.raw, self.summary, name, self.shown[name])

    def _rows(self, operation: str) -> list[Row]:
        """Its table, as figures take it, and then the external numbers."""
        rates, rows = summary.rates(self.ceilings), []
        hosts = summary.hosts(self.raw, operation)  # for a figure or table that asks for them
        for place, row in enumerate(records(self.operation_table(operation))):
            rows.append(with_shape(row) | {"_id": place, "_roof": summary.roof(row, rates)})
            rows[-1]["host"] = next(hosts)
            rows[-1]["flops_per_byte"] = row["flops"] and row["flops"] / (row["traffic_bytes"] or 1)
        for source in (one for one in self.settings.external if one.operation == operation):
            about = self.results.operations.get(operation) or BUILT_IN[operation].description()
            rows += external.read(source, about)
        return named(rows, self.shown[operation], self.settings.labels)

    def measured(self, operation: str) -> list[Row]:
        return [row for row in self.rows(operation) if row["origin"] != EXTERNAL]

    def _trusted(self, operation: str) -> dict[int, Row]:
        rows = ratios.trusted(self.measured(operation), self._wrong.get(operation, []))
        return {row["_id"]: row for row in rows}

    def _of_run(self, run: str, operation: str, only_trusted: bool = False) -> list[Row]:
        """By the name of its folder, which lies beside that of the report's first run."""
        folder = self.results.folders[self.runs[0]].absolute().parent / run
        if not (folder / manifest.NAME).is_file():
            return []
        if operation not in (other := self._stored(folder)).shown:
            return []
        name = next((x for x, y in self.results.folders.items() if y.samefile(folder)), run)
        (self.other_machines[name],) = other.machines.values()
        rows = other.trusted(operation).values() if only_trusted else other.measured(operation)
        return [row | {"run": name} for row in rows]

    @cached_property
    def studies(self) -> dict[str, tuple[Study, list[Row]]]:
        """Each run's own. Rows that none of them has make a study of their operation."""
        rank: dict[str, int] = {}
        found: dict[str, tuple[Study, list[Row]]] = {}

        def add(study: Study, rows: list[Row]) -> None:
            name, operation = study.name, study.operation
            name += f"_{operation}" * (name in found and found[name][0].operation != operation)
            found.setdefault(name, (replace(study, name=name), []))[1].extend(rows)

        for operation in self.shown:
            keys = point_of(self.measured(operation))
            for run, rows in grouped(self.measured(operation), "run").items():
                points, claimed = [*grouped(rows, *keys).values()], set[int]()
                listed = [*self.results.studies.get(run, ())]
                for study in (one for one in listed if one.operation == operation):
                    add(study, own := study.rows(points))
                    claimed.update(map(id, own))
                    rank.setdefault(study.name, listed.index(study))
                is_taken = any(folded(one.name) == folded(operation) for one in listed)
                rest = Study(operation + "_other" * is_taken, operation)
                for point in points:
                    left = [row for row in point if id(row) not in claimed]
                    if len(left) == len(point):
                        add(rest, point)
                    elif any(row["contender"] != row["baseline"] for row in left):
                        add(rest, with_baseline(left, point))
        ranked = sorted(found.items(), key=lambda item: rank.get(item[0], len(self.raw)))
        return {x: pair for x, pair in ranked if pair[1] and x in (self.chosen or found)}

    def title(self, name: str) -> str:
        study, rows = self.studies[name]
        return maths.marked(study.title) or name_of(rows[0], name)

    def _subject(self, rows: list[Row], query: Query) -> str:
        """What opens a caption: the study's title, or else its name, and the operation."""
        words = name_of(rows[0], rows[0]["operation"])
        for study, _ in self._studies_for(query):
            if study.title:
                return f"{captions.sentence(maths.marked(study.title))} {words}"
            return words + f" ({self.title(study.name)})" * (study.name != study.operation)
        return words

    def _studies_for(self, query: Query) -> list[tuple[Study, list[Row]]]:
        named = self.studies.values() if query.study else ()
        return [pair for pair in named if query.is_about(pair[0].name, pair[0].operation)]

    def _results_of(self, name: str) -> list[findings.Result]:
        study, rows = self.studies[name]
        trusted = self.trusted(study.operation)
        sound = [trusted[row["_id"]] for row in ratios.best_variants(rows) if row["_id"] in trusted]
        return findings.results_of(name, sound, self.runs)

    def quoted(self, name: str) -> list[findings.Result]:
        """The results that get keys and sentences."""
        return [x for x in self.results_of(name) if x.rows[0]["run"] in self.runs[:MOST_RUNS]]

    def _with_external(self, rows: list[Row], study: str) -> list[Row]:
        """Those that name the study, or name none and have its axes' values and its one shape."""
        if not (theirs := [x for x in self.rows(rows[0]["operation"]) if x["origin"] == EXTERNAL]):
            return rows
        axes = axes_of(rows) + ["shape"] * (len(distinct(rows, "shape")) == 1)
        known = grouped(rows, "operation", *axes)
        joining = [
            row
            for row in theirs
            if not study
            or folded(row["_study"]) == folded(study)
            or (not row["_study"] and (row["operation"], *map(row.get, axes)) in known)
        ]
        return filters.joined(rows, joining)

    def rows_for(self, query: Query) -> list[Row]:
        if not query.study:
            rows = self.measured(query.operation) if query.operation in self.shown else []
            return rows and self._with_external(rows, "")
        return next((self._with_external(y, x.name) for x, y in self._studies_for(query)), [])

    def _standard(self, model: type[View], name: str, keys: dict[str, Any]) -> View:
        """With the author's changes. An operation's words and colours give way to the report's."""
        changes = self.settings.adjust.get(name, {})
        own = {"legend": "marks", **keys, **changes, "name": name}
        for key, theirs in {"labels": self.settings.labels, "colors": self.settings.colors}.items():
            kept = {x: y for x, y in keys.get(key, {}).items() if folded(x) not in theirs}
            own[key] = kept | changes.get(key, {})
        y = own.get("y", "gflops")
        try:
            if "unit" in own:
                own["unit"] = unit_of(y if isinstance(y, str) else y[0], str(own["unit"]))
        except ValueError as error:
            own["unit"] = keys.get("unit", "")
            self.warnings.append(f"report.adjust: {name}: {error}")
        try:
            given = {key: value for key, value in own.items() if key in model.model_fields}
            return model.model_validate(given, context={"": ["study"]})
        except ValidationError as error:
            raise explain(error, name) from None

    def _standards_of(self, name: str) -> list[Declared]:
        study, every = self.studies[name]
        listed = {one.name for own in self.results.studies.values() for one in own}
        rows, found = ratios.best_variants(every), []
        faint = {"faint": ()} if len(distinct(rows, "contender")) <= _FEW_CONTENDERS else {}
        standards = self.shown[study.operation].standards_of(study, rows, listed)
        with_external = self._with_external(rows, name)
        for view_name, one, is_usual in standards:
            # Just the table of best parameters chooses among a kernel's variants itself.
            is_choosing = one.keys.get("fastest") == "contender"
            own = every if is_choosing else with_external
            is_given = "caption" in self.settings.adjust.get(view_name, {})
            kinds: list[type[View]] = [FigureView] * one.is_figure
            for model in kinds + [TableView] * one.is_table:
                view = self._standard(model, view_name, {**one.keys, "study": name, **faint})
                subject = "" if is_given else self._subject(rows, view)
                found.append(Declared(view, own, subject, name, is_usual))
        return found

    def _of_the_run(self, name: str) -> Iterator[Declared]:
        rows: dict[object, Row] = {}
        studies, operations = [*self.studies.values()], [*self.shown]
        if name == ROOFLINE:
            studies.sort(key=lambda pair: operations.index(pair[0].operation))
        for study, own in studies:
            if name == OVERVIEW:
                lines = overview.lines(study.name, own, self.results_of(study.name))
                rows |= {(study.name, row["run"]): row for row in lines}
            elif self.shown[study.operation].on_roofline:
                marks = overview.roofline(self.quoted(study.name))
                rows |= {(study.operation, row["_id"]): row for row in marks}
        if rows:
            view = self._standard(FigureView, name, {**overview.KEYS[name], "study": name})
            yield Declared(view, [*rows.values()], "")

    def declared(self, name: str | None = None) -> list[Declared]:
        """All, or those of one name with no more work than it takes to find them."""
        theirs = [
            x for x in (*self.settings.figures, *self.settings.tables) if name in (None, x.name)
        ]
        found = [
            one for x in (OVERVIEW, ROOFLINE) if name in (None, x) for one in self._of_the_run(x)
        ]
        for study in (x for x in self.studies if name is None or name.startswith(x)):
            found += [one for one in self.standards_of(study) if name in (None, one.view.name)]
        for view in theirs:
            rows = self.rows_for(view)
            subject = self._subject(rows, view) if rows and not view.caption else ""
            found.append(Declared(view, rows, subject, is_own=True))
        # The author's replace standard ones of their name.
        return [*{(type(one.view), one.view.name): one for one in found}.values()]

    @cached_property
    def macros(self) -> dict[str, str]:
        """The author's own."""
        found = {}
        for view in self.settings.macros:
            trusted = self.trusted(rows[0]["operation"]) if (rows := self.rows_for(view)) else {}
            of_run = partial(self.of_run, only_trusted=True)
            for number in self.or_warn(findings.macro, rows, trusted, view, of_run):
                found[view.name] = number
                self.warnings += filters.unused(rows, view)
        return found

    def strangers(self, tables: list[str]) -> Iterator[str]:
        """A warning for each label, colour or adjustment that matches nothing."""
        settings = self.settings
        if (settings.labels or settings.colors) and not self.chosen:
            known = [
                *self.studies,
                *(x for name in self.shown for x in filters.nameable(self.rows(name))),
            ]
            for key, given in {"labels": settings.labels, "colors": settings.colors}.items():
                yield from (f"report.{key}: {x}" for x in filters.strangers("value", given, known))
        named = [one.study for one in settings.external if one.study]
        known = [*self.studies, *(x.name for own in self.results.studies.values() for x in own)]
        yield from (f"report.external: {x}" for x in filters.strangers("study", named, known))
        if self.chosen or not settings.adjust:  # Its names may be those of other studies.
            return
        taken: dict[str, set[str]] = {name: {"full_caption"} for name in tables}
        for one in self.declared():
            taken.setdefault(one.view.name, set()).update(type(one.view).model_fields)
        lacking = filters.strangers("figure or table", settings.adjust, [*taken])
        for name, changes in settings.adjust.items():
            if left := [key for key in changes if key not in taken.get(name, changes)]:
                lacking.append(f"{name} does not take {', '.join(left)}; a view of your own does")
        yield from (f"report.adjust: {line}" for line in lacking)
