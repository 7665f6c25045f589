"""The one reader of YAML: what a file says, and on which line."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from gpuperf.core.errors import UsageError
from gpuperf.core.values import folded

_LARGEST_BYTES = 8 << 20
_MOST_ALIASED = 200_000  # characters that aliases may add, with one more for each value


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, since YAML would read 024 as 20, 1e3 as text and NO as false."""

    def __init__(self, source: str | bytes) -> None:
        super().__init__(source)
        # No-break spaces come with text that was pasted from a page.
        self.buffer = self.buffer.replace("\u00a0", " ")
        self._sizes: dict[yaml.Node | None, float] = {}
        self._aliased = 0.0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        """Counts what aliases would expand to, without expanding them."""
        event: Any = self.peek_event()  # type: ignore[no-untyped-call]
        node: Any = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            # A node that has no size yet holds this very alias.
            self._aliased += self._sizes.get(node, math.inf)
            if self._aliased > _MOST_ALIASED:
                problem = f"aliases add over {_MOST_ALIASED:,} characters, the limit; use fewer"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
        elif isinstance(node, yaml.ScalarNode):
            self._sizes[node] = 1 + len(node.value)
        else:
            is_list = isinstance(node, yaml.SequenceNode)
            parts = node.value if is_list else (part for pair in node.value for part in pair)
            self._sizes[node] = 1 + sum(self._sizes[part] for part in parts)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"the key `{key.value}` is given twice; remove one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag in ("int", "float", "bool", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


@dataclass(frozen=True)
class Layer:
    origin: str  # for messages
    content: Mapping[str, Any]
    # Of a file: where each value stands, by its path of folded keys and indices.
    lines: Mapping[tuple[str, ...], int] = field(default_factory=dict)

    def place(self, path: Sequence[object]) -> str:
        """The file, and the line of as much of the path as it has."""
        found: tuple[str, ...] = ()
        for part in path:
            # A list of one may be written without its brackets, so that its index is absent.
            found = deeper if (deeper := (*found, folded(part))) in self.lines else found
        return f"{self.origin}, line {self.lines[found]}" if found else self.origin


def _lines(node: yaml.Node, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], int]:
    if isinstance(node, yaml.MappingNode):
        parts = [(folded(key.value), key, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        parts = [(str(index), item, item) for index, item in enumerate(node.value)]
    else:
        return {}
    found: dict[tuple[str, ...], int] = {}
    for name, start, value in parts:
        found |= {(*path, name): start.start_mark.line + 1, **_lines(value, (*path, name))}
    return found


def _parse(source: str | bytes, origin: str) -> tuple[Any, dict[tuple[str, ...], int]]:
    try:
        loader = _Loader(source)
        if (node := loader.get_single_node()) is None:
            return None, {}
        return loader.construct_document(node), _lines(node)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        if str(error.problem).endswith("but got '['"):
            hint = "; put a value with brackets, such as 'gpu[01-04]', in quotes"
        elif str(error.problem).endswith("but got '?'"):
            hint = "; inside {...} or [...], put text with a question mark in quotes"
        raise UsageError(f"{origin}{line}: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        fix = "remove it" if error.encoding == "unicode" else "save the file as UTF-8"
        number = len(source[: error.position + 1].splitlines())
        raise UsageError(
            f"{origin}, line {number}: 0x{error.character:02X} is not text; {fix}"
        ) from None
    except RecursionError:
        raise UsageError(f"{origin} is nested too deeply to be a config") from None


def parse_yaml(text: str, origin: str) -> Any:
    return _parse(text, origin)[0]


def read_layer(path: Path) -> Layer:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    if len(data) > _LARGEST_BYTES:
        raise UsageError(f"{path} is over {_LARGEST_BYTES >> 20} MiB, which no config is")
    content, lines = _parse(data, str(path))
    if not isinstance(content, dict):
        found = "is empty" if content is None else "does not hold `key: value` lines"
        raise UsageError(f"{path} {found}; `gpuperf init` writes a config to start from")
    return Layer(str(path), content, lines)
