"""From a user's file to operations that are as complete as the built-in ones."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches NumPy the name bfloat16)
import numpy as np

from gpuperf.checking.arrays import Library, dtype_of, is_array, native
from gpuperf.contenders.modules import FOLDERS
from gpuperf.core import values
from gpuperf.core.axes import Axis
from gpuperf.core.errors import OperationFault
from gpuperf.core.operation import Interface, Operation
from gpuperf.core.points import Point
from gpuperf.core.precision import DTYPES
from gpuperf.operations.own import kernelbench
from gpuperf.operations.own.baselines import baselines_of
from gpuperf.operations.own.code import Code
from gpuperf.operations.own.files import executed
from gpuperf.operations.own.problem import OwnProblem, point_dtype


def read(file: Path) -> list[Operation]:
    """Runs the file afresh. A folder holds KernelBench problems. Raises OperationFault."""
    if file.is_dir():
        return [_completed(kernelbench.of_folder(file), file)]
    module = executed(file)
    found = {id(x): x for x in vars(module).values() if isinstance(x, Operation)}
    codes = [Code(one, file, file.resolve().parent, module) for one in found.values()]
    if not (codes or kernelbench.is_problem(module)):
        raise OperationFault(f"{file} has no operation; assign a gpuperf.Operation to a name")
    return [_completed(_with_code(x), file) for x in codes or [kernelbench.of_file(file, module)]]


def _read_again(file: Path, name: str) -> Operation:
    for operation in read(file):
        if operation.name == name:
            return operation
    raise OperationFault(f"{file} no longer has the operation {name}")


def _with_code(code: Code) -> Operation:
    given = code.operation
    counts = {
        key: partial(code.count, key) for key in ("flops", "traffic_bytes") if getattr(given, key)
    }
    return replace(
        given,
        axes={"dtype": Axis("float32", values.dtype), **given.axes},
        dtype_at=None if "dtype" in given.axes else partial(_dtype_of_inputs, code),
        problem=partial(OwnProblem, code),
        flops=counts.get("flops"),
        traffic_bytes=counts.get("traffic_bytes"),
    )


def _completed(given: Operation, file: Path) -> Operation:
    contenders = baselines_of(given)
    return replace(
        given,
        summary=given.summary or f"from {file}",
        contenders=contenders,
        baselines=dict.fromkeys(("cuda", "cpu"), contenders[0].name),
        further_baselines=tuple(one.name for one in contenders[1:]),
        interface=Interface(forms=("python", "cuda")),
        sources=(*[file] * file.is_file(), Path(__file__)),
        reload=partial(_read_again, file, given.name),
    )


def _dtype_of_inputs(code: Code, point: Point) -> str:
    """Without that axis, the narrowest floating one that `inputs` makes."""
    library: Library = native(np)
    if code.operation.arrays == "torch":
        from gpuperf.checking.tensors import tensors_on

        library = tensors_on("cpu")
    try:
        made = code.inputs(library, 0, point).values()
    finally:
        FOLDERS.enter(None)
    names = (point_dtype(dtype_of(x)) for x in made if is_array(x))
    if not (known := [name for name in names if name in DTYPES]):
        raise code.fault("inputs", f"returned no array of {', '.join(DTYPES)}")
    return max(known, key=lambda name: DTYPES[name].rounding)
