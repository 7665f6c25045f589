"""Which device it is, and what checking and timing ask of one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from gpuperf.core.timing import Sample

Array = Any  # numpy.ndarray or cupy.ndarray


@dataclass(frozen=True)
class DeviceInfo:
    kind: str  # cuda or cpu
    name: str
    index: int = 0
    memory_bytes: int | None = None
    sm_count: int | None = None
    capability: str | None = None
    uuid: str | None = None
    cuda_version: str | None = None  # the newest that the driver runs
    driver_version: str | None = None
    # A cluster's target: only its kind is known until a job finds the device on its node.
    remote: bool = False

    @property
    def setting(self) -> str:
        """The value of `device` that selects it."""
        return self.kind if self.kind == "cpu" or self.remote else f"cuda:{self.index}"

    @property
    def short_name(self) -> str:
        if self.remote:
            return self.name
        if self.kind == "cpu":
            return "cpu"
        words = re.findall(r"[a-z0-9]+", self.name.lower())
        words = [word for word in words if word not in ("nvidia", "geforce", "tesla", "quadro")]
        model = next((i for i, word in enumerate(words) if re.search(r"\d", word)), len(words))
        suffixes = [word for word in words[model + 1 :] if word in ("ti", "super", "ada")]
        return "".join(words[: model + 1] + suffixes) or "gpu"

    @property
    def model(self) -> str:
        """Equal for devices whose results may share a run."""
        if self.memory_bytes is None:
            return self.name
        return f"{self.name}, {round(self.memory_bytes / 2**30)} GiB, {self.sm_count} SMs"


class Timer(Protocol):
    def launcher(self, issue: Callable[[], object], launch: str) -> Callable[[], object]:
        """What starts `issue` in this launch mode. Raises NotQueueable."""

    def sample(self, start: Callable[[], object], launch: str, cold: bool) -> Sample | None:
        """Time one call of a launcher to its end; None if the sample was spoilt."""

    def run_in_order(
        self, start: Callable[[], object], operands: Sequence[Array], finish: Callable[[], object]
    ) -> None:
        """Run one call, and `finish`, so that only work in the timed region can give the answer."""

    def clock_mhz(self) -> float | None:
        """The clock at which the device computes now, if it can tell."""


class Telemetry(Protocol):
    def max_clock_mhz(self) -> float | None: ...

    def slowed(self) -> bool | None:
        """Whether heat or a hardware brake holds the clock down."""

    def shared(self, ours: int = 1) -> bool | None:
        """Whether more processes than ours are on the device."""

    def energy_j(self) -> float | None: ...

    def under_load(self) -> dict[str, float]:
        """One reading of those of `columns.UNDER_LOAD` that it can tell."""


class Device(Protocol):
    kind: str
    xp: Any  # the array module

    @property
    def timer(self) -> Timer: ...

    @property
    def telemetry(self) -> Telemetry: ...

    def normal(self, shape: tuple[int, ...], dtype: str, seed: int) -> Array:
        """Standard normal values; for complex dtypes, in each part."""

    def to_host(self, array: Array) -> Array: ...

    def synchronize(self) -> None:
        """Wait for all work on the device, on every stream."""

    def reclaim(self) -> None:
        """Undo a contender's choice of another current device or stream."""

    def clear(self) -> None:
        """Between points: free pooled memory, and forget users' kernels, which may be edited."""

    def free_bytes(self) -> int: ...

    def peak_flops(self, arithmetic: str) -> float | None:
        """A rate that the hardware cannot exceed, if one is known."""

    def environment(self) -> dict[str, Any]:
        """The device's state, and under "libraries" the versions of those now loaded."""
