"""Contenders and operations as a command line gives them: by a file, or with keys changed."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuperf.contenders.cuda_code import launched_by
from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.core.files import existing
from gpuperf.operations.registry import in_file
from gpuperf.sweep.config import load

_KINDS = {".py": "python", ".cu": "cuda", ".cuh": "cuda", ".so": "library"}
_MERGED = ("parameters", "defines")


def base_layers(config_file: Path | None) -> list[load.Layer]:
    return [load.default_layer(), *([load.read_layer(config_file)] if config_file else [])]


def changed_keys(texts: list[str] | None) -> dict[str, Any]:
    found = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"--with: found {text!r}; write KEY=VALUE, such as plain=true")
        found[values.folded(key)] = load.parse_yaml(value, f"--with {key}")
    return found


def _as_file(name: str, keys: Mapping[str, Any]) -> dict[str, str] | None:
    file, _, function = name.partition(":")
    kind = _KINDS.get((path := Path(file).expanduser()).suffix)
    kind = "python" if function and path.is_dir() else kind
    if kind == "cuda" and not keys.keys() & {"block", "launches"}:
        kind = "library" if function or launched_by(path) else kind
    return {"name": name[-80:], kind: name} if kind else None


def _changed(own: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    """A key may also be the name of one of its parameters."""
    found = {values.folded(key): value for key, value in own.items()}
    for key, value in keys.items():
        parameters = found.get("parameters")
        names = {values.folded(x): x for x in parameters} if isinstance(parameters, Mapping) else {}
        if key in names:
            listed = value.split(",") if isinstance(value, str) else value
            key, value = "parameters", {names[key]: listed}
        old = found.get(key)
        merges = key in _MERGED and isinstance(old, Mapping) and isinstance(value, Mapping)
        found[key] = {**found[key], **value} if merges else value
    return found


def declare(
    base: list[load.Layer], operation: str, given: object, keys: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The contenders' names, and what to lay over the config so that it has them.

    `keys` go to those that are given as files or, if none is, to the config's that are named.
    """
    declared = values.as_list(load.merge(base).get("contenders"))
    places: dict[str, list[int]] = {}
    for place, own in enumerate(declared):
        if isinstance(own, Mapping):
            name = {values.folded(key): value for key, value in own.items()}.get("name")
            places.setdefault(values.folded(name), []).append(place)
    names, added = [], []
    for one in values.as_list(given):
        own = one if isinstance(one, Mapping) else _as_file(str(one), keys)
        if own is None or values.folded(one) in places:
            names.append(one)
        else:
            added.append({"operation": operation, **own, **keys})
            names.append(added[-1].get("name"))
    if added or not keys:
        return names, {"contenders": [*added, *declared]} if added else {}
    families = (values.folded(re.sub(r"\[.*\]$", "", str(name))) for name in names)
    if not (named := {place for family in families for place in places.get(family, ())}):
        raise UsageError("--with changes a contender of your own; name one with --contender")
    changed = [_changed(x, keys) if place in named else x for place, x in enumerate(declared)]
    return names, {"contenders": changed}


def _is_folder(name: str, base: list[load.Layer]) -> bool:
    """Rather than an operation's name."""
    if not Path(name).expanduser().is_dir():
        return False
    return values.folded(name) not in map(values.folded, load.operations_in(base))


def with_operation_file(
    base: list[load.Layer], entry: Mapping[str, Any], origin: str
) -> tuple[list[load.Layer], Mapping[str, Any]]:
    """An operation may be given as FILE.py, as FILE.py:NAME if that has several, or as a folder."""
    file, _, name = str(entry["operation"]).partition(":")
    if Path(file).suffix != ".py" and not _is_folder(file, base):
        return base, entry
    try:
        names = [
            operation.name for operation in in_file(existing("operation", file, or_folder=True))
        ]
        if not name and len(names) > 1:
            raise ValueError(f"{file} has {', '.join(names)}; name one, as in {file}:{names[0]}")
        name = values.pick("operation", name or names[0], names)
    except ValueError as error:
        raise UsageError(f"{origin}: {error}") from None
    files = [*values.as_list(load.merge(base).get("operations")), file]
    return [*base, load.Layer(origin, {"operations": files})], {**entry, "operation": name}
