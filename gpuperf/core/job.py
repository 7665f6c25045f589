"""One point's work, complete enough to hand to another process."""

from dataclasses import dataclass
from pathlib import Path

from gpuperf.backends.discovery import DeviceInfo
from gpuperf.core.operation import Contender, Operation
from gpuperf.core.points import Mode, Point
from gpuperf.measuring.sampling import StoppingRule


@dataclass(frozen=True)
class Entry:
    """A row to be: one contender at one stream count in one mode."""

    contender: Contender
    streams: int
    mode: Mode
    # The status and reason, where planning already knows that it will not be measured.
    refusal: tuple[str, str] | None = None

    @property
    def entrant(self) -> tuple[str, int]:
        """What is checked, and blamed for a fault, as one: its modes share the same code."""
        return self.contender.name, self.streams


@dataclass(frozen=True)
class Job:
    operation: Operation
    point: Point
    entries: tuple[Entry, ...]
    device: DeviceInfo
    stopping: StoppingRule
    timeout_s: float
    sustained_s: float
    host_threads: int
    repeat: int
    seed: int
    sources: tuple[Path, ...]
    source_hash: str
    alternatives: tuple[DeviceInfo, ...] = ()  # of the same model; the first one free is used

    @property
    def baseline(self) -> str | None:
        return self.operation.baselines.get(self.device.kind)
