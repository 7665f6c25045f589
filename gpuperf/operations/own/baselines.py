"""What a user's operation is timed against: its own code, and on tensors that code compiled."""

from functools import partial
from typing import Any

from gpuperf.checking import modules
from gpuperf.checking.arrays import Outputs, dtype_of, is_fp8
from gpuperf.checking.calls import bound
from gpuperf.checking.reference import flattened
from gpuperf.contenders.modules import place_of
from gpuperf.contenders.python_function import UsersCall
from gpuperf.contenders.tensors import Tensors
from gpuperf.core.contender import Call, Contender
from gpuperf.core.device import Device
from gpuperf.core.errors import Unsupported, is_out_of_memory
from gpuperf.core.operation import Operation
from gpuperf.core.precision import DTYPES
from gpuperf.operations.own.problem import OwnProblem


def baselines_of(given: Operation) -> tuple[Contender, ...]:
    name, form = ("baseline", "python") if given.baseline else ("reference", None)
    plain = Contender(name, _prepare, "vendor", form, device=None)
    compiled = Contender("torch_compile", _prepare_compiled, "vendor", form, device=None)
    return (plain, compiled) if given.arrays == "torch" else (plain,)


def _own_call(problem: OwnProblem) -> partial[Any]:
    """Of the user's `baseline`, or else of the reference."""
    if baseline := problem.code.operation.baseline:
        return problem.apply(baseline)
    function, inputs = modules.as_function(problem.models.reference), problem.operands.arguments
    return bound(function, inputs, *problem.first_arguments(function, inputs))


def _prepare(device: Device, problem: OwnProblem) -> Call:
    code = problem.code
    if code.operation.arrays == "torch":
        return UsersCall(Tensors(device).on_current_stream(_own_call(problem)), code.folder)
    call = _own_call(problem)
    return UsersCall(call if code.operation.baseline else _converting(call, problem), code.folder)


def _converting(compute: partial[Any], problem: OwnProblem) -> Call:
    """From and to the dtypes that a contender takes and gives."""
    code, library, dtype = problem.code, problem.library, problem.point.dtype
    # NumPy has no arithmetic in 16 bits but a slow one that keeps its sums there too.
    is_widened = DTYPES[dtype].is_narrow and (problem.device.kind == "cpu" or is_fp8(dtype))
    arguments, mutates = problem.operands.arguments, code.operation.mutates
    # The calls are timed, and a dtype's name takes microseconds to spell.
    dtypes = [x.dtype for x in problem.operands.written]
    has_fp8 = any(is_fp8(dtype_of(x)) for x in problem.operands.written)

    def widened() -> object:
        single = {name: library.at_least_single(x) for name, x in arguments.items()}
        returned = bound(compute.func, single, library.xp)()
        for name in (name for name in mutates if single[name] is not arguments[name]):
            library.assign(arguments[name], library.cast(single[name], dtype_of(arguments[name])))
        return returned

    def call() -> Outputs:
        try:
            pairs = zip(flattened(widened() if is_widened else compute()), dtypes, strict=True)
        except Exception as error:
            error.add_note(f"({place_of(error, code.file, code.folder)})")
            raise
        if has_fp8:
            arrays = ((library.asarray(x), dtype) for x, dtype in pairs)
            return tuple(x if x.dtype == y else library.cast(x, y.name) for x, y in arrays)
        return tuple(library.xp.asarray(x, dtype) for x, dtype in pairs)

    return call


def _prepare_compiled(device: Device, problem: OwnProblem) -> Call:
    torch, eager = problem.library.xp, _own_call(problem)
    # Past a few shapes of one function, it would silently stop compiling.
    torch.compiler.reset()
    call = partial(torch.compile(eager.func, dynamic=False), *eager.args, **eager.keywords)
    problem.operands.fill(problem.case().inputs)
    try:
        call()
    except Exception as error:
        if is_out_of_memory(error):
            raise MemoryError(error) from None
        cause = str(error).strip().partition("\n")[0]
        raise Unsupported(f"torch.compile raised {type(error).__name__}: {cause}") from None
    finally:
        problem.rest()
    return UsersCall(Tensors(device).on_current_stream(call), problem.code.folder)
