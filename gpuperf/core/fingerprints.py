"""What a file, a link, a module's name or a package stands for now. Empty if it is not there."""

import hashlib
import importlib.metadata
import os
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import all_suffixes
from pathlib import Path

from gpuperf.core.files import cache_folder, write_atomically

MODULE_SUFFIXES = ("/", "/__init__.py", *all_suffixes())
_DIGITS = 16
_LARGE_BYTES = 1 << 20  # from which a digest is kept on disk: a library can have a gigabyte


def state(path: str) -> str:
    """Of a regular file. It is cheap, and changes with every write, but also with a copy."""
    with suppress(OSError, ValueError):
        if stat.S_ISREG((found := Path(path).stat()).st_mode):
            return f"{found.st_size} {found.st_ino} {found.st_mtime_ns} {found.st_ctime_ns}"
    return ""


def of_file(path: str) -> str:
    try:
        return (found := state(path)) and _digest(path, found)
    except OSError:
        return "unreadable"


@lru_cache(maxsize=1 << 14)
def _digest(path: str, in_state: str) -> str:
    kept = cache_folder() / "digests" / hashlib.sha256(os.fsencode(path)).hexdigest()
    if is_large := int(in_state.split()[0]) >= _LARGE_BYTES:
        with suppress(OSError, ValueError):
            then, digest = kept.read_text().splitlines()
            if then == in_state:
                return digest
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
    if is_large:
        with suppress(OSError):
            write_atomically(kept, f"{in_state}\n{digest}".encode())
    return digest


def of_link(path: str) -> str:
    try:
        return str(Path(path).readlink())
    except OSError:
        return ""


def of_module(stem: str) -> str:
    """What an import of that name would find in that folder."""
    return " ".join(suffix for suffix in MODULE_SUFFIXES if os.access(stem + suffix, os.F_OK))


def of_package(name: str, path: Sequence[str] = ()) -> str:
    """Its version. One that was built from a folder keeps that through every rebuild, so it also
    gets a digest of its list of files and their hashes."""
    found = importlib.metadata.distributions(name=name, path=[*(path or sys.path)])
    if not (package := next(iter(found), None)):
        return ""
    if not (origin := package.read_text("direct_url.json")) or '"editable": true' in origin:
        return str(package.version)
    lines = (package.read_text("RECORD") or "").splitlines()
    # These others name the folders that it was installed from and to.
    own = sorted(x for x in lines if not x.startswith("..") and ".dist-info/" not in x)
    return f"{package.version} ({hashlib.sha256(repr(own).encode()).hexdigest()[:8]})"


OF_PATH: dict[str, Callable[[str], str]] = {"file": of_file, "link": of_link, "module": of_module}
