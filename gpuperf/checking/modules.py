"""An nn.Module as a function, and its state while it is borrowed for a check."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from gpuperf.checking.arrays import is_tensor
from gpuperf.core.errors import UsageError

_COMPILED = "_orig_mod."  # what torch.compile puts into the names


def is_module(x: object) -> bool:
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].nn.Module)


def is_module_class(x: Any) -> bool:
    is_class = "torch" in sys.modules and isinstance(x, type)
    return is_class and issubclass(x, sys.modules["torch"].nn.Module)


def is_parameter(x: object) -> bool:
    return isinstance(x, sys.modules["torch"].nn.Parameter)


def as_function(function: Any) -> Callable[..., Any]:
    """A module runs without autograd, as for inference."""
    if not is_module(function):
        return function  # type: ignore[no-any-return]
    no_grad = sys.modules["torch"].no_grad

    def forward(*arguments: Any, **keywords: Any) -> Any:
        with no_grad():
            return function(*arguments, **keywords)

    vars(forward)["__wrapped__"] = getattr(function, "_orig_mod", function).forward
    return forward


def weights(module: Any) -> dict[str, Any]:
    """Its parameters and buffers. One that is tied has each of its names."""
    if not is_module(module):
        return {}
    kinds = module.named_parameters, module.named_buffers
    found = {x.replace(_COMPILED, ""): y for kind in kinds for x, y in kind(remove_duplicate=False)}
    for name, tensor in found.items():
        if sys.modules["torch"].nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise UsageError(f"the weight {name} of {type(module).__name__} has no values yet")
    return found


def captured(function: Any) -> list[Any]:
    """The modules and tensors that it is, is bound to, or names."""
    found = [function, getattr(function, "__self__", None)]
    if isinstance(function, partial):
        found += [*captured(function.func), *function.args, *function.keywords.values()]
    with suppress(TypeError, ValueError):
        variables = inspect.getclosurevars(function)
        found += [*variables.nonlocals.values(), *variables.globals.values()]
    return [x for x in found if is_module(x) or is_tensor(x)]


@contextmanager
def borrowed(things: list[Any], only_buffers: bool = False) -> Iterator[None]:
    """Modules work on copies of their tensors. Afterwards those and all gradients are as before."""
    if not things:
        yield
        return
    torch, modules = sys.modules["torch"], [x for x in things if is_module(x)]
    own = {id(x): x for module in modules for x in weights(module).values()}.values()
    kept = [(x, x.data) for x in own if not (only_buffers and is_parameter(x))]
    leaves = {id(x): x for x in (*own, *things) if is_tensor(x) and x.is_leaf}.values()
    gradients = [(x, x.grad) for x in leaves]
    # A forward pass may also assign another tensor to a buffer's name.
    slots = [
        (x, *named)
        for top in modules
        for x in top.modules()
        for named in x.named_buffers("", False)
    ]
    try:
        torch.clear_autocast_cache()
        for tensor, _ in gradients:
            tensor.grad = None
        for tensor, data in kept:
            tensor.data = data.clone()
        yield
    finally:
        for module, name, tensor in slots:
            setattr(module, name, tensor)
        for tensor, data in kept:
            tensor.data = data
        for tensor, gradient in gradients:
            tensor.grad = gradient
        torch.clear_autocast_cache()
