"""Copies within the device's memory, and between it and the host's.

Every call copies the same amount, so cards compare whatever they have free. Within a GPU, each
call takes the next place in most of the free memory.
"""

from typing import Any

import numpy as np

from gpuperf.backends.buffers import address
from gpuperf.core import sources
from gpuperf.core.contender import Call, Contender
from gpuperf.core.device import Array, Device
from gpuperf.core.errors import Wrong
from gpuperf.core.operation import Operation
from gpuperf.core.points import Point
from gpuperf.core.solver import FRESH, Finding, Problem, Solver
from gpuperf.operations.exact.common import Tally, key_of
from gpuperf.operations.exact.patterns import SOURCE, Pattern, Writer

WITHIN, TO_DEVICE, TO_HOST = "within", "to_device", "to_host"
# Of the free memory. The rest is for the driver, or for the host where the two share theirs.
_SHARE, _INTEGRATED_SHARE = 0.9, 0.5
_WORD_BYTES = 8


def _size_bytes(point: Point) -> int:
    return int(point.mib) << 20


def _allocate(device: Device, point: Point) -> list[Array]:
    """The words to copy from, and as many to copy to."""
    xp, size_bytes, copies = device.xp, _size_bytes(point), 1
    count = size_bytes // _WORD_BYTES
    if point.direction != WITHIN:
        pinned = np.frombuffer(xp.cuda.alloc_pinned_memory(size_bytes), np.uint64, count)
        return [pinned, xp.empty(count, np.uint64)][:: 1 if point.direction == TO_DEVICE else -1]
    if device.kind == "cuda":
        share = _INTEGRATED_SHARE if xp.cuda.Device().attributes["Integrated"] else _SHARE
        copies = max(1, int(share * device.free_bytes()) // (2 * size_bytes))
    return [xp.empty(copies * count, np.uint64) for _ in range(2)]


class BandwidthProblem(Problem):
    """Also what a contender gets: it copies `source` to `target`, as they are at each call."""

    def __init__(self, device: Device, point: Point, seed: int) -> None:
        self.device, self.point, self._seed = device, point, seed
        self.sides = _allocate(device, point)
        self.first, self._count = 0, _size_bytes(point) // _WORD_BYTES

    @property
    def source(self) -> Array:
        return self.sides[0][self.first : self.first + self._count]

    @property
    def target(self) -> Array:
        return self.sides[1][self.first : self.first + self._count]

    def move_on(self) -> None:
        self.first = (self.first + self._count) % self.sides[0].size

    def load(self, case: str) -> None:
        first = Pattern(key_of(self._seed, case == FRESH), 0)
        self.patterns = first, first.from_index(self.sides[0].size)

    def bind(self, contender: Contender, streams: int) -> Solver:
        return BandwidthSolver(self, contender.prepare(self.device, self))


class BandwidthSolver(Solver):
    def __init__(self, problem: BandwidthProblem, call: Call) -> None:
        super().__init__(call)
        self._problem, self._writer = problem, Writer(problem.device)
        self._tally = Tally(np if problem.point.direction == TO_HOST else problem.device.xp)

    def arm(self, variation: int) -> None:
        for words, pattern in zip(self._problem.sides, self._problem.patterns, strict=True):
            self._writer.write(words, pattern)

    def audit(self) -> None:
        """The next copy to this place has to change every bit."""
        problem = self._problem
        copied = problem.patterns[0].from_index(problem.first)
        self._writer.rewrite(problem.target, copied, copied.inverted(), self._tally)
        problem.move_on()

    def settle(self) -> None:
        self._require_none("a copy differs from its source")

    def judge(self, again: Call | None) -> Finding:
        self.audit()
        self.settle()
        if self._problem.point.direction != WITHIN:
            return Finding(0.0)
        self._test_memory()
        return Finding(0.0, details={"tested_bytes": 2.0 * self._problem.sides[0].nbytes})

    def _test_memory(self) -> None:
        """Every bit holds a 0 and a 1, and all words are written before any is read."""
        self.arm(0)
        held = [*self._problem.patterns]
        for _ in range(2):
            for words, pattern in zip(self._problem.sides, held, strict=True):
                self._writer.rewrite(words, pattern, pattern.inverted(), self._tally)
            held = [pattern.inverted() for pattern in held]
        self._require_none("the memory does not keep what is written to it")

    def _require_none(self, fault: str) -> None:
        if wrong := self._tally.take():
            raise Wrong(
                f"{fault}, in {wrong.how_many:,} word{'s' * (wrong.how_many > 1)} of 8 bytes: "
                f"{wrong.found_bits:#018x} should be {wrong.expected_bits:#018x}{wrong.flipped}"
            )


def _memcpy(device: Any, problem: BandwidthProblem) -> Call:
    cuda, size_bytes = device.xp.cuda, _size_bytes(problem.point)

    def call() -> None:
        if (stream := cuda.get_current_stream()).ptr and stream.is_capturing():
            raise RuntimeError("each call copies at another place")
        ends = address(problem.target), address(problem.source)
        cuda.runtime.memcpyAsync(*ends, size_bytes, cuda.runtime.memcpyDefault, stream.ptr)

    return call


def _host_copy(device: Device, problem: BandwidthProblem) -> Call:
    return lambda: np.copyto(problem.target, problem.source)


def _refusal(contender: Contender, point: Point) -> str | None:
    is_transfer = contender.device == "cpu" and point.direction != WITHIN
    return "it needs an NVIDIA GPU" if is_transfer else None


def _traffic_bytes(point: Point) -> float:
    return _size_bytes(point) * (2.0 if point.direction == WITHIN else 1.0)


def _least_bytes(point: Point) -> float:
    """A source and a target, and on the host their patterns and one to compare with."""
    return 5.0 * _size_bytes(point)


def _host_bytes(point: Point) -> float:
    return 0.0 if point.direction == WITHIN else _least_bytes(point)


OPERATION = Operation(
    name="bandwidth",
    summary="copies over most of the device's memory, and to and from the host; sizes are MiB",
    size=("mib",),
    axes={"dtype": ["uint64"], "direction": [WITHIN, TO_DEVICE, TO_HOST]},
    contenders=(
        Contender("memcpy", _memcpy, origin="vendor"),
        Contender("host_copy", _host_copy, origin="vendor", device="cpu"),
    ),
    baselines={"cuda": "memcpy", "cpu": "host_copy"},
    traffic_bytes=_traffic_bytes,
    footprint_bytes=_least_bytes,
    host_bytes=_host_bytes,
    problem=BandwidthProblem,
    refusal=_refusal,
    needs_ceilings=False,
    sources=sources.with_headers([SOURCE.path]),
)
