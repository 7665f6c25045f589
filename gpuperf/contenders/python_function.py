"""A user's Python function, on the device's own arrays."""

import importlib.util
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from gpuperf.errors import CompileError, Unsupported, unknown
from gpuperf.operations.base import Call
from gpuperf.operations.gemm import Gemm


@dataclass(frozen=True)
class PythonFunction:
    path: Path
    name: str

    def __call__(self, device: Any, operands: Any) -> Call:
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
        else:
            arguments = (operands.a, operands.tau)

        def call() -> None:
            try:
                function(*arguments)
            except NotImplementedError as error:
                raise Unsupported(str(error) or "it raised NotImplementedError") from None

        return call


@cache
def _load(path: Path) -> ModuleType:
    # Bytecode is trusted by size and whole seconds of mtime, so it can outlive a quick edit.
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(path.parent))
    name = path.stem
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise CompileError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
