"""A user's Python function, on the device's own arrays."""

import importlib.util
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from gpuperf.core.errors import CompileError, Unsupported, unknown
from gpuperf.core.operation import Call
from gpuperf.operations.gemm.problem import Gemm
from gpuperf.operations.qr.explicit import Qr


@dataclass(frozen=True)
class PythonFunction:
    path: Path
    name: str

    def __call__(self, device: Any, operands: Any) -> Call:
        _FOLDERS.enter(self.path.resolve().parent)
        module = _load(self.path.resolve())
        function = getattr(module, self.name, None)
        if not callable(function):
            known = [name for name, value in vars(module).items() if callable(value)]
            raise CompileError(f"{self.path}: {unknown('function', self.name, known)}")
        if isinstance(operands, Gemm):
            arrays = [x.array for x in (operands.a, operands.b, operands.c)]
            if operands.point.batch is None:
                arrays = [array[0] for array in arrays]
            arguments = (*arrays, operands.alpha, operands.beta)
        elif isinstance(operands, Qr):
            arguments = (operands.a,)
        else:
            arguments = (operands.a, operands.tau)

        return _Call(function, arguments, self.path.resolve().parent)


@dataclass(frozen=True)
class _Call:
    function: Callable[..., object]
    arguments: tuple[Any, ...]
    folder: Path

    def __call__(self) -> object:
        try:
            return self.function(*self.arguments)
        except NotImplementedError as error:
            raise Unsupported(str(error) or "it raised NotImplementedError") from None

    def activate(self) -> None:
        _FOLDERS.enter(self.folder)


class _Folders:
    """Keeps each folder's modules apart: an old and a new kernel.py are different code."""

    def __init__(self) -> None:
        self._current: Path | None = None
        self._set_aside: dict[Path, dict[str, ModuleType]] = {}

    def enter(self, folder: Path) -> None:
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
        sys.path.insert(0, str(folder))
        sys.modules.update(self._set_aside.pop(folder, {}))
        self._current = folder


def _lies_in(module: ModuleType, stem: Path) -> bool:
    places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return any(str(place).startswith(str(stem)) for place in places)


_FOLDERS = _Folders()


@cache
def _load(path: Path) -> ModuleType:
    # Bytecode is trusted by size and whole seconds of mtime, so it can outlive a quick edit.
    sys.dont_write_bytecode = True
    name = path.stem
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise CompileError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
