"""Householder QR in LAPACK's form: R above the diagonal, the reflectors below it, and tau."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gpuperf.backends.opening import library_for
from gpuperf.core.contender import Call, Contender
from gpuperf.core.device import Array, Device
from gpuperf.core.operation import Operation
from gpuperf.core.points import Point
from gpuperf.core.solver import Solver
from gpuperf.linalg.cholesky.factorisations import ReflectorQr
from gpuperf.linalg.householder.factorisations import ReflectorHouseholder
from gpuperf.operations.qr import common
from gpuperf.operations.qr.inputs import transposed
from gpuperf.operations.qr.problem import FactorProblem, FactorSolver
from gpuperf.operations.qr.reflectors import form_q


def flops(point: Point) -> float:
    return common.householder_flops(point, max(point.m, point.n), min(point.m, point.n))


def traffic_bytes(point: Point) -> float:
    return float(2 * common.members(point) * point.m * point.n * point.item_bytes)


def footprint_bytes(point: Point) -> float:
    """The input, its working copy, and the workspaces of our two contenders."""
    return common.footprint_bytes(point, copies=4)


@dataclass(frozen=True)
class Geqrf:
    """What a contender's `prepare` gets. It overwrites all three. A batch comes first."""

    point: Point
    a: Array  # m x n, column-major
    tau: Array
    info: Array  # an int32 for each stream

    def apply(self, function: Callable[..., object]) -> partial[object]:
        return partial(function, self.a, self.tau)


class GeqrfProblem(FactorProblem):
    def __init__(self, device: Device, point: Point, seed: int) -> None:
        super().__init__(device, point, seed)
        self.tau = self.guarded("tau", min(point.m, point.n))

    def bind(self, contender: Contender, streams: int) -> Solver:
        return GeqrfSolver(self, contender, streams)


class GeqrfSolver(FactorSolver):
    def __init__(self, problem: GeqrfProblem, contender: Contender, streams: int) -> None:
        a, info = transposed(problem.a.array), problem.info(streams)
        operands = Geqrf(problem.point, a, problem.tau.array, info)
        super().__init__(problem, contender, operands, [problem.tau])

    def _factors(self) -> tuple[Array, Array]:
        xp, (factored, tau) = self._problem.device.xp, self.operands
        count = tau.shape[-1]
        r = xp.tril(factored[..., :count]).astype(self._wide, copy=False)
        reflectors = factored[..., :count, :].astype(self._wide, order="C")
        return form_q(xp, reflectors, tau.astype(self._wide)), r


def _vendors(device: Device, operands: Geqrf) -> Call:
    call: Call = library_for(operands.a).householder(operands.a, operands.tau, operands.info)
    return call


def _cholesky(device: Device, operands: Geqrf) -> Call:
    return ReflectorQr(operands.a, operands.tau)


def _host_cholesky(device: Device, operands: Geqrf) -> Call:
    from gpuperf.linalg.cholesky.host import HostReflectorQr

    return HostReflectorQr(operands.a, operands.tau)


def _householder(device: Device, operands: Geqrf) -> Call:
    return ReflectorHouseholder(operands.a, operands.tau)


OPERATION = Operation(
    name="geqrf",
    summary="Householder QR of an M x N matrix, without forming Q",
    contenders=(
        *common.contenders(_vendors, _cholesky, _host_cholesky),
        *common.batch_contenders("geqrf", _householder),
    ),
    flops=flops,
    traffic_bytes=traffic_bytes,
    footprint_bytes=footprint_bytes,
    problem=GeqrfProblem,
    **common.SHARED,
)
