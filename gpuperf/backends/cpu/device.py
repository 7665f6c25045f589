"""The host as a device: NumPy arrays, timed eagerly by the monotonic clock."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from gpuperf.backends.host import host_libraries, seeded_normal
from gpuperf.core.device import Array, DeviceInfo
from gpuperf.core.errors import NotQueueable
from gpuperf.core.timing import Sample, time_on_host

_MAX_FLUSH_BYTES = 256 << 20


class CpuTimer:
    @cached_property
    def _flush_buffer(self) -> Array:
        sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
        kibibytes = max((int(size.read_text().strip("K\n") or 0) for size in sizes), default=0)
        return np.zeros(min(kibibytes << 10 or _MAX_FLUSH_BYTES, _MAX_FLUSH_BYTES) // 8)

    def launcher(self, issue: Callable[[], object], launch: str) -> Callable[[], object]:
        if launch != "eager":
            raise NotQueueable("the CPU has no queue")
        return issue

    def sample(self, start: Callable[[], object], launch: str, cold: bool) -> Sample:
        if cold:
            # A read and a write, because a plain fill may bypass the cache.
            self._flush_buffer += 1
        return time_on_host(start, lambda: None)

    def run_in_order(
        self, start: Callable[[], object], operands: Sequence[Array], finish: Callable[[], object]
    ) -> None:
        start()
        finish()

    def clock_mhz(self) -> None:
        return None


class NoTelemetry:
    def max_clock_mhz(self) -> None:
        return None

    def slowed(self) -> None:
        return None

    def shared(self, ours: int = 1) -> None:
        return None

    def energy_j(self) -> None:
        return None

    def under_load(self) -> dict[str, float]:
        return {}


class CpuDevice:
    kind = "cpu"
    xp: Any = np

    def __init__(self, info: DeviceInfo) -> None:
        self.timer = CpuTimer()
        self.telemetry = NoTelemetry()

    def normal(self, shape: tuple[int, ...], dtype: str, seed: int) -> Array:
        return seeded_normal(np, shape, dtype, seed)

    def to_host(self, array: Array) -> Array:
        return np.array(array)

    def synchronize(self) -> None:
        return None

    def reclaim(self) -> None:
        return None

    def clear(self) -> None:
        return None

    def free_bytes(self) -> int:
        return int(psutil.virtual_memory().available)

    def peak_flops(self, arithmetic: str) -> None:
        return None

    def environment(self) -> dict[str, Any]:
        return {"libraries": host_libraries()}
