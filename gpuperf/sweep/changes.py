"""Whether what a measurement loaded and opened is still the same."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from gpuperf.core import fingerprints
from gpuperf.core.dependencies import IN_FLIGHT, Dependencies, is_of_the_system


class Changes:
    """Looks at each file and package once.

    A file that the code wrote at any of `every` point is its cache, also where it only read it.
    `is_remote` says that they were measured on other machines than this, and `path` where
    their target finds packages.
    """

    def __init__(
        self, every: Iterable[Dependencies], is_remote: bool = False, path: Sequence[str] = ()
    ) -> None:
        self._written = {path for used in every for path in used.written}
        self._is_remote = is_remote
        self._version = cache(lambda name: fingerprints.of_package(name, path))
        self._of_path = cache(self._change_of_path)

    def first(self, used: Dependencies) -> str | None:
        """In words."""
        for name, then in used.packages.items():
            if (now := self._version(name)) != then:
                return f"{name} was {then}, and is {now or 'not installed'}"
        for kind, known in sorted(used.paths.items()):
            for path, then in known.items():
                if change := self._of_path(kind, path, then, used.project):
                    return change
        return None

    def _change_of_path(self, kind: str, path: str, then: str, project: str) -> str | None:
        suffixes = fingerprints.MODULE_SUFFIXES if kind == "module" else ("",)
        if any(path + suffix in self._written for suffix in suffixes):
            return None
        if then == IN_FLIGHT:
            return f"{path} changed during the measurement"
        places = [path]
        is_outside, has_moved = Path(path).is_absolute(), project not in ("", str(Path.cwd()))
        if is_outside and has_moved and not is_of_the_system(path):
            places.append(os.path.relpath(path, project))  # It may have moved along.
        if is_outside and self._is_remote and all(map(_is_a_nodes_own, places)):
            return None
        now = {fingerprints.OF_PATH[kind](str(Path(x).absolute())) for x in places} - {""}
        if now == {then} - {""} or (not now and is_outside and _is_scratch(path)):
            return None
        what = "is gone" if not now else "has changed" if then else "has appeared"
        return f"{'the module ' * (kind == 'module')}{places[-1]} {what}"


def _is_a_nodes_own(path: str) -> bool:
    """Such as its driver, or a file on its local disk."""
    real = os.path.realpath(path)
    return is_of_the_system(path) or is_of_the_system(real) or not Path(path).parent.is_dir()


def _is_scratch(path: str) -> bool:
    folder = tempfile.gettempdir()
    return Path(path).is_relative_to(folder) and not Path.cwd().is_relative_to(folder)
