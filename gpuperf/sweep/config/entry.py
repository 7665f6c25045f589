"""One entry of `sweep`: an operation and the values of its axes."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from gpuperf.core import values
from gpuperf.core.points import CACHES, INPUTS, LAUNCHES, Point
from gpuperf.core.values import Count, Number, Section, axis, choice
from gpuperf.operations.gemm.inputs import require_room
from gpuperf.operations.qr.inputs import MOST_CONDITION, require_attainable
from gpuperf.operations.registry import OPERATIONS

_POINT_AXES = ("batch", "trans", "alpha", "beta", "input", "condition")
_MOST_STREAMS = 1024
_SCALAR_RANGE = (1e-20, 1e20)


def _trans(value: object) -> str:
    if not re.fullmatch("[NTC]{2}", letters := str(value).strip().upper()):
        raise ValueError(f"found {value!r}; give N, T or C for each operand, such as NN or TN")
    return letters


def _scalar(value: object) -> float:
    low, high = _SCALAR_RANGE
    if (parsed := values.number(value)) and not low <= abs(parsed) <= high:
        raise ValueError(f"found {value}; use 0, or a magnitude from {low:g} to {high:g}")
    return parsed


def _condition(value: object) -> float:
    if not 1 <= (parsed := values.number(value)) <= MOST_CONDITION:
        raise ValueError(f"found {value}; use a condition number from 1 to {MOST_CONDITION:g}")
    return parsed


def _streams(value: object) -> int:
    if (parsed := values.count(value)) > _MOST_STREAMS:
        raise ValueError(f"found {value}; use at most {_MOST_STREAMS} streams")
    return parsed


class SweepEntry(Section):
    """An operation and its axes. An axis takes one value or a list."""

    operation: Annotated[str, choice("operation", OPERATIONS)]
    sizes: Annotated[
        tuple[tuple[int, ...], ...], BeforeValidator(values.sizes, json_schema_input_type=Any)
    ] = Field(description="N, MxNxK (MxN for QR), {start, stop, step or factor}, or a list")
    dtype: values.Dtypes = ()
    batch: Annotated[tuple[int, ...], axis(values.count)] = ()
    trans: Annotated[tuple[str, ...], axis(_trans)] = ()
    alpha: Annotated[tuple[float, ...], axis(_scalar)] = ()
    beta: Annotated[tuple[float, ...], axis(_scalar)] = ()
    input: Annotated[tuple[str, ...], values.names_axis("input", INPUTS)] = ()
    condition: Annotated[tuple[float, ...], axis(_condition)] = Field(
        (), description="Of a QR's `conditioned` input, which it implies: 1 to 1e15"
    )
    streams: Annotated[tuple[int, ...], axis(_streams)] = (1, 2, 8, 32)
    launch: Annotated[tuple[str, ...], values.names_axis("launch", LAUNCHES)] = ()
    cache: Annotated[tuple[str, ...], values.names_axis("cache", CACHES)] = ("cold",)
    contenders: Annotated[tuple[str, ...], axis(values.text)] = Field(
        (), description="Default: all that the device has. The baseline always runs."
    )
    slow_max_size: Count = Field(2048, description="Where ladder steps 1 to 4 stop, unless named")
    sustained_s: Number = Field(0, ge=0, description="Seconds of back-to-back calls for each row")

    @model_validator(mode="after")
    def _fits_the_operation(self) -> Self:
        operation = OPERATIONS[self.operation]
        for name in sorted(
            self.model_fields_set & {*_POINT_AXES, "streams"} - {*operation.axis_names}
        ):
            raise ValueError(f"{operation.name} has no axis `{name}`; remove that key")
        for dtype in set(self.dtype) - set(operation.dtypes):
            known = ", ".join(operation.dtypes)
            raise ValueError(f"dtype: {operation.name} does not take {dtype}; use {known}")
        for kind in (kind for kind in self.input if kind not in operation.inputs):
            known = ", ".join(operation.inputs)
            raise ValueError(f"input: {operation.name} does not take {kind}; use {known}")
        for kind, dtype in itertools.product(self.input, self._axes()["dtype"]):
            for name in ("alpha", "beta"):
                require_room(kind, dtype, name, getattr(self, name))
        for size in self.sizes:
            if len(size) not in (1, operation.sides):
                form = "x".join("MNK"[: operation.sides])
                found = "x".join(map(str, size))
                raise ValueError(f"sizes: found {found}, but {operation.name} takes N or {form}")
        self._check_conditions()
        if operation.eager_only and set(self.launch) - {"eager"}:
            raise ValueError(f"launch: {operation.name} is timed by the host; use eager")
        if 0 < self.sustained_s < 1:
            raise ValueError("sustained_s: use 1 or more; the energy counter moves every 0.1 s")
        return self

    def _check_conditions(self) -> None:
        if "conditioned" in self.input and not self.condition:
            raise ValueError("input: conditioned needs a `condition`, such as 1e8")
        if not self.condition:
            return
        if self.input and "conditioned" not in self.input:
            raise ValueError(
                f"condition: it is for `input: conditioned`, not {', '.join(self.input)}; "
                "add that input, or remove the key"
            )
        for dtype, size in itertools.product(self._axes()["dtype"], self.sizes):
            require_attainable(max(self.condition), dtype, size)

    def _axes(self) -> dict[str, tuple[Any, ...]]:
        """`input` holds pairs of a kind and its condition, which most kinds lack."""
        operation = OPERATIONS[self.operation]
        given = {key: getattr(self, key) or (usual,) for key, usual in operation.defaults.items()}
        conditions = given.pop("condition", ())
        kinds = self.input or (("conditioned",) if self.condition else given["input"])
        given["input"] = tuple(
            (kind, condition)
            for kind in kinds
            for condition in (conditions if kind == "conditioned" else (None,))
        )
        return {"dtype": self.dtype or operation.dtypes[:1], **given}

    def point_count(self) -> int:
        return len(self.sizes) * math.prod(map(len, self._axes().values()))

    def points(self) -> Iterator[Point]:
        axes, sides = self._axes(), OPERATIONS[self.operation].sides
        for *chosen, size in itertools.product(*axes.values(), self.sizes):
            shape: dict[str, Any] = dict(zip("mnk", size * (sides // len(size)), strict=False))
            shape.update(zip(axes, chosen, strict=True))
            shape["input"], shape["condition"] = shape["input"]
            yield Point(self.operation, **shape)
