"""Deal work onto several streams, between a fork from the current one and a join to it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cupy
from cuda.bindings import driver


@cache
def _stream(index: int) -> Any:
    return cupy.cuda.Stream(non_blocking=True)


def stream_pointers(count: int) -> list[int]:
    return [_stream(index).ptr for index in range(count)]


class Forked:
    """Calls `work`, which issues onto `stream_pointers(count)`."""

    def __init__(self, count: int, work: Callable[[], None]) -> None:
        self._streams, self._work = [_stream(index) for index in range(count)], work
        self._fork = cupy.cuda.Event(disable_timing=True)
        self._joins = [cupy.cuda.Event(disable_timing=True) for _ in range(count)]
        self._begins, self._ends = ([cupy.cuda.Event() for _ in range(count)] for _ in range(2))

    def __call__(self) -> None:
        self._between_fork_and_join(self._work)

    def traced(self) -> None:
        """The same with two timing events a stream, which would slow a timed graph."""

        def work() -> None:
            self._record(self._begins)
            self._work()
            self._record(self._ends)

        self._between_fork_and_join(work)

    def trace(self) -> dict[str, float]:
        return {
            f"stream_{index}_s": cupy.cuda.get_elapsed_time(begin, end) / 1e3
            for index, (begin, end) in enumerate(zip(self._begins, self._ends, strict=True))
        }

    def _between_fork_and_join(self, work: Callable[[], None]) -> None:
        origin = cupy.cuda.get_current_stream()
        self._fork.record(origin)
        for stream in self._streams:
            stream.wait_event(self._fork)
        work()
        for stream, join in zip(self._streams, self._joins, strict=True):
            join.record(stream)
            origin.wait_event(join)

    def _record(self, events: list[Any]) -> None:
        # In a capture, an event is only a dependency unless it is marked as external.
        flags = int(self._streams[0].is_capturing())
        for stream, event in zip(self._streams, events, strict=True):
            (result,) = driver.cuEventRecordWithFlags(event.ptr, stream.ptr, flags)
            if result != driver.CUresult.CUDA_SUCCESS:
                raise RuntimeError(f"cuEventRecordWithFlags failed with {result.name}")
