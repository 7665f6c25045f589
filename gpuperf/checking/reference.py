"""A user's reference, run in double precision and in its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuperf.backends.buffers import plain
from gpuperf.checking.allowances import Working
from gpuperf.checking.arrays import Inputs, Library, Outputs, dtype_of, is_array, is_floating
from gpuperf.core.device import Array
from gpuperf.core.errors import OperationFault


def flattened(returned: object) -> tuple[Any, ...]:
    """The values in nested tuples, lists and dicts, without None."""
    if type(returned) is not dict and isinstance(returned, Mapping):
        returned = dict(returned)
    returned = plain([*returned.values()] if type(returned) is dict else returned)
    if isinstance(returned, tuple):
        return tuple(x for one in returned for x in flattened(one))
    return () if returned is None else (returned,)


@dataclass
class Reference:
    """Its answers are what it returns, and then the inputs in `overwritten`."""

    library: Library
    # Raises OperationFault or MemoryError, and nothing else.
    call: Callable[[Inputs], object]
    fault: Callable[[str], OperationFault]  # from what it does wrong
    working: Working
    mutates: Sequence[str] = ()
    weights: Sequence[Array] = ()
    # Those that it has been seen to write. Until its first call, it might write any.
    written: set[str] | None = field(default=None, init=False)
    overwritten: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        # A contender that allows TF32 for itself must not loosen its own yardstick.
        self._settings = self.library.settings()

    def in_double(self, inputs: Inputs, jitter: Callable[[Array], Array] | None = None) -> Outputs:
        library = self.library
        wide = {
            name: x if self._is_ready(name, x) else library.double(x) for name, x in inputs.items()
        }
        with library.in_double(jitter) as widened:
            return tuple(map(widened, self._answers(wide, inputs)))

    def _is_ready(self, name: str, x: Any) -> bool:
        """Whether it needs no copy."""
        is_double = not is_floating(x) or dtype_of(x) in ("float64", "complex128")
        return is_double and self.written is not None and name not in self.written

    def in_own_dtypes(self, inputs: Inputs) -> Outputs:
        names = inputs if self.written is None else self.written
        copies = {x: self.library.copy(inputs[x]) for x in names if is_array(inputs[x])}
        return self._answers(inputs | copies, inputs)

    def as_baseline(self, inputs: Inputs) -> Outputs:
        """As accurate as it is timed: with its sums in FP32 at least."""
        library = self.library
        if not library.sums_in_fp32:
            inputs = {name: library.at_least_single(x) for name, x in inputs.items()}
        return self.in_own_dtypes(inputs)

    def _answers(self, given: Inputs, originals: Inputs) -> Outputs:
        library = self.library
        given = {
            name: library.like_input(x, originals[name]) if is_array(x) else x
            for name, x in given.items()
        }
        with np.errstate(all="ignore"), self._settings():
            returned = flattened(self.call(given))
        if self.written is None:
            self.written = {*self.mutates} | (written := self._written(given, originals))
            self.overwritten = [name for name in self.mutates if name in written]
        for one in returned:
            if not (isinstance(one, int | float | complex | np.generic) or is_array(one)):
                raise self.fault(f"returned {one!r:.40}; return an array, or a tuple of them")
        if not (answers := (*returned, *(given[name] for name in self.overwritten))):
            hint = "return an array, or name the inputs that it overwrites in `mutates`"
            raise self.fault(f"returned None; {hint}")
        return tuple(library.detached(library.asarray(x)) for x in answers)

    def _written(self, given: Inputs, originals: Inputs) -> set[str]:
        library, arrays = self.library, {name for name, x in given.items() if is_array(x)}
        return {
            name
            for name in arrays
            if library.differ(given[name], self._as(originals[name], dtype_of(given[name])))
        }

    def _as(self, x: Array, dtype: str) -> Array:
        return x if dtype_of(x) == dtype else self.library.cast(x, dtype)
