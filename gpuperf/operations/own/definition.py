"""From a user's file to operations that are as complete as the built-in ones."""

import sys
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches NumPy the name bfloat16)
import numpy as np

from gpuperf.contenders.modules import FOLDERS, execute, place_of
from gpuperf.core import sources
from gpuperf.core.contender import Contender
from gpuperf.core.errors import OperationFault
from gpuperf.core.operation import Interface, Operation
from gpuperf.core.precision import DTYPES
from gpuperf.operations.own import problem
from gpuperf.operations.own.code import Code, is_array

_TRIAL_SIZE = 64


def read(file: Path) -> list[Operation]:
    """Runs the file afresh. Raises OperationFault."""
    path = file.resolve()
    FOLDERS.forget(path.parent)
    FOLDERS.enter(path.parent)
    try:
        # What it prints must not end up in a table that goes to standard output.
        with redirect_stdout(sys.stderr), chdir(Path.cwd()):
            try:
                module = execute(path)
            except (Exception, SystemExit) as error:
                cause = error.msg if isinstance(error, SyntaxError) else error
                place = place_of(error, file, path.parent)
                raise OperationFault(f"{place}: {type(error).__name__}: {cause}") from None
            found = {id(x): x for x in vars(module).values() if isinstance(x, Operation)}
            if not found:
                raise OperationFault(
                    f"{file} has no operation; assign a gpuperf.Operation to a name"
                )
            return [_completed(Code(one, file, path.parent)) for one in found.values()]
    finally:
        FOLDERS.enter(None)


def _read_again(file: Path, name: str) -> Operation:
    for operation in read(file):
        if operation.name == name:
            return operation
    raise OperationFault(f"{file} no longer has the operation {name}")


def _completed(code: Code) -> Operation:
    given = code.operation
    axes = given.axes if "dtype" in given.axes else {"dtype": _dtype_of_inputs(code), **given.axes}
    name = "baseline" if given.baseline else "reference"
    form = "python" if given.baseline else None
    counts = {
        key: partial(code.count, key) for key in ("flops", "traffic_bytes") if getattr(given, key)
    }
    operation = replace(
        given,
        axes=axes,
        summary=given.summary or f"from {code.file}",
        problem=partial(problem.OwnProblem, code),
        contenders=(Contender(name, problem.prepare_baseline, "vendor", form, device=None),),
        baselines={"cuda": name, "cpu": name},
        interface=Interface(forms=("python", "cuda")),
        sources=(*sources.with_imports([code.file], code.folder), Path(__file__)),
        reload=partial(_read_again, code.file, given.name),
        flops=counts.get("flops"),
        traffic_bytes=counts.get("traffic_bytes"),
    )
    if "float8_e4m3" in operation.axes["dtype"].choices:
        raise OperationFault(
            f"{code.file}: {given.name} has the dtype float8_e4m3, in which CuPy cannot compute; "
            "only the built-in `gemm` takes it"
        )
    return operation


def _dtype_of_inputs(code: Code) -> str:
    """Without that axis, the narrowest floating one that `inputs` makes at a small size."""
    point = replace(code.operation, axes={"dtype": "float32", **code.operation.axes}).point(
        [_TRIAL_SIZE if len(code.operation.size) < 4 else 8]
    )
    made = code.inputs(np, np.random.default_rng(0), point).values()
    if not (names := [x.dtype.name for x in made if is_array(x) and x.dtype.name in DTYPES]):
        raise code.fault("inputs", "returned no array of numbers")
    return str(max(names, key=lambda name: DTYPES[name].rounding))
