"""One operation's share of a report, and the plots that are drawn for it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from gpuperf.core.view import FigureView
from gpuperf.views import captions, plots, tables, text
from gpuperf.views.canvas import MOST_PANELS
from gpuperf.views.selection import Selection
from gpuperf.views.style import Looks, PageStyle


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    plotted: pd.DataFrame
    draw: Callable[[], Figure]  # inside canvas.styled


def pages(
    name: str, points: pd.DataFrame, most_x: int | None = None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """As many figures as the panels, and the names down their sides, need: name, name-2, ..."""
    keys = [pd.factorize(points["panel"])[0] // MOST_PANELS]
    keys += [pd.factorize(points["x"])[0] // most_x] if most_x else []
    return numbered(name, (part for _, part in points.groupby(keys)))


def numbered(name: str, parts: Iterable[pd.DataFrame]) -> Iterator[tuple[str, pd.DataFrame]]:
    for number, part in enumerate(parts, 1):
        yield (f"{name}-{number}" if number > 1 else name), part


@dataclass(frozen=True)
class Page:
    summary: pd.DataFrame  # the operation's rows
    table: pd.DataFrame  # the same, with what only it records
    raw: pd.DataFrame
    style: PageStyle
    looks: Looks

    def caption(self, lead: str, rows: pd.DataFrame) -> str:
        return captions.caption(lead, rows, self.raw)

    def plots_of(
        self, selection: Selection, decorate: plots.Decoration | None = None, notes: str = ""
    ) -> Iterator[Plot]:
        view = selection.view
        assert isinstance(view, FigureView)
        lead, most_x = _lead(selection), plots.most_x(selection, view)
        for name, points in pages(text.file_name(view.name), selection.points, most_x):
            part = replace(selection, points=points)
            draw = partial(plots.draw, part, view, self.style, self.looks, decorate)
            yield Plot(name, lead, self.caption(lead + notes, points), part.plotted, draw)

    def table_of(self, selection: Selection) -> tables.Table:
        caption = self.caption(_lead(selection), selection.points)
        return tables.of_selection(selection, text.file_name(selection.view.name), caption)

    def listing(
        self, name: str, lead: str, rows: pd.DataFrame, **columns: str
    ) -> list[tables.Table]:
        return [tables.listing(name, self.caption(lead, rows), rows, columns)] if len(rows) else []


def _lead(selection: Selection) -> str:
    view = selection.view
    if not view.caption:
        return f"{view.operation}: {selection.y_label} by {view.x}."
    return view.caption + ("" if view.caption.endswith((".", "?", "!")) else ".")
