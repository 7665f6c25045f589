"""What the QR operations share: counts, the input, and the course of a check."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from gpuperf.backends.buffers import FINITE_BYTE, MOST_GUARD_BYTES, Guarded
from gpuperf.core.device import Array, Device
from gpuperf.core.errors import Wrong
from gpuperf.core.operation import FRESH, Call, Contender, Finding, Solver
from gpuperf.core.points import Point
from gpuperf.operations.qr import check as qr
from gpuperf.operations.qr import inputs as qr_inputs

AXES = {"input": qr_inputs.KINDS, "condition": None}
DTYPES = ("complex128", "float32", "float64", "complex64")


def householder_flops(point: Point, long: int, short: int) -> float:
    """LAPACK's count, to factor as well as to form Q. A complex multiply-add is four real ones."""
    return (4 if point.is_complex else 1) * (2 * long * short**2 - 2 * short**3 / 3)


def footprint_bytes(point: Point, copies: int) -> float:
    """`copies` of the matrix, and FP64 ones to make the input and then to check its factors."""
    wide_bytes = 16 if point.is_complex else 8
    square = min(point.m, point.n) ** 2
    held = point.m * point.n * (copies * point.item_bytes + 4 * wide_bytes)
    return float(held + 3 * square * wide_bytes + 4 * MOST_GUARD_BYTES)


class FactorProblem:
    """Its matrices are transposes, which is how they lie in memory."""

    probes: tuple[str, ...] = ()

    def __init__(self, device: Device, point: Point, seed: int) -> None:
        self.device, self.point, self._seed = device, point, seed
        self.a = self.guarded("A", point.n, point.m)
        self.info = device.xp.zeros(1, np.int32)
        self.input: Array = None
        self.variations = 0

    def guarded(self, name: str, *shape: int) -> Guarded:
        return Guarded(self.device.xp, name, shape, self.point.dtype, FINITE_BYTE)

    def load(self, case: str) -> None:
        self.input = None
        point, seed = self.point, 2 * self._seed + (case == FRESH)
        self.input = qr_inputs.make_matrix(
            self.device.xp, point.m, point.n, point.dtype, point.input, point.condition, seed
        ).T

    def varied(self, variation: int) -> Array:
        """The input with its columns rotated and scaled: as hard, with another Q and R."""
        if not variation:
            return self.input
        rotated = self.device.xp.roll(self.input, variation, axis=0)
        rotated *= 1 + variation % 2**16 * 2.0**-16
        return rotated


class FactorSolver(Solver):
    def __init__(
        self,
        problem: FactorProblem,
        contender: Contender,
        operands: object,
        outputs: Sequence[Guarded],
    ) -> None:
        self._problem, self._outputs = problem, outputs
        self._arithmetic = contender.arithmetic or problem.point.arithmetic
        # In FP64, so that what is judged is the contender's rounding and not the check's.
        self._wide = "complex128" if problem.point.is_complex else "float64"
        self._is_users, self._passed, self._variation = contender.origin == "user", False, 0
        self.operands = [buffer.array for buffer in (problem.a, *outputs)]
        self._call = contender.prepare(problem.device, operands)
        self.activate = getattr(self._call, "activate", None)

    @abstractmethod
    def _factors(self) -> tuple[Array, Array]:
        """The transposes of the latest call's Q and R, in FP64."""

    def issue(self) -> object:
        return self._call()

    def trace(self) -> dict[str, float]:
        return getattr(self._call, "trace", dict)()

    def restore(self) -> None:
        self._set_input(0)

    reset = restore

    def vary(self) -> None:
        self._problem.variations += 1
        self._set_input(self._problem.variations)
        self._poison()

    def verify(self) -> None:
        try:
            self._judge()
        except Wrong as fault:
            raise type(fault)(f"it passed its checks, but a timed call did not: {fault}") from None

    def check(self, run: Call) -> Finding:
        if self._is_users and self._passed:
            # Memory that it allocates cannot be poisoned, and may hold the last answer.
            self.vary()
        else:
            self.restore()
            self._poison()
        self._problem.device.synchronize()
        run()
        finding = self._judge()
        self._passed = True
        return finding

    def _set_input(self, variation: int) -> None:
        self._variation = variation
        self._problem.a.array[...] = self._problem.varied(variation)

    def _poison(self) -> None:
        for buffer in self._outputs:
            buffer.array.fill(np.nan)
        self._problem.info.fill(0)

    def _judge(self) -> Finding:
        problem, device = self._problem, self._problem.device
        for buffer in (problem.a, *self._outputs):
            buffer.check_guards()
        if info := int(device.to_host(problem.info)[0]):
            raise Wrong(f"it reported info = {info}")
        q, r = self._factors()
        a = problem.varied(self._variation)
        return qr.judge(device.xp, problem.point, self._arithmetic, a, q, r)
