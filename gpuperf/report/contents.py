"""Everything that a report shows, before any of it is written."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd
from matplotlib.figure import Figure

from gpuperf.core.errors import UsageError
from gpuperf.core.points import POINT_COLUMNS
from gpuperf.operations.gemm.views import accuracy
from gpuperf.operations.gemm.views import choice as batching
from gpuperf.operations.gemm.views import choice_map as batching_map
from gpuperf.operations.memory import views as phases
from gpuperf.operations.qr.views import figures as qr_figures
from gpuperf.operations.qr.views import pairs as qr
from gpuperf.report import catalogue, roofline, summary
from gpuperf.report.runs import Results
from gpuperf.report.settings import FigureView, ReportSettings, View
from gpuperf.views import captions, coverage, plots, tables, text
from gpuperf.views import selection as views
from gpuperf.views.canvas import MOST_PANELS
from gpuperf.views.style import PAGE_STYLES, Looks
from gpuperf.views.tables import Table

_CHOICE_LEAD = "Batched or streamed: the vendor's best batched call against its best plain loop."


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    plotted: pd.DataFrame
    draw: Callable[[], Figure]  # inside canvas.styled


def _pages(
    name: str, points: pd.DataFrame, most_x: int | None = None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """As many figures as the panels, and the names down their sides, need: name, name-2, ..."""
    keys = [pd.factorize(points["panel"])[0] // MOST_PANELS]
    keys += [pd.factorize(points["x"])[0] // most_x] if most_x else []
    return _numbered(name, (part for _, part in points.groupby(keys)))


def _numbered(name: str, pages: Iterable[pd.DataFrame]) -> Iterator[tuple[str, pd.DataFrame]]:
    for number, part in enumerate(pages, 1):
        yield (f"{name}-{number}" if number > 1 else name), part


class Contents:
    def __init__(self, results: Results, settings: ReportSettings) -> None:
        self.results, self.raw, self._settings = results, results.rows, settings
        self.summary = summary.summarize(self.raw)
        # A figure of geqrf always has the mode that was asked for, whoever else is in it.
        self._by_size = coverage.by_size(qr.paired(self.summary, ("qr",)))
        self.ceilings = summary.ceilings(self.raw)
        self.style = PAGE_STYLES[settings.style]
        self._looks = Looks(self.summary)
        self.warnings: list[str] = []

    @cached_property
    def operation_tables(self) -> dict[str, pd.DataFrame]:
        names = self.summary["operation"].unique()
        return {name: summary.operation_table(self.raw, self.summary, name) for name in names}

    def _caption(self, lead: str, rows: pd.DataFrame) -> str:
        return captions.caption(lead, rows, self.raw)

    def _standard(self, rows: pd.DataFrame) -> list[tuple[views.Selection, FigureView, bool]]:
        shown, found = catalogue.best_variants(rows), []
        for view, is_table in catalogue.standard_views(shown):
            if selection := views.select(shown, view):
                wide = selection.points["panel"].nunique() > 1
                sized = view.model_copy(update={"width": "page" if wide else "column"})
                found.append((selection, sized, is_table))
        return found

    def _standard_plots(self) -> Iterator[Plot]:
        is_extra = coverage.extra_batches(self._by_size)
        for selection, view, _ in self._standard(self._by_size[~is_extra]):
            decorate = None
            if view.operation in summary.QR_OPERATIONS:
                among = qr.comparable(self.summary, view.operation)
                decorate = partial(qr_figures.mark_winners, among)
            left_out = self._by_size[is_extra & (self._by_size["operation"] == view.operation)]
            left_out = left_out[left_out["dtype"].isin(selection.points["dtype"])]
            counts = [str(count) for count in sorted(left_out["batch"].unique())]
            note = (
                f" Batch counts {text.listing(counts)} have few sizes, and are left to the table."
            )
            yield from self.plots_of(selection, view, decorate, note if counts else "")

    def _own(self, wanted: tuple[View, ...]) -> Iterator[views.Selection]:
        """One that matches nothing is reported and left out: a preset may lack its rows."""
        for view in wanted:
            try:
                selection = views.require(self.summary, view)
            except UsageError as error:
                self.warnings.append(f"Left out: {error}")
            else:
                self.warnings += selection.warnings
                yield selection

    def _lead(self, selection: views.Selection) -> str:
        view = selection.view
        stop = "" if view.caption.endswith((".", "?", "!")) else "."
        return (
            view.caption + stop
            if view.caption
            else f"{view.operation}: {selection.y_label} by {view.x}."
        )

    def plots_of(
        self,
        selection: views.Selection,
        view: FigureView,
        decorate: plots.Decoration | None = None,
        notes: str = "",
    ) -> Iterator[Plot]:
        lead, most_x = self._lead(selection), plots.most_x(selection, view)
        for name, points in _pages(text.file_name(view.name), selection.points, most_x):
            page = replace(selection, points=points)
            draw = partial(plots.draw, page, view, self.style, self._looks, decorate)
            yield Plot(name, lead, self._caption(lead + notes, points), page.plotted, draw)

    @cached_property
    def _phase_times(self) -> pd.DataFrame | None:
        table = self.operation_tables.get("memory")
        measured = table is not None and (table["status"] == "ok").any()
        return phases.phase_times(table) if measured else None

    @cached_property
    def _sgemm(self) -> pd.DataFrame:
        return catalogue.best_variants(self.summary[self.summary["operation"] == "sgemm"])

    def _accuracy_plots(self) -> Iterator[Plot]:
        for stem, lead, choose in (
            ("sgemm_accuracy", "Error against speed of every SGEMM contender.", accuracy.overview),
            (
                "sgemm_accuracy_inputs",
                "SGEMM error against speed by input.",
                accuracy.across_inputs,
            ),
        ):
            if (rows := choose(self._sgemm)).empty:
                continue
            notes = " The reference is in FP64; lower and further right is better."
            notes += accuracy.absent(rows)
            for name, points in _pages(stem, accuracy.marks(rows)):
                draw = partial(accuracy.draw, points, self.style, self._looks)
                plotted = points[views.PLOTTED].assign(x_label=accuracy.X, y_label=accuracy.Y)
                yield Plot(name, lead, self._caption(lead + notes, points), plotted, draw)

    def _accuracy_tables(self) -> Iterator[Table]:
        varied = views.with_shapes(coverage.by_input(self.summary))
        for operation in ("sgemm", "batched_gemm"):
            rows = varied[varied["operation"] == operation]
            if operation == "sgemm":
                rows = pd.concat([accuracy.overview(self._sgemm), rows])
                rows = rows[~rows.index.duplicated()].sort_index()
            if (rows["status"] == "ok").any():
                lead = "Relative Frobenius error, and speed over the baseline's."
                caption = self._caption(lead, rows)
                yield tables.of_accuracy(f"{operation}_accuracy", caption, accuracy.in_order(rows))

    @cached_property
    def _choices(self) -> pd.DataFrame:
        return batching.choices(self.summary)

    def _choice_caption(self, notes: str, chosen: pd.DataFrame) -> str:
        """The samples and flags are those of the loops too."""
        keys = [*views.CONTEXT, *"mnk"]
        rows = batching.measured(self.summary)
        shown = pd.MultiIndex.from_frame(rows[keys].fillna(0)).isin(
            pd.MultiIndex.from_frame(chosen[keys].fillna(0))
        )
        return self._caption(f"{_CHOICE_LEAD} {notes}", rows[shown & (rows["origin"] == "vendor")])

    def _choice_plots(self) -> Iterator[Plot]:
        notes = "Each cell names the faster, and the other's time over its own."
        pages = batching_map.pages(self._choices) if len(self._choices) else ()
        for name, cells in _numbered("batched_gemm_choice", pages):
            draw = partial(batching_map.draw, cells, self.style)
            caption = self._choice_caption(notes, cells)
            yield Plot(name, _CHOICE_LEAD, caption, batching_map.plotted(cells), draw)

    def _condition_plots(self, operation: str) -> Iterator[Plot]:
        rows = qr.by_condition(qr.paired(self.operation_tables[operation]), least=2)
        if rows.empty:
            return
        lead = f"{qr.TITLES[operation]}: loss of orthogonality and time by condition number."
        notes = " Bands show the adaptive path, and the numbers on them its passes."
        for name, points in _pages(f"{operation}_condition", qr_figures.condition_marks(rows)):
            draw = partial(qr_figures.draw_conditions, points, self.style, self._looks)
            caption = self._caption(lead + notes * int(points["passes"].notna().any()), points)
            yield Plot(name, lead, caption, qr_figures.plotted(points), draw)

    @cached_property
    def plots(self) -> list[Plot]:
        found = [*self._standard_plots()]
        for operation in summary.QR_OPERATIONS:
            found += self._condition_plots(operation) if operation in self.operation_tables else []
        found += self._choice_plots()
        found += self._accuracy_plots()
        if self._phase_times is not None:
            lead = "One SGEMM from allocation to free, by where its operands live."
            caption = self._caption(lead, self.operation_tables["memory"])
            for name, times in _pages("memory_phases", self._phase_times):
                draw = partial(phases.draw, times, self.style)
                found.append(Plot(name, lead, caption, times, draw))
        if len(chosen := roofline.choose(self._by_size)):
            lead = "Roofline of each baseline and the fastest other kernel, at each size."
            lead += " The CPU's ceilings are not measured." if self.ceilings.empty else ""
            for name, points in _pages("roofline", chosen):
                draw = partial(roofline.draw, points, self.ceilings, self.style, self._looks)
                plotted = points[views.PLOTTED].assign(x_label=roofline.X, y_label=roofline.Y)
                found.append(Plot(name, lead, self._caption(lead, points), plotted, draw))
        for selection in self._own(self._settings.figures):
            assert isinstance(selection.view, FigureView)
            found += self.plots_of(selection, selection.view)
        # A user's figure replaces the standard one of its name.
        return list({plot.name: plot for plot in found}.values())

    @cached_property
    def tables(self) -> list[Table]:
        def of_selection(selection: views.Selection) -> Table:
            name, lead = text.file_name(selection.view.name), self._lead(selection)
            # Those two names are the full tables', whose CSV must stay what it is.
            name += "-table" if name in ("summary", *self.operation_tables) else ""
            return tables.of_selection(selection, name, self._caption(lead, selection.points))

        standard = self._standard(self._by_size)
        found = [of_selection(selection) for selection, _, is_table in standard if is_table]
        if self._phase_times is not None:
            lead = "Wall time (ms) of each phase; the medians need not add up to the total's."
            caption = self._caption(lead, self.operation_tables["memory"])
            found.append(tables.of_phases(self._phase_times, caption))
        if len(self._choices):
            notes = "Streams are the fewest that tie with the best count."
            caption = self._choice_caption(notes, self._choices)
            found.append(batching.table("batched_gemm_choice", caption, self._choices))
        found += self._accuracy_tables()
        found += self._listings()
        if len(self.ceilings):
            measured = self.raw[self.raw["operation"] == "ceilings"]
            caption = f"Measured ceilings. {captions.machines(measured)}."
            found.append(tables.of_ceilings(self.ceilings, caption))
        found += map(of_selection, self._own(self._settings.tables))
        return list({table.name: table for table in found}.values())

    def _listings(self) -> Iterator[Table]:
        def listing(name: str, lead: str, rows: pd.DataFrame, **columns: str) -> Iterator[Table]:
            if len(rows):
                yield tables.listing(name, self._caption(lead, rows), rows, columns)

        for operation, table in self.operation_tables.items():
            rows = table[table["status"] == "ok"]
            if "orthogonality" in rows:
                lead = "Relative residual of A - QR, and the Frobenius norm of I - Q^H Q."
                columns = {"error": "Residual", "orthogonality": "Orthogonality"}
                if "passes" in rows and rows["passes"].notna().any():
                    columns |= {"path": "Path", "passes": "Passes", "speedup": "Speed-up"}
                yield from listing(f"{operation}_accuracy", lead, qr.paired(rows), **columns)
            if "sustained_gflops" in rows:
                yield from listing(
                    f"{operation}_sustained",
                    "Single calls on a cool card, against seconds of back-to-back calls.",
                    rows.dropna(subset="sustained_gflops"),
                    gflops="Burst (GFLOP/s)",
                    sustained_gflops="Sustained (GFLOP/s)",
                    sustained_power_w="Power (W)",
                    gflop_per_joule="GFLOP/J",
                )
            swept = rows.dropna(subset="family")
            point = ["run", *POINT_COLUMNS, "launch", "cache", "family"]
            best = swept.loc[swept.groupby(point, dropna=False, sort=False)["gflops"].idxmax()]
            lead = "The fastest compile-time parameters at each size."
            columns = {"gflops": "GFLOP/s", "speedup": "Speed-up"}
            yield from listing(f"{operation}_best_parameters", lead, best, **columns)
