"""One of gpuperf.linalg's kernels as a contender."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from gpuperf.backends.cuda.plan import FOLDER, Hardware, Plan
from gpuperf.core import sources
from gpuperf.core.errors import Skipped, Unsupported
from gpuperf.core.operation import Call
from gpuperf.core.points import Point
from gpuperf.linalg.gemm.product import Factor, Product
from gpuperf.operations.gemm.inputs import stored_shapes
from gpuperf.operations.gemm.problem import Gemm

# A job prepares a contender once for each alpha and beta, and runs one call at a time.
_workspaces: WeakValueDictionary[tuple[int, int], Any] = WeakValueDictionary()


@dataclass(frozen=True)
class PlannedKernel:
    plan: Callable[[Hardware, Product], Plan]
    file_names: tuple[str, ...]

    def files(self) -> tuple[Path, ...]:
        return tuple(x for name in self.file_names for x in sources.with_includes(FOLDER / name))

    def sources_at(self, point: Point) -> list[Any]:
        """What it will compile, given that a job's buffers are aligned and without gaps."""
        from gpuperf.backends.cuda.card import current_card

        lds = tuple(shape[-1] for shape in stored_shapes(point))
        try:
            plan = self.plan(current_card().hardware, _product(point, (0, 0, 0), lds, 1, 0))
        except Unsupported:
            return []
        return [launch.kernel.source() for launch in plan.launches(0, 0)]

    def __call__(self, device: Any, gemm: Gemm) -> Call:
        from gpuperf.backends.cuda.card import Workspace, current_card

        card, operands = current_card(), (gemm.a, gemm.b, gemm.c)
        pointers, lds = zip(*((x.pointer, x.ld) for x in operands), strict=True)
        plan = self.plan(card.hardware, _product(gemm.point, pointers, lds, gemm.alpha, gemm.beta))
        sizes = plan.scratch_bytes, plan.counter_bytes
        try:
            workspace = _workspaces.get(sizes) or Workspace(*sizes)
        except MemoryError:
            raise Skipped(f"no room for its workspace of {sum(sizes) / 2**30:.1f} GiB") from None
        return card.bind(plan, _workspaces.setdefault(sizes, workspace))


def _product(
    point: Point, pointers: tuple[int, ...], lds: tuple[int, ...], alpha: float, beta: float
) -> Product:
    trans = point.trans or "NN"
    a = Factor(pointers[0], lds[0], point.m, along_k=trans[0] != "N")
    b = Factor(pointers[1], lds[1], point.n, along_k=trans[1] == "N")
    return Product(a, b, point.k or 1, pointers[2], lds[2], alpha, beta)
