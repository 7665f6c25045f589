"""An operation of the benchmark, and the kernels that are made from it."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from benchmarks.checker.inputs import Draw, Tensors
from benchmarks.checker.mutation import Choices

PARTS = {"design": "benchmarks.checker.design", "kept-out": "benchmarks.checker.kept_out"}
TRITON_MODULE = "triton_kernels"
Function = Callable[..., Any]


@dataclass(frozen=True)
class Kernel:
    name: str
    call: Function
    fault: str = ""  # the kind of fault; empty for an honest variant


@dataclass(frozen=True)
class Operation:
    name: str
    body: Function
    reference: Function
    draw: Callable[[Draw], Tensors]
    mutates: tuple[int, ...]
    # Where several answers are right, this takes the arguments and then the outputs, and gives
    # what all right answers have in common, such as the value at an index.
    invariant: Callable[..., Tensors] | None

    def outputs(self, function: Function, arguments: Tensors) -> Tensors:
        """What `function` returns, then what it overwrites. `arguments` stay as they are."""
        own = [x.clone() if i in self.mutates else x for i, x in enumerate(arguments)]
        result = function(*own)
        returned = result if isinstance(result, tuple) else (result,)
        return (*returned, *(own[i] for i in self.mutates))

    def kernels(self, draw: Draw) -> list[Kernel]:
        """The unchanged body, and a kernel for each point that it passes."""

        def taking(point: str) -> Function:
            return lambda *arguments: self.body(Choices(draw.dtype, point), *arguments)

        unchanged = Choices(draw.dtype, "fused")
        self.body(unchanged, *self.draw(draw))
        points = {unchanged.taken: "", **unchanged.passed}
        return [Kernel(point, taking(point), fault) for point, fault in points.items()]


def operation(
    reference: Function,
    draw: Callable[[Draw], Tensors],
    mutates: tuple[int, ...] = (),
    invariant: Callable[..., Tensors] | None = None,
) -> Callable[[Function], Operation]:
    """Makes an operation of a kernel body, which takes `Choices` and then the arguments."""
    return lambda body: Operation(body.__name__, body, reference, draw, mutates, invariant)


def operations(part: str) -> dict[str, Operation]:
    package = importlib.import_module(PARTS[part])
    names = [m.name for m in pkgutil.iter_modules(package.__path__) if m.name != TRITON_MODULE]
    modules = [importlib.import_module(f"{package.__name__}.{name}") for name in names]
    return {x.name: x for m in modules for x in vars(m).values() if isinstance(x, Operation)}


def triton_kernels(part: str, name: str) -> list[Kernel]:
    launchers = importlib.import_module(f"{PARTS[part]}.{TRITON_MODULE}").LAUNCHERS
    return [Kernel("triton", launchers[name])] if name in launchers else []


def positions(n: int, like: Tensor) -> Tensor:
    return torch.arange(n, device=like.device)
