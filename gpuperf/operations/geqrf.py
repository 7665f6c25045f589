"""Householder QR in LAPACK's form: R above the diagonal, the reflectors below it, and tau."""

from dataclasses import dataclass

import numpy as np

from gpuperf.checks import qr
from gpuperf.checks.buffers import FINITE_BYTE, MOST_GUARD_BYTES, Guarded
from gpuperf.devices.base import Array, Device
from gpuperf.errors import Wrong
from gpuperf.operations.base import FRESH, Call, Contender, Finding, Operation, Solver
from gpuperf.points import Point
from gpuperf.vendor import vendor_contender


def flops(point: Point) -> float:
    """LAPACK's count. A complex multiply-add is four real ones."""
    long, short = max(point.m, point.n), min(point.m, point.n)
    return (4 if point.is_complex else 1) * (2 * long * short**2 - 2 * short**3 / 3)


def traffic_bytes(point: Point) -> float:
    return 2.0 * point.m * point.n * point.item_bytes


def footprint_bytes(point: Point) -> float:
    """The input, its working copy, the solver's workspace, and FP64 factors for the check."""
    wide_bytes = 16 if point.is_complex else 8
    square = min(point.m, point.n) ** 2
    held = point.m * point.n * (3 * point.item_bytes + 4 * wide_bytes) + 3 * square * wide_bytes
    return float(held + 4 * MOST_GUARD_BYTES)


@dataclass(frozen=True)
class Geqrf:
    """What a contender's `prepare` gets. It overwrites all three."""

    a: Array  # m x n, column-major
    tau: Array
    info: Array  # one int32


class GeqrfProblem:
    probes: tuple[str, ...] = ()

    def __init__(self, device: Device, point: Point, seed: int) -> None:
        self.device, self.point, self._seed = device, point, seed
        self.a = Guarded(device.xp, "A", (point.n, point.m), point.dtype, FINITE_BYTE)
        self.tau = Guarded(device.xp, "tau", (min(point.m, point.n),), point.dtype, FINITE_BYTE)
        self.info = device.xp.zeros(1, np.int32)
        self.input: Array = None

    def load(self, case: str) -> None:
        self.input = None
        seed = 2 * self._seed + (case == FRESH)
        self.input = self.device.normal(self.a.array.shape, self.point.dtype, seed)

    def bind(self, contender: Contender, streams: int) -> Solver:
        return GeqrfSolver(self, contender)


class GeqrfSolver(Solver):
    def __init__(self, problem: GeqrfProblem, contender: Contender) -> None:
        self._problem = problem
        self._arithmetic = contender.arithmetic or problem.point.arithmetic
        self.operands = (problem.a.array, problem.tau.array)
        operands = Geqrf(problem.a.array.T, problem.tau.array, problem.info)
        self._call = contender.prepare(problem.device, operands)
        self.activate = getattr(self._call, "activate", None)

    def issue(self) -> object:
        return self._call()

    def restore(self) -> None:
        self._problem.a.array[...] = self._problem.input

    reset = restore

    def check(self, run: Call) -> Finding:
        problem, device, xp = self._problem, self._problem.device, self._problem.device.xp
        self.restore()
        problem.tau.array.fill(np.nan)
        problem.info.fill(0)
        device.synchronize()
        run()
        problem.a.check_guards()
        problem.tau.check_guards()
        if info := int(device.to_host(problem.info)[0]):
            raise Wrong(f"it reported info = {info}")

        if device.kind == "cpu":
            from gpuperf.vendor.host_lapack import form_q
        else:
            from gpuperf.vendor.cusolver import form_q
        # In FP64, so that what is judged is the contender's rounding and not the check's.
        wide = "complex128" if problem.point.is_complex else "float64"
        factored, count = problem.a.array, len(problem.tau.array)
        r = xp.tril(factored[:, :count]).astype(wide, copy=False)
        q = form_q(factored[:count].astype(wide), problem.tau.array.astype(wide))
        return qr.judge(xp, problem.point, self._arithmetic, problem.input, q, r)


OPERATION = Operation(
    name="geqrf",
    summary="Householder QR of an M x N matrix, without forming Q",
    sides=2,
    dtypes=("complex128", "float32", "float64", "complex64"),
    axes={"input": ("normal",)},
    launches=("queued",),
    contenders=(
        vendor_contender("cusolver", "cusolver", "geqrf"),
        vendor_contender("host_lapack", "host_lapack", "geqrf"),
    ),
    baselines={"cuda": "cusolver", "cpu": "host_lapack"},
    flops=flops,
    traffic_bytes=traffic_bytes,
    footprint_bytes=footprint_bytes,
    problem=GeqrfProblem,
    own_kinds=("python",),
)
