"""CholeskyQR on the current GPU and stream. Only the first call with a shape plans and compiles.

The host reads each pass's verdict while the GPU factors that pass's Gram matrix, so the GPU seldom
waits for it.
"""

import threading
from collections.abc import Callable, Iterator
from functools import lru_cache

import cupy
import numpy as np

from gpuperf.backends.cuda.card import current_card
from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.linalg.cholesky.launches import CholeskyLaunches
from gpuperf.linalg.cholesky.passes import Verdict
from gpuperf.linalg.cholesky.schedule import PLACEHOLDERS, CholeskySchedule
from gpuperf.linalg.program import Program
from gpuperf.linalg.steps import Step

_Part = Callable[..., Iterator[Step]]


@lru_cache(maxsize=256)
class _Planned:
    def __init__(
        self, device: int, thread: int, dtype: cupy.dtype, m: int, n: int, *flags: bool
    ) -> None:
        self._card, (in_place, *needs) = current_card(), flags
        plan = CholeskyLaunches(self._card.hardware, dtype.name, m, n)
        self._card.compile_ahead(launch.kernel.source for launch in plan.samples(*needs))
        self.schedule = CholeskySchedule(plan, in_place)
        self.verdict = np.frombuffer(cupy.cuda.alloc_pinned_memory(4), np.int32, 1)
        self.verdict_address = self.verdict.ctypes.data
        self.judged = cupy.cuda.Event(disable_timing=True)
        self._programs: dict[tuple[object, ...], Program] = {}
        self.workspace_bytes = self.program(CholeskySchedule.judge, 0).workspace_bytes

    def program(self, part: _Part, *arguments: object) -> Program:
        if (found := self._programs.get(key := (part, *arguments))) is None:
            steps = part(self.schedule, *arguments)
            found = self._programs[key] = Program(self._card, steps, PLACEHOLDERS)
        return found


class CardSteps:
    """For column-major arrays without gaps: a and q are m x n with m >= n, and r is n x n.

    `a` may be `q`.
    """

    def __init__(
        self, a: Array, q: Array, r: Array, tau: Array | None, signs: bool = False
    ) -> None:
        place = cupy.cuda.runtime.getDevice(), threading.get_ident()
        flags = a is q, tau is not None, signs
        self._planned = planned = _Planned(*place, a.dtype, *a.shape, *flags)
        sizes = planned.schedule.scratch_bytes, planned.workspace_bytes
        self._memory = a.data, q.data, r.data, (r if tau is None else tau).data
        self._memory += (*map(cupy.cuda.alloc, sizes),)
        self._addresses = [x.ptr for x in self._memory]
        self._addresses.insert(4, planned.verdict_address)

    def factor(self, index: int) -> Verdict:
        if cupy.cuda.get_current_stream().is_capturing():
            raise Unsupported("the host chooses each pass, so no graph can hold it")
        self._start(CholeskySchedule.judge, index)
        self._planned.judged.record()
        self._start(CholeskySchedule.factor, index)
        self._planned.judged.synchronize()
        return Verdict(self._planned.verdict[0])

    def apply(self, index: int, last: bool) -> None:
        self._start(CholeskySchedule.apply, index, last)

    def dither(self) -> None:
        self._start(CholeskySchedule.dither)

    def rebuild_reflectors(self) -> None:
        """Overwrites a and tau with LAPACK's form of q and r."""
        self._start(CholeskySchedule.rebuild)

    def sign(self) -> bool:
        """Gives q and r LAPACK's signs, and says whether it could tell them."""
        self._start(CholeskySchedule.sign)
        self._planned.judged.record()
        self._planned.judged.synchronize()
        return bool(self._planned.verdict[0] != Verdict.GIVE_UP)

    def _start(self, part: _Part, *arguments: object) -> None:
        self._planned.program(part, *arguments).start(self._addresses)
