"""A kernel and its launch as data, and what a planner knows of the card. Needs no GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

_DRIVER_SHARED_BYTES = 1024  # in each block
Sides = int | tuple[int, ...]  # one to three


def three(sides: Sides) -> tuple[int, ...]:
    return (sides, 1, 1) if isinstance(sides, int) else (*sides, 1, 1)[:3]


@dataclass(frozen=True)
class Hardware:
    capability: int
    sm_count: int
    sm_shared_bytes: int

    def blocks_that_fit(self, shared_bytes: int) -> int:
        """Into one SM's shared memory."""
        return self.sm_shared_bytes // (shared_bytes + _DRIVER_SHARED_BYTES)

    def __str__(self) -> str:
        return f"{self.capability // 10}.{self.capability % 10}"


@dataclass(frozen=True)
class Source:
    path: Path
    entry: str  # as C++ names it, with any template arguments
    options: tuple[str, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    headers: tuple[Path, ...] = ()  # beyond those that its #include lines lead to
    compiler: str = "nvrtc"  # or nvcc, or auto for whichever gives nvcc's code soonest
    together: tuple[str, ...] = ()  # the entries of one module, which share its globals
    launcher: str = ""  # C++ to follow the file, with which it becomes a shared library

    @property
    def entries(self) -> tuple[str, ...]:
        return self.together or (self.entry,)

    @property
    def module(self) -> "Source":
        """What is compiled."""
        return replace(self, entry=self.together[0]) if self.together else self


@dataclass(frozen=True)
class Kernel:
    source: Source
    threads: Sides
    most_shared_bytes: int = 0


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    blocks: Sides
    shared_bytes: int
    arguments: Sequence[Any]  # ctypes values
    cluster: Sides | None = None
    # It may start while the kernel before it ends, and awaits that kernel's results itself.
    overlapping: bool = False
    cooperative: bool = False  # All its blocks run at once, so they may wait for each other.
    stands_in: bool = False  # It runs only on inputs that the launches before it refuse.

    def as_stand_in(self) -> "Launch":
        return replace(self, overlapping=True, stands_in=True)


class Plan(Protocol):
    @property
    def scratch_bytes(self) -> int:
        """Of memory that may hold anything."""

    @property
    def counter_bytes(self) -> int:
        """Of memory that is zero at first, and that each product leaves fit for the next."""

    @property
    def takes_stacks(self) -> bool:
        """Whether it does every member of a batch, or only the first."""

    def launches(self, scratch: int, counters: int) -> list[Launch]:
        """The whole product, given the addresses of those two."""
