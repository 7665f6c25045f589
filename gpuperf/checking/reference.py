"""A user's reference, run in double precision and in its own."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuperf.backends.buffers import plain
from gpuperf.checking.allowances import Working
from gpuperf.checking.arrays import (
    FORMATS,
    SINGLE,
    Inputs,
    Library,
    Outputs,
    count,
    dtype_of,
    is_array,
    is_floating,
)
from gpuperf.core.device import Array
from gpuperf.core.errors import OperationFault

_FACTORS = (256, -256)
_CHEAP_TO_COPY = 1 << 26  # elements
_NARROWER_THAN_DOUBLE = [name for name, one in FORMATS.items() if one.rounding >= SINGLE]


def flattened(returned: object) -> tuple[Any, ...]:
    """The values in nested tuples, lists and dicts by key, without None."""
    if isinstance(returned, Mapping):
        returned = [returned[key] for key in sorted(returned, key=str)]
    returned = plain(returned)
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
    # The inputs that it may write. Of a large problem, only those that it has been seen to.
    written: set[str] | None = field(default=None, init=False)
    overwritten: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        # A contender that allows TF32 for itself must not loosen its own yardstick.
        self._settings = self.library.settings()

    def learn(self, drawn: Inputs, in_double: bool) -> None:
        """Which inputs it writes. Of those in `mutates`, some may be written only when large."""
        library, seen = self.library, set[str]()
        for factor in (1, *_FACTORS) if self.mutates else (1,):
            scaled = {name: self._scaled(x, factor) for name, x in drawn.items() if is_array(x)}
            if in_double:
                scaled = {name: library.double(x) for name, x in scaled.items()}
            given = {x: library.like_input(library.copy(y), drawn[x]) for x, y in scaled.items()}
            with suppress(*[OperationFault] * (factor != 1)), library.outside_its_domain():
                if not self._returned(drawn | given):
                    seen |= {*self.mutates}
            seen |= {name for name, x in given.items() if library.was_written(x, scaled[name])}
            if seen >= {*self.mutates}:
                break
        self.overwritten = [name for name in self.mutates if name in seen]
        self.written = None if sum(map(count, scaled.values())) <= _CHEAP_TO_COPY else seen

    def _scaled(self, x: Array, factor: float) -> Array:
        if factor == 1 or not is_floating(x):
            return x
        with np.errstate(all="ignore"):
            return self.library.cast(self.library.at_least_single(x) * factor, dtype_of(x))

    def in_double(self, inputs: Inputs, jitter: Callable[[Array], Array] | None = None) -> Outputs:
        library, wide = self.library, self._protected(inputs, but_not=_NARROWER_THAN_DOUBLE)
        for name, x in inputs.items():
            if is_array(x) and dtype_of(x) in _NARROWER_THAN_DOUBLE:
                wide[name] = library.double(x)
        wide = self._like(wide, inputs)  # Here, since inside even a look at a tensor widens it.
        with library.in_double(jitter, self.working.rounding >= SINGLE) as widened:
            return tuple(map(widened, self._answers(wide)))

    def in_own_dtypes(self, inputs: Inputs) -> Outputs:
        return self._answers(self._like(self._protected(inputs), inputs))

    def _protected(self, inputs: Inputs, but_not: Collection[str] = ()) -> Inputs:
        """With copies of those that it may write."""
        names = inputs if self.written is None else self.written
        arrays = (x for x in names if is_array(inputs[x]) and dtype_of(inputs[x]) not in but_not)
        return inputs | {name: self.library.copy(inputs[name]) for name in arrays}

    def as_baseline(self, inputs: Inputs) -> Outputs:
        """As accurate as it is timed: with its sums in FP32 at least."""
        library = self.library
        if not library.sums_in_fp32:
            inputs = {name: library.at_least_single(x) for name, x in inputs.items()}
        return self.in_own_dtypes(inputs)

    def _like(self, given: Inputs, originals: Inputs) -> Inputs:
        like = self.library.like_input
        return {name: like(x, originals[name]) if is_array(x) else x for name, x in given.items()}

    def _answers(self, given: Inputs) -> Outputs:
        if not (answers := (*self._returned(given), *(given[x] for x in self.overwritten))):
            hint = "return an array, or name the inputs that it overwrites in `mutates`"
            raise self.fault(f"returned None; {hint}")
        return tuple(map(self.library.detached, answers))

    def _returned(self, given: Inputs) -> Outputs:
        with np.errstate(all="ignore"), self._settings():
            returned = flattened(self.call(given))
        for one in returned:
            if not (isinstance(one, int | float | complex | np.generic) or is_array(one)):
                raise self.fault(f"returned {one!r:.40}; return an array, or a tuple of them")
        arrays = tuple(map(self.library.asarray, returned))
        for problem in filter(None, map(self.library.objection_to, arrays)):
            raise self.fault(f"returned an array that {problem}")
        # A small one may be a view of much memory, as PyTorch's mean losses are.
        return tuple(self.library.copy(x) if count(x) == 1 else x for x in arrays)
