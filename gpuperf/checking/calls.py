"""A contender's operands: guarded inputs and outputs, and what its call has made of them."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Protocol, Self

from gpuperf.checking.arrays import Inputs, Library, Outputs, dtype_of, is_array
from gpuperf.checking.buffers import Buffer
from gpuperf.checking.case import Case
from gpuperf.checking.floats import Passed
from gpuperf.checking.reference import flattened
from gpuperf.checking.wording import output_names
from gpuperf.core.device import Array
from gpuperf.core.errors import Wrong

Layout = tuple[tuple[int, ...], str]  # a shape and a dtype


class Judge(Protocol):
    def judge(self, found: Outputs, arithmetic: str | None) -> Passed: ...


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    with suppress(TypeError, ValueError):  # A built-in function may not tell.
        return dict(inspect.signature(function).parameters)
    return {}


def bound(function: Callable[..., Any], inputs: Inputs, *first: Any, **more: Any) -> partial[Any]:
    """By name if its parameters have the inputs' names, and else in their order."""
    with suppress(TypeError, ValueError):
        inspect.signature(function).bind(*first, **inputs, **more)
        return partial(function, *first, **inputs, **more)
    return partial(function, *first, *inputs.values(), **more)


class Operands:
    """`returned` are the layouts of what a call returns, and `overwritten` the inputs in `mutates`
    whose final values the reference gives too."""

    def __init__(
        self,
        library: Library,
        drawn: Inputs,
        returned: Sequence[Layout],
        mutates: Sequence[str] = (),
        overwritten: Sequence[str] = (),
    ) -> None:
        self._library, self._layouts = library, returned
        self.mutates, self._overwritten = mutates, overwritten
        arrays = {name: x for name, x in drawn.items() if is_array(x)}
        self.inputs = {name: Buffer.for_input(library, name, x) for name, x in arrays.items()}
        views = {name: library.like_input(self.inputs[name].view, x) for name, x in arrays.items()}
        self.arguments = drawn | views
        self._with_gaps: dict[str, Array] = {}

    @classmethod
    def for_case(cls, case: Case, drawn: Inputs) -> Self:
        """A derived case has the layouts of the `drawn` inputs."""
        subject, reference = case.subject, case.subject.reference
        layouts = [(tuple(x.shape), dtype_of(x)) for x in case.baseline[: subject.returned]]
        like = drawn if case.family else case.inputs
        return cls(subject.library, like, layouts, reference.mutates, reference.overwritten)

    @cached_property
    def outputs(self) -> list[Buffer]:
        views = [buffer.view for buffer in self.inputs.values()]
        return [
            Buffer.for_output(self._library, name, *layout, views)
            for name, layout in zip(output_names(len(self._layouts)), self._layouts, strict=True)
        ]

    @property
    def buffers(self) -> list[Buffer]:
        return [*vars(self).get("outputs", ()), *self.inputs.values()]

    @property
    def written(self) -> Outputs:
        return tuple(buffer.view for buffer in self.outputs)

    def out_for(self, function: Callable[..., Any], inputs: int) -> dict[str, Any]:
        """The keyword for a function that has the parameter `out` beside so many for inputs."""
        names = [x.name for x in parameters_of(function).values()]
        if "out" not in names[inputs:] or "out" in self.arguments or not self._layouts:
            return {}
        return {"out": self.written if len(self.outputs) > 1 else self.written[0]}

    def fill(self, inputs: Inputs, only: Iterable[str] | None = None) -> None:
        for name in self.inputs if only is None else only:
            self._library.assign(self.inputs[name].view, inputs[name])

    def arm(self, inputs: Inputs) -> None:
        self.fill(inputs)
        for buffer in vars(self).get("outputs", ()):
            buffer.poison()
        for argument in self.arguments.values():
            if getattr(argument, "grad", None) is not None:
                argument.grad = None
        gapped = (x for x in self.inputs.values() if x.has_gaps and x.name not in self.mutates)
        self._with_gaps = {x.name: self._library.copy(x.memory) for x in gapped}

    def inspect(self, inputs: Inputs) -> None:
        """After a call. Raises Wrong."""
        library = self._library
        for buffer in self.buffers:
            buffer.check_guards()
        for name, buffer in ((x, y) for x, y in self.inputs.items() if x not in self.mutates):
            if name in self._with_gaps:
                is_changed = library.differ(buffer.memory, self._with_gaps[name])
            else:
                is_changed = library.differ(buffer.view, inputs[name])
            if is_changed:
                raise Wrong(f"it modified its input {name}. If that is meant, name it in `mutates`")

    def returned(self, returned: object, has_out: bool) -> Outputs:
        """What stands for the reference's returned values. Raises Wrong."""
        found, layouts = flattened(returned), self._layouts
        if not layouts:
            return ()  # An in-place function may return what it likes.
        if has_out:
            return self.written
        if not found:
            by_place = {place: self.inputs[x].view for x, place in self._standing_for.items()}
            found = tuple(by_place[x] for x in sorted(by_place))
        if len(found) != len(layouts):
            raise Wrong(f"it returned {len(found)} value(s), and the operation has {len(layouts)}")
        found = tuple(self._library.asarray(x) if _is_number(x) else x for x in found)
        for name, x, (shape, dtype) in zip(output_names(len(found)), found, layouts, strict=True):
            if not self._library.owns(x):
                kind = f"{type(x).__module__}.{type(x).__name__}".removeprefix("builtins.")
                kind += f" on {x.device}" if kind == "torch.Tensor" else ""
                raise Wrong(f"it returned {kind} as {name}; return a {self._library.array_name}")
            if tuple(x.shape) != shape:
                raise Wrong(f"it returned {name} with shape {tuple(x.shape)}; it must be {shape}")
            if dtype_of(x) != dtype:
                raise Wrong(f"it returned {name} as {dtype_of(x)}; its dtype must be {dtype}")
        return tuple(self._library.detached(self._library.asarray(x)) for x in found)

    @cached_property
    def _standing_for(self) -> dict[str, int]:
        """Where the reference returns what the contract writes in place: each input's output."""
        found: dict[str, int] = {}
        for name in (name for name in self.mutates if name not in self._overwritten):
            view = self.inputs[name].view
            alike = (at for at, x in enumerate(self._layouts) if x == (view.shape, dtype_of(view)))
            if (place := next((at for at in alike if at not in found.values()), None)) is not None:
                found[name] = place
        return found

    @property
    def stands_for_all(self) -> bool:
        return len(self._standing_for) == len(self._layouts)

    def answers(self, returned: Outputs) -> Outputs:
        return (*returned, *(self.inputs[name].view for name in self._overwritten))

    def judge(self, case: Judge, found: Outputs, arithmetic: str | None, in_place: bool) -> Passed:
        """Raises Wrong. With `in_place`, the inputs that stand for outputs must hold those too."""
        passed = case.judge(self.answers(found), arithmetic)
        for name, place in self._standing_for.items() if in_place else ():
            if self._library.differ(found[place], view := self.inputs[name].view):
                try:
                    case.judge(
                        self.answers((*found[:place], view, *found[place + 1 :])), arithmetic
                    )
                except Wrong as fault:
                    raise fault.preceded_by(
                        f"what it leaves in {name} is not its answer: "
                    ) from None
        return passed


def _is_number(x: object) -> bool:
    return type(x) in (bool, int, float, complex)
