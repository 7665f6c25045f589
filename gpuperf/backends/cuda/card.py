"""The current GPU: its kernels, and the memory that a plan asks for."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import cupy
from cupy.cuda import driver

from gpuperf.backends.cuda import nvrtc
from gpuperf.backends.cuda.launcher import Launcher
from gpuperf.backends.cuda.plan import Hardware, Kernel, Launch, Plan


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


class Card:
    def __init__(self, index: int) -> None:
        device = cupy.cuda.Device(index)
        facts = ("MultiProcessorCount", "MaxSharedMemoryPerMultiprocessor")
        self.hardware = Hardware(int(device.compute_capability), *map(device.attributes.get, facts))
        self._functions: dict[Kernel, Any] = {}

    def bind(self, plan: Plan, workspace: Workspace) -> Callable[[], None]:
        """What queues the product on CuPy's current stream. It keeps the workspace alive."""
        launches = plan.launches(workspace.scratch.data.ptr, workspace.counters.data.ptr)
        return self.starter(launches, workspace)

    def starter(self, launches: Iterable[Launch], kept: object = None) -> Callable[[], None]:
        """What queues these on CuPy's current stream. It keeps `kept` alive."""
        return _Bound([Launcher(self._function(x.kernel).ptr, x) for x in launches], kept)

    def compile_ahead(self, kernels: Iterable[Kernel]) -> None:
        """Side by side, where one after the other would do the same on first use."""
        if missing := [kernel.source() for kernel in kernels if kernel not in self._functions]:
            nvrtc.compile_ahead(missing, nvrtc.architecture(self.hardware.capability))

    def _function(self, kernel: Kernel) -> Any:
        if kernel not in self._functions:
            architecture = nvrtc.architecture(self.hardware.capability)
            binary = nvrtc.compile_kernel(kernel.source(), architecture)
            module = cupy.cuda.function.Module()
            module.load(binary.cubin)
            function = module.get_function(binary.symbol)
            limit = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            driver.funcSetAttribute(function.ptr, limit, kernel.most_shared_bytes)
            # Another thread may be launching the one that it loaded meanwhile.
            self._functions.setdefault(kernel, function)
        return self._functions[kernel]


class _Bound:
    def __init__(self, launchers: list[Launcher], kept: object) -> None:
        self._launchers, self._kept = launchers, kept

    def __call__(self) -> None:
        stream = cupy.cuda.get_current_stream().ptr
        for launcher in self._launchers:
            if status := launcher.queue(stream):
                raise driver.CUDADriverError(status)


_cards: dict[int, Card] = {}


def current_card() -> Card:
    index = cupy.cuda.runtime.getDevice()
    # A new thread has no context until the runtime binds one, and the driver's calls need it.
    cupy.cuda.runtime.setDevice(index)
    return _cards.get(index) or _cards.setdefault(index, Card(index))
