"""Tables for people: rounded to their intervals, as Markdown, LaTeX and CSV."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean

import pandas as pd

from gpuperf.core.axes import wording
from gpuperf.core.rows import Row, grouped
from gpuperf.core.view import TableView, units_of
from gpuperf.report import measures, text
from gpuperf.report.drawing.style import PageStyle
from gpuperf.report.measures import Measure
from gpuperf.report.names import heading, value_name
from gpuperf.report.rows import context_of, doubts, varying
from gpuperf.report.selection import Selection

FLAGGED = "\u2020"
Parts = dict[str, list[dict[str, str]]]  # by title, lines whose cells are by heading
_LATEX_ROWS = 45  # that fit on a page
_CHARACTER_IN = 0.06  # a digit in \footnotesize
# Only LaTeX knows whether a wide table fits the page, and only graphicx can scale it.
_SHRUNK = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    r"\usebox0"
)


class Best(str):
    """A cell that is set in bold."""


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    parts: Parts
    stored: Parts | None = None  # the same with the stored names, if those differ
    width: str | float = ""  # in LaTeX. By default a column's, if it fits one.
    cites: tuple[str, ...] = ()

    def grids(self) -> Iterator[tuple[str, list[list[str]]]]:
        """Each part's title and its lines, the headings first."""
        for title, lines in self.parts.items():
            headings = [*{name: 0 for line in lines for name in line}]
            yield title, [headings, *([line.get(x, "") for x in headings] for line in lines)]

    def markdown(self) -> str:
        blocks = []
        for title, lines in self.grids():
            rows = [" | ".join(_cells(line, text.markdown, "**{}**")) for line in lines]
            rows.insert(1, " | ".join([":--", *["--:"] * (len(lines[0]) - 1)]))
            blocks += [f"**{text.markdown(title)}**"] if title else []
            blocks.append("\n".join(f"| {row} |" for row in rows))
        return "\n\n".join([*blocks, text.markdown(self.caption)]).rstrip() + "\n"

    def csv(self) -> str:
        """Numbers lose their separators and marks, so that a spreadsheet reads them."""
        parts = self.stored or self.parts
        lines = [
            ({"part": title} if any(parts) else {}) | {x: _bare_number(y) for x, y in line.items()}
            for title, own in parts.items()
            for line in own
        ]
        return text.csv(pd.DataFrame(lines, dtype=object).fillna(""))

    def latex(self, style: PageStyle) -> str:
        """One float for each part; needs booktabs."""
        floats: list[str] = []
        for title, (headings, *lines) in self.grids():
            caption = text.latex(f"{title}. " * bool(title) + self.caption) + text.cited(self.cites)
            for first in range(0, len(lines), _LATEX_ROWS):
                label = self.name + (f"-{len(floats) + 1}" if floats else "")
                head = rf"\caption{{{caption}}}\label{{tab:{label}}}\smallskip"
                shown = lines[first : first + _LATEX_ROWS]
                floats.append(_latex_float(headings, shown, head, self.width, style))
        return "\n".join(floats)


def _cells(line: Iterable[str], escaped: Callable[[str], str], bold: str) -> Iterator[str]:
    return (bold.format(escaped(x)) if isinstance(x, Best) else escaped(x) for x in line)


def _bare_number(cell: str) -> str:
    is_number = re.fullmatch(f"[\\d,.e-]+{FLAGGED}?", cell)
    return cell.replace(",", "").removesuffix(FLAGGED) if is_number else cell


def _latex_float(
    headings: list[str], lines: list[list[str]], caption: str, width: str | float, style: PageStyle
) -> str:
    heads = [textwrap.wrap(name, 14, break_long_words=False) or [""] for name in headings]
    columns = zip(heads, *lines, strict=True)
    characters = sum(2 + max(map(len, [*head, *cells])) for head, *cells in columns)
    width_in = style.width_in(width) if width else characters * _CHARACTER_IN
    kind = "table*" if width_in > style.column_in else "table"
    room = f"{width}in" if isinstance(width, float) else r"\linewidth"
    stacks = (r"\shortstack[r]{" + r"\\".join(map(text.latex, head)) + "}" for head in heads)
    body = [
        rf"\begin{{{kind}}}[tp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        caption,
        rf"\sbox0{{\begin{{tabular}}{{l{'r' * (len(heads) - 1)}}}",
        r"\toprule",
        " & ".join(stacks) + r" \\",
        r"\midrule",
        *(" & ".join(_cells(line, text.latex, r"\textbf{{{}}}")) + r" \\" for line in lines),
        r"\bottomrule",
        r"\end{tabular}}%",
        _SHRUNK.replace(r"\linewidth", room),
        rf"\end{{{kind}}}",
    ]
    return "\n".join(body) + "\n"


def of_selection(selection: Selection, view: TableView) -> Parts:
    """A line for each x, a column for each series and a part for each panel."""
    parts = {}
    for title, marks in grouped(selection.marks, "panel").items():
        if selection.numeric and not view.order:
            marks = sorted(marks, key=lambda mark: mark["x"])
        is_list = selection.named_by_axis
        lines = {
            wording(selection.x).spell(x): {
                mark["measure"].title if is_list else mark["series"]: mark for mark in own
            }
            for x, own in grouped(marks, "x").items()
        }
        # `auto` lists the contenders if there is only one point, and their mean says nothing.
        if view.geometric_mean and (view.x, selection.x) != ("auto", "contender"):
            lines |= _means(lines)
        parts[title] = [
            {selection.x_label: x}
            | {k: _value(m, marks if is_list else [*line.values()], view) for k, m in line.items()}
            for x, line in lines.items()
        ]
    return parts


def _means(lines: dict[str, dict[str, Row]]) -> dict[str, dict[str, Row]]:
    """Of each column that has a value in every row, since others would not compare."""
    means = {}
    for name in dict.fromkeys(name for line in lines.values() for name in line):
        own = [line.get(name) for line in lines.values()]
        if len(known := [mark for mark in own if mark and (mark["y"] or 0) > 0]) == len(own):
            mean = geometric_mean(mark["y"] for mark in known)
            flags = ",".join(flag for mark in known for flag in doubts(mark))
            means[name] = known[0] | {"y": mean, "y_low": None, "y_high": None, "flags": flags}
    return {"Geometric mean": means} if means else {}


def _value(mark: Row, rivals: list[Row], view: TableView) -> str:
    if mark["y"] is None:
        return "" if mark["status"] == "ok" else str(mark["status"])
    measure: Measure = mark["measure"]
    words = measure.of_mark(mark, view.decimals)
    known = [one for one in rivals if one["y"] is not None]
    is_best = False
    if view.bold_best and len(known) > 1:
        best = (min if measure.lower_is_better else max)(known, key=lambda one: one["y"])
        is_best = words == measure.of_mark(best, view.decimals)
    return (Best if is_best else str)(words + FLAGGED * bool(doubts(mark)))


def of_rows(rows: list[Row], view: TableView) -> Parts:
    """For several y: a line for each row, with what tells it from the others."""
    keys = ["shape", *varying(rows, [*context_of(rows), "streams"]), "contender"]
    heads = {key: heading(rows[0], key) for key in keys}
    columns = [
        measures.measure(y, view.unit if view.unit in units_of(y) else measures.usual_unit(y), rows)
        for y in view.y
        if any(row.get(y) is not None for row in rows)
    ]

    def line(row: Row) -> dict[str, str]:
        cells = {x.title: measures.cell(row, x.column, x.unit, view.decimals) for x in columns}
        for title in [*cells][:1]:
            is_ok = row["status"] == "ok"
            cells[title] += FLAGGED * bool(doubts(row)) if is_ok else row["status"]
        return {heads[key]: value_name(row, key) for key in keys} | cells

    return {"": [*map(line, rows)]}
