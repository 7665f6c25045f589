"""A user's Python function, on the device's own arrays or on PyTorch's tensors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from gpuperf.contenders.modules import FOLDERS, execute_once
from gpuperf.contenders.tensors import Tensors
from gpuperf.core.contender import Call, Operands
from gpuperf.core.errors import CompileError, Unsupported, unknown
from gpuperf.core.points import Point


@dataclass(frozen=True)
class PythonFunction:
    path: Path
    name: str
    setup: str | None = None
    takes_tensors: bool = False

    @cached_property
    def _resolved(self) -> Path:
        """Once, since the file may change the working directory."""
        return self.path.resolve()

    def file_at(self, point: Point) -> Path:
        """A folder has a file for each problem, of the problem's name."""
        return self.path / f"{point.problem}.py" if self.path.is_dir() else self.path

    def __call__(self, device: Any, operands: Operands) -> Call:
        if (file := self.file_at(point := operands.point)) != self.path:
            return replace(self, path=file)(device, operands)
        folder = self._resolved.parent
        tensors = Tensors(device) if self.takes_tensors else None
        FOLDERS.enter(folder)
        module = getattr(operands, "executed", {}).get(self._resolved) or execute_once(
            self._resolved
        )
        call = operands.apply(self._function(module, self.name))
        if tensors:
            call = tensors.convert(call)
        if (
            self.setup
            and (state := _set_up(self._function(module, self.setup), point, folder)) is not None
        ):
            call = partial(call, state=state)
        if tensors:
            return UsersCall(tensors.on_current_stream(call), folder, tensors.unwrap)
        return UsersCall(call, folder)

    def _function(self, module: ModuleType, name: str) -> Callable[..., object]:
        function: Callable[..., object] | None = getattr(module, name, None)
        if not callable(function):
            known = [name for name, value in vars(module).items() if callable(value)]
            raise CompileError(f"{self.path}: {unknown('function', name, known)}")
        return function


@cache
def _set_up(setup: Callable[[Point], object], point: Point, folder: Path) -> object:
    """Once, though a contender is prepared for each alpha and beta."""
    return UsersCall(partial(setup, point), folder)()


@dataclass(frozen=True)
class UsersCall:
    call: Call
    folder: Path
    unwrap: Callable[[Any], Any] = lambda returned: returned

    def __call__(self) -> object:
        try:
            return self.call()
        except NotImplementedError as error:
            raise Unsupported(str(error) or "it raised NotImplementedError") from None

    def activate(self) -> None:
        FOLDERS.enter(self.folder)
