"""Finding a file that a user names, and writing one so that readers see all of it or none."""

import os
import re
import uuid
import zlib
from pathlib import Path

from gpuperf.core.errors import unknown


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
            raise FileExistsError(f"{path} exists already")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuperf"


def existing(key: str, name: str) -> Path:
    """The file that a config names under `key`. Raises ValueError."""
    if (path := Path(name).expanduser()).is_file():
        return path
    neighbours = [str(file) for file in path.parent.glob(f"*{path.suffix}")][:20]
    guess = f"; {unknown('file', name, neighbours)}" if neighbours else ""
    raise ValueError(f"{key}: {name} is not a file (paths start at {Path.cwd()}){guess}")


def file_name(text: str) -> str:
    """Short, and safe in any folder or command."""
    name = re.sub(r"[^\w.=+]+", "-", text, flags=re.ASCII).strip("-.")
    is_faithful = len(name) <= 150 and text.isascii()
    return name if is_faithful else f"{name[:150]}-{zlib.crc32(text.encode()):08x}".lstrip("-")
