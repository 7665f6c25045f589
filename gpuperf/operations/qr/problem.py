"""What the QR operations share: the input, and the course of a check."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuperf.backends.buffers import FINITE_BYTE, Guarded, poison
from gpuperf.core.contender import Call, Contender
from gpuperf.core.device import Array, Device
from gpuperf.core.errors import Wrong
from gpuperf.core.points import Point
from gpuperf.core.solver import FRESH, Finding, Problem, Solver, witnessed
from gpuperf.operations.qr import check
from gpuperf.operations.qr.inputs import make_matrix, transposed


class FactorProblem(Problem):
    """Its matrices are transposes, which is how they lie in memory."""

    def __init__(self, device: Device, point: Point, seed: int) -> None:
        self.device, self.point, self._seed = device, point, seed
        self.a = self.guarded("A", point.n, point.m)
        self.input: Array = None

    def guarded(self, name: str, *shape: int) -> Guarded:
        """One array of this shape for each member."""
        whole = *check.lead(self.point), *shape
        return Guarded(self.device.xp, name, whole, self.point.dtype, FINITE_BYTE)

    def info(self, streams: int) -> Array:
        return self.device.xp.zeros(streams, np.int32)

    def load(self, case: str) -> None:
        self.input = None
        self.input = self.drawn(2 * self._seed + (case == FRESH))

    def drawn(self, seed: int) -> Array:
        point = self.point
        kind = point.dtype, point.input, point.get("condition")
        return transposed(
            make_matrix(self.device.xp, point.m, point.n, *kind, seed, point.get("batch"))
        )


class FactorSolver(Solver):
    def __init__(
        self,
        problem: FactorProblem,
        contender: Contender,
        operands: Any,
        outputs: Sequence[Guarded],
    ) -> None:
        super().__init__(contender.prepare(problem.device, operands))
        self._problem, self._outputs, self._info = problem, outputs, operands.info
        self._given: Array = None  # the input, from `arm` until it is judged
        self._arithmetic = contender.arithmetic or problem.point.arithmetic
        # In FP64, so that what is judged is the contender's rounding and not the check's.
        self._wide = "complex128" if problem.point.is_complex else "float64"
        self.operands = [buffer.array for buffer in (problem.a, *outputs)]

    @abstractmethod
    def _factors(self) -> tuple[Array, Array]:
        """The transposes of the latest call's Q and R, in FP64."""

    def arm(self, variation: int) -> None:
        self._given = self._problem.drawn(variation) if variation else self._problem.input
        self._problem.a.array[...] = self._given
        for buffer in self._outputs:
            poison(buffer.array)
        self._info.fill(0)

    def restore(self) -> None:
        self._problem.a.array[...] = self._problem.input

    def judge(self, again: Call | None) -> Finding:
        problem, device = self._problem, self._problem.device
        for buffer in (problem.a, *self._outputs):
            buffer.check_guards()
        if info := max(device.to_host(self._info).tolist(), key=abs):
            raise Wrong(f"it reported info = {info}")
        q, r = self._factors()
        a, self._given = self._given, None
        judged = device.xp, problem.point, self._arithmetic, a, q, r
        with witnessed(lambda: check.evidence(*judged)):
            return check.judge(*judged)
