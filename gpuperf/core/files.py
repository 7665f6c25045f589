"""Finding a file that a user names, and writing one so that readers see all of it or none."""

import errno
import os
import re
import tempfile
import uuid
import zlib
from contextlib import suppress
from pathlib import Path

from gpuperf.core.errors import UsageError, unknown


def write_atomically(path: Path, data: bytes, *, overwrite: bool = True) -> None:
    """Without `overwrite`, an existing file raises FileExistsError and stays as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if not overwrite and path.exists():
            raise FileExistsError(errno.EEXIST, "It exists already")
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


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
