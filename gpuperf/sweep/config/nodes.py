"""Slurm's node lists, such as gpu[01-04,9],big7."""

import itertools
import re
from math import prod

from gpuperf.core import values

MOST_NODES = 10_000
_RANGE = r"\d{1,9}(?:-\d{1,9})?"
_PATTERN = re.compile(rf"\w(?:[\w.-]|\[{_RANGE}(?:,{_RANGE})*\])*", re.ASCII)


def node_list(given: object) -> str:
    """One text or a list of them, as one. Raises ValueError unless it can be expanded."""
    listed = ",".join(map(values.text, values.as_list(given)))
    listed = re.sub(r"[\s,]+", ",", listed.strip()).strip(",")
    expand(listed)
    return listed


def expand(listed: str) -> list[str]:
    names: list[str] = []
    for one in re.split(r",(?![^\[]*\])", listed):
        if not _PATTERN.fullmatch(one):
            raise ValueError(f"found {one!r} where a list such as gpu[01-04],big7 belongs")
        parts = re.split(r"\[(.*?)\]", one)
        spans = [[*map(_span, part.split(","))] for part in parts[1::2]]
        if len(names) + prod(sum(len(x) for x, _ in own) for own in spans) > MOST_NODES:
            raise ValueError(f"it names more than {MOST_NODES:,} nodes")
        numbers = ([f"{x:0{width}}" for span, width in own for x in span] for own in spans)
        names += ["{}".join(parts[::2]).format(*x) for x in itertools.product(*numbers)]
    return [*dict.fromkeys(names)]


def _span(text: str) -> tuple[range, int]:
    """With the digits that each number is padded to."""
    first, _, last = text.partition("-")
    if not (span := range(int(first), int(last or first) + 1)):
        raise ValueError(f"the range {text} runs backwards")
    return span, len(first)
