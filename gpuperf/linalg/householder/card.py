"""A schedule on the current GPU. Only the first call with a shape plans and compiles."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cupy

from gpuperf.backends.cuda.card import current_card
from gpuperf.core.device import Array
from gpuperf.linalg.householder.schedule import PLACEHOLDERS, HouseholderSchedule
from gpuperf.linalg.program import Program


@lru_cache(maxsize=256)
def _planned(
    device: int,
    thread: int,
    kind: Callable[..., HouseholderSchedule],
    dtype: cupy.dtype,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    **options: Any,
) -> tuple[Any, Program, int]:
    card, (members, m, n) = current_card(), (1, *shape)[-3:]
    distances = tuple(x // dtype.itemsize for x in (0, *strides)[-3:]) if strides else None
    schedule = kind(card.hardware, dtype.name, members, m, n, distances, **options)
    return schedule, Program(card, schedule.steps(), PLACEHOLDERS), schedule.scratch_bytes


class Bound:
    """To its arrays, and to a workspace of its own. `out` is Q if there is an R, and else tau."""

    def __init__(
        self,
        a: Array,
        out: Array,
        r: Array | None = None,
        kind: Callable[..., HouseholderSchedule] = HouseholderSchedule,
        **options: Any,
    ) -> None:
        place = cupy.cuda.runtime.getDevice(), threading.get_ident()
        layout = a.dtype, a.shape, () if r is None else a.strides
        self.schedule, self._program, scratch_bytes = _planned(*place, kind, *layout, **options)
        self._scratch, workspace = map(
            cupy.cuda.alloc, (scratch_bytes, self._program.workspace_bytes)
        )
        self._memory = a.data, out.data, (a if r is None else r).data, self._scratch, workspace

    def __call__(self) -> None:
        self._program.start([x.ptr for x in self._memory])

    def words(self, offset: int, count: int) -> list[int]:
        """From the scratch, once the current stream is done."""
        return list(map(int, cupy.ndarray(count, "uint32", self._scratch + offset).get()))
