"""KernelBench's problems, unedited. A folder of them is one operation, with the axis `problem`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from gpuperf.checking.arrays import Inputs, count, is_tensor
from gpuperf.checking.calls import parameters_of
from gpuperf.contenders.modules import FOLDERS
from gpuperf.contenders.python_function import PythonFunction
from gpuperf.core.contender import Contender
from gpuperf.core.device import Device
from gpuperf.core.errors import OperationFault
from gpuperf.core.operation import Operation, Values
from gpuperf.core.points import Point
from gpuperf.operations.own.code import Code
from gpuperf.operations.own.files import executed
from gpuperf.operations.own.problem import OwnProblem

_DTYPES = ["float32", "bfloat16", "float16"]


def is_problem(module: ModuleType) -> bool:
    return hasattr(module, "Model") and hasattr(module, "get_inputs")


def _name(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text, flags=re.ASCII).lstrip("_-")[:120] or "problem"


def _inputs(module: Any, torch: Any, random: object, point: Point) -> Inputs:
    given = module.get_inputs()
    names = [x.name for x in parameters_of(module.Model.forward).values() if x.kind < 2][1:]
    names += [f"argument {place}" for place in range(len(names), len(given))]
    dtype = getattr(torch, point.dtype)
    cast = (x.to(dtype) if is_tensor(x) and x.is_floating_point() else x for x in given)
    return dict(zip(names, cast, strict=False))


def _code(file: Path, module: Any) -> Code:
    if not is_problem(module):
        raise OperationFault(f"{file} is no KernelBench problem, which has Model and get_inputs")
    operation = Operation(
        _name(file.stem),
        ("elements",),
        {"dtype": _DTYPES},
        partial(_inputs, module),
        module.Model,
        arrays="torch",
        init=lambda point: getattr(module, "get_init_inputs", list)(),
    )
    return Code(operation, file, file.resolve().parent, module)


def _elements(code: Code) -> tuple[int]:
    """Of its inputs, found without their memory."""
    assert code.operation.inputs
    torch = import_module("torch")
    try:
        with code.running("inputs"), torch.device("meta"):
            drawn = code.operation.inputs(torch, None, code.operation.point([1]))
    finally:
        FOLDERS.enter(None)
    return (max(1, sum(count(x) for x in drawn.values() if is_tensor(x))),)


def of_file(file: Path, module: ModuleType) -> Code:
    code = _code(file, module)
    size = _elements(code)
    return replace(code, operation=replace(code.operation, own_size=lambda axes: size))


def of_folder(folder: Path) -> Operation:
    """Each file is read when its point is planned or measured."""

    def by_number(file: Path) -> tuple[int, str]:
        return int(re.match(r"\d{0,9}", file.stem)[0] or 0), file.stem  # type: ignore[index]

    files = sorted((x for x in folder.glob("[!._]*.py")), key=by_number)
    if not (names := [file.stem for file in files]):
        raise OperationFault(f"{folder} has no .py file; name a folder of KernelBench problems")

    def code_of(name: str) -> Code:
        return _code(file := folder / f"{name}.py", executed(file))

    def problem(device: Device, point: Point, seed: int) -> OwnProblem:
        return OwnProblem(code_of(point.problem), device, point, seed)

    def with_every_problem(given: Values, sizes: Sequence[tuple[int, ...]]) -> Iterable[Values]:
        return [{"problem": (*names,), **given}]

    size_of = cache(lambda name: _elements(code_of(name)))
    return Operation(
        _name(folder.resolve().name),
        ("elements",),
        {"dtype": _DTYPES, "problem": names},
        arrays="torch",
        problem=problem,
        combine=with_every_problem,
        own_size=lambda axes: size_of(axes["problem"]),
        refusal=_refusal,
    )


def _refusal(contender: Contender, point: Point) -> str | None:
    if isinstance(contender.prepare, PythonFunction):
        file = contender.prepare.file_at(point)
        return None if file.is_file() else f"there is no {file}"
    return None
