"""The card's own limits, measured once a run. Not an operation that a sweep can name."""

from dataclasses import dataclass
from pathlib import Path

from gpuperf.core.device import Device
from gpuperf.core.operation import Contender, Operation, Solver
from gpuperf.core.points import Point

POINT = Point("ceilings", "float32", 8192, 8192)
RATES = ("copy", "fp32", "fp64", "tf32", "fp16")


@dataclass(frozen=True)
class _Rate:
    name: str

    def __call__(self, device: Device, point: Point) -> Solver:
        from gpuperf.operations.ceilings.rates import make_solver

        return make_solver(self.name, device, point)


class CeilingsProblem:
    probes: tuple[str, ...] = ()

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
    return 48.0 * point.m * point.n


OPERATION = Operation(
    name="ceilings",
    summary="copy bandwidth and the FP32, FP64 and tensor rates",
    sides=2,
    dtypes=("float32",),
    axes={},
    launches=("queued",),
    contenders=tuple(
        Contender(name, _Rate(name), sources=(Path(__file__).with_name("fma_rate.cu"),))
        for name in RATES
    ),
    baselines={},
    flops=_counted_in_details,
    traffic_bytes=_counted_in_details,
    footprint_bytes=_footprint_bytes,
    problem=CeilingsProblem,
)
