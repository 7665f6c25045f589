"""CholeskyQR on the current GPU and stream.

The host reads each pass's verdict while the GPU factors that pass's Gram matrix, so the GPU seldom
waits for it. Products between panels go to cuBLAS, which is at the limit on those.
"""

from collections.abc import Callable, Iterator
from functools import partial

import cupy
import numpy as np
from cupy.cuda import runtime

from gpuperf.backends.cuda.card import current_card
from gpuperf.backends.cuda.plan import Launch
from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.linalg.cholesky.launches import TALLY_BYTES, Launches
from gpuperf.linalg.cholesky.passes import DITHERED_PASS, Verdict, rule

_Step = Callable[[], object]
_Steps = Iterator[Launch | _Step]
_PENDING_BYTE = 0xFF  # See linalg/cholesky/handover.cuh.


class CardSteps:
    """For column-major arrays without gaps: a and q are m x n with m >= n, and r is n x n."""

    def __init__(self, a: Array, q: Array, r: Array, reflectors: bool = False) -> None:
        self._card, self._arrays = current_card(), (a, q, r)
        self._plan = plan = Launches(self._card.hardware, a.dtype.name, *a.shape)
        self._card.compile_ahead(launch.kernel.source for launch in plan.samples(reflectors))
        self._a, self._q, self._r = (x.data.ptr for x in self._arrays)
        sizes = plan.partial_bytes, *[plan.square_bytes] * 4
        self._memory = [*map(cupy.cuda.alloc, sizes), cupy.zeros(TALLY_BYTES, np.uint8).data]
        addresses = [x.ptr for x in self._memory]
        # The product of the factors so far goes back and forth between the two totals.
        self._partials, self._gram, self._latest, *self._totals, self._tally = addresses
        self._verdict = np.frombuffer(cupy.cuda.alloc_pinned_memory(4), np.int32, 1)
        self._judged = cupy.cuda.Event(disable_timing=True)
        self._bound: dict[tuple[object, ...], list[_Step]] = {}

    def factor(self, index: int) -> Verdict:
        require_no_capture()
        self._queue(self._factor, index)
        self._judged.synchronize()
        return Verdict(self._verdict[0])

    def apply(self, index: int, last: bool) -> None:
        self._queue(self._apply, index, last)

    def dither(self) -> None:
        self._queue(self._dither)

    def rebuild_reflectors(self, tau: Array) -> None:
        """Overwrites a with LAPACK's form of q and r."""
        self._queue(self._rebuild, tau.data.ptr)

    def _queue(self, steps: Callable[..., _Steps], *arguments: object) -> None:
        if (bound := self._bound.get(key := (steps.__name__, *arguments))) is None:
            bound = self._bound[key] = [
                self._card.starter([x]) if isinstance(x, Launch) else x for x in steps(*arguments)
            ]
        for step in bound:
            step()

    def _places(self, index: int) -> tuple[int, int]:
        """Of the pass's X and of its factor."""
        return (self._q, self._latest) if index else (self._a, self._totals[0])

    def _fuses(self, index: int) -> bool:
        return self._plan.fuses and index != DITHERED_PASS

    def _factor(self, index: int) -> _Steps:
        plan, (x, r) = self._plan, self._places(index)
        if not (summed := index > 0 and self._fuses(index - 1)):
            yield plan.gram(x, self._partials)
        ld = 8 * plan.blocks
        for panel in plan.panels[1:]:
            g = self._gram + panel.start * plan.item_bytes, ld
            own = plan.tall(x, panel).data, plan.m
            yield self._gemm("CN", (len(panel), panel.start, plan.m), 1, own, (x, plan.m), 0, g)
        verdict = self._verdict.ctypes.data
        yield plan.judge(self._partials, summed, self._gram, r, rule(index), self._tally, verdict)
        yield self._judged.record
        yield plan.cholesky(self._gram, r, self._tally)

    def _apply(self, index: int, last: bool) -> _Steps:
        plan, (x, r) = self._plan, self._places(index)
        if self._fuses(index) and not last:
            yield plan.gram(x, self._partials, self._q, r, solves=True)
        else:
            yield from self._solve(x, self._q, r, refine=not last)
        if index:
            earlier, total = self._totals[(index - 1) % 2], self._totals[index % 2]
            yield plan.chain(r, earlier, self._r if last else total, upright=last)

    def _dither(self) -> _Steps:
        yield self._plan.dither(self._q)

    def _rebuild(self, tau: int) -> _Steps:
        plan, (lower, upper) = self._plan, self._totals
        for triangle in (lower, upper):
            yield partial(
                _on_stream, runtime.memsetAsync, triangle, _PENDING_BYTE, plan.square_bytes
            )
        yield plan.signed_lu(self._q, lower, upper, self._tally)
        yield from self._solve(self._q, self._a, upper, refine=True)
        yield from plan.reflectors(lower, upper, self._r, self._a, self._partials, tau)

    def _solve(self, a: int, x: int, r: int, refine: bool) -> _Steps:
        plan = self._plan
        first, *later = plan.panels
        yield plan.solve(a, x, r, first, refine)
        if later and a != x:
            start, stop = (columns * plan.m * plan.item_bytes for columns in (first.stop, plan.n))
            copy = x + start, a + start, stop - start, runtime.memcpyDeviceToDevice
            yield partial(_on_stream, runtime.memcpyAsync, *copy)
        for panel in later:
            above = r + panel.start * plan.item_bytes, 8 * plan.blocks
            own = plan.tall(x, panel).data, plan.m
            yield self._gemm(
                "NT", (plan.m, len(panel), panel.start), -1, (x, plan.m), above, 1, own
            )
            yield plan.solve(x, x, r, panel, refine)

    def _gemm(
        self,
        trans: str,
        sizes: tuple[int, int, int],
        alpha: float,
        a: tuple[int, int],
        b: tuple[int, int],
        beta: float,
        c: tuple[int, int],
    ) -> _Step:
        """Each matrix is an address and a leading dimension."""
        from nvmath.bindings import cublas as bindings

        from gpuperf.backends.cuda import cublas

        dtype = self._plan.dtype
        function = getattr(bindings, cublas.PREFIXES[dtype] + "gemm")
        scale, keep = (cublas.scalar(x, dtype).ctypes.data for x in (alpha, beta))
        arguments = *map("NTC".index, trans), *sizes, scale, *a, *b, keep, *c
        return lambda: function(cublas.handle(), *arguments)


def require_no_capture() -> None:
    if cupy.cuda.get_current_stream().is_capturing():
        raise Unsupported("the host chooses each pass, so no graph can hold it")


def _on_stream(function: Callable[..., object], *arguments: int) -> None:
    function(*arguments, cupy.cuda.get_current_stream().ptr)
