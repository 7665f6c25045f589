"""C = A * B on whole numbers, against the same product in integer arithmetic."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpuperf.backends.buffers import MOST_GUARD_BYTES
from gpuperf.core import sources, values
from gpuperf.core.axes import Axis
from gpuperf.core.contender import Call, Contender
from gpuperf.core.device import Device
from gpuperf.core.errors import Wrong
from gpuperf.core.operation import Operation, Values
from gpuperf.core.points import Point
from gpuperf.core.precision import ARITHMETICS, input_error
from gpuperf.core.solver import FRESH, MAIN, Finding, Problem, Solver
from gpuperf.operations.exact import integers
from gpuperf.operations.exact.common import Tally
from gpuperf.operations.gemm import any_dtype, common
from gpuperf.operations.gemm.operands import Gemm

# One term a sum, whose numbers have the low bits that a long sum has no room for.
WIDE = "wide"
_CASES = (MAIN, WIDE, FRESH)


class ExactProblem(Problem):
    def __init__(self, device: Device, point: Point, seed: int) -> None:
        self.device, self.point, self.seed = device, point, seed
        self.probes = (WIDE,) * (point.dtype == point.out_dtype)
        self._buffers: dict[tuple[str, ...], integers.Buffers] = {}

    def load(self, case: str) -> None:
        self.case = case

    def bind(self, contender: Contender, streams: int) -> Solver:
        if (layout := contender.layout) not in self._buffers:
            self._buffers[layout] = integers.Buffers(self.device, self.point, layout)
        return ExactSolver(self, self._buffers[layout], contender)


class ExactSolver(Solver):
    def __init__(
        self, problem: ExactProblem, buffers: integers.Buffers, contender: Contender
    ) -> None:
        self._problem, self._buffers, self._tally = problem, buffers, Tally(problem.device.xp)
        point, (a, b, c) = problem.point, buffers.workspace.operands
        self._takes_all_bits = not _input_error(contender, point)
        self.operands = buffers.workspace.arrays[::-1]
        super().__init__(contender.prepare(problem.device, Gemm(point, 1.0, 0.0, a, b, c)))

    def takes(self, case: str) -> bool:
        return case != WIDE or self._takes_all_bits

    def arm(self, variation: int) -> None:
        problem = self._problem
        seeds = problem.seed, variation, _CASES.index(problem.case)
        self._buffers.load(*integers.factors(problem.point, problem.case == WIDE, *seeds))

    def judge(self, again: Call | None) -> Finding:
        self.audit()
        self.settle()
        return Finding(0.0)

    def audit(self) -> None:
        self._buffers.audit(self._tally)

    def settle(self) -> None:
        for buffer in reversed(self._buffers.workspace.buffers):
            buffer.check_guards()
        if not (wrong := self._tally.take()):
            return
        dtype = np.dtype(self._problem.point.out_dtype)
        bits = np.array([wrong.found_bits, wrong.expected_bits], f"u{dtype.itemsize}")
        found, expected = bits.view(dtype).tolist()
        row, column = self._buffers.row_and_column(wrong.place)
        fault = f"is {found!r} and should be {expected!r}{wrong.flipped}"
        raise Wrong(
            f"{'on numbers that use every bit, ' * (self._problem.case == WIDE)}"
            f"{wrong.how_many:,} wrong element{'s' * (wrong.how_many > 1)} of C: row {row}, "
            f"column {column} {'was not written' if found == integers.BLANK else fault}"
        )


def _input_error(contender: Contender, point: Point) -> float:
    return input_error(contender.arithmetic or point.arithmetic, point.arithmetic)


def _refusal(contender: Contender, point: Point) -> str | None:
    allowed = ARITHMETICS["tf32"].input_error if point.dtype == "float32" else 0
    if _input_error(contender, point) > allowed:
        return f"{contender.arithmetic} arithmetic cannot hold these {point.dtype} inputs exactly"
    return any_dtype.refusal(contender, point)


def _combine(given: Values, sizes: Sequence[tuple[int, ...]]) -> Iterator[Values]:
    if (k := max(size[-1] for size in sizes)) > integers.LONGEST_K:
        raise ValueError(f"sizes: found K = {k}; a sum is exact up to K = {integers.LONGEST_K}")
    for dtype in given["dtype"]:
        exact = "float64" if dtype == "float64" else "float32"
        for other in (one for one in given.get("out_dtype", ()) if one != exact):
            raise ValueError(f"out_dtype: an exact {dtype} product is {exact}, not {other}")
        yield {**given, "dtype": (dtype,), "out_dtype": (exact,)}


def _footprint_bytes(point: Point) -> float:
    """With the answer, and room for the host's integers, which a GPU does without."""
    a, b, c = common.elements(point)
    held = (a + b) * point.item_bytes + 2 * c * max(point.item_bytes, 4)
    return float(held + 8 * (a + b + c) + 3 * MOST_GUARD_BYTES)


OPERATION = Operation(
    name="exact_gemm",
    summary="C = A*B on whole numbers, with every call checked bit for bit",
    size=("m", "n", "k"),
    axes={
        "dtype": ["float32", "float64", "float16", "bfloat16", "float8_e4m3"],
        "out_dtype": Axis(None, values.dtype, help=any_dtype.OPERATION.axes["out_dtype"].help),
        "trans": common.AXES["trans"],
    },
    contenders=(
        common.on_gpu("cublas", "gemm_single"),
        common.on_gpu("cublas_tf32", "gemm_tf32", arithmetic="tf32", dtypes=("float32",)),
        common.on_host("host_blas", "gemm_single"),
    ),
    baselines={"cuda": "cublas", "cpu": "host_blas"},
    interface=common.INTERFACE,
    flops=common.flops,
    traffic_bytes=common.traffic_bytes,
    footprint_bytes=_footprint_bytes,
    problem=ExactProblem,
    combine=_combine,
    refusal=_refusal,
    needs_ceilings=False,
    sources=sources.with_headers([integers.FILE]),
)
