"""The `report` section: the page style, and a user's own figures and tables."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from gpuperf.core import values
from gpuperf.core.points import POINT_COLUMNS
from gpuperf.core.values import Section, Text, Texts, choice, pick
from gpuperf.operations.registry import OPERATIONS

STYLES = ("ieee", "acm", "slides")
# Columns of the summary that say what was measured, and those that say what came out.
KEYS = (
    *("run", "device", *POINT_COLUMNS, "size", "shape"),
    *("contender", "origin", "arithmetic", "streams", "launch", "cache"),
)
MEASURES = ("gflops", "time_s", "speedup", "error", "roofline_share")

Key = Annotated[str, choice("column", KEYS)]
Keys = Annotated[tuple[str, ...], values.names_axis("column", KEYS)]


class View(Section):
    """A table, or what a figure shows."""

    name: Text = Field(min_length=1, max_length=80)
    operation: Annotated[str, choice("operation", OPERATIONS)]
    filter: dict[Key, Texts] = Field({}, description="Keep rows with one of these values")
    x: Key = "size"
    y: Annotated[str, choice("measure", MEASURES)] = "gflops"
    series: Keys = ("contender",)
    panels: Keys = ()
    labels: dict[Text, Text] = Field({}, description="Text for x, y, or any series or panel")
    caption: Text = ""

    @field_validator("filter", mode="before")
    @classmethod
    def _filter_spelling(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        named = values.named_once("column", given, KEYS)
        if "dtype" in named:
            named["dtype"] = [values.dtype(one) for one in values.as_list(named["dtype"])]
        if "shape" in named:
            shapes = map(values.shape, values.as_list(named["shape"]))
            named["shape"] = ["x".join(map(str, sides)) for sides in shapes]
        return named

    @field_validator("labels")
    @classmethod
    def _any_letter_case(cls, given: dict[str, str]) -> dict[str, str]:
        return {values.folded(key): label for key, label in given.items()}


def _width(value: object) -> str | float:
    if not str(value).strip()[:1].isdigit():
        return pick("width", value, ("column", "page"))
    if not 2 <= (inches := values.number(str(value).removesuffix("in"))) <= 20:
        raise ValueError(f"found {value}; use column, page, or 2 to 20 (inches)")
    return inches


class FigureView(View):
    """A figure of your own."""

    kind: Annotated[str, choice("kind", ("line", "bar"))] = "line"
    width: Annotated[str | float, BeforeValidator(_width)] = "column"
    x_scale: Annotated[str, choice("scale", ("auto", "linear", "log"))] = "auto"
    y_scale: Annotated[str, choice("scale", ("auto", "linear", "log"))] = "auto"


class ReportSettings(Section):
    """Changing these never measures anything."""

    style: Annotated[str, choice("style", STYLES)] = "ieee"
    figures: Annotated[tuple[FigureView, ...], values.one_or_list(FigureView)] = ()
    tables: Annotated[tuple[View, ...], values.one_or_list(View)] = ()

    @field_validator("figures", "tables")
    @classmethod
    def _distinct_names(cls, views: tuple[View, ...]) -> tuple[View, ...]:
        if (twice := values.repeated(view.name for view in views)) is not None:
            raise ValueError(f"two have the name {twice!r}; rename one")
        return views
