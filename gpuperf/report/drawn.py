"""Draw a report's figures, on every core."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from gpuperf.report.contents import Contents
from gpuperf.views import canvas, text
from gpuperf.views.declared import Declared
from gpuperf.views.page import Plot

_MOST_FORKS = 8
_work: list[tuple[Contents, Declared]] = []  # for the forks, since a view cannot be pickled


@dataclass(frozen=True)
class Drawn:
    name: str
    view: str  # the name that its pages share
    title: str
    caption: str
    width_in: float
    height_in: float
    files: dict[str, bytes]  # by suffix
    spots: list[tuple[float, float, str]]  # see canvas.spots


def _drawn(plot: Plot) -> Drawn:
    figure = plot.draw()
    with canvas.styled(figure.style):
        files = canvas.render(figure) | {"csv": text.csv(plot.plotted).encode()}
    width_in, height_in = map(float, figure.get_size_inches())
    view, spots = plot.drawing.view.name, canvas.spots(figure)
    return Drawn(plot.name, view, plot.title, plot.caption, width_in, height_in, files, spots)


def draw(contents: Contents, declared: Declared) -> list[Drawn]:
    return [*map(_drawn, contents.plots_of(declared))]


def _draw_in_fork(index: int) -> tuple[list[Drawn], list[str]]:
    contents, declared = _work[index]
    contents.warnings.clear()
    return draw(contents, declared), contents.warnings


@contextmanager
def meanwhile(contents: Contents, views: Sequence[Declared]) -> Iterator[list[Drawn]]:
    """The list is filled when the block ends. Until then the caller can do other work."""
    _work[:], found = [(contents, one) for one in views], list[Drawn]()
    forks = max(1, min(len(views), len(os.sched_getaffinity(0)), _MOST_FORKS))
    with ProcessPoolExecutor(forks, multiprocessing.get_context("fork")) as pool:
        results = pool.map(_draw_in_fork, range(len(views)))
        yield found
        for figures, warnings in results:
            found += figures
            contents.warnings += warnings
