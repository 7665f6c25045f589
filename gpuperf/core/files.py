"""Finding a file that a user names, and writing one so that readers see all of it or none."""

import errno
import os
import re
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from gpuperf.core.errors import UsageError, unknown


class Staged:
    """Files that wait beside their places until all are whole. Leaving removes what still waits."""

    def __init__(self) -> None:
        self._partial: dict[Path, Path] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for partial in self._partial.values():
            with suppress(OSError):
                partial.unlink()

    def add(self, path: Path, data: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = self._partial[path] = path.with_name(f".{uuid.uuid4().hex}.partial")
        with _blaming(path), partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def commit(self) -> None:
        for path, partial in self._partial.items():
            with _blaming(path):
                partial.replace(path)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def write_atomically(path: Path, data: bytes, *, overwrite: bool = True) -> None:
    """Without `overwrite`, an existing file raises FileExistsError and stays as it is."""
    with Staged() as staged:
        staged.add(path, data)
        if not overwrite and path.exists():
            raise FileExistsError(errno.EEXIST, "It exists already", str(path))
        staged.commit()


def remove_partial_files(folder: Path) -> None:
    """Those that a killed process has left. Only while no other writes there."""
    for partial in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
        partial.unlink(missing_ok=True)


def require_writable(*folders: Path) -> None:
    """Before the work whose results would go there. Creates none of them."""
    for folder in folders:
        nearest = next(one for one in (folder, *folder.parents) if os.path.lexists(one))
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise UsageError(f"Cannot write in {nearest.absolute()}: {error.strerror}") from None


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuperf"


def existing(key: str, name: str, or_folder: bool = False) -> Path:
    """The file that a config names under `key`. Raises ValueError."""
    if (path := Path(name).expanduser()).is_file() or (or_folder and path.is_dir()):
        return path
    neighbours = [str(file) for file in path.parent.glob(f"*{path.suffix}")][:20]
    guess = f"; {unknown('file', name, neighbours)}" if neighbours else ""
    raise ValueError(f"{key}: {name} is not a file (paths start at {Path.cwd()}){guess}")


def file_name(text: str) -> str:
    """Short, and safe in any folder or command."""
    name = re.sub(r"[^\w.=+]+", "-", text, flags=re.ASCII).strip("-.")
    is_faithful = len(name) <= 150 and text.isascii()
    return name if is_faithful else f"{name[:150]}-{zlib.crc32(text.encode()):08x}".lstrip("-")
