"""Single values as people type them. Each parser raises ValueError with the mend."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, model_validator

from gpuperf.core.errors import unknown
from gpuperf.core.points import ITEM_BYTES

MAX_JOBS = 100_000
MAX_SIDE = 2**31 - 1  # BLAS takes 32-bit sizes

_DTYPE_ALIASES = {
    **dict.fromkeys(("fp32", "f32", "single", "float"), "float32"),
    **dict.fromkeys(("fp64", "f64", "double"), "float64"),
    **dict.fromkeys(("c64", "cfloat", "csingle"), "complex64"),
    **dict.fromkeys(("c128", "cdouble"), "complex128"),
}


def folded(name: object) -> str:
    """Names match in any letter case, and with a dash or a space for an underscore."""
    return re.sub(r"[-\s]+", "_", unicodedata.normalize("NFKC", str(name)).strip()).casefold()


def pick(kind: str, value: object, names: Iterable[str]) -> str:
    by_folded = {folded(name): name for name in names}
    if folded(value) not in by_folded:
        raise ValueError(unknown(kind, value, by_folded.values()))
    return by_folded[folded(value)]


def dtype(value: object) -> str:
    return _DTYPE_ALIASES.get(folded(value)) or pick("dtype", value, ITEM_BYTES)


def _decimal(value: object) -> Decimal:
    text = str(value).strip()
    if re.fullmatch(r"[-+]?[\d.]+(\s*,\s*[\d.]+)+", text):
        raise ValueError(
            f"{text!r} is ambiguous: write one number without a comma (1024, 0.5), "
            "or several as a list ([1, 24])"
        )
    if re.fullmatch(r"0\d+", text):
        raise ValueError(
            f"{text!r} is ambiguous: in a list, 1,024 reads as 1 and 024. Write numbers "
            "without a comma or a leading zero"
        )
    try:
        parsed = Decimal(text)
    except InvalidOperation:
        found = "nothing" if value is None else repr(value)
        raise ValueError(f"found {found} where a number belongs") from None
    if not (parsed.is_finite() and math.isfinite(parsed)):
        raise ValueError(f"found {value!r} where a finite number belongs")
    return parsed


def number(value: object) -> float:
    return float(_decimal(value)) + 0.0  # which turns -0.0 into 0.0


def integer(value: object) -> int:
    if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", str(value).strip()):
        raise ValueError(f"{value!r} is ambiguous: write a whole number without a dot")
    if (parsed := _decimal(value)) != parsed.to_integral_value():
        raise ValueError(f"found {value} where a whole number belongs")
    return int(parsed)


def count(value: object) -> int:
    if not 1 <= (parsed := integer(value)) <= MAX_SIDE:
        raise ValueError(f"found {value}, but it must be from 1 to {MAX_SIDE}")
    return parsed


def text(value: object) -> str:
    if value is None or isinstance(value, Mapping | list):
        raise ValueError(f"found {'nothing' if value is None else value} where text belongs")
    return str(value).strip()


def as_list(value: object) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping | BaseModel):
        return list(value)
    return [] if value is None else [value]


def repeated(names: Iterable[str]) -> str | None:
    """The first name that is given more than once."""
    return next((name for name, times in Counter(names).items() if times > 1), None)


def named_once(kind: str, given: Mapping[Any, Any], names: Iterable[str]) -> dict[str, Any]:
    named = {pick(kind, key, names): value for key, value in given.items()}
    if len(named) < len(given):
        raise ValueError(f"a {kind} is given twice among: {', '.join(map(str, given))}")
    return named


def _one_of(names: Iterable[str]) -> Any:
    """For the JSON Schema: these names, in any letter case."""
    listed = list(names)
    spelt = ("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in name) for name in listed)
    return Annotated[str, Field(pattern=f"^({'|'.join(spelt)})$", examples=listed)]


def one_or_list(item: Any) -> BeforeValidator:
    return BeforeValidator(as_list, json_schema_input_type=list[item] | item | None)


def names_axis(kind: str, names: Iterable[str]) -> BeforeValidator:
    return axis(lambda value: pick(kind, value, names), _one_of(names))


def axis(parse: Callable[[Any], Any], item: Any = str | float) -> BeforeValidator:
    """One value or a list of them, each taken once."""

    def parse_all(value: object) -> tuple[Any, ...]:
        if not (values := as_list(value)):
            raise ValueError("it is empty; give a value, or remove the key")
        return tuple(dict.fromkeys(map(parse, values)))

    return BeforeValidator(parse_all, json_schema_input_type=item | list[item])


def shape(value: object) -> tuple[int, ...]:
    sides = value if isinstance(value, list | tuple) else re.split("[xX\u00d7*]", str(value))
    return tuple(map(count, sides))


def sizes(value: object) -> tuple[tuple[int, ...], ...]:
    """Sizes and ranges, one or a list. A size is N, MxN, MxNxK or a list of its sides."""
    items = as_list(value)
    ranges = {place: _range(item) for place, item in enumerate(items) if isinstance(item, Mapping)}
    if (total := sum(map(len, ranges.values()))) > MAX_JOBS:
        raise ValueError(f"it has {total:,} sizes; the limit is {MAX_JOBS:,} jobs")
    found: list[tuple[int, ...]] = []
    for place, item in enumerate(items):
        found += [(side,) for side in ranges[place]] if place in ranges else [shape(item)]
    if not found:
        raise ValueError("it is empty; give at least one size, such as [256, 512]")
    return tuple(dict.fromkeys(found))


def _range(given: Mapping[Any, Any]) -> Sequence[int]:
    keys = ("start", "stop", "step", "factor")
    limits = {key: count(value) for key, value in named_once("key", given, keys).items()}
    if limits.keys() not in ({"start", "stop", "step"}, {"start", "stop", "factor"}):
        raise ValueError("a range has start, stop, and either step or factor")
    start, stop = limits["start"], limits["stop"]
    if stop < start:
        raise ValueError(f"stop ({stop}) is below start ({start}), so the range is empty")
    if "step" in limits:
        return range(start, stop + 1, limits["step"])
    if limits["factor"] < 2:
        raise ValueError("factor must be 2 or more")
    return [side for power in range(32) if (side := start * limits["factor"] ** power) <= stop]


Count = Annotated[int, BeforeValidator(count, json_schema_input_type=PositiveInt | str)]
Dtypes = Annotated[tuple[str, ...], axis(dtype, _one_of([*ITEM_BYTES, *_DTYPE_ALIASES]))]
Integer = Annotated[int, BeforeValidator(integer, json_schema_input_type=int | str)]
Number = Annotated[float, BeforeValidator(number, json_schema_input_type=float | str)]
Text = Annotated[str, BeforeValidator(text, json_schema_input_type=str | float)]
Texts = Annotated[
    tuple[Text, ...],
    BeforeValidator(as_list, json_schema_input_type=str | float | list[str | float] | None),
]


def choice(kind: str, names: Iterable[str]) -> BeforeValidator:
    return BeforeValidator(
        lambda value: pick(kind, value, names), json_schema_input_type=_one_of(names)
    )


class Section(BaseModel):
    """A mapping whose keys match in any letter case, and must all be known."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        return cls.with_known_keys(given)

    @classmethod
    def with_known_keys(cls, given: Any) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            found = "nothing" if given is None else repr(given)
            raise ValueError(f"found {found} where `key: value` lines belong")
        return named_once("key", given, cls.model_fields)
