"""A view of results: what a table or a figure shows. Operations and users declare them alike."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from gpuperf.core import values
from gpuperf.core.columns import STANDING
from gpuperf.core.sections import OperationName, Section, Text, Texts, axis, choice
from gpuperf.core.values import pick

# Columns of the summary that say what was measured, and those that say what came out.
KEYS = (
    *("run", "device", "operation", *STANDING, "size", "shape"),
    *("contender", "origin", "arithmetic", "streams", "launch", "cache"),
)
MEASURES = ("gflops", "time_s", "speedup", "speedup_best", "error", "roofline_share")
Keys = Annotated[tuple[str, ...], axis(values.text, str)]


class View(Section):
    """A table, or what a figure shows."""

    name: Text = Field(min_length=1, max_length=80)
    operation: OperationName
    filter: dict[str, Texts] = Field({}, description="Keep rows with one of these values")
    x: Text = "size"
    y: Annotated[str, choice("measure", MEASURES)] = "gflops"
    series: Keys = ("contender",)
    panels: Keys = ()
    labels: dict[Text, Text] = Field({}, description="Text for x, y, or any series or panel")
    caption: Text = ""

    @field_validator("x")
    @classmethod
    def _column(cls, given: str, info: ValidationInfo) -> str:
        return pick("column", given, _keys(info))

    @field_validator("series", "panels")
    @classmethod
    def _columns(cls, given: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        return tuple(dict.fromkeys(pick("column", key, _keys(info)) for key in given))

    @field_validator("filter", mode="before")
    @classmethod
    def _filter_spelling(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, Mapping):
            return given
        named = values.named_once("column", given, _keys(info))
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


def _keys(info: ValidationInfo) -> list[str]:
    """The context has each operation, or else just the names of its sizes and axes."""
    known = (info.context or {}).get(info.data.get("operation"), ())
    return [*KEYS, *getattr(known, "columns", known)]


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
