"""An nn.Module as a function, and a contender's module with the reference's weights."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from gpuperf.core.errors import UsageError

_COMPILED = "_orig_mod."  # what torch.compile puts into the names


def is_module(x: object) -> bool:
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].nn.Module)


def is_module_class(x: object) -> bool:
    is_class = "torch" in sys.modules and isinstance(x, type)
    return is_class and issubclass(x, sys.modules["torch"].nn.Module)  # type: ignore[arg-type]


def as_function(function: Any) -> Callable[..., Any]:
    """A module runs without autograd, as for inference."""
    if not is_module(function):
        return function  # type: ignore[no-any-return]
    no_grad = sys.modules["torch"].no_grad

    def forward(*arguments: Any, **keywords: Any) -> Any:
        with no_grad():
            return function(*arguments, **keywords)

    forward.__wrapped__ = getattr(function, "_orig_mod", function).forward  # type: ignore[attr-defined]
    return forward


def weights(module: Any) -> dict[str, Any]:
    """Its parameters and buffers."""
    if not is_module(module):
        return {}
    named = (*module.named_parameters(), *module.named_buffers())
    return {name.replace(_COMPILED, ""): tensor for name, tensor in named}


def _pairs(mine: Any, reference: Any) -> list[tuple[Any, Any]]:
    """By name, and then the rest in their order, each with the next one of its shape."""
    own, theirs = weights(mine), weights(reference)
    same = [name for name in own if name in theirs and own[name].shape == theirs[name].shape]
    pairs = [(own.pop(name), theirs.pop(name)) for name in same]
    for name, tensor in list(own.items()):
        fitting = [x for x in theirs if _are_alike(theirs[x], tensor)]
        # `conv.bias` is likelier to have become `bias` than `weight`.
        last = name.rpartition(".")[2].rpartition("_")[2]
        if found := [x for x in fitting if x.endswith(last)] or fitting:
            pairs.append((own.pop(name), theirs.pop(found[0])))
    return pairs


def _are_alike(left: Any, right: Any) -> bool:
    return bool(left.shape == right.shape and type(left) is type(right))


def unmatched(mine: Any, reference: Any) -> list[str]:
    """The contender's parameters for which the reference has none."""
    matched = {id(own) for own, _ in _pairs(mine, reference)}
    named = mine.named_parameters() if is_module(mine) and is_module(reference) else ()
    return [name for name, tensor in named if id(tensor) not in matched]


def give_weights(mine: Any, reference: Any) -> None:
    for own, theirs in _pairs(mine, reference):
        own.data = own.data.clone().copy_(theirs.detach())


@contextmanager
def borrowed(*modules: Any) -> Iterator[None]:
    """Their tensors may be replaced and their buffers written. Afterwards all are as they were."""
    tensors = {id(x): x for module in modules for x in weights(module).values()}
    if any(x.is_meta for x in tensors.values()):
        raise UsageError("a module has weights on the meta device, which have no values")
    kept = [(x, x.data, x.grad) for x in tensors.values()]
    try:
        for tensor, data, _ in kept:
            tensor.grad = None
            if not isinstance(tensor, sys.modules["torch"].nn.Parameter):
                tensor.data = data.clone()
        yield
    finally:
        for tensor, data, grad in kept:
            tensor.data, tensor.grad = data, grad
