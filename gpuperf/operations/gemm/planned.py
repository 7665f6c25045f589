"""The kernels of gpuperf.linalg as contenders."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, cast

from gpuperf.backends.cuda.plan import Hardware, Plan, Source
from gpuperf.contenders.cuda_kernel import CudaKernel
from gpuperf.core import sources
from gpuperf.core.contender import Call, Contender
from gpuperf.core.errors import Unsupported
from gpuperf.core.points import Point
from gpuperf.linalg.fp64 import TYPES
from gpuperf.linalg.gemm import split_int8
from gpuperf.linalg.gemm.product import Matrices, Product
from gpuperf.operations.gemm.common import EVERY_TRANS
from gpuperf.operations.gemm.inputs import stored_shapes
from gpuperf.operations.gemm.operands import Gemm
from gpuperf.operations.gemm.scratch import shared_workspace


def planned(name: str, kernel: ModuleType, **traits: Any) -> Contender:
    files = sources.with_headers(kernel.FILES)
    details = getattr(kernel, "details", None)
    prepare = PlannedKernel(kernel.plan, details, traits.get("pointer_arrays", False))
    return Contender(name, prepare, trans=EVERY_TRANS, sources=files, **traits)


@dataclass(frozen=True)
class PlannedKernel:
    plan: Callable[[Hardware, Product], Plan]
    details: Callable[[bytes], Mapping[str, float]] | None  # from the counters that a call leaves
    listed: bool  # A batch comes as arrays of pointers.

    def sources_at(self, hardware: Hardware, point: Point) -> list[Source]:
        """What it will compile, given that a job's buffers are aligned and without gaps."""
        matrices = [Matrices(0, shape[-1], listed=self.listed) for shape in stored_shapes(point)]
        try:
            plan = self.plan(hardware, _product(point, matrices, 1, 0))
        except Unsupported:
            return []
        return [launch.kernel.source for launch in plan.launches(0, 0)]

    def __call__(self, device: Any, gemm: Gemm) -> Call:
        card, operands = device.card, (gemm.a, gemm.b, gemm.c)
        matrices = [
            Matrices(
                x.addresses.data.ptr if self.listed else x.pointer, x.ld, x.stride, self.listed
            )
            for x in operands
        ]
        plan = self.plan(card.hardware, _product(gemm.point, matrices, gemm.alpha, gemm.beta))
        workspace = shared_workspace(device, gemm.point, plan.scratch_bytes, plan.counter_bytes)
        start = card.bind(plan, workspace, operands)
        if details := self.details:
            start.trace = lambda: details(workspace.counters.get().tobytes())
        return cast(Call, start)


def split_int8_contender(**traits: Any) -> Contender:
    return planned("split_int8", split_int8, arithmetic="fp64_int8", dtypes=(*TYPES,), **traits)


def compile_ahead(device: Any, point: Point, contenders: Sequence[Contender]) -> None:
    """Our kernels, side by side, while the inputs are made."""
    if ours := [contender.prepare for contender in contenders if contender.origin == "gpuperf"]:
        kernels = (one for one in ours if isinstance(one, PlannedKernel))
        wanted = [x for one in kernels for x in one.sources_at(device.card.hardware, point)]
        wanted += [one.sources()[0] for one in ours if isinstance(one, CudaKernel)]
        device.card.compile_ahead(wanted)


def _product(point: Point, matrices: list[Matrices], alpha: float, beta: float) -> Product:
    a, b, c = matrices
    sizes = point.m, point.n, point.k
    return Product(point.dtype, *sizes, point.trans, a, b, c, point.get("batch", 1), alpha, beta)
