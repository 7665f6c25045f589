"""A view of results: what a figure, table or macro shows. Operations and users declare alike."""

import difflib
import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gpuperf.core import values
from gpuperf.core.columns import COMMON
from gpuperf.core.sections import (
    Integer,
    Number,
    OperationName,
    Section,
    Text,
    Texts,
    axis,
    choice,
)
from gpuperf.core.values import pick

# Columns of the summary that say what was measured, and the usual ones that say what came out.
KEYS = (
    *("run", "device", "operation", *COMMON, "size", "shape"),
    *("contender", "origin", "arithmetic", "streams", "launch", "cache", "host"),
)
MEASURES = (
    "gflops",
    "time_s",
    "speedup",
    "speedup_best",
    "error",
    "roofline_share",
    "flops_per_byte",
)
_FILTERED = ("family", "step", "registers", "sustained_time_s")  # beside the keys
RATIOS = ("speedup", "speedup_best")
# By the end of a column's name, each unit in that column's own.
UNITS = {
    "gflops": {"MFLOP/s": 1e-3, "GFLOP/s": 1.0, "TFLOP/s": 1e3, "PFLOP/s": 1e6},
    "_s": {"ns": 1e-9, "\u00b5s": 1e-6, "ms": 1e-3, "s": 1.0},
    "_bytes": {"B": 1.0, "KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30},
    "_share": {"": 1.0, "%": 0.01},
}
OVERVIEW, ROOFLINE, CEILINGS = "overview", "roofline", "ceilings"  # of a whole run
KINDS = ("line", "bar", "dot", "stack", "scatter", "heatmap")
CORNERS = ("upper left", "upper right", "lower left", "lower right")
LEGENDS = ("below", "above", "right", "marks", "none", *CORNERS)
SCALES = ("auto", "linear", "log")


def view_file_name(name: str) -> str:
    """The name itself if it is safe in every file system and in LaTeX; else one like it."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_-")
    return (
        safe if safe == name else f"{safe or 'x'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    )


@cache
def units_of(column: str) -> dict[str, float]:
    return next((units for end, units in UNITS.items() if column.endswith(end)), {})


def unit_of(column: str, given: str) -> str:
    if not (units := [*filter(None, units_of(column))]):
        raise ValueError(f"{column} has no units to choose from; remove this key")
    return pick("unit", "\u00b5s" if given == "us" else given, units)


def _colour(value: object) -> str:
    from PIL.ImageColor import getrgb

    try:
        return "#{:02x}{:02x}{:02x}".format(*getrgb(str(value)))
    except ValueError:
        raise ValueError(
            f"found {'nothing' if value is None else repr(value)}; use a CSS colour, such as "
            "teal or '#0072b2' in quotes"
        ) from None


def _any_letter_case(given: dict[str, str]) -> dict[str, str]:
    return {values.folded(key): value for key, value in given.items()}


Keys = Annotated[tuple[str, ...], axis(values.text, str)]
Labels = Annotated[dict[Text, Text], AfterValidator(_any_letter_case)]
Colours = Annotated[
    dict[Text, Annotated[str, BeforeValidator(_colour)]], AfterValidator(_any_letter_case)
]
Decimals = Annotated[Integer, Field(ge=0, le=15)]


def _keys(info: ValidationInfo) -> list[str]:
    """The context has each operation, or else just the names of its columns."""
    every, named = info.context or {}, info.data.get("operation")
    known = [every.get(named, ())] if named else every.values()
    return [*dict.fromkeys([*KEYS, *(x for one in known for x in getattr(one, "columns", one))])]


def _as_stored(key: str, given: object) -> list[object]:
    """What is no dtype or shape may still be the label of one."""
    found = values.as_list(given)
    for place, one in enumerate(found):
        with suppress(ValueError):
            found[place] = values.dtype(one) if key == "dtype" else one
            found[place] = "x".join(map(str, values.shape(one))) if key == "shape" else found[place]
    return found


class OtherRun(Section):
    """Ratios over the same contender in another run."""

    run: Text


def _baseline(given: object) -> OtherRun | tuple[str, ...]:
    if isinstance(given, Mapping | OtherRun):
        return OtherRun.model_validate(dict(given))
    return tuple(filter(None, map(values.text, values.as_list(given))))


class Query(Section):
    """Some rows, and a number of each."""

    name: Text = Field(min_length=1, max_length=80)
    operation: OperationName = Field("", description="All rows of this operation")
    study: Text = Field("", description="Just this study's rows")
    filter: dict[str, Texts] = Field({}, description="Keep rows with one of these values")
    with_baseline: bool = Field(False, description="Also keep the baseline at the rows' points")
    fastest: Keys = Field((), description="Of rows that differ only in these, keep the fastest")
    y: Keys = Field(("gflops",), description="Any numeric column, or several")
    baseline: Annotated[
        OtherRun | tuple[str, ...],
        PlainValidator(_baseline, json_schema_input_type=OtherRun | str | int | list[str | int]),
        PlainSerializer(lambda given: dict(given) if isinstance(given, OtherRun) else [*given]),
    ] = Field((), description="The contenders whose fastest a speed-up is over, or {run: NAME}")
    unit: Text = Field("", description="Of y, such as TFLOP/s, ms or %")

    @field_validator("filter", mode="before")
    @classmethod
    def _filter_spelling(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, Mapping):
            return given
        named = values.named_once("column", given, [*_keys(info), *_FILTERED])
        return {key: _as_stored(key, wanted) for key, wanted in named.items()}

    @field_validator("fastest")
    @classmethod
    def _rivals(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(pick("column", key, ("contender", "streams")) for key in given)

    @field_validator("y")
    @classmethod
    def _measures(cls, given: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        """Only results tell what else an operation records, but a near miss is a slip."""
        spelt = {values.folded(name): name for name in (*_keys(info), *MEASURES)}
        for name in (x for x in map(values.folded, given) if x not in spelt):
            is_slip = difflib.get_close_matches(name, MEASURES, cutoff=0.78)
            is_end = re.search("_(low|high)(_s)?$", name)
            spelt[name] = pick("measure", name, MEASURES) if is_slip and not is_end else name
        return tuple(spelt[values.folded(name)] for name in given)

    @field_validator("baseline")
    @classmethod
    def _of_a_ratio(cls, given: Any, info: ValidationInfo) -> Any:
        if given and {*RATIOS}.isdisjoint(columns := info.data.get("y", RATIOS)):
            raise ValueError(f"only a ratio has one, and y is {columns[0]}; set y to speedup")
        return given

    @field_validator("unit")
    @classmethod
    def _unit(cls, given: str, info: ValidationInfo) -> str:
        return unit_of(info.data["y"][0], given) if given and "y" in info.data else given

    @model_validator(mode="after")
    def _has_rows(self) -> Self:
        if not (self.study or self.operation):
            raise ValueError("say which rows it shows, with `study` or `operation`")
        return self

    def is_about(self, study: str, operation: str) -> bool:
        is_its_study = values.folded(self.study) in ("", values.folded(study))
        return is_its_study and self.operation in ("", operation)


def _inches(value: object, least: float, others: str = "") -> float:
    if not least <= (inches := values.number(str(value).removesuffix("in"))) <= 20:
        raise ValueError(f"found {value}; use {others}{least} to 20 (inches)")
    return inches


def _width(value: object) -> str | float:
    if not str(value).strip()[:1].isdigit():
        return pick("width", value, ("column", "page"))
    return _inches(value, 2, "column, page, or ")


def _height(value: object) -> float | None:
    return None if value is None else _inches(value, 1)


class View(Query):
    """What figures and tables share."""

    x: Text = Field("", description="A column, or auto. Default: size, or else shape")
    series: Keys = ("contender",)
    panels: Keys = ()
    order: Texts = Field((), description="Series, panels or names along x that come first")
    labels: Labels = Field({}, description="Text for x, y, or any series or panel")
    caption: Text = Field("", description="The first sentence of the caption")
    full_caption: Text = Field("", description="The whole caption")
    width: Annotated[str | float, BeforeValidator(_width)] = Field(
        "", description="column, page or inches"
    )

    @field_validator("x")
    @classmethod
    def _column(cls, given: str, info: ValidationInfo) -> str:
        return pick("column", given, dict.fromkeys([*_keys(info), *MEASURES, "auto"]))

    @field_validator("series", "panels")
    @classmethod
    def _columns(cls, given: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        return tuple(dict.fromkeys(pick("column", key, _keys(info)) for key in given))


class TableView(View):
    """A table of your own."""

    decimals: Decimals | None = None
    bold_best: bool = False
    geometric_mean: bool = False


Limits = tuple[Number | None, Number | None]


class FigureView(View):
    """A figure of your own."""

    kind: Annotated[str, choice("kind", KINDS)] = Field(
        "", description="Default: line, or dot if x is no number"
    )
    height: Annotated[str | float | None, BeforeValidator(_height)] = None
    x_scale: Annotated[str, choice("scale", SCALES)] = "auto"
    y_scale: Annotated[str, choice("scale", SCALES)] = "auto"
    x_limits: Limits = (None, None)
    y_limits: Limits = (None, None)
    share_y: bool = Field(True, description="Whether all panels have one range of y")
    legend: Annotated[str, choice("legend", LEGENDS)] = "below"
    colors: Colours = Field({}, description="A colour for any series")
    faint: Texts = Field((), description="Contenders that are only context")
    note: Keys = Field((), description="Columns whose values are written beside the marks")
    ceilings: bool = Field(False, description="Draw the roofline that bounds the rows")

    @field_validator("x_limits", "y_limits")
    @classmethod
    def _rising(cls, given: Limits, info: ValidationInfo) -> Limits:
        low, high = given
        if low is not None and high is not None and low >= high:
            raise ValueError(f"found [{low:g}, {high:g}]; put the lower limit first")
        scale = info.data.get(str(info.field_name).replace("limits", "scale"))
        if scale == "log" and any(end is not None and end <= 0 for end in given):
            raise ValueError("the scale is log, so use limits above 0")
        return given


class MacroView(Query):
    """A LaTeX macro of your own."""

    take: Annotated[str, choice("take", ("one", "geometric_mean", "least", "most"))] = "one"
    decimals: Decimals | None = None

    @field_validator("y")
    @classmethod
    def _one(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        if len(given) > 1:
            raise ValueError("a macro is one number; name one column")
        return given

    @field_validator("name")
    @classmethod
    def _letters(cls, given: str) -> str:
        if not re.fullmatch("[A-Za-z]+", given) or given.startswith("gpuperf"):
            raise ValueError(f"found {given!r}; use letters alone, and do not begin with gpuperf")
        return given
