"""From files and overrides to a Config, or to a message that names the file, line and key."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.core.files import existing
from gpuperf.core.points import Point
from gpuperf.core.sections import Section, explain, refusal
from gpuperf.core.sources import PACKAGE
from gpuperf.core.study import Study
from gpuperf.operations.registry import Operations, with_files
from gpuperf.sweep.config.entry import SweepEntry
from gpuperf.sweep.config.model import Choosing, Config, Naming
from gpuperf.sweep.config.studies import Placed, studies_of
from gpuperf.sweep.config.text import Layer as Layer
from gpuperf.sweep.config.text import parse_yaml as parse_yaml
from gpuperf.sweep.config.text import read_layer as read_layer

# The Snakefile and what goes with it: inside an installed package, or around a checkout's.
WORKFLOW_ROOT = PACKAGE / "_workflow" if (PACKAGE / "_workflow").is_dir() else PACKAGE.parent
PRESETS = WORKFLOW_ROOT / "workflow" / "presets"
SWEEP_KEYS = ("sweep", "add_to_sweep")
_SECTIONS = {
    key for key, field in Config.model_fields.items() if isinstance(field.default, Section)
}
_Section = TypeVar("_Section", bound=Section)


@dataclass(frozen=True)
class Loaded:
    config: Config
    layers: Sequence[Layer]
    operations: Operations  # that it may name
    entries: Sequence[Placed]  # of every study, since one may share a point with a chosen one
    studies: Sequence[Study]  # those that `studies` chooses
    every_study: Sequence[Study]

    def error(self, key: str, index: int, problem: object) -> UsageError:
        return _error(self.layers, [key, index], problem)


def _error(layers: Sequence[Layer], path: Sequence[object], problem: object) -> UsageError:
    return refusal([(path, problem)], partial(_place, layers))


def _place(layers: Sequence[Layer], path: Sequence[object]) -> str:
    """In the layer whose value counts."""
    key, inner = map(values.folded, [*path, "", ""][:2])

    def depth(layer: Layer) -> int:
        given = [value for name, value in layer.content.items() if values.folded(name) == key]
        is_merged = given and key in _SECTIONS and isinstance(given[0], Mapping)
        return bool(given) + bool(is_merged and inner in map(values.folded, given[0]))

    # A missing key belongs in the first.
    return (max(reversed(layers), key=depth) if any(map(depth, layers)) else layers[0]).place(path)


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


def layers(files: Sequence[Path], overrides: Sequence[str]) -> list[Layer]:
    """config.yaml, then a preset, then each --configfile, then each KEY=VALUE of --config."""
    pairs = [*map(_override, overrides)]
    presets = [value for key, value in pairs if key == "preset"]
    return [
        default_layer(),
        *map(preset_layer, presets[-1:]),
        *(read_layer(Path(os.path.relpath(file))) for file in files),
        *(Layer("--config", {key: value}) for key, value in pairs if key != "preset"),
    ]


def _override(typed: str) -> tuple[str, Any]:
    key, equals, value = typed.partition("=")
    if not equals:
        raise UsageError(f"--config: {typed!r} is not KEY=VALUE; a target goes before --config")
    # As YAML, `null`, `{device}` and `a #2` would be other names, or none.
    is_name = values.folded(key) == "run" and not value.startswith(("'", '"'))
    return values.folded(key), value if is_name else parse_yaml(value, f"--config {key}")


def merge(layers: Iterable[Layer]) -> dict[str, Any]:
    """Later layers win. As in Snakemake, mappings are merged and lists replaced."""
    merged: dict[str, Any] = {}
    for layer in layers:
        if unknown := values.unknown_keys("key", layer.content, Config.model_fields):
            raise refusal([([], values.BadKeys(unknown))], layer.place)
        for key, value in _folded_keys(layer.content, layer).items():
            if key in _SECTIONS and isinstance(value, Mapping | None):
                earlier = merged[key] if isinstance(merged.get(key), dict) else {}
                value = earlier | _folded_keys(value or {}, layer, key)
            merged[key] = value
    return merged


def _folded_keys(content: Mapping[str, Any], layer: Layer, *within: str) -> dict[str, Any]:
    names = [values.folded(key) for key in content]
    if (twice := values.repeated(names)) is not None:
        place = layer.place([*within, twice])
        raise UsageError(f"{place}: the key `{twice}` is given twice; remove one")
    return dict(zip(names, content.values(), strict=True))


def load(layers: Sequence[Layer]) -> Loaded:
    config = _config(layers, operations := operations_in(layers))
    if settled := _with_dtypes(config, operations):
        config = _config(layers, operations := {**operations, **settled})
    entries = [
        (entry, partial(_error, layers, [key, index]))
        for key in SWEEP_KEYS
        for index, entry in enumerate(getattr(config, key))
    ]
    studies = studies_of(entries, operations)
    names = chosen_studies(layers, [study.name for study in studies])
    chosen = [study for study in studies if study.name in names or not names]
    return Loaded(config, layers, operations, entries, chosen, studies)


def _config(layers: Sequence[Layer], operations: Operations) -> Config:
    try:
        return Config.model_validate(merge(layers), context=operations)
    except ValidationError as error:
        raise explain(error, partial(_place, layers)) from None


def _with_dtypes(config: Config, operations: Operations) -> Operations:
    """Those that name no dtype have that of their inputs, at the smallest size asked for."""
    settled, entries = {}, [entry for key in SWEEP_KEYS for entry in getattr(config, key)]
    for name, one in operations.items():
        points = (point for x in entries if x.operation == name for point in x.points(one))
        if one.dtype_at and (point := min(points, key=_volume, default=None)):
            axes = {**one.axes, "dtype": one.dtype_at(point)}
            settled[name] = replace(one, axes=axes, dtype_at=None)
    return settled


def _volume(point: Point) -> int:
    return math.prod(side for _, side in point.sizes)


def chosen_studies(layers: Sequence[Layer], known: Sequence[str]) -> list[str]:
    """None means all."""
    try:
        given = Choosing.model_validate({"studies": merge(layers).get("studies", [])}).studies
        return [values.pick("study", name, known) for name in given]
    except ValidationError as error:
        raise explain(error, partial(_place, layers)) from None
    except ValueError as problem:
        raise _error(layers, ["studies"], problem) from None


def entry_at(layers: Sequence[Layer], key: str, index: int, operations: Operations) -> Placed:
    """One entry alone, whatever the others say."""
    given = values.as_list(merge(layers)[key])[index]
    try:
        entry = SweepEntry.model_validate(given, context=operations)
    except ValidationError as error:
        raise explain(error, partial(_place, layers), [key, index]) from None
    return entry, partial(_error, layers, [key, index])


def operations_in(layers: Sequence[Layer]) -> Operations:
    """Runs the files that the config names."""
    try:
        names = map(values.text, values.as_list(merge(layers).get("operations")))
        return with_files([existing("operations", name, or_folder=True) for name in names])
    except ValueError as error:
        raise UsageError(f"{_place(layers, ['operations'])}: {error}") from None


def run_name(layers: Sequence[Layer]) -> str:
    try:
        return Naming.model_validate({"run": merge(layers).get("run", "auto")}).run
    except ValidationError as error:
        raise explain(error, partial(_place, layers)) from None


def section(
    layers: Sequence[Layer], key: str, model: type[_Section], context: object = None
) -> _Section:
    """One section alone, so that a file needs no sweep to say how results are shown."""
    try:
        return model.model_validate(merge(layers).get(key, {}), context=context)
    except ValidationError as error:
        raise explain(error, partial(_place, layers), [key]) from None
