"""What every figure shares: lettered panels, one legend, plain ticks, reproducible files."""

import io
import re
import string
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import ceil, log10
from typing import Any

import matplotlib.style
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from gpuperf.views import compact
from gpuperf.views.style import PageStyle

MOST_PANELS = 6
_PANEL_MIN_IN = 2.2
_CHARACTER_EM = 0.52
_NO_DATES: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@contextmanager
def styled(style: PageStyle) -> Iterator[None]:
    """Starts from Matplotlib's defaults, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", style.rc()]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class StyledFigure(Figure):
    """Keeps its page style when it is saved later, as a notebook does."""

    def __init__(self, style: PageStyle, size_in: tuple[float, float]) -> None:
        super().__init__(size_in, layout="constrained")
        FigureCanvasAgg(self)
        self._page_style = style

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled(self._page_style):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=150)
        return buffer.getvalue()


def wrapped(text: str, width_in: float, style: PageStyle) -> str:
    return textwrap.fill(text, max(10, int(width_in * 72 / (style.font_pt * _CHARACTER_EM))))


def panels(
    titles: Sequence[str],
    style: PageStyle,
    width_in: float,
    height_in: float,
    most_across: int = MOST_PANELS,
    **shared: Any,
) -> tuple[Figure, list[Axes]]:
    """`height_in` is that of one panel in a paper."""
    across = max(1, min(len(titles), most_across, int(width_in / (_PANEL_MIN_IN * style.scale))))
    down = ceil(len(titles) / across)
    across = ceil(len(titles) / down)
    figure = StyledFigure(style, (width_in, down * height_in * style.scale))
    grid = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for spare in grid[len(titles) :]:
        spare.remove()
    for letter, title, axes in zip(string.ascii_lowercase, titles, grid, strict=False):
        lettered = f"({letter}) {title}" if len(titles) > 1 else title
        axes.set_title(wrapped(lettered, 0.85 * width_in / across, style))
        axes.tick_params(labelbottom=True)
    return figure, grid[: len(titles)]


def label_axes(grid: Sequence[Axes], horizontal: str, vertical: str, style: PageStyle) -> None:
    for axes in grid:
        place = axes.get_subplotspec()
        assert place is not None
        down, across = place.get_geometry()[:2]
        width_in, height_in = (side / axes.figure.dpi for side in axes.figure.bbox.size)
        axes.set_xlabel(wrapped(horizontal, 0.8 * width_in / across, style))
        if place.is_first_col():
            axes.set_ylabel(wrapped(vertical, 0.85 * height_in / down, style))


def legend(
    figure: Figure, entries: Mapping[str, Artist], style: PageStyle, title: str | None = None
) -> None:
    """Below the panels, in as many columns as fit. The figure grows by its height."""
    if not entries:
        return
    width_in = figure.get_figwidth()
    labels = [wrapped(label, 0.8 * width_in, style) for label in entries]
    for columns in range(min(len(labels), 7), 0, -1):
        # Labels are set afterwards, because Matplotlib hides those that start with "_".
        box = figure.legend(
            [*entries.values()],
            ["x"] * len(labels),
            loc="outside lower center",
            ncols=columns,
            title=title,
        )
        for text, label in zip(box.get_texts(), labels, strict=True):
            text.set_text(label)
        extent = box.get_window_extent()
        if extent.width / figure.dpi <= 0.98 * width_in or columns == 1:
            break
        box.remove()
    figure.set_figheight(round(figure.get_figheight() + extent.height / figure.dpi, 2))


def _plain(value: float, position: object = None) -> str:
    """No exponent in mathtext, whose superscripts would be under 7 pt."""
    if value and abs(value) < 1e-3:
        return re.sub(r"\.?0*e-0?", "e-", f"{value:.3e}")
    return f"{value:,.10g}"


def plain_ticks(axis: Axis) -> None:
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        decades = log10(high / low)
        steps = (1.0,) if decades > 2.5 else (1.0, 2.0, 5.0) if decades > 0.7 else range(1, 10)
        axis.set_major_locator(ticker.LogLocator(subs=tuple(steps), numticks=9))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        axis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axis.set_major_formatter(ticker.FuncFormatter(_plain))


def render(figure: Figure, formats: Sequence[str] = ("pdf", "svg", "png")) -> dict[str, bytes]:
    # Laid out once, and never with bbox_inches="tight", which would change the width.
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    files = {}
    for suffix in formats:
        buffer = io.BytesIO()
        figure.savefig(buffer, format=suffix, dpi=200, metadata=_NO_DATES.get(suffix))
        files[suffix] = buffer.getvalue()
    if "svg" in files:
        files["svg"] = compact.svg(compact_svg(files["svg"]))
    if "png" in files:
        files["png"] = compact.png(files["png"])
    return files


def compact_svg(svg: bytes) -> bytes:
    """Without indentation, and with coordinates to a hundredth of a point, not a millionth."""

    def shortened(attribute: re.Match[bytes]) -> bytes:
        rounded = re.sub(rb"\d+\.\d{3,}", lambda x: b"%.2f" % float(x[0]), attribute[0])
        return re.sub(rb"\s+", b" ", rounded)

    return re.sub(rb"\n +<", b"\n<", re.sub(rb' [dxy]="[^"]*"', shortened, svg))
