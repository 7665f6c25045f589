from types import SimpleNamespace

import pynvml
import pytest

from gpuperf.backends.cuda.telemetry import NvmlTelemetry
from tests.helpers import contest, jobs_for, opened


def unsupported(*arguments):
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


@pytest.fixture
def nvml(monkeypatch):
    """A stand-in that supports nothing, and whose handles are the UUIDs themselves."""
    for name in dir(pynvml):
        if name.startswith("nvmlDeviceGet"):
            monkeypatch.setattr(pynvml, name, unsupported)
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", lambda uuid: uuid)
    return lambda name, answer: monkeypatch.setattr(pynvml, f"nvmlDeviceGet{name}", answer)


def test_what_is_not_reported_is_unknown(nvml):
    telemetry = NvmlTelemetry("GPU-a")
    readings = [telemetry.shared(), telemetry.slowed(), telemetry.energy_j()]
    assert {*readings, *telemetry.settings().values()} == {None}


def test_the_card_is_found_by_its_uuid(nvml):
    nvml("EnforcedPowerLimit", {"GPU-a": 300_000, "GPU-b": 700_000}.get)
    assert NvmlTelemetry("GPU-b").settings()["power_limit_w"] == 700


@pytest.mark.parametrize(("count", "shared"), [(0, None), (1, False), (2, True)])
def test_another_process_is_noticed(nvml, count, shared):
    nvml("ComputeRunningProcesses", lambda _: [SimpleNamespace(pid=pid) for pid in range(count)])
    assert NvmlTelemetry("GPU-a").shared() is shared


def test_readings_become_flags(monkeypatch):
    device = opened("cpu")
    monkeypatch.setattr(device.telemetry, "shared", lambda ours: True)
    monkeypatch.setattr(device.telemetry, "slowed", lambda: True)
    monkeypatch.setattr(device, "peak_flops", lambda arithmetic: 1.0)
    (outcome,) = contest(*jobs_for("cpu", {"operation": "sgemm", "sizes": 8}))
    assert {"shared-gpu", "throttled", "above-peak"} <= set(outcome.flags)


@pytest.mark.gpu
def test_a_job_sees_this_process_on_the_gpu():
    from tests.helpers import supervise

    if opened("cuda").telemetry.shared() is None:
        pytest.skip("this driver does not list processes")
    (job,) = jobs_for("cuda", {"operation": "sgemm", "sizes": 64, "contenders": 0})
    assert "shared-gpu" in supervise(job).outcomes[0].flags
