"""A GEMM's cases, and the course of each contender through them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

import numpy as np

from gpuperf.backends.buffers import address, poison
from gpuperf.core.contender import Call, Contender
from gpuperf.core.device import Array, Device
from gpuperf.core.errors import Wrong
from gpuperf.core.points import Point
from gpuperf.core.precision import DTYPES, is_accurate_for
from gpuperf.core.solver import MAIN, Evidence, Finding, Problem, Solver, witnessed
from gpuperf.operations.gemm import cases, faults
from gpuperf.operations.gemm.cases import (
    DENSE,
    EXACT,
    FIRST,
    SCALARS,
    SPARSE,
    TWINS,
    UNEVEN,
    GemmCase,
)
from gpuperf.operations.gemm.check import (
    FP64_RMS_ROUNDINGS,
    Comparison,
    agrees_with_host,
    compare,
    rms_roundings,
)
from gpuperf.operations.gemm.operands import Gemm, Operand, Workspace

_MOST_UNEVEN_GROWTH = 4  # of the error. In fixed point it is 32, and in floating point 1.


class GemmProblem(Problem):
    def __init__(self, device: Device, point: Point, seed: int) -> None:
        self.device, self.point, self._seed = device, point, seed
        # These tell lower precision from a lost term, which look alike on the point's own inputs.
        self.precision_probes = (
            *(UNEVEN,) * (point.arithmetic == "fp64"),
            SPARSE,
            *(EXACT,) * DTYPES[point.dtype].is_narrow,
        )
        dense = (DENSE,) * (point.input != "normal")
        self.probes = (*self.precision_probes, *dense, *TWINS, SCALARS)
        self.first_case = None if point.beta else FIRST
        self._workspaces: dict[tuple[str, ...], Workspace] = {}
        self._case: GemmCase | None = None

    @property
    def case(self) -> GemmCase:
        assert self._case is not None, "load() comes first"
        return self._case

    def load(self, case: str) -> None:
        reloading = self._case is not None and case == MAIN
        self._case = None  # Frees one case's memory before the next takes its own.
        self._case = cases.make_case(self.device, self.point, self._seed, case)
        if self.is_judged and not reloading:
            # Now, so that no contender is blamed if the reference does not fit.
            _ = self._case.expected

    def bind(self, contender: Contender, streams: int) -> Solver:
        if (workspace := self._workspaces.get(contender.layout)) is None:
            workspace = Workspace(self.device, self.point, contender.layout)
            self._workspaces[contender.layout] = workspace
            # A set-up that tries algorithms must time them on real values.
            workspace.set_factors(self.case.a, self.case.b)
            workspace.set_c(self.case.c)
        return GemmSolver(self, workspace, contender, streams)


class GemmSolver(Solver):
    def __init__(
        self, problem: GemmProblem, workspace: Workspace, contender: Contender, streams: int
    ) -> None:
        self._problem, self._workspace, self._contender = problem, workspace, contender
        self._arithmetic = contender.arithmetic or problem.point.arithmetic
        self._reads_c = False
        self._own_case: GemmCase | None = None  # that of a variation, until it is judged
        self._slightly_off: str | None = None
        self._rms_roundings: dict[str, float] = {}
        self._earlier_answers: dict[str, Array] = {}
        self.operands = workspace.arrays[::-1]

        def prepare(case_name: str) -> Call:
            alpha, beta = cases.scalars(problem.point, MAIN if contender.plain else case_name)
            a, b, c = workspace.operands
            gemm = Gemm(problem.point, alpha, beta, a, b, c, streams)
            if contender.pointer_arrays and case_name == SPARSE:
                return partial(_call_scattered, problem.device, contender.prepare, gemm)
            return contender.prepare(problem.device, gemm)

        self._calls = {name: prepare(name) for name in (MAIN, *problem.precision_probes, SCALARS)}
        self._calls[FIRST] = self._calls[SCALARS]
        if self.takes(TWINS[0]):
            self._calls |= dict.fromkeys(TWINS, prepare(TWINS[0]))
        super().__init__(self._calls[MAIN])

    def takes(self, case: str) -> bool:
        if case in TWINS:
            return self._contender.watched
        return not (case in (SCALARS, FIRST) and self._contender.plain)

    def arm(self, variation: int) -> None:
        problem, self._own_case = self._problem, None
        if variation:
            self._own_case = cases.make_case(
                problem.device, problem.point, variation, problem.case.name
            )
        case = self._own_case or problem.case
        self.call = self._calls.get(case.name, self._calls[MAIN])
        self._workspace.set_factors(case.a, case.b)
        self._workspace.set_c(case.c if case.beta or self._reads_c else None)

    def reset(self) -> None:
        self.arm(0)
        self._workspace.set_c(self._problem.case.c)

    def restore(self) -> None:
        if (case := self._problem.case).beta:
            self._workspace.set_c(case.c)

    def collect(self) -> None:
        if self._contender.from_python and self.returned is not None:
            self._workspace.set_c(self.returned)
            self.returned = None

    def judge(self, again: Call | None) -> Finding:
        self.collect()
        case, self._own_case = self._own_case or self._problem.case, None
        with witnessed(partial(self._evidence, case)):
            return self._judge(case, again)

    def _evidence(self, case: GemmCase) -> Evidence:
        found = compare(case, output := self._workspace.output, self._arithmetic)
        members = slice(None) if case.point.get("batch") else 0
        b, a = case.factors(slice(None))
        stored = {"a": a, "b": b, "c": case.c, "answer": output, "reference": case.expected[0]}
        arrays = {name: x.swapaxes(1, 2)[members] for name, x in stored.items()}
        excess = found.excess / (found.limit or 2.0**-24)  # An exact product has no limit.
        scalars = {"alpha": case.alpha, "beta": case.beta}
        return Evidence(arrays | scalars, excess.swapaxes(1, 2)[members], "C")

    def _judge(self, case: GemmCase, again: Call | None) -> Finding:
        if again is None:
            # At once: work that the call has left running must not finish during the reference.
            output = self._workspace.output.copy(order="K")
            self._workspace.check_inputs_and_guards(case.a, case.b)
            if not (found := compare(case, output, self._arithmetic)).passed:
                raise Wrong(faults.diagnose(case, output, found, self._contender, ()))
            if case.name == FIRST:
                self._earlier_answers[FIRST] = faults.head(case, case.expected[0])
            return Finding(found.error)
        try:
            found = self._compare_with_retry(case, again)
            if not found.passed:
                self._fail(case, found)
        except Wrong as fault:
            if self._contender.pointer_arrays and case.name == SPARSE:
                raise fault.preceded_by("on separately allocated buffers, ") from None
            if case.kind != case.point.input:
                raise fault.preceded_by(f"on a probe with {case.kind} input, ") from None
            raise
        if self._slightly_off:
            if case.name == self._problem.precision_probes[-1]:
                raise Wrong(self._slightly_off)
            return Finding(found.error)
        self._compare_with_even(case, found)
        if case.name == MAIN and not agrees_with_host(
            case, self._workspace.output, self._arithmetic
        ):
            raise Wrong("it agrees with the device's reference, but not with the host's BLAS")
        self._earlier_answers[case.name] = faults.head(case, case.expected[0])
        return Finding(found.error, ("reads-c",) if self._reads_c else ())

    def _compare_with_even(self, case: GemmCase, found: Comparison) -> None:
        """UNEVEN has the normal case's terms, so no order of summation explains a larger error."""
        name = DENSE if (case.name, case.kind) == (MAIN, "normal") else case.name
        if name not in (DENSE, UNEVEN) or not is_accurate_for(self._arithmetic, case.point.dtype):
            return
        self._rms_roundings[name] = rms_roundings(case, found.excess)
        even, uneven = self._rms_roundings.get(DENSE, inf), self._rms_roundings.get(UNEVEN, 0)
        if uneven > max(FP64_RMS_ROUNDINGS, _MOST_UNEVEN_GROWTH * even):
            raise Wrong(faults.too_few_bits(f"{uneven:,.1f} in RMS on a probe with uneven rows"))

    def _compare(self, case: GemmCase) -> Comparison:
        self._workspace.check_inputs_and_guards(case.a, case.b)
        return compare(case, self._workspace.output, self._arithmetic)

    def _compare_with_retry(self, case: GemmCase, again: Call) -> Comparison:
        """A kernel that computes 0 * C turns the poison into NaN, and is right without it."""

        def retry(c: Array | None) -> Comparison:
            self._workspace.set_c(c)
            again()
            self.collect()
            return self._compare(case)

        found = self._compare(case)
        if case.beta or self._reads_c or np.isfinite(found.error):
            return found
        if not (found := retry(case.c)).passed:
            return found
        if np.isfinite(retry(None).error):
            raise Wrong("NaN or unwritten elements in one call of three on the same inputs")
        self._reads_c = True
        return retry(case.c)

    def _fail(self, case: GemmCase, found: Comparison) -> None:
        """At once, unless the probes still to come can name the fault better."""
        earlier = [head for name, head in self._earlier_answers.items() if name != case.name]
        fault = faults.diagnose(case, self._workspace.output, found, self._contender, earlier)
        undecided = (MAIN, *self._problem.precision_probes[:-1])
        if case.name not in undecided or not faults.is_slight(case, found):
            raise Wrong(fault)
        self._slightly_off = fault


def _call_scattered(device: Device, prepare: Callable[[Any, Any], Call], gemm: Gemm) -> None:
    """One call on members that were allocated one by one, in no order."""
    xp, order = device.xp, np.random.default_rng(0)
    scattered, moved = [], {}
    for name in "abc":
        operand: Operand = getattr(gemm, name)
        array = operand.array
        stored = array if array.flags.c_contiguous else array.swapaxes(1, 2)
        members = {int(index): stored[index].copy() for index in order.permutation(len(stored))}
        addresses = np.array([address(members[i]) for i in range(len(stored))], np.uint64)
        moved[name] = replace(operand, addresses=xp.asarray(addresses))
        scattered.append((stored, members))
        poison(stored)
    prepare(device, replace(gemm, a=moved["a"], b=moved["b"], c=moved["c"]))()
    device.synchronize()
    for stored, members in scattered:
        for index, member in members.items():
            stored[index] = member
