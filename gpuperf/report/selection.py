"""From a view and its rows to exactly the numbers that a figure or table shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from gpuperf.core.errors import UsageError
from gpuperf.core.rows import EXTERNAL, TIMES, Row, grouped
from gpuperf.core.values import folded
from gpuperf.core.view import MEASURES, RATIOS, FigureView, View, units_of
from gpuperf.report import maths, measures
from gpuperf.report.filters import keeps
from gpuperf.report.measures import Measure
from gpuperf.report.names import arithmetic_note, described, heading, spellings, value_name
from gpuperf.report.rows import axes_of, context_of, sizes_of, varying

_NOT_THEIRS = ("run", "launch", "cache")  # which other people's rows only borrow


@dataclass(frozen=True)
class Selection:
    """Each mark is its row with panel, series, x, y, y_low, y_high, ceiling, measure and note.

    Its `legend` is its series without the run. Their order is the order of drawing.
    """

    marks: list[Row]
    x: str
    x_label: str
    series_keys: tuple[str, ...]

    @cached_property
    def numeric(self) -> bool:
        return all(_is_number(mark["x"]) for mark in self.marks)

    @cached_property
    def named_by_axis(self) -> bool:
        """So that it needs no legend. A study's mark is named beside it."""
        return self.x == "study" or all(mark["legend"] == mark["x"] for mark in self.marks)

    @property
    def measure(self) -> Measure:
        first: Measure = self.marks[0]["measure"]
        return first


def is_scatter(view: View) -> bool:
    return isinstance(view, FigureView) and (view.kind == "scatter" or view.x in MEASURES)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _along(rows: list[Row], asked: str) -> str:
    """`auto` is what varies: the problem, the one size, a numeric axis, or else the contender."""
    usual = "size" if all(row["size"] is not None for row in rows) else "shape"
    if asked != "auto":
        return asked or usual
    if varying(rows, ["problem"]):
        return "problem"
    if sizes := varying(rows, sizes_of(rows)):
        return sizes[0] if len(sizes) == 1 else usual
    axes = varying(rows, axes_of(rows))
    return next((x for x in axes if all(_is_number(row[x]) for row in rows)), "contender")


def _roles(rows: list[Row], view: View, x: str) -> tuple[list[str], list[str]]:
    """The keys of the series and of the panels. One that varies and has no role gets one."""
    kind = view.kind if isinstance(view, FigureView) else "table"
    is_given = "series" in view.model_fields_set
    series = [key for key in view.series if is_given or key not in view.panels]
    panels, along = (
        [*view.panels],
        ["shape" if is_scatter(view) else x, *["batch"] * (x == "shape")],
    )

    def tells_apart(key: str) -> bool:
        """Rows that agree in every key that has a role."""
        placed = [*along, *series, *panels]
        return len(grouped(rows, key, *placed)) > len(grouped(rows, *placed))

    for key in varying(rows, context_of(rows)):
        if key in (x, *along, *series, *panels):
            continue
        # A panel for each mode must not part the contenders that are being compared.
        reach = {len(grouped(own, key)) for own in grouped(rows, "contender").values()}
        is_series = key == "run" and kind != "table" if key != "launch" else 1 in reach
        (series if is_series and kind not in ("heatmap", "stack") else panels).append(key)
    for key in ("contender", "streams", "shape"):
        if key not in (x, *series, *panels) and tells_apart(key):
            (panels if kind == "heatmap" or key == "shape" else series).append(key)
    if kind == "stack" and len(view.y) > 1:  # whose series are the columns
        return [], [*dict.fromkeys(x for x in (*panels, *varying(rows, series)) if x not in along)]
    return series, [key for key in panels if key not in series]


def _cached(words: Callable[[Row], str], keys: Sequence[str]) -> Callable[[Row], str]:
    found: dict[tuple[object, ...], str] = {}
    keys = [*keys, "operation", "origin", "arithmetic", "dtype", "_dtype", "device_kind"]
    return lambda row: found.get(key := (*map(row.get, keys),)) or found.setdefault(key, words(row))


def select(rows: list[Row], view: View, fitting: bool = False) -> Selection:
    """Of rows that are filtered already. With `fitting`, units suit the range of the values."""
    x = _along(rows, view.x)
    # Other people's numbers have few columns, and a row without x has no place.
    rows = [row for row in rows if row["origin"] != EXTERNAL or row.get(view.y[0]) is not None]
    if not (rows := [row for row in rows if row.get(x) is not None]):
        raise UsageError(f"{view.name}: no row has a value of {x}")
    series, panels = _roles(rows, view, x)
    is_figure = isinstance(view, FigureView)
    is_stack = isinstance(view, FigureView) and view.kind == "stack" and len(view.y) > 1
    is_faint = keeps(rows, "contender", view.faint) if isinstance(view, FigureView) else None

    def measured(column: str, axis: str, unit: str = "") -> Measure:
        unit = unit if unit in units_of(column) else ""
        # An axis that the author names keeps the usual unit, which the name may state.
        if fitting and not unit and axis not in view.labels:
            of = view.y if is_stack else [column]
            unit = measures.fitting_unit(column, [r[y] for y in of for r in rows if r.get(y)])
        found = measures.measure(column, unit or measures.usual_unit(column), rows)
        title = maths.marked(view.labels[axis]) if axis in view.labels else found.title
        return Measure(column, found.unit, title)

    streamed = {row["contender"] for row in rows if (row["streams"] or 1) > 1}
    is_named = {"contender", "arithmetic"} & {x, *series, *panels} or x == "study"

    def name(row: Row, keys: list[str]) -> str:
        shown = [key for key in keys if key != "streams" or row["contender"] in streamed]
        shown = [x for x in shown if row["origin"] != EXTERNAL or x not in _NOT_THEIRS]
        words = described(row, shown or ["contender"]) or described(row, ["input"]) or "other"
        return words + ("" if is_named else arithmetic_note(row))

    def title(row: Row) -> str:
        """So that not even a bare figure passes for a GPU's."""
        return ", ".join(
            filter(None, ["CPU" * (row["device_kind"] == "cpu"), described(row, panels)])
        )

    keys = [*series, "contender", "input"]
    full = _cached(lambda row: name(row, series), keys)
    short = _cached(lambda row: name(row, [key for key in series if key != "run"]), keys)
    titled, across = _cached(title, panels), measured(x, "x") if x in MEASURES else None
    with_batch = x == "shape" and "batch" not in (*series, *panels) and varying(rows, ["batch"])
    marks = []
    for y in (measured(column, "y", view.unit) for column in view.y):
        for row in rows:
            at = row[x] * across.scale if across else row[x]
            if not _is_number(at):
                at = f"{row['batch']} of " * bool(with_batch and row["batch"]) + value_name(row, x)
            mark = row | y.read(row) | {"x": at, "measure": y, "panel": titled(row)}
            mark |= {"series": full(row), "legend": short(row)}
            mark["faint"] = bool(is_faint and is_faint(row))
            mark.setdefault("note", _note(row, view.note) if isinstance(view, FigureView) else "")
            if is_stack:
                part = heading(row, y.column).removesuffix(" s")
                mark |= {"series": part, "legend": part, "y_low": None, "y_high": None}
            marks.append(mark)
    if not is_scatter(view):
        _require_distinct(marks, view, [x, *series, *panels])
    marks.sort(key=_rank(view.order, [panels, series, [x]]))
    x_label = maths.marked(view.labels["x"]) if "x" in view.labels else heading(rows[0], x)
    series = [] if is_stack and is_figure else series or ["contender"]
    return Selection(marks, x, across.title if across else x_label, tuple(series))


def _note(row: Row, columns: Sequence[str]) -> str:
    def spelt(key: str) -> str:
        if key == "streams":
            return "" if row["device_kind"] == "cpu" else f"S{row[key]}"
        unit = f" {key}" if isinstance(row[key], int) else TIMES * (key in RATIOS)
        return measures.cell(row, key) + unit

    if columns and row["origin"] == EXTERNAL:
        return " "  # Or its value would stand among the others' notes.
    return ", ".join(filter(None, (spelt(key) for key in columns if row.get(key) is not None)))


def _require_distinct(marks: list[Row], view: View, keys: list[str]) -> None:
    for first, *others in grouped(marks, "panel", "series", "x", "measure").values():
        if not others:
            continue
        where = maths.converted(", ".join(filter(None, [first["panel"], first["series"]])))
        if varying([first, *others], keys):
            raise UsageError(f"{view.name}: `labels` gives two things the one name {where!r}")
        raise UsageError(
            f"{view.name}: two rows are {where!r} at {first['x']}; drop one, or tell them "
            "apart by `contender`, `run` or another column"
        )


def _rank(order: Sequence[str], roles: list[list[str]]) -> Callable[[Row], list[int]]:
    """Values that the author lists come first, and the others stay as they are."""
    places = {folded(value): place for place, value in enumerate(order)}

    def place(row: Row, keys: list[str]) -> int:
        spelt = (
            x for key in (*keys, *["step"] * ("contender" in keys)) for x in spellings(row, key)
        )
        return min((places.get(folded(x), len(order)) for x in spelt), default=len(order))

    return lambda mark: [place(mark, keys) for keys in roles] if order else []
