"""Least squares: the x that minimises the norm of Ax - b, and the shortest such x if A is wide."""

from gpuperf.backends.buffers import MOST_GUARD_BYTES
from gpuperf.core import sources, values
from gpuperf.core.axes import Axis
from gpuperf.core.contender import Contender, calls_from_python, vendor_contender
from gpuperf.core.operation import Interface, Operation
from gpuperf.core.points import Point
from gpuperf.linalg.least_squares.systems import FOLDER
from gpuperf.operations.lstsq import contenders
from gpuperf.operations.lstsq.problem import LstsqProblem
from gpuperf.operations.qr import common

_FILES = (*common.CHOLESKY_FILES, *sources.with_headers(FOLDER.glob("*.cu")))


def flops(point: Point) -> float:
    """LAPACK's count for gels: the factorisation, its reflectors on b, and the triangular solve."""
    long, short = max(point.m, point.n), min(point.m, point.n)
    solving: int = (4 if point.is_complex else 1) * point.rhs * (4 * long * short - short**2)
    return common.householder_flops(point, long, short) + solving


def traffic_bytes(point: Point) -> float:
    return float((point.m * point.n + (point.m + point.n) * point.rhs) * point.item_bytes)


def footprint_bytes(point: Point) -> float:
    """Each array three times, and in FP64 for the reference, for a solver's factors and to make
    the input. The check stacks and factors matrices of the shorter side."""
    wide_bytes = 16 if point.is_complex else 8
    elements = point.m * point.n + (point.m + point.n) * point.rhs
    held = elements * (3 * point.item_bytes + 6 * wide_bytes)
    return float(held + 10 * min(point.m, point.n) ** 2 * wide_bytes + 3 * MOST_GUARD_BYTES)


OPERATION = Operation(
    name="lstsq",
    summary="Least squares with an M x N matrix",
    size=("m", "n"),
    axes={
        "dtype": ["float64", "float32", "complex64", "complex128"],
        "rhs": Axis(1, values.count, help="Right-hand sides: the columns of b"),
        **{name: common.SHARED["axes"][name] for name in ("input", "condition")},
    },
    combine=common.SHARED["combine"],
    contenders=(
        vendor_contender("cusolver", f"{__package__}.cusolver", "householder"),
        Contender("host_lapack", contenders.by_lapack, origin="vendor", device="cpu"),
        Contender("cholesky_qr", contenders.by_cholesky_qr, sources=_FILES),
        Contender("host_cholesky_qr", contenders.by_host_cholesky_qr, device="cpu"),
        *calls_from_python(contenders.__name__, _FILES),
    ),
    baselines={"cuda": "cusolver", "cpu": "host_lapack"},
    interface=Interface(forms=("python",)),
    flops=flops,
    traffic_bytes=traffic_bytes,
    footprint_bytes=footprint_bytes,
    problem=LstsqProblem,
)
