"""Householder QR in LAPACK's form: R above the diagonal, the reflectors below it, and tau."""

from dataclasses import dataclass

from gpuperf.contenders.vendor import vendor_contender
from gpuperf.core.device import Array, Device
from gpuperf.core.operation import Contender, Operation, Solver
from gpuperf.core.points import Point
from gpuperf.operations.qr import contenders as cholesky_qr
from gpuperf.operations.qr import problem as factoring


def flops(point: Point) -> float:
    return factoring.householder_flops(point, max(point.m, point.n), min(point.m, point.n))


def traffic_bytes(point: Point) -> float:
    return 2.0 * point.m * point.n * point.item_bytes


def footprint_bytes(point: Point) -> float:
    """The input, its working copy, and the solver's workspace."""
    return factoring.footprint_bytes(point, copies=3)


@dataclass(frozen=True)
class Geqrf:
    """What a contender's `prepare` gets. It overwrites all three."""

    a: Array  # m x n, column-major
    tau: Array
    info: Array  # one int32


class GeqrfProblem(factoring.FactorProblem):
    def __init__(self, device: Device, point: Point, seed: int) -> None:
        super().__init__(device, point, seed)
        self.tau = self.guarded("tau", min(point.m, point.n))

    def bind(self, contender: Contender, streams: int) -> Solver:
        return GeqrfSolver(self, contender)


class GeqrfSolver(factoring.FactorSolver):
    def __init__(self, problem: GeqrfProblem, contender: Contender) -> None:
        operands = Geqrf(problem.a.array.T, problem.tau.array, problem.info)
        super().__init__(problem, contender, operands, [problem.tau])

    def _factors(self) -> tuple[Array, Array]:
        device, (factored, tau) = self._problem.device, self.operands
        if device.kind == "cpu":
            from gpuperf.backends.cpu.lapack import form_q
        else:
            from gpuperf.backends.cuda.cusolver import form_q
        r = device.xp.tril(factored[:, : len(tau)]).astype(self._wide, copy=False)
        return form_q(factored[: len(tau)].astype(self._wide), tau.astype(self._wide)), r


OPERATION = Operation(
    name="geqrf",
    summary="Householder QR of an M x N matrix, without forming Q",
    sides=2,
    dtypes=factoring.DTYPES,
    axes=factoring.AXES,
    launches=("queued",),
    contenders=(
        vendor_contender("cusolver", "cusolver", "geqrf"),
        vendor_contender("host_lapack", "host_lapack", "geqrf"),
        *cholesky_qr.contenders(cholesky_qr.reflectors),
    ),
    baselines={"cuda": "cusolver", "cpu": "host_lapack"},
    flops=flops,
    traffic_bytes=traffic_bytes,
    footprint_bytes=footprint_bytes,
    problem=GeqrfProblem,
    own_kinds=("python",),
)
