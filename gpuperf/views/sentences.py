"""What findings are made of: a sentence, its numbers, and the names of their LaTeX macros."""

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from gpuperf.report.summary import Row, records
from gpuperf.views.selection import CONTEXT, described
from gpuperf.views.text import rounded

_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
_DTYPE_WORDS = {
    "float32": "Single",
    "float64": "Double",
    "complex64": "Complex",
    "complex128": "DoubleComplex",
}

# The topic, template and values of each finding about one experiment.
Parts = Iterator[tuple[str, str, dict[str, str]]]


@dataclass(frozen=True)
class Finding:
    """`template` names its numbers in braces, and `topic` begins the name of their macros."""

    topic: str
    template: str
    values: dict[str, str] = field(default_factory=dict)
    context: str = ""
    headline: bool = True  # otherwise it only has macros

    @property
    def sentence(self) -> str:
        return self.template.format(
            context=(f" ({self.context})" if self.context else ""), **self.values
        )


@dataclass(frozen=True)
class Experiment:
    """Rows that may share a sentence."""

    rows: pd.DataFrame
    first: Row
    context: str
    suffix: str

    def findings(self, parts: Parts, headline: bool = True) -> list[Finding]:
        return [
            Finding(topic + self.suffix, text, values, self.context, headline)
            for topic, text, values in parts
        ]


def experiments(
    rows: pd.DataFrame, runs: list[str], keys: Sequence[str] = CONTEXT, named: Sequence[str] = ()
) -> Iterator[Experiment]:
    """The rows that agree in `keys`. A sentence states those that vary, and those `named`."""
    varying = [key for key in keys if (len(runs) if key == "run" else rows[key].nunique()) > 1]
    for _, group in rows.groupby(list(keys), dropna=False, sort=False):
        first = records(group.head(1))[0]
        always = [*named, "condition", *([] if first["input"] == "normal" else ["input"])]
        context = described(first, [key for key in keys if key in (*varying, *always)])
        # Whatever tells this finding from its like is in its macros' names, so that a name
        # never passes to another number.
        suffix = "".join(
            capitals(runs.index(first[key])) if key == "run" else word(key, first[key])
            for key in varying
            if first[key] is not None
        )
        yield Experiment(group, first, context, suffix)


def _letters(text: str, digits: Sequence[str]) -> str:
    """LaTeX takes nothing else in a macro's name."""
    spelt = (digits[int(one)] if one in string.digits else one for one in text)
    return "".join(one for one in spelt if one.isascii() and one.isalpha())


def capitals(count: int) -> str:
    return _letters(str(count), string.ascii_uppercase)


def word(key: str, value: object) -> str:
    if isinstance(value, str):
        spelt = (value[:1].upper() + value[1:]).replace("\u00d7", "By" if key == "shape" else "")
        return _DTYPE_WORDS.get(value) or _letters(spelt, _DIGITS)
    digits = f"{value:g}".replace("-", "Minus").replace(".", "Point")
    return key.title() + _letters(digits, _DIGITS)


def number(row: Row, name: str) -> str:
    return rounded(row[name], row[f"{name}_low"], row[f"{name}_high"])


def span(words: Sequence[str]) -> str:
    """From the first to the last."""
    return " to ".join(dict.fromkeys([words[0], words[-1]]))
