"""The modules of a PyTorch operation at one point: the reference's, and a contender's like it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuperf.checking import modules, weights
from gpuperf.checking.arrays import FORMATS, is_fp8
from gpuperf.core.errors import CompileError
from gpuperf.core.points import Point
from gpuperf.operations.own.code import Code


@dataclass(frozen=True)
class Models:
    """Anything that is no module, nor a module's class, passes through as it is."""

    code: Code
    library: Any
    point: Point
    seed: int

    @cached_property
    def reference(self) -> Any:
        """Or the baseline, where a residual checks."""
        key = "reference" if self.code.operation.reference else "baseline"
        given = getattr(self.code.operation, key)
        with self.code.running(key):
            model = self._placed(given)
        if self.code.operation.stress:
            weights.vary_defaults(model)
        return model

    def contender(self, given: Any) -> Callable[..., Any]:
        mine = self._placed(given)
        weights.give(mine, self.reference)
        return mine  # type: ignore[no-any-return]

    def _placed(self, given: Any) -> Any:
        if modules.is_module_class(given):
            arguments = init(self.point) if (init := self.code.operation.init) else ()
            try:
                inspect.signature(given).bind(*arguments)
            except TypeError as error:
                raise CompileError(f"{given.__name__}{(*arguments,)}: {error}") from None
            # From one seed, so that even weights which it has rearranged are the reference's.
            with self.library.drawing(self.seed):
                given = given(*arguments)
        if not modules.is_module(given):
            return given
        dtype = self.point.dtype
        if dtype in FORMATS and not is_fp8(dtype) and dtype != "float32":
            given = given.to(self.library.dtype(dtype))
        return given.to(self.library.device)
