"""A contender of a user's operation, from one checked call to the next."""

from typing import TYPE_CHECKING

from gpuperf.backends.buffers import address, plain
from gpuperf.core.contender import Call, Contender
from gpuperf.core.errors import Wrong
from gpuperf.core.solver import Finding, Solver, witnessed

if TYPE_CHECKING:
    from gpuperf.operations.own.problem import OwnCase, OwnProblem


class OwnSolver(Solver):
    """With `has_out`, the call writes into the output buffers."""

    def __init__(
        self, problem: "OwnProblem", contender: Contender, call: Call, has_out: bool
    ) -> None:
        super().__init__(call)
        self._problem, self._operands, self._library = problem, problem.operands, problem.library
        self._arithmetic, self._has_out = contender.arithmetic, has_out
        if contender.form == "cuda" and problem.operands.stands_for_all:
            self._has_out = False  # It has left its answers in its inputs.
        # The reference itself may only return its values, and a residual judges nothing else.
        self._is_in_place = contender.origin == "user" and not problem.code.operation.residual
        self._armed: OwnCase | None = None
        self._needed_bytes = 0  # by its last call, beside the operands
        self.operands = [x.memory for x in self._operands.buffers]
        if problem.code.operation.arrays == "torch":
            self.operands = [*map(problem.device.xp.from_dlpack, self.operands)]
            self.unwrap = lambda returned: returned

    def takes(self, case: str) -> bool:
        problem = self._problem
        if not (family := problem.families.get(case)):
            return True
        is_refused = problem.name == case and problem.is_refused
        return not is_refused and problem.checker.applies(family, self._arithmetic)

    def reset(self) -> None:
        self._operands.fill(self._problem.case().inputs)
        self._problem.rest()

    def restore(self) -> None:
        if self._operands.mutates:
            self._operands.fill(self._problem.case().inputs, self._operands.mutates)

    def arm(self, variation: int) -> None:
        self._armed = self._problem.case(variation)
        self._operands.arm(self._armed.inputs)
        if self._problem.is_large:
            # Or the call would have to ask the driver for what `rest` gave back.
            self._library.reserve(self._needed_bytes)

    def collect(self) -> None:
        returned = None if self._has_out else self.unwrap(plain(self.returned))
        found = self._operands.returned(returned, self._has_out)
        for view, array in zip(self._operands.written, found, strict=True):
            if address(array) != address(view):
                self._library.assign(view, array)
        self.returned = self._operands.written

    def judge(self, again: Call | None) -> Finding:
        problem, operands, case, self._armed = self._problem, self._operands, self._armed, None
        assert case, "arm() comes first"
        self._needed_bytes = self._library.peak_bytes() if problem.is_large else 0
        try:
            operands.inspect(case.inputs)
            self.collect()
            answers = operands.answers(operands.written)
            with witnessed(lambda case=case: case.evidence(answers, self._arithmetic)):  # type: ignore[misc]
                passed = operands.judge(case, operands.written, self._arithmetic, self._is_in_place)
        except Wrong as fault:
            raise fault.preceded_by(f"on {case.label}: ") from None
        del case
        problem.rest()
        return Finding(passed.error, (*sorted(problem.flags | passed.flags),))
