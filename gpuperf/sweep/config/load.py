"""From YAML files and overrides to a Config, or to a message that names the file and key."""

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.core.files import existing
from gpuperf.core.sections import Section, explain
from gpuperf.core.sources import PACKAGE
from gpuperf.operations.registry import Operations, with_files
from gpuperf.sweep.config.model import Config, Naming

# The Snakefile and what goes with it: inside an installed package, or around a checkout's.
WORKFLOW_ROOT = PACKAGE / "_workflow" if (PACKAGE / "_workflow").is_dir() else PACKAGE.parent
PRESETS = WORKFLOW_ROOT / "workflow" / "presets"
_LARGEST_BYTES = 8 << 20
_SECTIONS = {
    key for key, field in Config.model_fields.items() if isinstance(field.default, Section)
}
_Section = TypeVar("_Section", bound=Section)


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, since YAML would read 024 as 20, 1e3 as text and NO as false."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                problem = f"the key `{key.value}` is given twice; remove one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag in ("int", "float", "bool", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


@dataclass(frozen=True)
class Layer:
    origin: str  # for messages
    content: Mapping[str, Any]


@dataclass(frozen=True)
class Loaded:
    config: Config
    origins: Mapping[str, str]  # by top-level key
    operations: Operations  # that it may name

    def error(self, key: str, index: int, problem: object) -> UsageError:
        return UsageError(f"{self.origins[key]}: {key}[{index}]: {problem}")


def parse_yaml(text: str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise UsageError(f"{origin}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{origin} is not YAML: {error}") from None


def read_layer(path: Path) -> Layer:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_BYTES + 1)
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not UTF-8; save it as UTF-8") from None
    if len(data) > _LARGEST_BYTES:
        raise UsageError(f"{path} is over {_LARGEST_BYTES >> 20} MiB, which no config is")
    # No-break spaces come with text that was pasted from a page.
    content = parse_yaml(text.replace("\u00a0", " "), str(path))
    if not isinstance(content, dict):
        found = "is empty" if content is None else "does not hold `key: value` lines"
        raise UsageError(f"{path} {found}; `gpuperf init` writes a config to start from")
    return Layer(str(path), content)


def default_layer() -> Layer:
    """The working directory's config.yaml, or else the one that gpuperf ships."""
    local = Path("config.yaml")
    return read_layer(local if local.exists() else WORKFLOW_ROOT / "config.yaml")


def preset_layer(name: object) -> Layer:
    try:
        preset = values.pick("preset", name, sorted(path.stem for path in PRESETS.glob("*.yaml")))
    except ValueError as error:
        raise UsageError(str(error)) from None
    return read_layer(PRESETS / f"{preset}.yaml")


def layers(files: Sequence[Path], overrides: Mapping[str, Any]) -> list[Layer]:
    """config.yaml, then a preset, then each --configfile, then --config."""
    presets = [value for key, value in overrides.items() if values.folded(key) == "preset"]
    rest = {key: value for key, value in overrides.items() if values.folded(key) != "preset"}
    return [
        default_layer(),
        *map(preset_layer, presets),
        *(read_layer(Path(os.path.relpath(file))) for file in files),
        Layer("--config", rest),
    ]


def merge(layers: Iterable[Layer]) -> tuple[dict[str, Any], dict[str, str]]:
    """Later layers win. As in Snakemake, mappings are merged and lists replaced."""
    merged: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for layer in layers:
        for key, value in _folded_keys(layer.content, layer.origin).items():
            try:
                values.pick("key", key, Config.model_fields)
            except ValueError as error:
                raise UsageError(f"{layer.origin}: {error}") from None
            if key in _SECTIONS and isinstance(value, Mapping | None):
                earlier = merged[key] if isinstance(merged.get(key), dict) else {}
                value = earlier | _folded_keys(value or {}, layer.origin)
            merged[key], origins[key] = value, layer.origin
    return merged, origins


def _folded_keys(content: Mapping[str, Any], origin: str) -> dict[str, Any]:
    names = [values.folded(key) for key in content]
    if (twice := values.repeated(names)) is not None:
        raise UsageError(f"{origin}: the key `{twice}` is given twice; remove one")
    return dict(zip(names, content.values(), strict=True))


def load(layers: Sequence[Layer]) -> Loaded:
    merged, origins = merge(layers)
    operations = operations_in(layers)
    try:
        return Loaded(Config.model_validate(merged, context=operations), origins, operations)
    except ValidationError as error:
        raise explain(error, origins, origins.get("sweep", layers[-1].origin)) from None


def operations_in(layers: Sequence[Layer]) -> Operations:
    """Runs the files that the config names."""
    merged, origins = merge(layers)
    try:
        names = map(values.text, values.as_list(merged.get("operations")))
        return with_files([existing("operations", name) for name in names])
    except ValueError as error:
        raise UsageError(f"{origins['operations']}: {error}") from None


def run_name(layers: Sequence[Layer]) -> str:
    merged, origins = merge(layers)
    try:
        return Naming.model_validate({"run": merged.get("run", "auto")}).run
    except ValidationError as error:
        raise explain(error, origins, "") from None


def section(
    layers: Sequence[Layer], key: str, model: type[_Section], context: object = None
) -> _Section:
    """One section alone, so that a file needs no sweep to say how results are shown."""
    for count, layer in enumerate(layers, 1):
        try:
            settings = model.model_validate(merge(layers[:count])[0].get(key, {}), context=context)
        except ValidationError as error:
            raise explain(error, {}, layer.origin, [key]) from None
    return settings
