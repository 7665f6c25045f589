"""What checking and timing ask of a device."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from gpuperf.measuring.sampling import Sample

Array = Any  # numpy.ndarray or cupy.ndarray


class Timer(Protocol):
    def launcher(self, issue: Callable[[], object], launch: str) -> Callable[[], object]:
        """What starts `issue` in this launch mode. Raises NotQueueable."""

    def sample(self, start: Callable[[], object], launch: str, cold: bool) -> Sample | None:
        """Time one call of a launcher to its end; None if the sample was spoilt."""

    def run_in_order(self, start: Callable[[], object], operands: Sequence[Array]) -> None:
        """Run one call so that only work inside the timed region can give the right answer."""

    def clock_mhz(self) -> float | None:
        """The clock at which the device computes now, if it can tell."""


class Telemetry(Protocol):
    def max_clock_mhz(self) -> float | None: ...

    def slowed(self) -> bool | None:
        """Whether heat or a hardware brake holds the clock down."""

    def shared(self) -> bool | None:
        """Whether another process is on the device."""

    def energy_j(self) -> float | None: ...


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

    def free_bytes(self) -> int: ...

    def peak_flops(self, arithmetic: str) -> float | None:
        """A rate that the hardware cannot exceed, if one is known."""

    def environment(self) -> dict[str, Any]:
        """The device's state, and under "libraries" the versions of those now loaded."""
