"""One point's work, complete enough to hand to another process, and what becomes of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuperf.core.contender import Contender
from gpuperf.core.dependencies import Dependencies
from gpuperf.core.device import DeviceInfo
from gpuperf.core.files import file_name
from gpuperf.core.operation import Operation
from gpuperf.core.points import Mode, Point
from gpuperf.core.timing import Sample, StoppingRule


@dataclass(frozen=True)
class Entry:
    """A row to be: one contender at one stream count in one mode."""

    contender: Contender
    streams: int
    mode: Mode
    # The status and reason, where planning already knows that it will not be measured.
    refusal: tuple[str, str] | None = None

    @property
    def contender_id(self) -> tuple[str, int]:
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
    studies: tuple[str, ...] = ()  # that have its point; none for the ceilings, which all need
    dump: Path | None = None  # the folder for the evidence against wrong contenders
    # What its file's name is made of. A later sweep tells from it why that name has changed.
    plan: tuple[tuple[str, str], ...] = ()

    @property
    def baseline(self) -> str | None:
        return self.operation.baseline_at(self.point, self.device.kind)

    @property
    def hosted(self) -> list[tuple[str, int]]:
        """The contenders that get a process of their own."""
        measured = (entry for entry in self.entries if not entry.refusal)
        return [*{entry.contender_id: 0 for entry in measured if entry.contender.has_host_code}]

    @property
    def extra_processes(self) -> int:
        return len(self.hosted)

    def file_for(self, contender: Contender, folder: Path, suffix: str) -> Path:
        """The variants of a family share one."""
        return folder / (
            file_name(f"{contender.family or contender.name} {self.point.label}") + suffix
        )


@dataclass
class Outcome:
    entry: Entry
    status: str = "ok"
    reason: str = ""
    flags: list[str] = field(default_factory=list)
    error: float | None = None
    samples: list[Sample] = field(default_factory=list)
    details: dict[str, list[float]] = field(default_factory=dict)
    compiler: str | None = None
    occupancy_limit: str | None = None
    partner: bool = False  # a baseline's eager row, added for a contender that cannot be queued


@dataclass
class Measurement:
    device: DeviceInfo
    outcomes: list[Outcome] = field(default_factory=list)
    environment: dict[str, Any] = field(default_factory=dict)  # of the baseline's worker
    # Of each contender that had a worker of its own, and so perhaps other libraries.
    own_libraries: dict[str, dict[str, str]] = field(default_factory=dict)
    log: str = ""  # what the workers and contenders printed
    traffic_bytes: float | None = None  # where the worker had to count it
    fault: str = ""  # in the user's operation itself
    used: Dependencies = field(default_factory=Dependencies)

    def libraries_of(self, outcome: Outcome) -> dict[str, str]:
        shared: dict[str, str] = self.environment.get("libraries", {})
        return self.own_libraries.get(outcome.entry.contender.name, shared)
