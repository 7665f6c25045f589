"""Calling the functions of a user's operation, so that each fault names its file and line."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from gpuperf.backends.host import generator
from gpuperf.checking.arrays import Inputs, Library, count, dtype_of, is_array, is_fp8, native
from gpuperf.checking.calls import parameters_of
from gpuperf.contenders.modules import FOLDERS, place_of
from gpuperf.core.errors import OperationFault, is_out_of_memory
from gpuperf.core.operation import Operation
from gpuperf.core.points import Point


@dataclass(frozen=True)
class Code:
    operation: Operation  # as the user wrote it
    file: Path
    folder: Path
    module: ModuleType  # which a contender in the same file shares, with what it has drawn

    @contextmanager
    def running(self, key: str) -> Iterator[None]:
        FOLDERS.enter(self.folder)
        try:
            with np.errstate(all="ignore"):
                yield
        except (MemoryError, OperationFault):
            raise
        except (Exception, SystemExit) as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error).partition(". GPU")[0]) from None
            if (place := place_of(error, self.file, self.folder)) == str(self.file):
                place = self._place(key)
            raise OperationFault(
                f"{place}: `{key}` raised {type(error).__name__}: {error}"
            ) from None

    def fault(self, key: str, problem: str) -> OperationFault:
        return OperationFault(f"{self._place(key)}: `{key}` {problem}")

    def _place(self, key: str) -> str:
        code = getattr(getattr(self.operation, key), "__code__", None)
        if code is None or Path(code.co_filename).parent != self.folder:
            return str(self.file)
        return f"{self.file.with_name(Path(code.co_filename).name)}, line {code.co_firstlineno}"

    def count(self, key: str, point: Point) -> float:
        try:
            with self.running(key):
                found = float(getattr(self.operation, key)(point))
        finally:
            FOLDERS.enter(None)
        if not (isfinite(found) and found > 0):
            raise self.fault(key, f"gives {found:g} at {point.label}; a count is more than 0")
        return found

    def inputs(self, library: Library, seed: int, point: Point) -> Inputs:
        assert self.operation.inputs
        is_torch = self.operation.arrays == "torch"
        # CuPy cannot make FP8.
        maker: Any = native(np) if is_fp8(point.dtype) and not is_torch else library
        random = maker.generator(seed) if is_torch else generator(maker.xp, seed)
        with self.running("inputs"), maker.drawing(seed) if is_torch else nullcontext():
            made = self.operation.inputs(maker.xp, random, point)
        if not (isinstance(made, Mapping) and all(isinstance(name, str) for name in made)):
            raise self.fault("inputs", f"returned {type(made).__name__}; return a dict by name")
        if not (arrays := {name: x for name, x in made.items() if is_array(x)}):
            raise self.fault("inputs", "returned no array")
        for name, x in arrays.items():
            if not count(x):
                raise self.fault("inputs", f"made {name} empty at {point.label}")
            if not is_torch and dtype_of(x) != str(x.dtype):
                raise self.fault("inputs", f'made {name} a tensor; set `arrays="torch"`')
            if dtype_of(x) == "float8_e4m3":  # ml_dtypes' type of that name is not the hardware's.
                x = native(np).cast(x.astype("float32"), "float8_e4m3fn")
            arrays[name] = library.asarray(x)
            if problem := library.objection_to(arrays[name]):
                raise self.fault("inputs", f"made {name}, which {problem}")
        return {**made, **arrays}

    def first_arguments(self, function: Callable[..., Any], xp: Any, inputs: Inputs) -> list[Any]:
        """A reference gets `xp` first. On tensors it may do without."""
        if self.operation.arrays != "torch":
            return [xp]
        parameters = parameters_of(function).values()
        required = [
            x.name for x in parameters if x.default is x.empty and x.kind < x.VAR_POSITIONAL
        ]
        return [xp] * (len(required) > len(inputs) or required[:1] in (["xp"], ["torch"]))
