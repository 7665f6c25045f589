"""The card's own limits, measured once a run. Not an operation that a sweep can name."""

from functools import partial
from pathlib import Path

from gpuperf.core.contender import Contender, Deferred
from gpuperf.core.device import Device
from gpuperf.core.operation import Operation
from gpuperf.core.points import Point
from gpuperf.core.solver import Problem, Solver

RATES = ("copy", "fp32", "fp64", "tf32", "fp16", "fp8")
_MAKE = Deferred(f"{__package__}.rates", "make_solver")


class CeilingsProblem(Problem):
    def __init__(self, device: Device, point: Point, seed: int) -> None:
        self._device, self._point = device, point

    def load(self, case: str) -> None:
        """Each rate has inputs of its own."""

    def bind(self, contender: Contender, streams: int) -> Solver:
        solver = contender.prepare(self._device, self._point)
        assert isinstance(solver, Solver)
        return solver


def _counted_in_details(point: Point) -> float:
    return 0.0


def _footprint_bytes(point: Point) -> float:
    return float(64 * point.m * point.n)


OPERATION = Operation(
    name="ceilings",
    summary="copy bandwidth and the FP32, FP64 and tensor rates",
    size=("m", "n"),
    axes={"dtype": ["float32"], "input": ["normal"]},
    contenders=tuple(
        Contender(
            name,
            partial(_MAKE, name),
            sources=(_MAKE.file, Path(__file__).with_name("fma_rate.cu")),
        )
        for name in RATES
    ),
    flops=_counted_in_details,
    traffic_bytes=_counted_in_details,
    footprint_bytes=_footprint_bytes,
    problem=CeilingsProblem,
)
POINT = OPERATION.point([8192])
