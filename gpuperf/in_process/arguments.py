"""The caller's arguments as named inputs, and back."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuperf.checking.arrays import Inputs, Library, count, is_array, library_of, native
from gpuperf.checking.calls import parameters_of
from gpuperf.core.errors import UsageError, unknown
from gpuperf.in_process.result import Arguments


@dataclass(frozen=True)
class _Elsewhere:
    """An array of another device or library, such as lengths on the host. It is passed as it is."""

    array: Any


def _refusal(problem: str) -> UsageError:
    return UsageError(f"gpuperf.check: {problem}")


def _items(x: Any) -> list[tuple[Any, Any]]:
    """Of a list, tuple or dict that has an array at any depth. Nothing of anything else."""
    items = [*x.items()] if type(x) is dict else [*enumerate(x)] if type(x) in (list, tuple) else []
    return items if any(is_array(one) or _items(one) for _, one in items) else []


def _leaves(name: str, x: Any) -> Iterator[tuple[str, Any]]:
    if not (items := _items(x)):
        yield name, x
    for key, one in items:
        yield from _leaves(f"{name}[{key!r}]", one)


def _rebuilt(name: str, x: Any, leaf: Callable[[str], Any]) -> Any:
    if not (items := _items(x)):
        return leaf(name)
    found = {key: _rebuilt(f"{name}[{key!r}]", one, leaf) for key, one in items}
    return found if type(x) is dict else type(x)(found.values())


class Form:
    """Inputs are named for the reference's parameters, and a list's arrays `name[0]` and so on."""

    library: Library

    def __init__(
        self, source: Arguments | Callable[[], Arguments], reference: Callable[..., Any]
    ) -> None:
        self.source = source
        parameters = parameters_of(reference).values()
        self._names = [x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD]
        self._layout: Inputs = {}  # the arguments, with an empty array for each leaf

    def draw(self, seed: int) -> Inputs:
        given = _drawn(self.source, seed) if callable(self.source) else self.source
        if not isinstance(given, tuple | list):
            verb = "returned" if callable(self.source) else "is"
            raise _refusal(
                f"`inputs` {verb} {type(given).__name__}; give a tuple of arguments, such as (x,), "
                "or a function that returns one"
            )
        names = [*self._names, *(f"argument {n}" for n in range(len(self._names), len(given)))]
        named = dict(zip(names, given, strict=False))
        self._layout = {name: _rebuilt(name, x, lambda _: np.empty(0)) for name, x in named.items()}
        inputs = dict(leaf for name, x in named.items() for leaf in _leaves(name, x))
        if not (arrays := [x for x in inputs.values() if is_array(x)]):
            raise _refusal("`inputs` has no array of NumPy, CuPy or PyTorch")
        self.library = library = library_of(max(arrays, key=count))
        if not any(map(library.owns, arrays)):
            raise _refusal("`inputs` has no plain, dense tensor")
        for name, x in inputs.items():
            if is_array(x) and (problem := library.owns(x) and library.objection_to(x)):
                raise _refusal(f"the input {name} {problem}")
        return {
            name: _Elsewhere(x) if is_array(x) and not library.owns(x) else x
            for name, x in inputs.items()
        }

    def arguments(self, inputs: Inputs) -> Arguments:
        plain = {name: x.array if isinstance(x, _Elsewhere) else x for name, x in inputs.items()}
        return tuple(_rebuilt(name, x, plain.__getitem__) for name, x in self._layout.items())

    def names_of(self, mutates: str | int | Sequence[str | int], inputs: Inputs) -> list[str]:
        """From names or positions."""
        known, found = [*self._layout], []
        for one in mutates if isinstance(mutates, tuple | list) else [mutates]:
            name = known[one] if isinstance(one, int) and 0 <= one < len(known) else one
            if name not in known:
                raise _refusal(f"mutates: {unknown('input', one, known)}, or a position from 0")
            own = [x for x in inputs if x.partition("[")[0] == name and is_array(inputs[x])]
            if not own:
                raise _refusal(f"mutates: {name} is no array")
            found += own
        return [*dict.fromkeys(found)]


def _drawn(source: Callable[[], Arguments], seed: int) -> Arguments:
    """With every global generator seeded, and afterwards as it was."""
    if required := [
        x for x in parameters_of(source).values() if x.default is x.empty and x.kind < 2
    ]:
        raise _refusal(f"`inputs` takes {required[0].name}; give a function of no arguments")
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    was_open = torch and torch.cuda.is_initialized()
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        stack.enter_context(native(cupy if cupy and cupy.is_available() else np).seeded(seed))
        if torch:
            from gpuperf.checking.tensors import seeded_generators

            stack.enter_context(seeded_generators(seed))
        given = source()
    if not torch or was_open or not torch.cuda.is_initialized():
        return given
    # It has opened the card, whose generators did not exist before.
    del given
    for generator in torch.cuda.default_generators:
        generator.set_offset(0)
    return _drawn(source, seed)
