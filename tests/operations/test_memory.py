import inspect
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from gpuperf.core.device import DeviceInfo
from gpuperf.operations.memory.definition import PHASES, Block, MemoryProblem
from tests.helpers import jobs_for, measure_here, opened, statuses

SIZES_BYTES = [4 * 30 * 10, 4 * 10 * 20, 4 * 30 * 20]


class RecordingAllocator:
    """A stand-in on the host's memory."""

    def __init__(self, free_bytes=1 << 30):
        self.free_bytes, self.calls, self.live = free_bytes, [], {}

    def free_device_bytes(self):
        return self.free_bytes

    def allocate(self, kind, size_bytes):
        self.calls.append(f"allocate {kind}")
        memory = np.zeros(size_bytes // 4, np.float32)
        self.live[memory.ctypes.data] = memory
        return Block(kind, memory.ctypes.data, size_bytes, None if kind == "device" else memory)

    def free(self, block):
        self.calls.append(f"free {block.kind}")
        del self.live[block.address]

    def copy(self, target, source):
        self.calls.append(f"copy to {target.kind}")
        self.live[target.address][:] = self.live[source.address]

    def prefetch(self, block, to_device):
        self.calls.append(f"prefetch to {'device' if to_device else 'host'}")

    def multiply(self, point, a, b, c):
        self.calls.append(f"multiply in {a.kind}")
        a, b, c = (self.live[block.address] for block in (a, b, c))
        c[:] = (b.reshape(point.n, point.k) @ a.reshape(point.k, point.m)).ravel()


def measured_with(allocator, placement):
    entry = {"operation": "memory", "sizes": "30x20x10", "contenders": placement}
    (job,) = jobs_for(DeviceInfo("cuda", "stand-in"), entry)
    operation = replace(job.operation, problem=partial(MemoryProblem, allocator=allocator))
    job = replace(job, operation=operation, entries=job.entries[-1:])
    (outcome,) = measure_here(job, opened("cpu"))
    return outcome


def staged(kind):
    copies = ["copy to device"] * 2 + ["multiply in device", f"copy to {kind}"]
    return ["allocate device"] * 3 + copies + [f"free {kind}"] * 3 + ["free device"] * 3


@pytest.mark.parametrize(
    ("placement", "kind", "after_allocating"),
    [
        ("pageable", "pageable", staged("pageable")),
        ("pinned", "pinned", staged("pinned")),
        ("mapped", "mapped", ["multiply in mapped"] + ["free mapped"] * 3),
        ("managed", "managed", ["multiply in managed"] + ["free managed"] * 3),
        (
            "managed_prefetch",
            "managed",
            ["prefetch to device"] * 3
            + ["multiply in managed"]
            + ["prefetch to host"] * 3
            + ["free managed"] * 3,
        ),
    ],
)
def test_each_placement_lives_its_life_and_frees_everything(placement, kind, after_allocating):
    allocator = RecordingAllocator()
    outcome = measured_with(allocator, placement)
    life = [f"allocate {kind}"] * 3 + after_allocating
    assert outcome.status == "ok"
    # Beside the samples and two checks, a turn may begin with a call that is not counted.
    lives = len(allocator.calls) // len(life)
    assert allocator.calls == life * lives
    assert 0 <= lives - len(outcome.samples) - 2 <= len(outcome.samples)
    assert not allocator.live
    assert list(outcome.details) == [f"{phase}_s" for phase in PHASES]
    for index, sample in enumerate(outcome.samples):
        assert sum(times[index] for times in outcome.details.values()) <= sample.time_s


@pytest.mark.parametrize("placement", ["managed", "managed_prefetch"])
def test_more_than_half_of_the_free_memory_is_refused_before_any_allocation(placement):
    allocator = RecordingAllocator(free_bytes=2 * sum(SIZES_BYTES) - 1)
    outcome = measured_with(allocator, placement)
    assert (outcome.status, allocator.calls) == ("skipped", [])
    assert "more than half" in outcome.reason
    assert measured_with(RecordingAllocator(2 * sum(SIZES_BYTES)), placement).status == "ok"


def test_the_cap_is_checked_again_when_the_card_fills_up():
    allocator = RecordingAllocator()
    free = allocator.free
    allocator.free = lambda block: (free(block), setattr(allocator, "free_bytes", 0))
    assert measured_with(allocator, "managed").status == "skipped"
    assert allocator.calls.count("allocate managed") == 3


@pytest.mark.each_cuda
@pytest.mark.parametrize(("device", "kind"), [(None, "HOST"), (3, "DEVICE")])
def test_a_prefetch_fits_the_bindings_own_signature(monkeypatch, device, kind):
    """No call reaches the driver."""
    driver = pytest.importorskip("cuda.bindings.driver")
    from gpuperf.operations.memory.prefetch import prefetch

    given, result = {}, [driver.CUresult.CUDA_SUCCESS]

    def call(real, *arguments):
        given.update(inspect.signature(real).bind(*arguments).arguments)
        return result

    for name in (name for name in dir(driver) if name.startswith("cuMemPrefetchAsync")):
        monkeypatch.setattr(driver, name, partial(call, getattr(driver, name)))
    prefetch(4096, 64, device)
    location = given.pop("location")
    assert (location.type.name, location.id) == (f"CU_MEM_LOCATION_TYPE_{kind}", device or 0)
    assert given == {"devPtr": 4096, "count": 64, "flags": 0, "hStream": 0}
    result[0] = driver.CUresult.CUDA_ERROR_INVALID_VALUE
    with pytest.raises(RuntimeError, match="CUDA_ERROR_INVALID_VALUE"):
        prefetch(4096, 64, device)


def test_a_lost_copy_is_wrong():
    allocator = RecordingAllocator()
    allocator.copy = lambda target, source: None
    assert measured_with(allocator, "pinned").status == "wrong"


@pytest.mark.gpu
def test_the_default_placements_on_hardware():
    outcomes = measure_here(*jobs_for("cuda", {"operation": "memory", "sizes": "300x200x100"}))
    assert [one.entry.contender.name for one in outcomes] == ["pageable", "pinned", "mapped"]
    assert statuses(outcomes) == {("ok", "")}


@pytest.mark.gpu
@pytest.mark.managed
def test_the_managed_placements_on_hardware():
    entry = {"operation": "memory", "sizes": 256, "contenders": ["managed", "managed_prefetch"]}
    assert statuses(measure_here(*jobs_for("cuda", entry))) == {("ok", "")}
