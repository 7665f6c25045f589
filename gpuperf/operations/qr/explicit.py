"""QR with explicit factors: a thin Q with orthonormal columns, and an upper triangular R."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gpuperf.backends.buffers import plain
from gpuperf.backends.opening import library_for
from gpuperf.core.contender import Call, Contender, Deferred
from gpuperf.core.device import Array, Device
from gpuperf.core.operation import Operation
from gpuperf.core.points import Point
from gpuperf.core.solver import Solver
from gpuperf.linalg.cholesky.factorisations import ExplicitQr
from gpuperf.operations.qr import common, geqrf
from gpuperf.operations.qr.check import returned_factors
from gpuperf.operations.qr.problem import FactorProblem, FactorSolver


def flops(point: Point) -> float:
    forming_q = common.householder_flops(point, point.m, min(point.m, point.n))
    return geqrf.flops(point) + forming_q


def traffic_bytes(point: Point) -> float:
    factors = (point.m + point.n) * min(point.m, point.n)
    return float((point.m * point.n + factors) * point.item_bytes)


def footprint_bytes(point: Point) -> float:
    """The input, its working copy, the solver's workspace, and factors: ours and returned ones."""
    r_bytes: int = min(point.m, point.n) * point.n * point.item_bytes
    return common.footprint_bytes(point, copies=5) + 2 * r_bytes


@dataclass(frozen=True)
class Qr:
    """What a contender's `prepare` gets: column-major arrays, all of which it may overwrite.

    Its call returns (q, r), which are these buffers, parts of `a`, or arrays of its own.
    """

    point: Point
    a: Array  # m x n
    q: Array  # m x min(m, n)
    r: Array  # min(m, n) x n
    info: Array  # one int32, which must stay 0

    def apply(self, function: Callable[..., object]) -> partial[object]:
        return partial(function, self.a)


class QrProblem(FactorProblem):
    def __init__(self, device: Device, point: Point, seed: int) -> None:
        super().__init__(device, point, seed)
        count = min(point.m, point.n)
        self.q, self.r = self.guarded("Q", count, point.m), self.guarded("R", point.n, count)

    def bind(self, contender: Contender, streams: int) -> Solver:
        return QrSolver(self, contender)


class QrSolver(FactorSolver):
    def __init__(self, problem: QrProblem, contender: Contender) -> None:
        self._q, self._r = problem.q.array.T, problem.r.array.T
        operands = Qr(problem.point, problem.a.array.T, self._q, self._r, problem.info)
        super().__init__(problem, contender, operands, [problem.q, problem.r])

    def collect(self) -> None:
        problem = self._problem
        returned = self.unwrap(plain(self.returned))
        q, r = returned_factors(problem.device.xp, problem.point, returned)
        for buffer, factor in ((self._q, q), (self._r, r)):
            if factor is not buffer:
                buffer[...] = factor
        self.returned = self._q, self._r

    def _factors(self) -> tuple[Array, Array]:
        self.collect()
        return self._q.T.astype(self._wide, copy=False), self._r.T.astype(self._wide, copy=False)


def _vendors(device: Device, operands: Qr) -> Call:
    """Leaves Q where A was."""
    factor = library_for(operands.a).thin_qr(operands.a, operands.r, operands.info)
    factors = operands.a[:, : len(operands.r)], operands.r

    def call() -> tuple[Array, Array]:
        factor()
        return factors

    return call


def _ours(device: Device, operands: Qr) -> Call:
    return ExplicitQr(operands.a, operands.q, operands.r)


OPERATION = Operation(
    name="qr",
    summary="QR of an M x N matrix, with an explicit thin Q",
    contenders=common.contenders(_vendors, _ours),
    flops=flops,
    traffic_bytes=traffic_bytes,
    footprint_bytes=footprint_bytes,
    problem=QrProblem,
    views=Deferred(f"{__package__}.views.both", "QrViews"),
    **common.SHARED,
)
