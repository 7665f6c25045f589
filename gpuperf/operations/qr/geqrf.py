"""Householder QR in LAPACK's form: R above the diagonal, the reflectors below it, and tau."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gpuperf.backends.opening import library_for
from gpuperf.core.contender import Call, Contender, Deferred
from gpuperf.core.device import Array, Device
from gpuperf.core.errors import Skipped
from gpuperf.core.operation import Operation
from gpuperf.core.points import Point
from gpuperf.core.solver import Solver
from gpuperf.linalg.cholesky.factorisations import ReflectorQr
from gpuperf.operations.qr import common
from gpuperf.operations.qr.problem import FactorProblem, FactorSolver


def flops(point: Point) -> float:
    return common.householder_flops(point, max(point.m, point.n), min(point.m, point.n))


def traffic_bytes(point: Point) -> float:
    return float(2 * point.m * point.n * point.item_bytes)


def footprint_bytes(point: Point) -> float:
    """The input, its working copy, and the solver's workspace."""
    return common.footprint_bytes(point, copies=3)


@dataclass(frozen=True)
class Geqrf:
    """What a contender's `prepare` gets. It overwrites all three."""

    point: Point
    a: Array  # m x n, column-major
    tau: Array
    info: Array  # one int32

    def apply(self, function: Callable[..., object]) -> partial[object]:
        return partial(function, self.a, self.tau)


class GeqrfProblem(FactorProblem):
    def __init__(self, device: Device, point: Point, seed: int) -> None:
        super().__init__(device, point, seed)
        self.tau = self.guarded("tau", min(point.m, point.n))

    def bind(self, contender: Contender, streams: int) -> Solver:
        return GeqrfSolver(self, contender)


class GeqrfSolver(FactorSolver):
    def __init__(self, problem: GeqrfProblem, contender: Contender) -> None:
        operands = Geqrf(problem.point, problem.a.array.T, problem.tau.array, problem.info)
        super().__init__(problem, contender, operands, [problem.tau])

    def _factors(self) -> tuple[Array, Array]:
        device, (factored, tau) = self._problem.device, self.operands
        form_q = library_for(factored).form_q
        r = device.xp.tril(factored[:, : len(tau)]).astype(self._wide, copy=False)
        return form_q(factored[: len(tau)].astype(self._wide), tau.astype(self._wide)), r


def _vendors(device: Device, operands: Geqrf) -> Call:
    call: Call = library_for(operands.a).householder(operands.a, operands.tau, operands.info)
    return call


def _ours(device: Device, operands: Geqrf) -> Call:
    try:
        return ReflectorQr(operands.a, operands.tau, operands.info)
    except MemoryError:
        raise Skipped("no room for a workspace as large as the matrix") from None


OPERATION = Operation(
    name="geqrf",
    summary="Householder QR of an M x N matrix, without forming Q",
    contenders=common.contenders(_vendors, _ours),
    flops=flops,
    traffic_bytes=traffic_bytes,
    footprint_bytes=footprint_bytes,
    problem=GeqrfProblem,
    views=Deferred(f"{__package__}.views.both", "GeqrfViews"),
    **common.SHARED,
)
