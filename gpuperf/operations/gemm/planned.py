"""The kernels of gpuperf.linalg as contenders."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from gpuperf.backends.cuda.plan import Hardware, Plan, Source
from gpuperf.core.contender import Call
from gpuperf.core.errors import Skipped, Unsupported
from gpuperf.core.points import Point
from gpuperf.linalg.gemm import batched
from gpuperf.linalg.gemm.product import Factor, Product
from gpuperf.operations.gemm.inputs import stored_shapes
from gpuperf.operations.gemm.operands import Gemm

# A job prepares a contender once for each alpha and beta, and runs one call at a time.
_workspaces: WeakValueDictionary[tuple[int, int], Any] = WeakValueDictionary()


@dataclass(frozen=True)
class PlannedKernel:
    plan: Callable[[Hardware, Product], Plan]

    def sources_at(self, hardware: Hardware, point: Point) -> list[Source]:
        """What it will compile, given that a job's buffers are aligned and without gaps."""
        lds = tuple(shape[-1] for shape in stored_shapes(point))
        try:
            plan = self.plan(hardware, _product(point, (0, 0, 0), lds, 1, 0))
        except Unsupported:
            return []
        return [launch.kernel.source for launch in plan.launches(0, 0)]

    def __call__(self, device: Any, gemm: Gemm) -> Call:
        from gpuperf.backends.cuda.card import Workspace

        card, operands = device.card, (gemm.a, gemm.b, gemm.c)
        pointers, lds = zip(*((x.pointer, x.ld) for x in operands), strict=True)
        plan = self.plan(card.hardware, _product(gemm.point, pointers, lds, gemm.alpha, gemm.beta))
        sizes = plan.scratch_bytes, plan.counter_bytes
        try:
            workspace = _workspaces.get(sizes) or Workspace(*sizes)
        except MemoryError:
            raise Skipped(f"no room for its workspace of {sum(sizes) / 2**30:.1f} GiB") from None
        start: Call = card.bind(plan, _workspaces.setdefault(sizes, workspace))
        return start


def _product(
    point: Point, pointers: tuple[int, ...], lds: tuple[int, ...], alpha: float, beta: float
) -> Product:
    trans = point.trans
    a = Factor(pointers[0], lds[0], point.m, along_k=trans[0] != "N")
    b = Factor(pointers[1], lds[1], point.n, along_k=trans[1] == "N")
    return Product(a, b, point.k, pointers[2], lds[2], alpha, beta)


def mma_batched(device: Any, gemm: Gemm) -> Call:
    card, point, operands = device.card, gemm.point, (gemm.a, gemm.b, gemm.c)
    a, b, c = (batched.Members(x.addresses.data.ptr, 0, x.ld, True) for x in operands)
    sizes = point.m, point.n, point.k, len(gemm.c.array)
    batch = batched.Batch(point.dtype, *sizes, point.trans, a, b, c, gemm.alpha, gemm.beta)
    start: Call = card.starter([batched.launch(card.hardware, batch)], operands)
    return start
