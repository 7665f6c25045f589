"""The reference's answers in double precision to one piece of a case, and trials around them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from math import prod

from gpuperf.checking import pieces, probes
from gpuperf.checking.allowances import longest_sum
from gpuperf.checking.arrays import FORMATS, SINGLE, Outputs, count, rms
from gpuperf.checking.derived import ZERO_ROW, ZEROS, Family
from gpuperf.checking.floats import FloatOutput, Passed, merged
from gpuperf.checking.integers import WholeOutput
from gpuperf.checking.nearby import Nearby
from gpuperf.checking.subject import Sizes, Subject
from gpuperf.checking.wording import Span
from gpuperf.core.device import Array
from gpuperf.core.errors import Wrong

_MOST_TRIALS, _FEWEST_TRIALS = 24, 7
_LOCAL_TERMS = 16
_HOPELESS = 3  # times the limit for all elements together: further trials never close that
# Of the inputs: so far that every rounding inside the reference falls afresh.
_COARSE_STEP = 2.0**-8


class Truth:
    def __init__(
        self,
        subject: Subject,
        piece: pieces.Piece,
        baseline: Outputs,
        seed: int,
        family: Family | None,
    ) -> None:
        self._subject, self._library, self._trials = subject, subject.library, 0
        reference, self._baseline = subject.reference, piece.of(baseline)
        self.answers = reference.in_double(piece.inputs)
        shapes = [tuple(x.shape) for x in self._baseline]
        if [tuple(x.shape) for x in self.answers] != shapes:
            raise reference.fault("gives its answer another shape in double precision")
        is_derived = bool(family and not family.probe)
        has_made_zeros = bool(family and family.kind in (ZEROS, ZERO_ROW))
        self._nearby = Nearby(
            reference, piece.inputs, subject.movable, seed, shapes, has_made_zeros
        )
        self._floats: list[tuple[int, slice, FloatOutput]] = []
        self._wholes: dict[int, WholeOutput] = {}
        for place, (answer, own) in enumerate(zip(self.answers, self._baseline, strict=True)):
            name, dtype, shape = subject.names[place], subject.dtypes[place], baseline[place].shape
            start = piece.rows.start * prod(shape[1:]) if piece.rows else 0
            if dtype not in FORMATS:
                span = Span(self._library, name, tuple(shape), start)
                self._wholes[place] = WholeOutput(span, answer, own, self._nearby, place)
                continue
            terms = longest_sum(piece.inputs, answer, reference.weights)
            terms = min(terms, _LOCAL_TERMS) if subject.is_local[place] else terms
            ambient = subject.sizes[place].typical if is_derived else None
            flat, own = self._flat(answer), own.reshape(-1)
            flat = self._within_range(flat, own, FORMATS[dtype].largest)
            for block in pieces.blocks(answer):
                span = Span(self._library, name, tuple(shape), start + block.start)
                if (missing := self._library.xp.isnan(flat[block])).any():
                    raise reference.fault(
                        f"gives NaN in {span.region(missing)}, and NaN never passes"
                    )
                output = FloatOutput(
                    span,
                    flat[block],
                    own[block],
                    dtype,
                    reference.working.for_output(dtype),
                    terms,
                    ambient,
                )
                self._floats.append((place, block, output))

    def _flat(self, answer: Array) -> Array:
        is_double = answer.dtype in map(self._library.dtype, ("float64", "complex128"))
        return (answer if is_double else self._library.double(answer)).reshape(-1)

    def _within_range(self, answer: Array, own: Array, largest: float) -> Array:
        """Past the dtype's range, as after `finfo(x.dtype).min`, the reference's own end counts."""
        if not count(answer) or not float(abs(answer).max()) > largest:
            return answer
        own = self._library.double(own)
        return self._library.xp.where((abs(answer) > largest) & (abs(own) >= largest), own, answer)

    def _blocks_of(self, *answers: Outputs) -> Iterator[tuple[FloatOutput, list[Array]]]:
        flat = [[x.reshape(-1) for x in each] for each in answers]
        for place, block, output in self._floats if all(answers) else ():
            yield output, [each[place][block] for each in flat]

    def judge(
        self, place: int, got: Array, arithmetic: str | None, trusts_baseline: bool = True
    ) -> Passed:
        """One of the answers. Raises Wrong."""
        if whole := self._wholes.get(place):
            return Passed(
                0.0, 0.0, whole.judge(got, trusts_baseline) if count(got) else frozenset()
            )
        parts = self._parts(place, got)
        return merged([output.judge(x, arithmetic, self._try_again) for output, x in parts])

    def require_finite(self, place: int, got: Array) -> Passed:
        for output, x in self._parts(place, got):
            output.finite_error(self._library.double(x))
        return Passed(0.0, 0.0)

    def is_roughly_right(self, place: int, got: Array) -> bool:
        """As an honest answer still is where large terms have cancelled."""
        parts = self._parts(place, got)
        return bool(parts) and all(
            rms(abs(output.finite_error(self._library.double(x)))) <= output.typical / 2
            for output, x in parts
        )

    @cached_property
    def has_collapsed(self) -> bool:
        """Whether most of an answer has cancelled or underflowed, unlike on the drawn inputs."""
        pairs = zip(self.answers, self._subject.sizes, strict=True)
        return any(Sizes.of(self._library, x).has_collapsed_from(drawn) for x, drawn in pairs)

    def _parts(self, place: int, got: Array) -> list[tuple[FloatOutput, Array]]:
        flat = got.reshape(-1)
        return [(output, flat[block]) for at, block, output in self._floats if at == place]

    def excess(self, place: int, got: Array, arithmetic: str | None) -> Array:
        if whole := self._wholes.get(place):
            return (got.reshape(whole.answer.shape) != whole.answer) * 2.0
        parts = [output.excess(x, arithmetic) for output, x in self._parts(place, got)]
        return self._library.xp.concatenate(parts).reshape(tuple(got.shape) or (1,))

    def probe(self, place: int, got: Array, probe: str, arithmetic: str | None) -> Passed:
        """Raises Wrong only for the answer of the rounded inputs.

        Any other fault may come from a property that these inputs have lost, such as a sum of 1.
        """
        library, inputs = self._library, self._nearby.inputs
        short = self._nearby.answers({x: probes.rounded(library, inputs[x], probe) for x in inputs})
        pairs = (
            zip(self._parts(place, got), self._parts(place, short[place]), strict=True)
            if short
            else ()
        )
        for (output, x), (_, answer) in pairs:
            if output.rounding > SINGLE or not probes.is_nearer(library, x, answer, output.answer):
                continue
            if int((answer != output.answer).sum()) < probes.ENOUGH_ELEMENTS:
                with suppress(Wrong):
                    return self.judge(place, got, arithmetic)
            off = library.finite(abs(library.double(x) - output.answer))
            where = output.span.values(off > 0, x, output.answer, library.place_of_largest(off))
            raise Wrong(
                f"it is less precise than {arithmetic or 'fp32'}: its answer is that of inputs "
                f"rounded to {probes.NAMES[probe]} in {where}. If that is meant, declare it with "
                "`arithmetic:`"
            )
        return Passed(0.0, 0.0)

    def _try_again(self, excess: float) -> bool:
        """The first takes the inputs as they are. Then two look for moves, and one for losses."""
        if self._trials >= (_FEWEST_TRIALS if excess > _HOPELESS else _MOST_TRIALS):
            return False
        nearby, trial, rounding = (
            self._nearby,
            self._trials,
            self._subject.reference.working.rounding,
        )
        self._trials += 1
        if trial % 3:
            # In pairs of opposite directions, one of which crosses any step that is near.
            moved = nearby.moved(nearby.step * (1 if trial % 3 == 1 else -1), trial // 3)
            # torch.func's transforms refuse the hooks that jitter needs.
            answers = nearby.answers(moved, jitter=trial) or nearby.answers(moved)
            for output, (answer,) in self._blocks_of(answers):
                output.note_move(answer, nearby.step)
            return True
        if trial or rounding < SINGLE:
            step = max(_COARSE_STEP, 4 * rounding) * bool(trial)
            moved = nearby.rounded(nearby.moved(step, _MOST_TRIALS + trial))
            answers, lossy = nearby.answers(moved), nearby.answers(moved, in_double=False)
        elif self._library.sums_in_fp32:
            answers, lossy = self.answers, self._baseline
        else:
            answers, lossy = self.answers, nearby.answers(nearby.inputs, in_double=False)
        for output, (answer, rough) in self._blocks_of(answers, lossy):
            output.note_loss(answer, rough)
        return True
