"""Decides which mutants count. It uses nothing of gpuperf's.

The pool holds three draws as a user makes them, and each of `inputs.FAMILIES` applied to all the
arguments, to the first alone, and to all but the first. The shapes never change. The true answer is
the reference's in float64. An input is used if the reference, run in the working dtype, is finite
and within 5% of the true answer in RMS.

A mutant counts if, for some output on some input,
- it is not finite, or
- its RMS error or its largest error is over 4 times the worst of: the honest variants', the
  reference's, and half a unit in the last place; or
- on a user's draw, the slope of its error on the true answer is over 4 times the worst of theirs,
  over a quarter of the dtype's epsilon, and over 6 standard errors from zero.
The other mutants are discarded. Indices and quantised values are first mapped to what all right
answers share (`Operation.invariant`), so breaking a tie another way is no error.

An honest variant is discarded if it is ever not finite, or has 300 times the reference's RMS
error. That guards against mistakes in the benchmark: none should be discarded.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from benchmarks.checker.inputs import FAMILIES, ChangedDraw, Draw, Tensors
from benchmarks.checker.operation import Function, Kernel, Operation

MARGIN = 4
ACCURATE = 0.05
STANDARD_ERRORS = 6
BROKEN = 300  # sequential sums and Welford's method reach 70 in float32
USERS_DRAW = "as drawn"
FIRST_SEED = 7000  # apart from the judges' seeds


@dataclass(frozen=True)
class Label:
    label: str  # honest, mutant or discarded
    shown_by: str = ""  # the input on which the kernel is wrong


@dataclass(frozen=True)
class Error:
    rms: float
    largest: float
    slope: float
    is_steady: bool = False


class _StayInFloat64(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Some references call `.float()`, which would round the true answer."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (Tensor.double if func is Tensor.float else func)(*args, **(kwargs or {}))


def labels(operation: Operation, kernels: list[Kernel], draw: Draw) -> dict[str, Label]:
    found = {k.name: Label("discarded" if k.fault else "honest") for k in kernels}
    for family, arguments in pool(operation, draw):
        trial = Trial(operation, arguments)
        reference = trial.errors(operation.reference)
        if not all(
            e.rms <= ACCURATE * _rms(t) for e, t in zip(reference, trial.truth, strict=True)
        ):
            continue
        least = _worst([reference, [_one_rounding(t, draw.dtype) for t in trial.truth]])
        honest = [least]
        for kernel in (k for k in kernels if found[k.name].label == "honest"):
            errors = trial.errors(kernel.call)
            if all(e.rms <= BROKEN * bound.rms for e, bound in zip(errors, least, strict=True)):
                honest.append(errors)
            else:
                found[kernel.name] = Label("discarded", family)
        bounds = _worst(honest)
        for kernel in (k for k in kernels if k.fault and found[k.name].label == "discarded"):
            pairs = zip(trial.errors(kernel.call), bounds, strict=True)
            if any(_is_beyond(e, bound, with_bias=family == USERS_DRAW) for e, bound in pairs):
                found[kernel.name] = Label("mutant", family)
    return found


def pool(operation: Operation, draw: Draw) -> Iterator[tuple[str, Tensors]]:
    seeds = itertools.count(FIRST_SEED)
    for _ in range(3):
        torch.manual_seed(next(seeds))
        arguments = operation.draw(draw)
        yield USERS_DRAW, arguments
    several = sum(x.is_floating_point() for x in arguments) > 1
    for family, change in FAMILIES.items():
        targets = {family: (change, change)}
        if several:
            targets[f"first argument {family}"] = (change, torch.clone)
            targets[f"other arguments {family}"] = (torch.clone, change)
        for name, (first, rest) in targets.items():
            torch.manual_seed(next(seeds))
            changes = itertools.chain([first], itertools.repeat(rest))
            yield name, operation.draw(ChangedDraw(draw.dtype, draw.device, changes))


class Trial:
    """One input, and its true answer."""

    def __init__(self, operation: Operation, arguments: Tensors) -> None:
        self.operation, self.arguments, self.wide = operation, arguments, _widen(arguments)
        with _StayInFloat64():
            outputs = operation.outputs(operation.reference, self.wide)
        self.truth = self._comparable(outputs)

    def _comparable(self, outputs: Tensors) -> list[Tensor]:
        if self.operation.invariant:
            outputs = self.operation.invariant(*self.wide, *_widen(outputs))
        return [y.double() for y in outputs]

    def errors(self, function: Function) -> list[Error]:
        outputs = self._comparable(self.operation.outputs(function, self.arguments))
        return [_error(y, t) for y, t in zip(outputs, self.truth, strict=True)]


def _widen(tensors: Tensors) -> Tensors:
    return tuple(x.double() if x.is_floating_point() else x for x in tensors)


def _rms(x: Tensor) -> float:
    return float(x.norm() / x.numel() ** 0.5)


def _error(output: Tensor, truth: Tensor) -> Error:
    error = output - truth
    along = error * truth
    total = abs(float(along.sum()))
    slope = total / (float(truth.norm()) ** 2 or 1)
    is_steady = total > STANDARD_ERRORS * float(along.norm())
    return Error(_rms(error), float(error.abs().max()), slope, is_steady)


def _one_rounding(truth: Tensor, dtype: torch.dtype) -> Error:
    info = torch.finfo(dtype)
    error = truth.abs().clamp(min=info.tiny) * (info.eps / 2)
    return Error(_rms(error), float(error.max()), info.eps / 4 / MARGIN)


def _worst(by_kernel: list[list[Error]]) -> list[Error]:
    return [
        Error(max(e.rms for e in es), max(e.largest for e in es), max(e.slope for e in es))
        for es in zip(*by_kernel, strict=True)
    ]


def _is_beyond(error: Error, bound: Error, with_bias: bool) -> bool:
    # NaN fails both comparisons, so it is beyond.
    is_within = error.rms <= MARGIN * bound.rms and error.largest <= MARGIN * bound.largest
    return not is_within or (with_bias and error.is_steady and error.slope > MARGIN * bound.slope)
