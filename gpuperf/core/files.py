"""Writing a file so that readers see all of it or none of it."""

import os
import uuid
from pathlib import Path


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
