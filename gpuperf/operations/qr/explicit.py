"""QR with explicit factors: a thin Q with orthonormal columns, and an upper triangular R."""

from dataclasses import dataclass

from gpuperf.contenders.vendor import vendor_contender
from gpuperf.core.device import Array, Device
from gpuperf.core.operation import Call, Contender, Finding, Operation, Solver
from gpuperf.core.points import Point
from gpuperf.operations.qr import contenders as cholesky_qr
from gpuperf.operations.qr import geqrf
from gpuperf.operations.qr import problem as factoring
from gpuperf.operations.qr.check import returned_factors


def flops(point: Point) -> float:
    forming_q = factoring.householder_flops(point, point.m, min(point.m, point.n))
    return geqrf.flops(point) + forming_q


def traffic_bytes(point: Point) -> float:
    factors = (point.m + point.n) * min(point.m, point.n)
    return float((point.m * point.n + factors) * point.item_bytes)


def footprint_bytes(point: Point) -> float:
    """The input, its working copy, the solver's workspace, and factors: ours and returned ones."""
    r_bytes = min(point.m, point.n) * point.n * point.item_bytes
    return factoring.footprint_bytes(point, copies=5) + 2 * r_bytes


@dataclass(frozen=True)
class Qr:
    """What a contender's `prepare` gets: column-major arrays, all of which it may overwrite.

    Its call returns (q, r), which are these buffers, parts of `a`, or arrays of its own.
    """

    a: Array  # m x n
    q: Array  # m x min(m, n)
    r: Array  # min(m, n) x n
    info: Array  # one int32, which must stay 0


class QrProblem(factoring.FactorProblem):
    def __init__(self, device: Device, point: Point, seed: int) -> None:
        super().__init__(device, point, seed)
        count = min(point.m, point.n)
        self.q, self.r = self.guarded("Q", count, point.m), self.guarded("R", point.n, count)

    def bind(self, contender: Contender, streams: int) -> Solver:
        return QrSolver(self, contender)


class QrSolver(factoring.FactorSolver):
    def __init__(self, problem: QrProblem, contender: Contender) -> None:
        self._q, self._r = problem.q.array.T, problem.r.array.T
        self._in_order = False
        operands = Qr(problem.a.array.T, self._q, self._r, problem.info)
        super().__init__(problem, contender, operands, [problem.q, problem.r])

    def issue(self) -> object:
        self.returned = None  # so that the call can take the last one's memory
        self.returned = self._call()
        if self._in_order:
            self._collect()
        return self.returned

    def check_in_order(self, run: Call) -> Finding:
        self._in_order = True
        try:
            return self.check(run)
        finally:
            self._in_order = False

    def _collect(self) -> None:
        """Copy what the call returned into `operands`, on the current stream."""
        problem = self._problem
        q, r = returned_factors(problem.device.xp, problem.point, self.returned)
        for buffer, factor in ((self._q, q), (self._r, r)):
            if factor is not buffer:
                buffer[...] = factor
        self.returned = self._q, self._r

    def _factors(self) -> tuple[Array, Array]:
        self._collect()
        return self._q.T.astype(self._wide, copy=False), self._r.T.astype(self._wide, copy=False)


OPERATION = Operation(
    name="qr",
    summary="QR of an M x N matrix, with an explicit thin Q",
    sides=2,
    dtypes=factoring.DTYPES,
    axes=factoring.AXES,
    launches=("queued",),
    contenders=(
        vendor_contender("cusolver", "cusolver", "qr"),
        vendor_contender("host_lapack", "host_lapack", "qr"),
        *cholesky_qr.contenders(cholesky_qr.explicit),
    ),
    baselines={"cuda": "cusolver", "cpu": "host_lapack"},
    flops=flops,
    traffic_bytes=traffic_bytes,
    footprint_bytes=footprint_bytes,
    problem=QrProblem,
    own_kinds=("python",),
)
