"""One entry of `sweep`: an operation and the values of its axes."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gpuperf.core import values
from gpuperf.core.operation import Operation, Values
from gpuperf.core.points import CACHES, LAUNCHES, Point
from gpuperf.core.sections import Count, Number, OperationName, Section, Text, axis, names_axis
from gpuperf.operations.registry import BUILT_IN, Operations

_MOST_STREAMS = 1024


def _streams(value: object) -> int:
    if (parsed := values.count(value)) > _MOST_STREAMS:
        raise ValueError(f"found {value}; use at most {_MOST_STREAMS} streams")
    return parsed


def _apart(parse: Callable[[object], object], given: object) -> list[object]:
    found = []
    for item in values.as_list(given):
        try:
            parse(item)
            found.append(item)
        except ValueError:
            is_typed = isinstance(item, values.Typed)
            found += [part.strip() for part in item.split(",")] if is_typed else [item]
    return found


def _describe_axes(schema: dict[str, Any]) -> None:
    any_value = TypeAdapter(str | float | bool | list[str | float | bool]).json_schema()
    schema["additionalProperties"] = any_value | {"description": "An axis of your own operation"}
    schema["properties"]["operation"]["examples"] = [*BUILT_IN]
    # Only a KernelBench problem has a size of its own.
    schema["if"] = {"properties": {"operation": {"enum": [*BUILT_IN]}}}
    schema["then"] = {"required": ["sizes"]}
    for name, one in (pair for known in BUILT_IN.values() for pair in known.axes.items()):
        about = {"description": one.help} if one.help else {"examples": [*one.choices]}
        examples = schema["properties"].get(name, {}).get("examples", [])
        merged = {"examples": [*dict.fromkeys([*examples, *one.choices])]} if one.choices else {}
        schema["properties"][name] = any_value | about | merged


class SweepEntry(Section):
    """An operation and its axes. An axis takes one value or a list."""

    model_config = ConfigDict(extra="allow", frozen=True, json_schema_extra=_describe_axes)

    study: Text = Field("", description="Entries of one name are one study. Default: the operation")
    title: Text = Field("", max_length=200, description="The study's heading")
    operation: OperationName
    sizes: Annotated[
        tuple[tuple[int, ...], ...], BeforeValidator(values.sizes, json_schema_input_type=Any)
    ] = Field((), description="N, MxNxK (MxN for QR), {start, stop, step or factor}, or a list")
    streams: Annotated[tuple[int, ...], axis(_streams)] = (1, 2, 8, 32)
    launch: Annotated[tuple[str, ...], names_axis("launch", LAUNCHES)] = ()
    cache: Annotated[tuple[str, ...], names_axis("cache", CACHES)] = ("cold",)
    contenders: Annotated[tuple[str, ...], axis(values.text)] = Field(
        (), description="Default: all that the device has. The baseline always runs."
    )
    slow_max_size: Count = Field(2048, description="Where ladder steps 1 to 4 stop, unless named")
    sustained_s: Number = Field(0, ge=0, description="Seconds of back-to-back calls for each row")
    only_on: Annotated[tuple[str, ...], names_axis("device", ("cuda", "cpu"))] = Field(
        (), description="Leave this entry out on the other kind of device"
    )

    @property
    def study_name(self) -> str:
        return self.study or self.operation

    @field_validator("study")
    @classmethod
    def _file_name(cls, study: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9]([\w-]{0,58}[A-Za-z0-9])?", study, re.ASCII):
            raise ValueError(
                f"found {study!r}, but it begins the names of files: use up to 60 letters, digits, "
                "_ and -, with a letter or digit at each end. `title` takes any text"
            )
        return study

    @classmethod
    def keys_for(cls, given: Mapping[Any, Any], operations: Operations) -> Iterable[str]:
        keys = {values.folded(key): value for key, value in given.items()}
        named = values.folded(keys.get("operation"))
        every = [name for known in operations.values() for name in known.axes]
        for operation in (one for one in operations.values() if values.folded(one.name) == named):
            own = [*operation.axes, *["streams"] * operation.is_streamed]
            known = [*cls.model_fields, *operation.axes]
            bad = values.unknown_keys("key", keys, known)
            foreign = {*map(values.folded, [*every, "streams"])} - {*map(values.folded, own)}
            for name in keys.keys() & foreign:
                bad[name] = f"{operation.name} has no axis `{name}`; remove that key"
            for name in keys.keys() & {*map(values.folded, operation.size)}:
                bad[name] = f"`{name}` is a size of {operation.name}; give it in `sizes`"
            if bad:
                raise values.BadKeys(bad)
            return known
        return [*cls.model_fields, *given]  # The operation's own message comes next.

    @model_validator(mode="after")
    def _fits_the_operation(self, info: ValidationInfo) -> Self:
        operation: Operation = (info.context or {})[self.operation]
        given = self.model_extra or {}
        for name, value in given.items():
            try:
                parse = partial(operation.axes[name].value, operation=operation.name)
                given[name] = values.each_once(parse, _apart(parse, value))
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        if not (self.sizes or operation.own_size):
            raise ValueError("sizes: this key is missing")
        if self.sizes and operation.own_size:
            raise ValueError(f"sizes: {operation.name} has its own size; give none")
        for size in self.sizes:
            if len(size) not in (1, len(operation.size)):
                form = "x".join(name.upper() for name in operation.size)
                takes = f"N or {form}" if len(operation.size) > 1 else "one number"
                raise ValueError(
                    f"sizes: found {'x'.join(map(str, size))}, but {operation.name} takes {takes}"
                )
        self.axis_values(operation)
        if operation.eager_only and set(self.launch) - {"eager"}:
            raise ValueError(f"launch: {operation.name} is timed by the host; use eager")
        if 0 < self.sustained_s < 1:
            raise ValueError("sustained_s: use 1 or more; the energy counter moves every 0.1 s")
        return self

    def axis_values(self, operation: Operation) -> list[Values]:
        given = {"dtype": (operation.axes["dtype"].default,), **(self.model_extra or {})}
        parts = operation.combine(given, self.sizes) if operation.combine else [given]
        return [{name: part[name] for name in operation.axes if name in part} for part in parts]

    def point_count(self, operation: Operation) -> int:
        counts = (math.prod(map(len, part.values())) for part in self.axis_values(operation))
        return (len(self.sizes) or 1) * sum(counts)

    def points(self, operation: Operation) -> Iterator[Point]:
        for part in self.axis_values(operation):
            for *chosen, size in itertools.product(*part.values(), self.sizes or [()]):
                yield operation.point(size, **dict(zip(part, chosen, strict=True)))
