"""A point of a user's operation: its inputs, its checker and its cases."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpuperf.backends.buffers import pointer_to
from gpuperf.checking import modules, pieces
from gpuperf.checking.allowances import Working
from gpuperf.checking.arrays import Inputs, Library, count, dtype_of, is_array, native
from gpuperf.checking.calls import Operands, bound
from gpuperf.checking.case import Case
from gpuperf.checking.checker import SEEDS, Checker
from gpuperf.checking.derived import is_small
from gpuperf.checking.reference import Reference
from gpuperf.checking.subject import Subject
from gpuperf.core.contender import Contender
from gpuperf.core.device import Array, Device
from gpuperf.core.errors import Unsupported, unknown
from gpuperf.core.points import Point
from gpuperf.core.precision import DTYPES
from gpuperf.core.solver import FRESH, MAIN, Problem, Solver
from gpuperf.operations.own.code import Code
from gpuperf.operations.own.models import Models
from gpuperf.operations.own.residuals import ResidualCase, ResidualChecker
from gpuperf.operations.own.solver import OwnSolver

OwnCase = Case | ResidualCase


def _library_on(device: Device, arrays: str) -> Library:
    if arrays != "torch":
        return native(device.xp)
    import torch

    from gpuperf.checking.tensors import tensors_on

    if device.kind == "cuda" and not torch.cuda.is_available():
        raise Unsupported(f"PyTorch {torch.__version__} cannot use this GPU")
    return tensors_on(native(device.xp).setting)


class OwnProblem(Problem):
    """It is also what a contender's `prepare` gets."""

    def __init__(self, code: Code, device: Device, point: Point, seed: int) -> None:
        self.code, self.device, self.point, self._seed = code, device, point, seed
        self.library = library = _library_on(device, code.operation.arrays)
        self.executed = {code.folder / code.file.resolve().name: code.module}
        self.models = Models(code, library, point, seed)
        drawn = code.inputs(library, seed, point)
        # Compiled code and graphs hold these by value, so every case has the same.
        self._constants = {name: x for name, x in drawn.items() if not is_array(x)}
        self._shapes = {name: tuple(x.shape) for name, x in drawn.items() if is_array(x)}
        other = self._drawn(self._further_seed())
        is_same = not any(library.differ(drawn[name], other[name]) for name in self._shapes)
        del other
        reference = self._reference(drawn)
        self.checker: Checker | ResidualChecker
        if code.operation.reference:
            dtype_for = self._output_dtype if code.operation.arrays != "torch" else None
            subject = Subject.of(reference, drawn, dtype_for)
            redraw = partial(self._drawn, self._further_seed())
            self.checker = Checker.of(subject, drawn, code.operation.stress, redraw)
            layouts = [*zip(subject.shapes, subject.dtypes, strict=True)][: subject.returned]
        else:
            self.checker = ResidualChecker(code, reference, drawn)
            honest = self.checker.honest[: len(self.checker.honest) - len(reference.overwritten)]
            layouts = [(tuple(x.shape), dtype_of(x)) for x in honest]
        self.flags = self.checker.flags | {*["same-inputs"] * is_same}
        self.families = {family.name: family for family in self.checker.families}
        self.probes = (*self.families,)
        self.operands = Operands(library, drawn, layouts, reference.mutates, reference.overwritten)
        self._answer_shapes = [shape for shape, _ in layouts]
        views = [x.view for x in (*self.operands.outputs, *self.operands.inputs.values())]
        views += [*reference.weights, *(drawn[name] for name in reference.mutates)]
        self.traffic_bytes = float(sum(count(x) * x.itemsize for x in views))
        # Other workers share the card, so a large problem keeps nothing but its operands.
        self.is_large = sum(map(count, views)) > pieces.ELEMENTS
        self.name, self.is_refused = MAIN, False
        self._case: OwnCase | None = None
        self._kept = drawn if is_small(drawn) else None

    def _reference(self, drawn: Inputs) -> Reference:
        code, library, operation = self.code, self.library, self.code.operation
        key = "reference" if operation.reference else "baseline"
        function = modules.as_function(model := self.models.reference)
        first = self.first_arguments(function, drawn) if operation.reference else []
        for name in (name for name in operation.mutates if name not in self._shapes):
            raise code.fault(
                "inputs", f"lacks what `mutates` names: {unknown('array', name, self._shapes)}"
            )
        weights = [*modules.weights(model).values()]
        self._require_dtype([*(drawn[name] for name in self._shapes), *weights])

        def call(inputs: Inputs) -> object:
            with code.running(key):
                return bound(function, inputs, *first)()

        fault, working = partial(code.fault, key), Working(self.point.dtype)
        return Reference(library, call, fault, working, (*operation.mutates,), weights)

    def first_arguments(self, function: Callable[..., Any], inputs: Inputs) -> list[Any]:
        return self.code.first_arguments(function, self.library.xp, inputs)

    def _require_dtype(self, arrays: list[Array]) -> None:
        known = {name: DTYPES.get(point_dtype(name)) for name in map(dtype_of, arrays)}
        if self.point.arithmetic not in (one.arithmetic for one in known.values() if one):
            is_torch = self.code.operation.arrays == "torch"
            fix = ".to(getattr(torch, point.dtype))" if is_torch else ".astype(point.dtype)"
            raise self.code.fault(
                "inputs",
                f"made {' and '.join(known)} arrays at a {self.point.dtype} point; "
                f"convert them with {fix}",
            )

    def _output_dtype(self, made: Array) -> str:
        """Double precision stands for the point's own. Any other dtype was chosen on purpose."""
        known, dtype = DTYPES[self.point.dtype], dtype_of(made)
        if dtype == "complex128" and known.rounding > 2.0**-53:
            return "complex64"
        if dtype == "float64" and known.rounding > 2.0**-53:
            return "float32" if known.is_complex else self.library.dtype(self.point.dtype).name
        return dtype

    def _further_seed(self) -> int:
        return int(np.random.SeedSequence(self._seed).generate_state(1)[0])

    def _drawn(self, seed: int) -> Inputs:
        inputs = self.code.inputs(self.library, seed, self.point) | self._constants
        for name, shape in self._shapes.items():
            if getattr(inputs.get(name), "shape", None) != shape:
                raise self.code.fault("inputs", f"gave {name} another shape at the same point")
        return inputs

    def case(self, variation: int = 0) -> OwnCase:
        """The loaded one, or with a variation new inputs as drawn."""
        if variation:
            return self._checked(self.checker.drawn(self._drawn(seed := variation % SEEDS), seed))
        if not self._case:
            seed = self._further_seed() if self.name == FRESH else self._seed
            drawn = (self.name != FRESH and self._kept) or self._drawn(seed)
            if family := self.families.get(self.name):
                self._case = self.checker.derived(drawn, seed, family)
            else:
                self._case = self._checked(self.checker.drawn(drawn, seed))
        return self._case

    def _fits(self, case: OwnCase) -> bool:
        answers = case.baseline[: len(self._answer_shapes)] if isinstance(case, Case) else ()
        return all(x.shape == shape for x, shape in zip(answers, self._answer_shapes, strict=False))

    def _checked(self, case: OwnCase) -> OwnCase:
        if not self._fits(case):
            raise self.code.fault(
                "reference",
                "gives its answer a shape that depends on the values; use gpuperf.check",
            )
        return case

    def load(self, case: str) -> None:
        self.name, self._case, self.is_refused = case, None, False
        loaded = self.case()
        self.is_refused = bool(loaded.family) and not (loaded.is_in_domain and self._fits(loaded))
        self.note = f"(on {loaded.label})" * bool(loaded.family)
        del loaded
        if self.is_refused:
            self.rest()

    def rest(self) -> None:
        """Until this worker's next call."""
        if self.is_large:
            self._case = None
            self.library.release()

    def bind(self, contender: Contender, streams: int) -> Solver:
        self.is_given_out = False
        call = contender.prepare(self.device, self)
        return OwnSolver(self, contender, call, self.is_given_out or contender.form == "cuda")

    def apply(self, function: Callable[..., object]) -> partial[object]:
        function = modules.as_function(self.models.contender(function))
        out = self.operands.out_for(function, len(self.operands.arguments))
        self.is_given_out = bool(out)
        return bound(function, self.operands.arguments, **out)

    def named(self) -> dict[str, Any]:
        values = dict(self.point.sizes + self.point.axes) | self._constants
        numbers = {
            name: x
            for name, x in values.items()
            if isinstance(x, int | float | complex | np.number)
        }
        buffers = dict(zip(["out0"], self.operands.outputs, strict=False))
        buffers |= {x.name: x for x in self.operands.buffers}
        return numbers | {
            name: pointer_to(x.view, point_dtype(dtype_of(x.view))) for name, x in buffers.items()
        }


def point_dtype(dtype: str) -> str:
    """An array's, as a point names it."""
    return "float8_e4m3" if dtype == "float8_e4m3fn" else dtype
