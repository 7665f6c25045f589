"""A user's Python function, on the device's own arrays."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gpuperf.contenders.modules import FOLDERS, execute_once
from gpuperf.core.contender import Call, Operands
from gpuperf.core.errors import CompileError, Unsupported, unknown


@dataclass(frozen=True)
class PythonFunction:
    path: Path
    name: str

    @cached_property
    def _resolved(self) -> Path:
        """Once, since the file may change the working directory."""
        return self.path.resolve()

    def __call__(self, device: Any, operands: Operands) -> Call:
        path = self._resolved
        FOLDERS.enter(path.parent)
        module = execute_once(path)
        function = getattr(module, self.name, None)
        if not callable(function):
            known = [name for name, value in vars(module).items() if callable(value)]
            raise CompileError(f"{self.path}: {unknown('function', self.name, known)}")
        return UsersCall(operands.apply(function), path.parent)


@dataclass(frozen=True)
class UsersCall:
    call: Call
    folder: Path

    def __call__(self) -> object:
        try:
            return self.call()
        except NotImplementedError as error:
            raise Unsupported(str(error) or "it raised NotImplementedError") from None

    def activate(self) -> None:
        FOLDERS.enter(self.folder)
