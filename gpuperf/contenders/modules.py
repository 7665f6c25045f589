"""Running a user's Python file, with the modules of its own folder."""

import importlib.util
import sys
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from gpuperf.core.errors import CompileError

_WRITES_NO_BYTECODE = sys.dont_write_bytecode


class _Folders:
    """Keeps each folder's modules apart: an old and a new kernel.py are different code."""

    def __init__(self) -> None:
        self._current: Path | None = None
        self._set_aside: dict[Path, dict[str, ModuleType]] = {}

    def enter(self, folder: Path | None) -> None:
        """With None, no folder's modules are in reach."""
        if folder == self._current:
            return
        if (left := self._current) is not None:
            with suppress(ValueError):
                sys.path.remove(str(left))
            tops = {path.stem for path in left.glob("*")} - {"gpuperf"}
            own = [
                name
                for name, module in sys.modules.items()
                if (top := name.partition(".")[0]) in tops and _lies_in(module, left / top)
            ]
            self._set_aside[left] = {name: sys.modules.pop(name) for name in own}
        if folder is not None:
            sys.path.insert(0, str(folder))
            sys.modules.update(self._set_aside.pop(folder, {}))
        # Bytecode is trusted by size and whole seconds of mtime, so it can outlive a quick edit.
        sys.dont_write_bytecode = folder is not None or _WRITES_NO_BYTECODE
        self._current = folder

    def forget(self, folder: Path) -> None:
        """So that its files are read again when they are next imported."""
        self.enter(None)
        self._set_aside.pop(folder, None)


def _lies_in(module: ModuleType, stem: Path) -> bool:
    places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return any(str(place).startswith(str(stem)) for place in places)


FOLDERS = _Folders()


def execute(path: Path) -> ModuleType:
    name = path.stem
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise CompileError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


execute_once = cache(execute)


def place_of(error: BaseException, path: Path, folder: Path) -> str:
    """The file and line at which the error left the user's code in `folder`."""
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    frames += [(error.filename or "", error.lineno)] if isinstance(error, SyntaxError) else []
    for name, line in reversed(frames):
        if Path(name).parent == folder:
            return f"{path.with_name(Path(name).name)}, line {line}"
    return str(path)
