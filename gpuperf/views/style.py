"""Page styles, and the look that each series keeps in every figure."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import matplotlib
import pandas as pd
import seaborn as sns

from gpuperf.core.operation import Operation
from gpuperf.views.rows import Row

# Okabe and Ito's colours for colour-blind readers, with Tol's indigo for their yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#332288")
# Markers and dashes alone tell series apart in greyscale. Their counts share no factor with
# that of the colours, so that looks repeat only after hundreds.
_MARKERS = ("s", "^", "D", "v", "P", "<", "h", ">", "*", "p", "d")
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2.2, 1.2))


@dataclass(frozen=True)
class PageStyle:
    column_in: float
    page_in: float
    font_pt: float
    font: str

    @property
    def scale(self) -> float:
        """Of every length, against a paper's."""
        return self.font_pt / 8

    def width_in(self, width: str | float) -> float:
        return {"column": self.column_in, "page": self.page_in}.get(str(width)) or float(width)

    def rc(self) -> dict[str, Any]:
        sizes = ["font.size", "axes.labelsize", "axes.titlesize", "legend.fontsize"]
        sizes += ["xtick.labelsize", "ytick.labelsize", "figure.labelsize"]
        return {
            **sns.axes_style("ticks", {"axes.grid": True, "grid.color": "0.9"}),
            **dict.fromkeys(sizes, self.font_pt),
            # Both fonts ship with Matplotlib, so every machine draws the same bytes.
            "font.family": [self.font, "DejaVu Sans"],
            "pdf.fonttype": 42,
            "svg.hashsalt": "gpuperf",
            "text.parse_math": False,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlelocation": "left",
            "axes.titlepad": 4 * self.scale,
            **dict.fromkeys(("axes.linewidth", "grid.linewidth"), 0.5 * self.scale),
            **dict.fromkeys(("xtick.major.width", "ytick.major.width"), 0.5 * self.scale),
            **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 2.5 * self.scale),
            "lines.linewidth": 1.0 * self.scale,
            "lines.markersize": 3.4 * self.scale,
            "lines.markeredgewidth": 0.6 * self.scale,
            "hatch.linewidth": 0.4 * self.scale,
            "legend.frameon": False,
            "legend.handlelength": 2.8,
            "legend.columnspacing": 1.2,
            "legend.labelspacing": 0.3,
        }


PAGE_STYLES = {
    "ieee": PageStyle(3.5, 7.16, 8, "STIXGeneral"),
    "acm": PageStyle(3.34, 7.01, 8, "STIXGeneral"),
    "slides": PageStyle(6.4, 12.8, 13, "DejaVu Sans"),
}


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dashes: tuple[float, ...]
    hollow: bool = False
    marker_scale: float = 1.0

    def dots(self) -> dict[str, Any]:
        return self.line() | {"linestyle": ""}

    def line(self) -> dict[str, Any]:
        return {
            "color": self.colour,
            "marker": self.marker,
            "linestyle": (0, self.dashes) if self.dashes else "-",
            "markerfacecolor": "white" if self.hollow else self.colour,
            "markersize": matplotlib.rcParams["lines.markersize"] * self.marker_scale,
        }


# Larger, so that it shows behind a contender that ties with it.
_BASELINE = Look("#000000", "o", (), marker_scale=1.35)


def _look(slot: int) -> Look:
    return Look(
        COLOURS[slot % len(COLOURS)], _MARKERS[slot % len(_MARKERS)], _DASHES[slot % len(_DASHES)]
    )


def _alike(slot: int, other: int) -> bool:
    return any((slot - other) % len(choices) == 0 for choices in (COLOURS, _MARKERS))


class Looks:
    """A built-in contender's look follows from the registry, and a user's from its name.

    Neither depends on the figure. Each stream count has a look of its own.
    """

    def __init__(self, summary: pd.DataFrame, built_in: Iterable[Operation]) -> None:
        self._stream_counts = [1, 2, 8, 32]
        self._stream_counts += sorted(set(summary["streams"]) - set(self._stream_counts))
        self._looks: dict[tuple[str, int], Look] = {}
        for operation in built_in:
            slot = 0
            # The newer ones come last, so that adding one changes no other's look.
            for contender in sorted(operation.contenders, key=lambda c: c.gives_way):
                for streams in self._stream_counts if contender.streamed else (1,):
                    is_baseline = contender.name in operation.baselines.values()
                    look = _BASELINE if is_baseline else _look(slot)
                    self._looks.setdefault((contender.name, streams), look)
                    slot += not is_baseline
        self._looks |= {(name, 1): _BASELINE for name in summary["baseline"].dropna().unique()}
        taken: list[int] = []
        strangers = set(zip(summary["contender"], summary["streams"], strict=True)) - {*self._looks}
        for name, streams in sorted(strangers):
            slot = zlib.crc32(name.encode())
            while any(_alike(slot, other) for other in taken[-5:]):
                slot += 1
            taken.append(slot)
            # Hollow, so that it never looks like a built-in one.
            self._looks[name, streams] = replace(_look(slot), hollow=True)

    def of_series(self, firsts: list[Row], keys: tuple[str, ...]) -> dict[str, Look]:
        """From the first row of each series. A contender that has several keeps its colour."""
        looks: dict[str, Look] = {}
        seen = set()
        for slot, row in enumerate(firsts):
            if "contender" not in keys:
                looks[row["series"]] = _look(slot)
                continue
            look = self._looks[identity := (row["contender"], row["streams"])]
            if identity in seen:
                look = replace(_look(slot), colour=look.colour, hollow=not look.hollow)
            seen.add(identity)
            looks[row["series"]] = look
        return looks
