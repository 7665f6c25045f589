"""The current GPU: its kernels, and the memory that a plan asks for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import prod
from typing import Any

import cupy
from cupy.cuda import driver

from gpuperf.backends.cuda import compiler
from gpuperf.backends.cuda.binary import Binary
from gpuperf.backends.cuda.launcher import Launcher
from gpuperf.backends.cuda.occupancy import describe
from gpuperf.backends.cuda.plan import Hardware, Launch, Plan, Source, three
from gpuperf.core.contender import Built

_PORTABLE_CLUSTER = 8  # blocks
_ALLOW_LARGE_CLUSTERS = 14  # CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED


class Workspace:
    """Serves one product at a time."""

    def __init__(self, scratch_bytes: int, counter_bytes: int) -> None:
        self.scratch = cupy.empty(scratch_bytes, "uint8")
        self.counters = cupy.zeros(counter_bytes, "uint8")


@contextmanager
def temporaries() -> Iterator[None]:
    """For arrays that only the work queued inside needs.

    CuPy's pool hands their memory out again on the same stream, and so after that work. A graph
    runs later, so one that is being captured gets memory of its own.
    """
    runtime, stream = cupy.cuda.runtime, cupy.cuda.get_current_stream()
    if not stream.is_capturing():
        yield
        return
    pointers = []

    def allocate(size_bytes: int) -> Any:
        pointers.append(runtime.mallocAsync(max(size_bytes, 1), stream.ptr))
        memory = cupy.cuda.UnownedMemory(pointers[-1], size_bytes, None, runtime.getDevice())
        return cupy.cuda.MemoryPointer(memory, 0)

    try:
        with cupy.cuda.using_allocator(allocate):
            yield
    finally:
        for pointer in pointers:
            runtime.freeAsync(pointer, stream.ptr)


class Loaded:
    """A kernel on the card."""

    def __init__(self, binary: Binary, entry: str, module: Any = None) -> None:
        """With a `module`, the binary is on the card already."""
        self.binary, self.function, self.module = binary, binary.function(entry), module
        if module is None:
            self.module = cupy.cuda.function.Module()
            self.module.load(binary.image)
        self.pointer: int = self.module.get_function(self.function.symbol).ptr
        self._allowed_bytes = 0

    @property
    def most_threads(self) -> int:
        limit = driver.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
        return int(driver.funcGetAttribute(limit, self.pointer))

    def allow(self, shared_bytes: int) -> None:
        """Dynamic shared memory, of which a kernel gets 48 KiB unless it asks."""
        if shared_bytes > self._allowed_bytes:
            limit = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            driver.funcSetAttribute(self.pointer, limit, shared_bytes)
            self._allowed_bytes = shared_bytes


class Card:
    def __init__(self, index: int) -> None:
        device = cupy.cuda.Device(index)
        facts = ("MultiProcessorCount", "MaxSharedMemoryPerMultiprocessor")
        capability, (sm_count, shared_bytes) = (
            int(device.compute_capability),
            map(device.attributes.get, facts),
        )
        self.hardware = Hardware(capability, sm_count, shared_bytes)
        self.name: str = cupy.cuda.runtime.getDeviceProperties(index)["name"].decode()
        self.most_shared_bytes: int = device.attributes["MaxSharedMemoryPerBlockOptin"]
        self.architecture = compiler.architecture(self.hardware.capability)
        self._loaded: dict[Source, Loaded] = {}

    def load(self, source: Source) -> Loaded:
        """Compiled and loaded once."""
        if (loaded := self._loaded.get(source)) is None:
            if source.module == source:
                loaded = Loaded(compiler.compile_kernel(source, self.architecture), source.entry)
            else:
                first = self.load(source.module)
                loaded = Loaded(first.binary, source.entry, first.module)
            # Another thread may be launching the one that it loaded meanwhile.
            loaded = self._loaded.setdefault(source, loaded)
        return loaded

    def unload(self, is_unwanted: Callable[[Source], bool]) -> None:
        self._loaded = {key: one for key, one in self._loaded.items() if not is_unwanted(key)}
        compiler.forget_unclaimed()

    def compile_ahead(self, sources: Iterable[Source], apart: bool = False) -> None:
        """Side by side, where one after the other would do the same on first use."""
        if missing := [source for source in sources if source not in self._loaded]:
            compiler.compile_ahead(missing, self.architecture, apart)

    def bind(self, plan: Plan, workspace: Workspace, kept: object = None) -> "Starter":
        launches = plan.launches(workspace.scratch.data.ptr, workspace.counters.data.ptr)
        return self.starter(launches, (workspace, kept))

    def starter(self, launches: Iterable[Launch], kept: object = None) -> "Starter":
        pairs = [(self.load(launch.kernel.source), launch) for launch in launches]
        for loaded, launch in pairs:
            loaded.allow(launch.kernel.most_shared_bytes)
            if prod(three(launch.cluster or 1)) > _PORTABLE_CLUSTER:
                driver.funcSetAttribute(loaded.pointer, _ALLOW_LARGE_CLUSTERS, 1)
        return Starter(pairs, self.hardware.capability, kept)


class Starter:
    """A call queues the launches, by default on CuPy's current stream. It keeps `kept` alive."""

    def __init__(
        self, launches: list[tuple[Loaded, Launch]], capability: int, kept: object
    ) -> None:
        self._launches, self._capability, self._kept = launches, capability, kept
        self.trace: Callable[[], Mapping[str, float]] = dict  # what to record of the latest call
        self._launchers = [Launcher(loaded.pointer, launch) for loaded, launch in launches]

    @property
    def built(self) -> Built:
        """Of the launch with the most registers, which is the one that does the arithmetic."""
        usual = (pair for pair in self._launches if not pair[1].stands_in)
        loaded, launch = max(usual, key=lambda pair: pair[0].function.registers)
        entry, threads = launch.kernel.source.entry, prod(three(launch.kernel.threads))
        return describe(loaded.binary, entry, self._capability, launch.shared_bytes, threads)

    def __call__(self, stream: int | None = None) -> None:
        stream = cupy.cuda.get_current_stream().ptr if stream is None else stream
        for launcher in self._launchers:
            if status := launcher.queue(stream):
                raise driver.CUDADriverError(status)


_cards: dict[int, Card] = {}


def current_card() -> Card:
    index = cupy.cuda.runtime.getDevice()
    # A new thread has no context until the runtime binds one, and the driver's calls need it.
    cupy.cuda.runtime.setDevice(index)
    return _cards.get(index) or _cards.setdefault(index, Card(index))
