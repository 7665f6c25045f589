from types import SimpleNamespace

import pynvml
import pytest

from gpuperf.backends.cuda.peaks import FLOPS_PER_CYCLE
from gpuperf.backends.cuda.telemetry import NvmlTelemetry
from gpuperf.core.columns import STORED, UNDER_LOAD
from tests.helpers import jobs_for, measure_here, opened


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
    assert telemetry.under_load() == {}


@pytest.mark.parametrize(
    ("reason", "causes"),
    [
        (pynvml.nvmlClocksEventReasonGpuIdle, []),
        (pynvml.nvmlClocksEventReasonSwPowerCap, ["power_cap"]),
        (pynvml.nvmlClocksEventReasonSwThermalSlowdown, ["thermal"]),
        (pynvml.nvmlClocksThrottleReasonHwThermalSlowdown, ["thermal"]),
        (pynvml.nvmlClocksThrottleReasonHwPowerBrakeSlowdown, ["brake"]),
    ],
)
def test_a_reading_under_load_says_what_holds_the_clock(nvml, reason, causes):
    nvml("CurrentClocksThrottleReasons", lambda handle: reason)
    nvml("ClockInfo", lambda handle, kind: 0)
    nvml("Temperature", lambda handle, sensor: 0)
    reading = NvmlTelemetry("GPU-a").under_load()
    assert (*reading,) == UNDER_LOAD
    assert [name for name in reading if reading[name]] == [f"sustained_{x}_share" for x in causes]


def test_the_link_stands_beside_its_maximum(nvml):
    links = {"CurrPcieLinkGeneration": 3, "MaxPcieLinkGeneration": 5}
    for name, value in (links | {"CurrPcieLinkWidth": 8, "MaxPcieLinkWidth": 16}).items():
        nvml(name, lambda handle, value=value: value)
    settings = NvmlTelemetry("GPU-a").settings()
    assert settings.keys() <= STORED.keys()
    assert {key: x for key, x in settings.items() if x} == {
        **{"pcie_generation": 3, "max_pcie_generation": 5},
        **{"pcie_width": 8, "max_pcie_width": 16},
    }


def test_the_card_is_found_by_its_uuid(nvml):
    nvml("EnforcedPowerLimit", {"GPU-a": 300_000, "GPU-b": 700_000}.get)
    assert NvmlTelemetry("GPU-b").settings()["power_limit_w"] == 700


def test_a_mig_instance_has_its_cards_clocks_and_its_own_processes(nvml):
    nvml("HandleByUUID", lambda uuid: "instance" if uuid == "MIG-a" else unsupported())
    nvml("DeviceHandleFromMigDeviceHandle", {"instance": "card"}.get)
    nvml("MaxClockInfo", lambda handle, kind: {"card": 1980}[handle])
    nvml("TotalEnergyConsumption", lambda handle: 1000)
    process = SimpleNamespace(pid=1)
    nvml("ComputeRunningProcesses", {"instance": [process], "card": [process] * 2}.get)
    telemetry = NvmlTelemetry("GPU-a")
    assert (telemetry.max_clock_mhz(), telemetry.shared(), telemetry.energy_j()) == (
        1980,
        False,
        None,
    )


@pytest.mark.parametrize(
    ("capability", "sm_count", "clock_mhz", "kind", "published_tflops"),
    [
        ("8.7", 8, 625, "fp16", 40 / 4),  # Orin Nano, from its sparse INT8 rate
        ("11.0", 20, 1575, "fp8", 2070 / 4),  # Thor, from its sparse FP4 rate
    ],
)
def test_peaks_give_the_published_rates(capability, sm_count, clock_mhz, kind, published_tflops):
    tflops = FLOPS_PER_CYCLE[capability][kind] * sm_count * clock_mhz / 1e6
    assert tflops == pytest.approx(published_tflops, rel=0.03)


@pytest.mark.parametrize("capability", ["8.7", "10.3", "11.0", "12.1"])
def test_recent_cards_have_a_peak_in_each_usual_format(capability):
    assert FLOPS_PER_CYCLE[capability].keys() >= {"fp32", "fp64", "tf32", "fp16", "bf16"}


@pytest.mark.parametrize(("count", "shared"), [(0, None), (1, False), (2, True)])
def test_another_process_is_noticed(nvml, count, shared):
    nvml("ComputeRunningProcesses", lambda _: [SimpleNamespace(pid=pid) for pid in range(count)])
    assert NvmlTelemetry("GPU-a").shared() is shared


@pytest.mark.parametrize("also_computes", [False, True])
@pytest.mark.parametrize(("percent", "shared"), [(None, False), (0, False), (2, False), (40, True)])
def test_a_graphics_process_counts_only_while_it_works(nvml, also_computes, percent, shared):
    ours, desktop = SimpleNamespace(pid=1, smUtil=100), SimpleNamespace(pid=2, smUtil=percent)
    nvml("ComputeRunningProcesses", lambda _: [ours, *[desktop] * also_computes])
    nvml("GraphicsRunningProcesses", lambda _: [desktop])
    if percent is not None:
        nvml("ProcessUtilization", lambda handle, since_us: [ours, desktop])
    assert NvmlTelemetry("GPU-a").shared() is shared


def test_a_function_that_the_binding_lacks_costs_only_its_own_reading(nvml, monkeypatch):
    for name in [*filter(lambda name: name.startswith("nvmlDeviceGet"), dir(pynvml))]:
        if name not in ("nvmlDeviceGetHandleByUUID", "nvmlDeviceGetMaxClockInfo"):
            monkeypatch.delattr(pynvml, name)
    nvml("MaxClockInfo", lambda handle, kind: {pynvml.NVML_CLOCK_SM: 1980}.get(kind))
    telemetry = NvmlTelemetry("GPU-a")
    assert [telemetry.shared(), telemetry.slowed(), telemetry.energy_j()] == [None] * 3
    assert {key: x for key, x in telemetry.settings().items() if x} == {"max_sm_clock_mhz": 1980}


def test_readings_become_flags(monkeypatch):
    device = opened("cpu")
    monkeypatch.setattr(device.telemetry, "shared", lambda ours: True)
    monkeypatch.setattr(device.telemetry, "slowed", lambda: True)
    monkeypatch.setattr(device, "peak_flops", lambda arithmetic: 1.0)
    (outcome,) = measure_here(*jobs_for("cpu", {"operation": "sgemm", "sizes": 8}))
    assert {"shared-gpu", "throttled", "above-peak"} <= set(outcome.flags)


@pytest.mark.gpu
def test_a_job_sees_this_process_on_the_gpu():
    from tests.helpers import supervise

    if opened("cuda").telemetry.shared() is None:
        pytest.skip("this driver does not list processes")
    (job,) = jobs_for("cuda", {"operation": "sgemm", "sizes": 64, "contenders": 0})
    assert "shared-gpu" in supervise(job).outcomes[0].flags
