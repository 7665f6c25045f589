"""QR with explicit factors: a thin Q with orthonormal columns, and an upper triangular R."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gpuperf.backends.buffers import plain
from gpuperf.backends.opening import library_for
from gpuperf.core.contender import Call, Contender, calls_from_python
from gpuperf.core.device import Array, Device
from gpuperf.core.operation import Operation
from gpuperf.core.points import Point
from gpuperf.core.solver import Solver
from gpuperf.linalg.cholesky.factorisations import ExplicitQr
from gpuperf.linalg.householder.factorisations import ExplicitHouseholder
from gpuperf.operations.qr import common, geqrf
from gpuperf.operations.qr.check import returned_factors
from gpuperf.operations.qr.inputs import transposed
from gpuperf.operations.qr.problem import FactorProblem, FactorSolver


def flops(point: Point) -> float:
    forming_q = common.householder_flops(point, point.m, min(point.m, point.n))
    return geqrf.flops(point) + forming_q


def traffic_bytes(point: Point) -> float:
    factors = (point.m + point.n) * min(point.m, point.n)
    return float(common.members(point) * (point.m * point.n + factors) * point.item_bytes)


def footprint_bytes(point: Point) -> float:
    """The input, its working copy, two workspaces, and factors: ours and returned ones."""
    r_bytes: int = common.members(point) * min(point.m, point.n) * point.n * point.item_bytes
    return common.footprint_bytes(point, copies=6) + 2 * r_bytes


@dataclass(frozen=True)
class Qr:
    """What a contender's `prepare` gets: column-major arrays, all of which it may overwrite.

    Its call returns (q, r), which are these buffers, parts of `a`, or arrays of its own.
    A batch comes first in each shape.
    """

    point: Point
    a: Array  # m x n
    q: Array  # m x min(m, n)
    r: Array  # min(m, n) x n
    info: Array  # an int32 for each stream, which must stay 0

    def apply(self, function: Callable[..., object]) -> partial[object]:
        return partial(function, self.a)


class QrProblem(FactorProblem):
    def __init__(self, device: Device, point: Point, seed: int) -> None:
        super().__init__(device, point, seed)
        count = min(point.m, point.n)
        self.q, self.r = self.guarded("Q", count, point.m), self.guarded("R", point.n, count)

    def bind(self, contender: Contender, streams: int) -> Solver:
        return QrSolver(self, contender, streams)


class QrSolver(FactorSolver):
    def __init__(self, problem: QrProblem, contender: Contender, streams: int) -> None:
        a, self._q, self._r = (transposed(x.array) for x in (problem.a, problem.q, problem.r))
        operands = Qr(problem.point, a, self._q, self._r, problem.info(streams))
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
        q, r = (transposed(x).astype(self._wide, copy=False) for x in (self._q, self._r))
        return q, r


def _vendors(device: Device, operands: Qr) -> Call:
    """Leaves Q where A was."""
    factor = library_for(operands.a).thin_qr(operands.a, operands.r, operands.info)
    factors = operands.a[..., : operands.r.shape[-2]], operands.r

    def call() -> tuple[Array, Array]:
        factor()
        return factors

    return call


def _cholesky(device: Device, operands: Qr) -> Call:
    return ExplicitQr(operands.a, operands.q, operands.r)


def _host_cholesky(device: Device, operands: Qr) -> Call:
    from gpuperf.linalg.cholesky.host import HostExplicitQr

    return HostExplicitQr(operands.a, operands.q, operands.r)


def _householder(device: Device, operands: Qr) -> Call:
    return ExplicitHouseholder(operands.a, operands.q, operands.r)


OPERATION = Operation(
    name="qr",
    summary="QR of an M x N matrix, with an explicit thin Q",
    contenders=(
        *common.contenders(_vendors, _cholesky, _host_cholesky, share=0.5),
        *common.batch_contenders("qr", _householder),
        *calls_from_python(f"{__package__}.from_python", common.CHOLESKY_FILES),
    ),
    flops=flops,
    traffic_bytes=traffic_bytes,
    footprint_bytes=footprint_bytes,
    problem=QrProblem,
    **common.SHARED,
)
