"""Calling the functions of a user's operation, so that each fault names its file and line."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from gpuperf.backends import formats
from gpuperf.contenders.modules import FOLDERS, place_of
from gpuperf.core.contender import Call
from gpuperf.core.device import Array
from gpuperf.core.errors import OperationFault
from gpuperf.core.operation import Operation
from gpuperf.core.points import Point
from gpuperf.core.precision import DTYPES

Inputs = dict[str, Any]  # arrays, and whatever else the user passes along
Outputs = tuple[Array, ...]


def is_floating(x: Any) -> bool:
    """Whether it is an array of real or complex numbers."""
    return is_array(x) and x.dtype.name in DTYPES and DTYPES[x.dtype.name].rounding > 0


def is_array(x: Any) -> bool:
    return hasattr(x, "strides") and not isinstance(x, np.generic)


def widened(x: Any) -> Any:
    """A copy, in double precision if it is floating."""
    if is_floating(x):
        return x.astype("complex128" if DTYPES[x.dtype.name].is_complex else "float64")
    return x.copy(order="K") if is_array(x) else x


def at_least_single(x: Any) -> Any:
    return x.astype("float32") if is_floating(x) and DTYPES[x.dtype.name].is_narrow else x


def bound(function: Callable[..., Any], inputs: Inputs, *first: Any) -> Call:
    """By name if its parameters have the inputs' names, and else in their order."""
    try:
        inspect.signature(function).bind(*first, **inputs)
    except (TypeError, ValueError):
        return partial(function, *first, *inputs.values())
    return partial(function, *first, **inputs)


def as_outputs(returned: object) -> tuple[Any, ...]:
    return tuple(returned) if isinstance(returned, tuple | list) else (returned,)


def output_names(count: int) -> list[str]:
    return ["out"] if count == 1 else [f"out{index}" for index in range(count)]


@dataclass(frozen=True)
class Code:
    operation: Operation  # as the user wrote it
    file: Path
    folder: Path

    @contextmanager
    def running(self, key: str) -> Iterator[None]:
        FOLDERS.enter(self.folder)
        try:
            with np.errstate(all="ignore"):
                yield
        except (MemoryError, OperationFault):
            raise
        except (Exception, SystemExit) as error:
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

    def inputs(self, xp: Any, generator: Any, point: Point) -> Inputs:
        assert self.operation.inputs
        with self.running("inputs"):
            made = self.operation.inputs(xp, generator, point)
        if not (isinstance(made, Mapping) and all(isinstance(name, str) for name in made)):
            raise self.fault("inputs", f"returned {type(made).__name__}; return a dict by name")
        if not (arrays := {name: x for name, x in made.items() if is_array(x)}):
            raise self.fault("inputs", "returned no array")
        for name, x in arrays.items():
            if not x.size:
                raise self.fault("inputs", f"made {name} empty at {point.label}")
        return {**made, **{name: xp.asarray(x) for name, x in arrays.items()}}

    def reference(self, xp: Any, inputs: Inputs) -> Outputs:
        assert self.operation.reference
        return self._outputs(xp, "reference", bound(self.operation.reference, inputs, xp))

    def baseline(self, xp: Any, inputs: Inputs) -> Outputs:
        assert self.operation.baseline
        copies = {name: x.copy(order="K") if is_array(x) else x for name, x in inputs.items()}
        return self._outputs(xp, "baseline", bound(self.operation.baseline, copies))

    def residual(self, xp: Any, inputs: Inputs, outputs: Outputs) -> float:
        assert self.operation.residual
        wide = {name: widened(x) for name, x in inputs.items()}
        with self.running("residual"):
            return abs(float(self.operation.residual(xp, wide, tuple(map(widened, outputs)))))

    def _outputs(self, xp: Any, key: str, call: Call) -> Outputs:
        with self.running(key):
            found = as_outputs(call())
        for one in found or [None]:
            if not (isinstance(one, int | float | complex | np.generic) or is_array(one)):
                raise self.fault(key, f"returned {one!r:.40}; return an array, or a tuple of them")
        return tuple(map(xp.asarray, found))


def output_dtype(point: Point, made: Array) -> np.dtype[Any]:
    """Double precision stands for the point's own. Any other dtype was chosen on purpose."""
    known = DTYPES[point.dtype]
    if made.dtype == np.complex128 and known.rounding > 2.0**-53:
        return np.dtype("complex64")
    if made.dtype == np.float64 and known.rounding > 2.0**-53:
        return formats.numpy_dtype("float32" if known.is_complex else point.dtype)
    dtype: np.dtype[Any] = made.dtype
    return dtype
