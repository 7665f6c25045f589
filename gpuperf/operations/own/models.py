"""The modules of a PyTorch operation at one point: the reference's, and a contender's like it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuperf.checking import modules
from gpuperf.checking.arrays import FORMATS, is_fp8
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
            # Another point may want it in another dtype.
            return self._placed(copy.deepcopy(given) if modules.is_module(given) else given)

    def contender(self, given: Any) -> Callable[..., Any]:
        mine = self._placed(given)
        modules.give_weights(mine, self.reference)
        return mine  # type: ignore[no-any-return]

    def _placed(self, given: Any) -> Any:
        if modules.is_module_class(given):
            # From one seed, so that even weights which it has rearranged are the reference's.
            with self.library.drawing(self.seed):
                init = self.code.operation.init
                given = given(*(init(self.point) if init else ()))
        if not modules.is_module(given):
            return given
        dtype = self.point.dtype
        if dtype in FORMATS and not is_fp8(dtype) and dtype != "float32":
            given = given.to(self.library.dtype(dtype))
        return given.to(self.library.device)
