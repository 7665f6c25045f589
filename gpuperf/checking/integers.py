"""Judge whole numbers. They must be the reference's, for these inputs or for one nearby.

Such an input is built from the answer where that can be done: by moving the elements at the places
that differ, or those that the answer indexes. Elsewhere each element must be in some nearby answer,
and the whole must keep all that those keep: no repeats, their sums and their order along each axis.
"""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from gpuperf.checking.arrays import Inputs, Library, count, dtype_of, is_array, is_floating
from gpuperf.checking.nearby import Nearby
from gpuperf.checking.wording import Span
from gpuperf.core.device import Array
from gpuperf.core.errors import Wrong

TIE_BREAKS = "tie-breaks"
_TRIALS = 24  # each in both directions
_TIE_STEP = 2.0**-36  # which moves nothing but exact ties
_ROUNDS = 4


class WholeOutput:
    def __init__(
        self, span: Span, answer: Array, baseline: Array, nearby: Nearby, place: int
    ) -> None:
        self.span, self._library, self._nearby, self._place = span, span.library, nearby, place
        self._is_mask = dtype_of(baseline) == "bool"
        self.answer, self._baseline = self._numbers(answer), self._numbers(baseline)

    def _numbers(self, x: Array) -> Array:
        return self._library.cast(x, "int64").reshape(tuple(x.shape) or (1,))

    def _answer_to(self, inputs: Inputs, in_double: bool = True) -> Array | None:
        found = self._nearby.answers(inputs, in_double)
        is_whole = found and not is_floating(found[self._place])
        return self._numbers(found[self._place]) if is_whole else None

    def judge(self, found: Array, trusts_baseline: bool = True) -> frozenset[str]:
        """Its flags. Raises Wrong."""
        got = self._numbers(found)
        if not (bad := got != self.answer).any():
            return frozenset()
        if trusts_baseline and not (got != self._baseline).any():
            return frozenset()
        if any(not (got != other).any() for other in self._among_equal_keys(got)):
            return frozenset([TIE_BREAKS])
        if not self._nearby.movable:
            raise Wrong(f"wrong values in {self.span.values(bad, got, self.answer)}")
        flags: frozenset[str] = frozenset()
        others = [self._baseline] * trusts_baseline
        kept = _Kept(self._library, self.answer)
        for step in (min(_TIE_STEP, self._nearby.step), 2 * self._nearby.step):
            for other in chain(self._built(got, step), others, self._tried(step, trusts_baseline)):
                if (
                    step <= _TIE_STEP
                    and other is not self._baseline
                    and (bad & (got == other)).any()
                ):
                    flags = frozenset([TIE_BREAKS])
                if not (got != other).any():
                    return flags
                bad = bad & (got != other)
                kept.note(other)
        if bad.any():
            raise Wrong(f"wrong values in {self.span.values(bad, got, self.answer)}")
        if broken := kept.broken_by(got):
            where = self.span.values(broken[1] & (got != self.answer), got, self.answer)
            raise Wrong(f"no one nearby input has this answer, since {broken[0]}: {where}")
        return flags

    def _tried(self, step: float, also_lossy: bool) -> Iterator[Array]:
        nearby = self._nearby
        is_lossy = also_lossy and step > _TIE_STEP and self._library.sums_in_fp32
        for trial in range(_TRIALS if step > _TIE_STEP else _TRIALS // 4):
            for moved in (nearby.moved(sign * step, trial) for sign in (1, -1)):
                if (found := self._answer_to(moved)) is not None:
                    yield found
            if is_lossy and (found := self._answer_to(nearby.rounded(moved), False)) is not None:
                yield found

    def _built(self, got: Array, step: float) -> Iterator[Array]:
        for name in self._nearby.movable:
            x = self._library.double(self._nearby.inputs[name])
            if count(x) == count(got):
                yield from self._pushed(name, x, got, step)
            for places, rank in self._indexed(x, got) if not self._is_mask else ():
                for sign in (1, -1):
                    yield from self._ordered(name, x, places, sign * rank, step)

    def _among_equal_keys(self, got: Array) -> Iterator[Array]:
        """Whole numbers are never rounded, but as keys they can tie."""
        for name, keys in self._nearby.inputs.items():
            if is_array(keys) and name not in self._nearby.movable and not self._is_mask:
                x = self._library.cast(keys, "float64")
                for places, rank in self._indexed(x, got):
                    for sign in (1, -1):
                        yield from self._ordered(name, x, places, sign * rank, _TIE_STEP)

    def _with(self, name: str, values: Array) -> Array | None:
        nearby = self._nearby
        values = nearby.like(name, values.reshape(nearby.inputs[name].shape))
        return self._answer_to(nearby.inputs | {name: values})

    def _pushed(self, name: str, x: Array, got: Array, step: float) -> Iterator[Array]:
        """Each element that is wrong is moved one way, then the other, then back by halves."""
        xp, x = self._library.xp, x.reshape(got.shape)
        reach, side = step * abs(x), xp.sign(got - self.answer)
        low, high, push = side * 0.0, side * 2.0, side * 1.0
        for number in range(_ROUNDS + 1):
            if (found := self._with(name, x + push * reach)) is None:
                return
            yield found
            now = xp.sign(got - found)
            if number == 0:  # Those that have not come nearer fall as their input rises.
                is_falling = (now == side) & (side != 0)
                high, push = xp.where(is_falling, -high, high), xp.where(is_falling, -push, push)
                continue
            low, high = xp.where(now == side, push, low), xp.where(now == -side, push, high)
            push = xp.where(now == 0, push, ((low + high) / 2).clip(min=-1, max=1))

    def _indexed(self, x: Array, got: Array) -> Iterator[tuple[Array, Array]]:
        """For each axis of `x` that `got` could index: the flat places, and ranks from 1 down."""
        library, shape, largest = self._library, tuple(x.shape), int(got.max())
        if int(got.min()) < 0:
            return
        for axis, side in [*enumerate(shape), (0, count(x))]:
            outer = int(np.prod(shape[:axis]))
            inner = count(x) // outer // side
            if largest >= side or count(got) % (outer * inner):
                continue
            chosen = got.reshape(outer, -1, inner)
            first, ranks, last = (library.asarray(np.arange(n)) for n in chosen.shape)
            places = (first[:, None, None] * side + chosen) * inner + last
            rank = 1 - library.cast(ranks, "float64")[:, None] / len(ranks) + 0 * places
            yield places.reshape(-1), rank.reshape(-1)

    def _ordered(
        self, name: str, x: Array, places: Array, rank: Array, step: float
    ) -> Iterator[Array]:
        """The chosen elements stand out from their equals in this order, by value or by size."""
        flat = x.reshape(-1)
        chosen = flat[places]  # of which a zero can tie too
        pushes = [step * abs(chosen) + _TIE_STEP**2] + [step * chosen] * bool((chosen < 0).any())
        for push in pushes:
            moved = self._library.copy(flat)
            moved[places] = chosen + rank * push
            if (found := self._with(name, moved)) is not None:
                yield found


class _Kept:
    """What all nearby answers have in common, along each axis."""

    def __init__(self, library: Library, answer: Array) -> None:
        self._library = library
        self._kept = {
            (words, axis): (trait, trait(library, answer, axis))
            for axis, side in enumerate(answer.shape)
            for words, trait in _TRAITS.items()
            if side > 1
        }

    def note(self, other: Array) -> None:
        for key, (trait, value) in list(self._kept.items()):
            if (trait(self._library, other, key[1]) != value).any():
                del self._kept[key]

    def broken_by(self, got: Array) -> tuple[str, Array] | None:
        for (words, axis), (trait, value) in self._kept.items():
            if (differs := trait(self._library, got, axis) != value).any():
                shape = [1 if place == axis else side for place, side in enumerate(got.shape)]
                return f"{words} along axis {axis}", differs.reshape(shape)
        return None


def _steps(x: Array, axis: int) -> Array:
    before = (slice(None),) * axis
    return x[(*before, slice(1, None))] - x[(*before, slice(-1))]


def _repeats(library: Library, x: Array, axis: int) -> Array:
    return (_steps(library.sort(x, axis), axis) == 0).any(axis)


_TRAITS: dict[str, Callable[[Library, Array, int], Array]] = {
    "a value is repeated": _repeats,
    "it has another sum": lambda library, x, axis: x.sum(axis),
    "it is out of order": lambda library, x, axis: (_steps(x, axis) < 0).any(axis),
}
