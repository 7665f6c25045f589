"""From what a worker has noted to the dependencies of a job."""

import importlib.metadata
import json
import os
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from gpuperf.core import fingerprints, sources
from gpuperf.core.dependencies import IN_FLIGHT, Dependencies, in_project
from gpuperf.measuring.tracing import cheap_fingerprint

_version = cache(fingerprints.of_package)  # as the first workers found it


@cache
def _owners() -> dict[str, str]:
    """The installed packages by their files. One that has no list of those, by its folders."""
    found: dict[str, str] = {}
    for folder in dict.fromkeys(x for one in sys.path for x in (one, os.path.realpath(one))):
        for package in importlib.metadata.distributions(path=[folder]):
            # Its folder's name, because reading its metadata takes ten times as long.
            name = Path(str(getattr(package, "_path", ""))).stem.partition("-")[0]
            listed = package.read_text("RECORD")
            if not listed and folder.endswith("-packages"):
                listed = package.read_text("top_level.txt") or name
            for line in (listed or "").splitlines():
                found[os.path.normpath(f"{folder}/{line.partition(',')[0]}")] = name
    return found


def _package_of(path: str) -> str | None:
    folder, separator, rest = path.partition("-packages/")
    return _owners().get(path) or _owners().get(folder + separator + rest.partition("/")[0])


def _normalised(path: str) -> str:
    """Unless `..` follows a link."""
    short = os.path.normpath(path)
    return short if ".." not in path or os.path.realpath(short) == os.path.realpath(path) else path


class Journal:
    """Of one worker, from its start: what it has loaded for one point serves the next too."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (lasts as long as the worker)
        self._read_bytes = 0
        self._packages: set[str] = set()
        self._first: dict[tuple[str, str], str] = {}  # by kind and path, as the worker found it
        # With their links resolved, as are the kernels.
        self._writable: set[str] = set()
        self._built: set[str] = set()
        self._kernels: set[str] = set()

    def leave_out(self, kernels: Iterable[Path]) -> None:
        """Files that it compiles for one point, and that leave nothing behind for the next."""
        self._kernels.update(map(os.path.realpath, {*kernels}))

    def close(self) -> None:
        self._read()
        self.file.close()

    def is_outdated(self) -> bool:
        """Whether a new worker would find something else."""
        self._read()
        return any(
            cheap_fingerprint(kind, path) != first and not self._is_written(path)
            for (kind, path), first in self._first.items()
        )

    def add_to(self, used: Dependencies) -> None:
        self._read()
        used.packages |= {name: _version(name) for name in sorted(self._packages)}
        for (kind, path), first in self._first.items():
            if kind != "file":
                used.add(kind, path, first)
            elif not self._is_written(path):
                found = fingerprints.of_file(path)
                used.add(kind, path, found if fingerprints.state(path) == first else IN_FLIGHT)
            elif fingerprints.state(path) and in_project(path) not in used.written:
                used.written.append(in_project(path))

    def _is_written(self, path: str) -> bool:
        """A file that was opened for writing and left as it was, as by numpy.memmap, is data."""
        if (real := os.path.realpath(path)) not in self._writable:
            return real in self._built
        return not (now := fingerprints.state(path)) or now != self._first.get(("file", path))

    def _read(self) -> None:
        if self.file.closed:
            return
        self.file.seek(self._read_bytes)
        for line in self.file.read().split(b"\n")[:-1]:
            self._read_bytes += len(line) + 1
            with suppress(OSError, ValueError):  # A full disk may have cut it short.
                kind, path, found = json.loads(line)
                self._take(kind, _normalised(path), found)

    def _take(self, kind: str, path: str, found: str) -> None:
        if kind in ("link", "module"):
            self._first.setdefault((kind, path), found)
        elif package := _package_of(path) or _package_of(real := os.path.realpath(path)):
            self._packages.add(package)
        elif real not in self._kernels:
            self._first.setdefault(("file", path), found)
            if kind != "file":
                (self._built if kind == "built" else self._writable).add(real)
            elif found and path.endswith(sources.C_SUFFIXES):  # Its compiler reads these.
                for header in map(str, sources.with_includes(Path(path))):
                    self._first.setdefault(("file", header), fingerprints.state(header))
