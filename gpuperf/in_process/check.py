"""The course of one check: draw inputs, derive more, call the contender on each, and judge it."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any

import numpy as np

from gpuperf.checking import modules, weights
from gpuperf.checking.allowances import Working
from gpuperf.checking.arrays import Inputs, Outputs, dtype_of, is_array
from gpuperf.checking.calls import Operands
from gpuperf.checking.case import Case
from gpuperf.checking.checker import SEEDS, Checker
from gpuperf.checking.derived import is_small
from gpuperf.checking.floats import Passed, merged
from gpuperf.checking.reference import Reference
from gpuperf.checking.subject import Subject
from gpuperf.core import values
from gpuperf.core.errors import OperationFault, UsageError, Wrong, is_out_of_memory
from gpuperf.core.precision import ARITHMETICS
from gpuperf.in_process.arguments import Form
from gpuperf.in_process.result import Arguments, Result

# No family changes lengths, indices or masks, so only more draws vary those.
_FURTHER_DRAWS, _FURTHER_DRAWS_OF_INTEGERS = 2, 16


def check(
    mine: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Arguments | Callable[[], Arguments],
    *,
    timed: bool = False,
    mutates: str | int | Sequence[str | int] = (),
    stress: bool = True,
    arithmetic: str | None = None,
    seed: int = 0,
) -> Result:
    """Whether `mine` computes what `reference` does. Each is a function or an nn.Module.

    `inputs` is a tuple of arguments, or a function that draws one. `mutates` names the inputs that
    are overwritten by contract, and `arithmetic` a lower precision that `mine` may use, such as
    "tf32". `stress=False` checks on the drawn inputs only. Bad arguments raise UsageError.
    """
    arithmetic = _validated({"mine": mine, "reference": reference}, arithmetic, seed)
    function, truth, seed = modules.as_function(mine), modules.as_function(reference), int(seed)
    form, captured = Form(inputs, truth), [*modules.captured(mine), *modules.captured(reference)]
    drawn = form.draw(seed)
    with ExitStack() as stack:
        stack.enter_context(form.library.seeded(seed))
        stack.enter_context(form.library.settings()())
        stack.enter_context(modules.borrowed(captured))
        if stress and modules.is_module(mine):  # A function may hold copies of the weights.
            weights.vary_defaults(reference)
        guessed = ", ".join(weights.give(mine, reference))
        theirs = [*modules.weights(reference).values()]
        arrays = [*filter(is_array, drawn.values()), *filter(modules.is_parameter, theirs)]
        working = Working.narrowest(map(dtype_of, arrays))
        # Each call begins from the same running statistics.
        afresh = partial(modules.borrowed, captured, only_buffers=True)
        call, mutated = partial(_call_reference, truth, form, afresh), form.names_of(mutates, drawn)
        subject = Subject.of(Reference(form.library, call, _fault, working, mutated, theirs), drawn)
        redraw = partial(form.draw, (seed + 1) % SEEDS) if callable(inputs) else None
        checker, passed = Checker.of(subject, drawn, stress, redraw), list[Passed]()
        for case in _cases(checker, form, drawn, seed, arithmetic):
            try:
                operands = Operands.for_case(case, drawn)
                with afresh():
                    found = _answers(function, form, operands, case.inputs)
                passed.append(operands.judge(case, found, arithmetic, mine is not reference))
            except Wrong as fault:
                doubt = f". These weights were matched by a guess, or not at all: {guessed}"
                return Result(
                    False,
                    f"on {case.label}: {fault}{doubt * bool(guessed and not passed)}",
                    flags=(*sorted(checker.flags),),
                    cases=len(passed) + 1,
                    inputs=form.arguments(case.inputs),
                )
            del case, operands, found  # before the next is made
        flags = (*sorted(checker.flags | merged(passed).flags),)
        result = Result(True, "", passed[0].error, passed[0].limit, flags, len(passed))
        if timed:
            from gpuperf.in_process.timing import with_times

            return with_times(result, function, truth, form, checker.drawn(drawn, seed), arithmetic)
        return result


def assert_correct(
    mine: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Arguments | Callable[[], Arguments],
    **options: Any,
) -> Result:
    """As `check`, but raises AssertionError with the reason."""
    __tracebackhide__ = True  # pytest shows the caller's line
    if not (result := check(mine, reference, inputs, **options)).ok:
        raise AssertionError(result.reason)
    return result


def _validated(functions: dict[str, object], arithmetic: str | None, seed: object) -> str | None:
    for name, function in functions.items():
        if modules.is_module_class(function):
            raise UsageError(f"gpuperf.check: `{name}` is a class; give an instance of it")
        if not callable(function):
            raise UsageError(
                f"gpuperf.check: `{name}` is {type(function).__name__}; give the function or the "
                "nn.Module itself, and not what it returns"
            )
    if not (hasattr(seed, "__index__") and 0 <= seed.__index__() < SEEDS):
        raise UsageError(f"gpuperf.check: `seed` is {seed!r}; give a whole number in range(2**32)")
    try:
        known = [name for name in ARITHMETICS if name != "int"]
        return None if arithmetic is None else values.pick("arithmetic", arithmetic, known)
    except ValueError as error:
        raise UsageError(f"gpuperf.check: {error}") from None


def _fault(problem: str) -> OperationFault:
    return OperationFault(f"gpuperf.check: `reference` {problem}")


def _call_reference(
    reference: Callable[..., Any],
    form: Form,
    afresh: Callable[[], AbstractContextManager[None]],
    inputs: Inputs,
) -> object:
    try:
        with afresh():
            return reference(*form.arguments(inputs))
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise _fault(f"raised {type(error).__name__}: {error}") from error


def _cases(
    checker: Checker, form: Form, drawn: Inputs, seed: int, arithmetic: str | None
) -> Iterator[Case]:
    yield checker.drawn(drawn, seed)
    for family in (x for x in checker.families if checker.applies(x, arithmetic)):
        if (case := checker.derived(drawn, seed, family)).is_in_domain:
            yield case
        del case
    if not callable(form.source) or not is_small(drawn):
        return
    has_integers = any(is_array(drawn[x]) for x in drawn.keys() - checker.subject.movable)
    draws = _FURTHER_DRAWS_OF_INTEGERS if has_integers else _FURTHER_DRAWS
    for further in ((seed + n + 1) % SEEDS for n in range(draws)):
        yield checker.drawn(form.draw(further), further)


def _answers(
    function: Callable[..., Any], form: Form, operands: Operands, inputs: Inputs
) -> Outputs:
    """Raises Wrong."""
    out = operands.out_for(function, len(form.arguments(inputs)))
    operands.arm(inputs)
    form.library.synchronize()
    try:
        with np.errstate(all="ignore"):
            returned = function(*form.arguments(operands.arguments), **out)
        form.library.synchronize()
    except Exception as error:
        if is_out_of_memory(error):
            raise
        last = traceback.extract_tb(error.__traceback__)[-1]
        place = f" ({last.filename}, line {last.lineno})" * (last.filename != __file__)
        raise Wrong(f"it raised {type(error).__name__}: {error}{place}") from None
    operands.inspect(inputs)
    return operands.returned(returned, bool(out))
