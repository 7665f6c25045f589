"""What the GEMM operations share: counts, operands, and the problem with its check."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpuperf.backends.buffers import (
    FINITE_BYTE,
    MOST_GUARD_BYTES,
    NAN_BYTE,
    Guarded,
    address,
    any_differ,
    words,
)
from gpuperf.core.device import Array, Device
from gpuperf.core.errors import Wrong
from gpuperf.core.operation import MAIN, Call, Contender, Finding, Solver
from gpuperf.core.points import Point
from gpuperf.operations.gemm import cases as gemm_cases
from gpuperf.operations.gemm import faults as gemm_faults
from gpuperf.operations.gemm import inputs as gemm_inputs
from gpuperf.operations.gemm.cases import DENSE, SCALARS, SPARSE, Case
from gpuperf.operations.gemm.check import Comparison, agrees_with_host, compare

AXES = {"trans": "NN", "alpha": 1.0, "beta": 0.0, "input": gemm_inputs.KINDS}
_NAN_WORD = np.uint32(0xFFFFFFFF)
_LIBRARY_BYTES = 64 << 20


def flops(point: Point) -> float:
    return (8.0 if point.is_complex else 2.0) * point.m * point.n * (point.k or 1) * _batch(point)


def elements(point: Point) -> tuple[int, int, int]:
    """Of A, B and C."""
    m, n, k, batch = point.m, point.n, point.k or 1, _batch(point)
    return m * k * batch, k * n * batch, m * n * batch


def traffic_bytes(point: Point) -> float:
    a, b, c = elements(point)
    return float((a + b + c * (2 if point.beta else 1)) * point.item_bytes)


def footprint_bytes(point: Point) -> float:
    """Three copies of the operands, the answer and its comparison, and FP64 temporaries."""
    a, b, c = elements(point)
    wide_bytes = 16 if point.is_complex else 8
    at_once = min(a + b + c, max((a + b + c) // _batch(point), 3 << 24))
    held = 3 * (a + b + c) * point.item_bytes + c * 2 * (wide_bytes + 8)
    if point.input == "scaled":
        held += c * (8 + wide_bytes)  # the scaling, and a copy of the answer without it
    return float(held + 3 * at_once * wide_bytes + 3 * MOST_GUARD_BYTES + _LIBRARY_BYTES)


def _batch(point: Point) -> int:
    return point.batch or 1


@dataclass(frozen=True)
class Operand:
    array: Array  # batch first, then rows and columns as stored, before any `trans`
    ld: int
    addresses: Array  # of each member, on the device

    @property
    def pointer(self) -> int:
        return address(self.array)

    @property
    def stride(self) -> int:
        """From one member to the next, in elements."""
        return int(self.array[0].size)


@dataclass(frozen=True)
class Gemm:
    """What a contender's `prepare` gets."""

    point: Point
    alpha: float
    beta: float
    a: Operand
    b: Operand
    c: Operand
    streams: int = 1


class Workspace:
    """The buffers that contenders of one layout share."""

    def __init__(self, device: Device, point: Point, layout: str) -> None:
        self._xp, self._row_major = device.xp, layout == "row"
        self.buffers = [
            Guarded(device.xp, name, self._shape(shape), point.dtype, byte)
            for name, shape, byte in zip(
                "ABC",
                gemm_inputs.stored_shapes(point),
                (NAN_BYTE, NAN_BYTE, FINITE_BYTE),
                strict=True,
            )
        ]
        self.arrays = [buffer.array for buffer in self.buffers]
        # Indexed like a case's arrays, whichever way they lie in memory.
        self.a, self.b, self.c = (x.swapaxes(1, 2) if self._row_major else x for x in self.arrays)
        self.variations = 0

    def _shape(self, stored: tuple[int, int, int]) -> tuple[int, int, int]:
        return (stored[0], stored[2], stored[1]) if self._row_major else stored

    @cached_property
    def operands(self) -> list[Operand]:
        def operand(view: Array, array: Array) -> Operand:
            offsets = np.arange(len(array), dtype=np.uint64) * np.uint64(array[0].nbytes)
            addresses = self._xp.asarray(np.uint64(address(array)) + offsets)
            return Operand(view.swapaxes(1, 2), array.shape[2], addresses)

        return list(map(operand, (self.a, self.b, self.c), self.arrays))

    def load(self, case: Case, poison: bool) -> None:
        self.a[...], self.b[...] = case.a, case.b
        self.fill_c(case, poison)

    def fill_c(self, case: Case, poison: bool) -> None:
        if poison:
            words(self.arrays[2]).fill(_NAN_WORD)
        else:
            self.c[...] = case.c

    def check_inputs_and_guards(self, case: Case) -> None:
        for buffer in reversed(self.buffers):
            buffer.check_guards()
        for name, now, before in (("A", self.a, case.a), ("B", self.b, case.b)):
            if any_differ(words(self._xp.ascontiguousarray(now)), words(before)):
                raise Wrong(f"it modified its input {name}")


class GemmProblem:
    def __init__(self, device: Device, point: Point, seed: int) -> None:
        self.device, self.point, self._seed = device, point, seed
        self.probes: tuple[str, ...] = (
            (SPARSE, SCALARS) if point.input == "normal" else (SPARSE, DENSE, SCALARS)
        )
        self._workspaces: dict[str, Workspace] = {}
        self._case: Case | None = None

    @property
    def case(self) -> Case:
        assert self._case is not None, "load() comes first"
        return self._case

    def load(self, case: str) -> None:
        reloading = self._case is not None and case == MAIN
        self._case = None  # Frees one case's memory before the next takes its own.
        self._case = gemm_cases.make_case(self.device, self.point, self._seed, case)
        if not reloading:
            # Now, so that no contender is blamed if the reference does not fit.
            _ = self._case.expected

    def bind(self, contender: Contender, streams: int) -> Solver:
        if contender.layout not in self._workspaces:
            self._workspaces[contender.layout] = Workspace(
                self.device, self.point, contender.layout
            )
        return GemmSolver(self, self._workspaces[contender.layout], contender, streams)


class GemmSolver(Solver):
    def __init__(
        self, problem: GemmProblem, workspace: Workspace, contender: Contender, streams: int
    ) -> None:
        self._problem, self._workspace, self._contender = problem, workspace, contender
        self._arithmetic = contender.arithmetic or problem.point.arithmetic
        self._reads_c = False
        self._slightly_off: str | None = None
        self._earlier_answers: dict[str, Array] = {}
        self.operands = workspace.arrays[::-1]

        def prepare(case_name: str) -> Call:
            alpha, beta = gemm_cases.scalars(problem.point, MAIN if contender.plain else case_name)
            a, b, c = workspace.operands
            gemm = Gemm(problem.point, alpha, beta, a, b, c, streams)
            if contender.pointer_arrays and case_name == SPARSE:
                return partial(_call_scattered, problem.device, contender.prepare, gemm)
            return contender.prepare(problem.device, gemm)

        self._calls = {name: prepare(name) for name in (MAIN, SPARSE, SCALARS)}
        self._call = self._calls[MAIN]
        self.traced = getattr(self._call, "traced", None)
        self.activate = getattr(self._call, "activate", None)

    def issue(self) -> object:
        return self._call()

    def trace(self) -> dict[str, float]:
        return getattr(self._calls[MAIN], "trace", dict)()

    def reset(self) -> None:
        self._workspace.load(self._problem.case, poison=False)
        if self._contender.origin == "user":
            _ = self._problem.case.expected  # for `verify`, which must not spend the budget on it

    def restore(self) -> None:
        case, workspace = self._problem.case, self._workspace
        if case.beta:
            workspace.c[...] = case.c

    def vary(self) -> None:
        """No two samples share an element of A or B, so nothing kept from one shortens another."""
        case, workspace = self._problem.case, self._workspace
        workspace.variations += 1
        factor = 1 + workspace.variations % 2**16 * 2.0**-16
        workspace.a[...], workspace.b[...] = case.a * factor, case.b * (1 / factor)
        if not case.beta:
            workspace.fill_c(case, poison=not self._reads_c)

    def verify(self) -> None:
        case, output = self._problem.case, self._workspace.c
        if not (found := compare(case, output, self._arithmetic)).passed:
            fault = gemm_faults.diagnose(case, output, found, self._contender, ())
            raise Wrong(f"it passed its checks, but a timed call did not: {fault}")

    def check(self, run: Call) -> Finding:
        case = self._problem.case
        if case.name == SCALARS and self._contender.plain:
            return Finding(0.0)
        self._call = self._calls.get(case.name, self._calls[MAIN])
        try:
            found = self._judge(case, run)
        except Wrong as fault:
            if self._contender.pointer_arrays and case.name == SPARSE:
                raise type(fault)(f"on separately allocated buffers, {fault}") from None
            if case.kind != case.point.input:
                raise type(fault)(f"on a probe with {case.kind} input, {fault}") from None
            raise
        finally:
            self._call = self._calls[MAIN]
        if self._slightly_off:
            if case.name == SPARSE:
                raise Wrong(self._slightly_off)
            return Finding(found.error)
        if case.name == MAIN and not agrees_with_host(case, self._workspace.c, self._arithmetic):
            raise Wrong("it agrees with the device's reference, but not with the host's BLAS")
        self._earlier_answers[case.name] = gemm_faults.head(case, case.expected[0])
        return Finding(found.error, ("reads-c",) if self._reads_c else ())

    def _try(self, case: Case, run: Call, poison: bool) -> Comparison:
        self._workspace.load(case, poison)
        self._problem.device.synchronize()
        run()
        self._workspace.check_inputs_and_guards(case)
        return compare(case, self._workspace.c, self._arithmetic)

    def _judge(self, case: Case, run: Call) -> Comparison:
        poison = not case.beta and not self._reads_c
        found = self._try(case, run, poison)
        if poison and not np.isfinite(found.error):
            # A kernel that computes 0 * C turns the poison into NaN, and is right without it.
            found = self._try(case, run, poison=False)
            if found.passed:
                if np.isfinite(self._try(case, run, poison=True).error):
                    raise Wrong("NaN or unwritten elements in one call of three on the same inputs")
                self._reads_c = True
                found = self._try(case, run, poison=False)
        if not found.passed:
            earlier = [head for name, head in self._earlier_answers.items() if name != case.name]
            output = self._workspace.c
            fault = gemm_faults.diagnose(case, output, found, self._contender, earlier)
            if case.name != MAIN or not gemm_faults.is_slight(found):
                raise Wrong(fault)
            # Short inputs and a lost term look alike here. The next case tells them apart.
            self._slightly_off = fault
        return found


def _call_scattered(device: Device, prepare: Callable[[Any, Any], Call], gemm: Gemm) -> None:
    """One call on members that were allocated one by one, in no order."""
    xp, order = device.xp, np.random.default_rng(0)
    scattered, moved = [], {}
    for name in "abc":
        operand: Operand = getattr(gemm, name)
        stored = operand.array.swapaxes(1, 2)
        members = {int(index): stored[index].copy() for index in order.permutation(len(stored))}
        addresses = np.array([address(members[i]) for i in range(len(stored))], np.uint64)
        moved[name] = replace(operand, addresses=xp.asarray(addresses))
        scattered.append((stored, members))
        words(stored).fill(_NAN_WORD)
    prepare(device, replace(gemm, a=moved["a"], b=moved["b"], c=moved["c"]))()
    device.synchronize()
    for stored, members in scattered:
        for index, member in members.items():
            stored[index] = member
