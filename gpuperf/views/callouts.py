"""Text beside the marks of a scatter plot, placed so that it covers no mark and no other text."""

from collections.abc import Sequence
from itertools import product
from math import cos, radians, sin

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from gpuperf.views.style import PageStyle

_MARK_RADIUS_PT = 2.6
# From a mark's centre to the edge of its text. All but the nearest get a line.
_REACHES_PT = (3.5, 10, 17, 25, 34)
_ANGLES = (90, 270, 0, 180, 60, 120, 300, 240, 30, 150, 330, 210)
_LINE_STEPS = np.linspace(0, 1, 12)[:, None]


def place(axes: Axes, marks: Sequence[tuple[str, float, float]], style: PageStyle) -> None:
    """Each mark is a text, x and y; earlier ones choose first. The figure must be laid out."""
    pixels = axes.figure.dpi / 72 * style.scale
    centres = axes.transData.transform([mark[1:] for mark in marks])
    radius = _MARK_RADIUS_PT * pixels
    dots = [Bbox([centre - radius, centre + radius]) for centre in centres]
    texts: list[Bbox] = []
    lines = np.empty((0, 2))
    for (words, x, y), centre, own in zip(marks, centres, dots, strict=True):
        text = axes.annotate(words, (x, y), (0, 0), textcoords="offset points", in_layout=False)
        text.set(ha="center", va="center", linespacing=0.95)
        half = np.asarray(text.get_window_extent().size) / 2 + 0.6 * pixels
        others = [dot for dot in dots if dot is not own]
        # Beside two marks at once, a text without a line could be either's.
        crowded = own.padded(radius).count_overlaps(others) > 0

        options: list[tuple[tuple[int, int, int], np.ndarray, np.ndarray, Bbox, np.ndarray]] = []
        for reach, angle in product(_REACHES_PT[crowded:], _ANGLES):
            heading = np.array([cos(radians(angle)), sin(radians(angle))])
            edge = centre + heading * reach * pixels
            middle = edge + heading * np.min(half / np.maximum(abs(heading), 1e-9))
            box = Bbox([middle - half, middle + half])
            start = centre + heading * 2 * radius
            line = start + _LINE_STEPS * (edge - start) if reach > _REACHES_PT[0] else lines[:0]
            inside = axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max)
            covered = box.count_overlaps([*others, *texts]) + (not inside)
            crossed = min(1, box.count_contains(lines))
            crossed += sum(bool(other.count_contains(line)) for other in (*others, *texts))
            options.append(((covered, crossed, len(options)), middle, edge, box, line))
        _, middle, edge, box, line = min(options, key=lambda option: option[0])

        text.set_position(tuple((middle - centre) * 72 / axes.figure.dpi))
        texts.append(box)
        if len(line):
            lines = np.concatenate([lines, line])
            ends = axes.transData.inverted().transform([centre, edge])
            axes.plot(*ends.T, color="0.45", linewidth=0.4 * style.scale, zorder=1.6)
