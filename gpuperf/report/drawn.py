"""From a declared view to its figure's files, or its table, with a caption."""

import gc
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from gpuperf.core.columns import PLOTTED
from gpuperf.core.errors import UsageError
from gpuperf.core.rows import Row, distinct
from gpuperf.core.view import CEILINGS, OVERVIEW, FigureView, TableView, view_file_name
from gpuperf.report import captions, filters, maths, overview, tables, text
from gpuperf.report.contents import Contents, Declared
from gpuperf.report.drawing import canvas, figure
from gpuperf.report.drawing.marks import Drawing
from gpuperf.report.names import heading, relabelled
from gpuperf.report.progress import tracked
from gpuperf.report.selection import select

_MOST_FORKS = 8
_work: list[tuple[Contents, Declared]] = []  # for the forks, since those cannot be pickled


@dataclass(frozen=True)
class Drawn:
    """Without a width, it could not be drawn, and its warnings say why."""

    name: str
    warnings: list[str]
    title: str = ""
    caption: str = ""
    size_in: tuple[float, float] = (0, 0)
    spots: Sequence[tuple[float, float, str]] = ()  # see canvas.spots
    files: dict[str, bytes] | None = None  # by their names in the report

    @property
    def svg(self) -> bytes:
        return (self.files or {})[f"figures/{self.name}.svg"]

    def with_files(self, files: dict[str, bytes]) -> Self:
        return replace(self, files={f"figures/{self.name}.{x}": data for x, data in files.items()})


def _kept(contents: Contents, one: Declared) -> tuple[list[Row], list[str]]:
    rows = filters.filtered(one.rows, one.view, contents.of_run)
    return rows, filters.unused(one.rows, one.view) if one.is_own else []


def _caption(contents: Contents, one: Declared, shown: list[Row], usual: str) -> tuple[str, str]:
    """Its first sentence, and all of it."""
    view = one.view
    parts = one.subject, maths.marked(view.caption) or usual
    lead = captions.sentence(": ".join(filter(None, parts)))
    if view.full_caption:
        return lead, maths.marked(view.full_caption)
    more: list[str] = []
    for run in distinct(shown, "_other_run"):
        machine = {run: (contents.machines | contents.other_machines)[run]}
        where = captions.hardware(machine, contents.names)
        more += [f"These are ratios between two runs, over the same contender in {run} ({where})."]
    if distinct(shown, "_over_external"):
        more += ["The ratios are over numbers that were not measured here."]
    if not (one.study or one.is_own):  # The rows of a whole run have lost their modes.
        shown = [row for name in distinct(shown, "operation") for row in contents.measured(name)]
        shown = [row for row in shown if row["status"] == "ok"] or shown
    return lead, " ".join([lead, *more, captions.details(shown, contents.machines)])


def drawing_of(contents: Contents, one: Declared) -> tuple[Drawing, list[str]]:
    """With its warnings. Raises UsageError."""
    assert isinstance(one.view, FigureView)
    rows, warnings = _kept(contents, one)
    drawing = figure.drawing_of(rows, one.view, contents.style, contents.settings.colors)
    return drawing, warnings + figure.unheeded(drawing)


def plotted(contents: Contents, one: Declared, drawing: Drawing) -> pd.DataFrame:
    """A figure's CSV file, in the stored names and units. `label` is the name that it draws."""
    rows = filters.filtered(one.rows, one.view, contents.of_run)
    stored = select(relabelled(rows, {}, stored=True), one.view)
    frame = pd.DataFrame(stored.marks, columns=PLOTTED)
    return frame.astype(dict.fromkeys(("y", "y_low", "y_high", "ceiling"), "float64")).assign(
        x_label=stored.x_label,
        y_label=[mark["measure"].title for mark in stored.marks],
        label=[mark["series"] for mark in drawing.selection.marks],
    )


def captioned(contents: Contents, one: Declared, drawing: Drawing) -> tuple[str, str]:
    selection = drawing.selection
    usual = f"{selection.measure.title} by {heading(selection.marks[0], selection.x).lower()}"
    return _caption(contents, one, selection.marks, usual)


def drawn(contents: Contents, one: Declared) -> Drawn:
    name = view_file_name(one.view.name)
    try:
        drawing, warnings = drawing_of(contents, one)
    except UsageError as error:
        return Drawn(name, [f"Left out: {error}"])
    selection, picture = drawing.selection, figure.draw(drawing)
    title, caption = captioned(contents, one, drawing)
    width_in, height_in = map(float, picture.get_size_inches())
    kind = "figure*" if width_in > contents.style.column_in else "figure"
    # The graphic keeps its own size, and so its text keeps the size that it was set in.
    latex = [
        rf"\begin{{{kind}}}[tp]",
        r"\centering",
        rf"\includegraphics{{figures/{name}.pdf}}",
        rf"\caption{{{text.latex(caption)}{text.cited(distinct(selection.marks, '_cite'))}}}"
        rf"\label{{fig:{name}}}",
        rf"\end{{{kind}}}",
    ]
    texts = {"txt": maths.converted(caption) + "\n", "tex": "\n".join(latex) + "\n"}
    texts["csv"] = text.csv(plotted(contents, one, drawing))
    files = canvas.render(picture) | {suffix: words.encode() for suffix, words in texts.items()}
    found = Drawn(name, warnings, title, caption, (width_in, height_in), canvas.spots(picture))
    return found.with_files(files)


def placeholder(contents: Contents, undrawn: Drawn) -> Drawn:
    words = contents.public(" ".join(undrawn.warnings))
    files = canvas.render(figure.placeholder(words[:400], contents.style))
    texts = {
        "txt": f"{words}\n",
        "tex": f"% {text.latex(words)}\n",
        "csv": ",".join(PLOTTED) + "\n",
    }
    return undrawn.with_files(files | {suffix: x.encode() for suffix, x in texts.items()})


def _drawn_in_a_fork(index: int) -> Drawn:
    gc.collect()  # The last figure, whose artists refer to each other.
    return drawn(*_work[index])


@contextmanager
def meanwhile(contents: Contents, figures: Sequence[Declared]) -> Iterator[list[Drawn]]:
    """On every core. The list is filled when the block ends, which can do other work until then."""
    _work[:], found = [(contents, one) for one in figures], list[Drawn]()
    forks = min(len(os.sched_getaffinity(0)), _MOST_FORKS, len(figures))
    if forks < 2:
        yield found
        found += [drawn(contents, one) for one in figures]
        return
    with ProcessPoolExecutor(forks, multiprocessing.get_context("fork")) as pool:
        each = [pool.submit(_drawn_in_a_fork, index) for index in range(len(figures))]
        yield found
        found += [one.result() for one in tracked("Drawing figures", each)]


def table_of(contents: Contents, one: Declared) -> tables.Table:
    """Raises UsageError."""
    view = one.view
    assert isinstance(view, TableView)
    rows, warnings = _kept(contents, one)
    contents.warnings += warnings
    stored, unit = relabelled(rows, {}, stored=True), ""
    if len(view.y) > 1:
        rows, stored = (
            [x for x in own if x.get(view.y[0]) is not None or x["status"] != "ok"]
            for own in (rows, stored)
        )
        if not rows:
            raise UsageError(f"{view.name}: no row has a value of {view.y[0]}")
        parts, plain = tables.of_rows(rows, view), tables.of_rows(stored, view)
    else:
        selection = select(rows, view)
        parts, plain = (
            tables.of_selection(selection, view),
            tables.of_selection(select(stored, view), view),
        )
        rows, unit = selection.marks, selection.measure.title
    _, caption = _caption(contents, one, rows, unit)
    if not view.full_caption:
        cells = (cell for lines in parts.values() for line in lines for cell in line.values())
        caption = f"{unit}. " * bool(unit and view.caption) + caption
        is_flagged = any(cell.endswith(tables.FLAGGED) for cell in cells)
        caption += f" {tables.FLAGGED} marks a flagged row." * is_flagged
    cites = tuple(distinct(rows, "_cite"))
    return tables.Table(view_file_name(view.name), caption, parts, plain, view.width, cites)


def tables_of_the_run(contents: Contents) -> dict[str, tables.Table]:
    each = (overview.table_lines(contents.title(x), contents.quoted(x)) for x in contents.studies)
    ceilings: tables.Parts = {}
    for run, name, rate in contents.ceilings.itertuples(index=False):
        title = (contents.names.chosen(run) or run) * (len(contents.runs) > 1)
        what = "Copy, read plus write (GB/s)" if name == "copy" else f"{name.upper()} (GFLOP/s)"
        ceilings.setdefault(title, []).append({"Ceiling": what, "Rate": text.rounded(rate / 1e9)})
    found: dict[str, tables.Table] = {}
    for name, words, parts in (
        (OVERVIEW, "Speed over the vendor's best", {"": [line for own in each for line in own]}),
        (CEILINGS, "Measured ceilings", ceilings),
    ):
        caption = f"{words}. {captions.hardware(contents.machines, contents.names)}."
        given = maths.marked(contents.settings.adjust.get(name, {}).get("full_caption", ""))
        found |= {name: tables.Table(name, given or caption, parts)} if any(parts.values()) else {}
    return found
