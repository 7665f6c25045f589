"""What a report shows of one operation. As it is, it serves any; built-in ones extend it.

`gpuperf run` reads these too, so each imports what draws only when it is asked to draw.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from gpuperf.core.view import FigureView
from gpuperf.views import sentences
from gpuperf.views.rows import (
    OUTRUN,
    Row,
    axes_of,
    contender_name,
    flagged,
    point_of,
    records,
    sizes_of,
    time_us,
    trusted,
    with_shapes,
)
from gpuperf.views.selection import Selection, select
from gpuperf.views.sentences import Finding, Parts
from gpuperf.views.tables import Table
from gpuperf.views.text import listing

if TYPE_CHECKING:
    from gpuperf.views.page import Page, Plot

# The keys of a figure in the config, and `table: False` if it is not also a table.
Declared = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Views:
    operation: str

    # For the methods paragraph: how a result is checked, and each kind of input.
    check: ClassVar[str] = "users' operations against their own reference or residual, in FP64"
    inputs: ClassVar[Mapping[str, str]] = MappingProxyType({})
    on_roofline: ClassVar[bool] = True
    # Of its table, what a terminal shows too: a column, its heading, and a scale unless it is text.
    shown: ClassVar[tuple[tuple[str, str, float | None], ...]] = ()
    returned: ClassVar[tuple[str, ...]] = ()  # and what gpuperf.measure adds to the summary

    def completed(self, table: pd.DataFrame, stored: list[list[Row]]) -> pd.DataFrame:
        """Its table with any column that is no median. `stored` has each row's repeats."""
        return table

    def extras(self, rows: pd.DataFrame) -> list[tuple[set[str], pd.Series]]:
        """See selection.Extras."""
        return []

    def by_size(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows of the sweep over sizes."""
        for _, is_extra in self.extras(rows):
            rows = rows[~is_extra[rows.index]]
        return rows

    def declared(self, rows: pd.DataFrame) -> Declared:
        """The standard figures, along the one thing that varies if there is such a thing."""
        varying = [key for key in sizes_of(rows) if rows[key].nunique() > 1] or [
            key for key in axes_of(rows) if rows[key].nunique() > 1 and rows[key].dtype.kind in "if"
        ][:1]
        is_square = with_shapes(rows)["size"].notna().all()
        x = varying[0] if len(varying) == 1 else "size" if varying and is_square else "shape"
        along: dict[str, Any] = {"x": x} if varying else {"x": "contender", "kind": "bar"}
        along |= {"labels": {"x": " = ".join(sizes_of(rows))}} if x == "size" else {}
        has_rival = (rows["contender"] != rows["baseline"]).any()
        for name, y, words, applies in (
            ("time", "time_s", "time", True),
            ("gflops", "gflops", "throughput", rows["gflops"].notna().any()),
            (
                "speedup",
                "speedup",
                "speed over the baseline's",
                has_rival and rows["speedup"].notna().any(),
            ),
        ):
            if applies:
                caption = f"{self.operation}: {words}."
                yield {"name": f"{self.operation}_{name}", "caption": caption, "y": y, **along}

    def selections(self, rows: pd.DataFrame, for_tables: bool = False) -> Iterator[Selection]:
        if not ((rows := best_variants(rows))["status"] == "ok").any():
            return
        known = {self.operation: [*sizes_of(rows), *axes_of(rows)]}
        for settings in self.declared(rows):
            if not settings.pop("table", True) and for_tables:
                continue
            for part in _squares_apart(settings, with_shapes(rows)):
                view = FigureView.model_validate(
                    {"operation": self.operation, **part}, context=known
                )
                if selection := select(rows, view, self.extras):
                    width = "page" if selection.points["panel"].nunique() > 1 else "column"
                    yield replace(selection, view=view.model_copy(update={"width": width}))

    def plots(self, page: "Page") -> Iterator["Plot"]:
        for selection in self.selections(self.by_size(page.summary)):
            yield from page.plots_of(selection)

    def tables(self, page: "Page") -> Iterator[Table]:
        yield from map(page.table_of, self.selections(self.by_size(page.summary), for_tables=True))
        rows = page.table[page.table["status"] == "ok"]
        rate = {"gflops": "GFLOP/s"} if rows["gflops"].notna().any() else {"time_s": "Time (s)"}
        if "sustained_gflops" in rows:
            yield from page.listing(
                f"{self.operation}_sustained",
                "Single calls on a cool card, against seconds of back-to-back calls.",
                rows.dropna(subset="sustained_time_s"),
                **(_SUSTAINED_RATES if "gflops" in rate else _SUSTAINED_TIMES),
            )
        swept = rows.dropna(subset="family")
        ranked = swept.assign(outrun=flagged(swept, OUTRUN)).sort_values(["outrun", "time_s"])
        points = ranked.groupby(
            ["run", *point_of(rows), "launch", "cache", "family"], dropna=False, sort=False
        )
        lead = "The fastest compile-time parameters at each size."
        best = swept.loc[points.head(1).index.sort_values()]
        yield from page.listing(
            f"{self.operation}_best_parameters", lead, best, **rate, speedup="Speed-up"
        )

    def findings(
        self, rows: pd.DataFrame, table: pd.DataFrame | None, runs: list[str]
    ) -> list[Finding]:
        """`rows` are the operation's in the summary, and `runs` all of the report's."""
        measured = with_shapes(self.by_size(rows)).filter(items=trusted(rows).index, axis="index")
        found = []
        for one in sentences.experiments(measured, runs, named=("dtype",)):
            found += one.findings(self._against_the_vendor(one.rows))
        return found

    def _against_the_vendor(self, rows: pd.DataFrame) -> Parts:
        topic, is_vendors = sentences.word("name", self.operation), rows["origin"] == "vendor"
        if is_vendors.any():
            row = sentences.fastest_row(sentences.largest(rows[is_vendors]))
            values = {
                "Operation": self.operation,
                "Name": contender_name(row),
                "Shape": row["shape"],
                "Time": time_us(row),
            }
            template = "{Operation}{context}: {Name} takes {Time} \u00b5s at {Shape}"
            if row["gflops"]:
                values["Gflops"] = sentences.number(row, "gflops")
                template += ", which is {Gflops} GFLOP/s"
            yield topic + "Baseline", template + ".", values
        # A vendor's contender that is wrong anywhere has no rows here, and so is no yardstick.
        compared = rows[~is_vendors & rows["best_vendor"].isin(rows["contender"])]
        for name, own in compared.groupby("contender", sort=False):
            template, values = sentences.speed_over_sizes(own, "speedup_best")
            rivals = list(own["best_vendor"].unique())
            best = rivals[0] if len(rivals) == 1 else f"the faster of {listing(rivals)}"
            names = {
                "Operation": self.operation,
                "Name": contender_name(records(own)[0]),
                "Baseline": best,
            }
            yield (
                topic + sentences.word("name", name) + "Speed",
                "{Operation}: " + template,
                names | values,
            )


_SUSTAINED_RATES = {
    "gflops": "Burst (GFLOP/s)",
    "sustained_gflops": "Sustained (GFLOP/s)",
    "sustained_power_w": "Power (W)",
    "gflop_per_joule": "GFLOP/J",
}
_SUSTAINED_TIMES = {
    "time_s": "Burst (s)",
    "sustained_time_s": "Sustained (s)",
    "sustained_power_w": "Power (W)",
}


def best_variants(summary: pd.DataFrame) -> pd.DataFrame:
    """Of each swept kernel, only the variant that is right at most sizes, was outrun at the
    fewest, and then is fastest."""
    swept = summary.dropna(subset="family")
    merits = swept.assign(
        rate=np.log(swept["flops"].fillna(1) / swept["time_s"]), kept=~flagged(swept, OUTRUN)
    )
    scores = merits.groupby(["operation", "family", "contender"]).agg(
        right=("rate", "count"), kept=("kept", "sum"), rate=("rate", "mean")
    )
    best = scores.sort_values([*scores], na_position="first").groupby(level=[0, 1]).tail(1)
    return summary[summary["family"].isna() | summary["contender"].isin(best.index.unique(2))]


def only(rows: pd.DataFrame, **more: Any) -> dict[str, Any]:
    return {"contender": list(rows["contender"].unique()), **more}


def _squares_apart(settings: dict[str, Any], rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """One odd shape must not turn the lines over the square sizes into a list."""
    is_square = rows["size"].notna()
    if "x" in settings or is_square.nunique() == 1:
        yield settings
        return
    for suffix, chosen in {"": is_square, "_shapes": ~is_square}.items():
        shapes = settings.get("filter", {}) | {"shape": list(rows.loc[chosen, "shape"].unique())}
        yield settings | {"name": settings["name"] + suffix, "filter": shapes}
