"""A numeric column as a reader meets it: its title, unit, interval, ceiling and digits."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from gpuperf.core.axes import wording
from gpuperf.core.rows import TIMES, Row, grouped
from gpuperf.core.view import RATIOS, units_of
from gpuperf.report import ratios
from gpuperf.report.names import name_of, names_of
from gpuperf.report.text import rounded

_TITLES = {
    "gflops": "Throughput",
    "sustained_gflops": "Sustained throughput",
    "speedup": "Speed relative to the baseline",
    "speedup_best": "Speed relative to the vendor's best",
    "error": "Relative error",
    "roofline_share": "Share of the roofline",
    "gflop_per_joule": "Efficiency (GFLOP/J)",
    "sustained_power_w": "Power (W)",
    "gb_per_second": "Bandwidth (GB/s)",
    "flops_per_byte": "Arithmetic intensity (FLOP/byte)",
    "orthogonality": "Loss of orthogonality",
    "spill_bytes": "Spills",
    "occupancy_limit": "Limited by",
}
_LOWER_IS_BETTER = ("_s", "_bytes", "_w", "error", "registers", "orthogonality")
_LARGEST_BY_ITSELF = "TFLOP/s"  # in which cards are quoted


@dataclass(frozen=True)
class Measure:
    column: str
    unit: str
    title: str  # with the unit

    @property
    def scale(self) -> float:
        return 1 / units_of(self.column).get(self.unit, 1)

    @property
    def is_ratio(self) -> bool:
        return self.column in RATIOS

    @property
    def lower_is_better(self) -> bool:
        return self.column.endswith(_LOWER_IS_BETTER)

    def read(self, row: Row) -> Row:
        """The value, its interval and its ceiling."""
        name, found = self.column, dict[str, float | None]()
        if (value := row.get(name)) is not None:
            stem, end = (name[:-2], "_s") if name.endswith("_s") else (name, "")
            low, high = (row.get(f"{stem}_{side}{end}") for side in ("low", "high"))
            share, roof = row.get("roofline_share"), None
            if name == "roofline_share" and row["time_low_s"]:
                low, high = (value * row["time_s"] / row[f"time_{x}_s"] for x in ("high", "low"))
                roof = 1.0
            elif name in ("time_s", "gflops"):
                roof = row["ceiling_gflops"] if name == "gflops" else share and value * share
            found = {"y": value, "y_low": low, "y_high": high, "ceiling": roof}
        return {
            key: None if (number := found.get(key)) is None else self.scale * number
            for key in ("y", "y_low", "y_high", "ceiling")
        }

    def text(
        self,
        value: float,
        rows: Sequence[Row],
        interval: Sequence[float | None] = (),
        decimals: int | None = None,
    ) -> str:
        """Of a value in this unit that rests on these rows."""
        if decimals is not None:
            is_tiny = not self.unit and 0 < abs(value) < max(1e-4, 0.5 / 10**decimals)  # an error
            return f"{value:,.{decimals}{'e' if is_tiny else 'f'}}"
        low, high = interval or (None, None)
        if self.is_ratio:
            return ratios.shown(value, rows, low, high)
        is_count = low is None and not self.unit and value == round(value) and abs(value) < 1e6
        return f"{value:,.0f}" if is_count else rounded(value, low, high)

    def of_mark(self, mark: Row, decimals: int | None = None) -> str:
        return self.text(mark["y"], [mark], (mark["y_low"], mark["y_high"]), decimals)


def usual_unit(column: str) -> str:
    """That of tables and CSV files, whatever their range."""
    units = units_of(column)
    return "\u00b5s" if "\u00b5s" in units else next((x for x in units if units[x] == 1), "")


def fitting_unit(column: str, values: Sequence[float]) -> str:
    """The largest that leaves the middle value at 1 or more, or the greatest at 20 or more."""
    units = units_of(column)
    if not values or "" in units or not units:
        return usual_unit(column)
    reach = min(max(median(values), max(values) / 20), units.get(_LARGEST_BY_ITSELF, 1e99))
    return max(
        (x for x in units if units[x] <= reach), key=units.__getitem__, default=next(iter(units))
    )


def measure(column: str, unit: str, rows: Sequence[Row]) -> Measure:
    bare = column.removesuffix("_s").removesuffix("_bytes") if unit else column
    title = _TITLES.get(column) or wording(bare).title
    if column in RATIOS:
        whom = "baseline" if column == "speedup" else "best_vendor"
        others = {name_of(own[0], name) for name, own in grouped(rows, whom).items() if name}
        if len(others) == 1:
            title = f"Speed relative to {others.pop()}"
    title += f" ({shown})" if (shown := TIMES if column in RATIOS else unit) else ""
    if (label := names_of(rows[0]).chosen(column)) is not None:
        title = label + f" ({unit})" * bool(unit)
    return Measure(column, unit, title)


def cell(row: Row, column: str, unit: str = "", decimals: int | None = None) -> str:
    """A column's value as text, whatever its type."""
    if not isinstance(value := row.get(column), float):
        return "" if value is None else str(value)
    one = Measure(column, unit, "")
    return one.of_mark(row | one.read(row), decimals)
