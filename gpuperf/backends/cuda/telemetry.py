"""Readings from NVML. Whatever the card, its driver or the binding does not report is None."""

import time
from typing import Any

import pynvml

# Why the clock is held down: the power cap; the driver's and the hardware's thermal slowdown; and
# the hardware's slowdown for any cause, or the power supply's brake.
_POWER_CAP, _THERMAL, _BRAKE = 0x04, 0x20 | 0x40, 0x08 | 0x80
_SM_CLOCK, _MEMORY_CLOCK, _DIE_SENSOR = 1, 2, 0
# A desktop that only redraws a terminal or a clock stays under this share of the card's time.
_IDLE_PERCENT = 5
_RECENT_S = 2  # NVML samples each process at least once a second.


class NvmlTelemetry:
    def __init__(self, uuid: str | None) -> None:
        # By UUID, because NVML's indices ignore CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER.
        # CUDA does not say whether that is a card's or a MIG instance's, and NVML's prefix does.
        _answer("nvmlInit")
        names = [uuid, uuid.replace("GPU-", "MIG-")] if uuid else []
        found = (_answer("nvmlDeviceGetHandleByUUID", name) for name in names)
        self._own = next(filter(None, found), None)
        # An instance has its own processes, and the clocks, heat and power of its card.
        self._parent = _answer("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", self._own)

    def _read(self, query: str, *arguments: int) -> Any:
        return _answer(query, self._parent or self._own, *arguments)

    def max_clock_mhz(self) -> int | None:
        clock: int | None = self._read("nvmlDeviceGetMaxClockInfo", _SM_CLOCK)
        return clock

    def slowed(self) -> bool | None:
        reasons = self._read("nvmlDeviceGetCurrentClocksThrottleReasons")
        # The power cap is left out: it comes and goes, and samples carry their own clock.
        return None if reasons is None else bool(reasons & (_THERMAL | _BRAKE))

    def shared(self, ours: int = 1) -> bool | None:
        computing = _answer("nvmlDeviceGetComputeRunningProcesses", self._own)
        if not computing:
            return None  # This process is on the card, so an empty list says nothing.
        # A desktop's programs are often in both lists, and count only while they are at work.
        drawing = {x.pid for x in _answer("nvmlDeviceGetGraphicsRunningProcesses", self._own) or ()}
        at_work = drawing & self._busy() if drawing else drawing
        # Counted, not named: in a container NVML's process numbers are not ours.
        return sum(process.pid not in drawing for process in computing) + len(at_work) > ours

    def _busy(self) -> set[int]:
        since_us = int(1e6 * (time.time() - _RECENT_S))
        samples = _answer("nvmlDeviceGetProcessUtilization", self._own, since_us) or ()
        return {sample.pid for sample in samples if sample.smUtil >= _IDLE_PERCENT}

    def energy_j(self) -> float | None:
        if self._parent:
            return None  # The card's includes that of its other instances.
        return _thousandths(self._read("nvmlDeviceGetTotalEnergyConsumption"))

    def under_load(self) -> dict[str, float]:
        found = {
            "sustained_clock_mhz": self._read("nvmlDeviceGetClockInfo", _SM_CLOCK),
            "sustained_memory_clock_mhz": self._read("nvmlDeviceGetClockInfo", _MEMORY_CLOCK),
            "sustained_temperature_c": self._read("nvmlDeviceGetTemperature", _DIE_SENSOR),
        }
        if (reasons := self._read("nvmlDeviceGetCurrentClocksThrottleReasons")) is not None:
            masks = {"power_cap": _POWER_CAP, "thermal": _THERMAL, "brake": _BRAKE}
            found |= {f"sustained_{name}_share": bool(reasons & x) for name, x in masks.items()}
        return {name: float(value) for name, value in found.items() if value is not None}

    def settings(self) -> dict[str, Any]:
        return {
            "sm_clock_mhz": self._read("nvmlDeviceGetClockInfo", _SM_CLOCK),
            "max_sm_clock_mhz": self.max_clock_mhz(),
            "memory_clock_mhz": self._read("nvmlDeviceGetClockInfo", _MEMORY_CLOCK),
            "power_limit_w": _thousandths(self._read("nvmlDeviceGetEnforcedPowerLimit")),
            "temperature_c": self._read("nvmlDeviceGetTemperature", _DIE_SENSOR),
            "default_power_limit_w": _thousandths(
                self._read("nvmlDeviceGetPowerManagementDefaultLimit")
            ),
            "max_memory_clock_mhz": self._read("nvmlDeviceGetMaxClockInfo", _MEMORY_CLOCK),
            "pcie_generation": self._read("nvmlDeviceGetCurrPcieLinkGeneration"),
            "max_pcie_generation": self._read("nvmlDeviceGetMaxPcieLinkGeneration"),
            "pcie_width": self._read("nvmlDeviceGetCurrPcieLinkWidth"),
            "max_pcie_width": self._read("nvmlDeviceGetMaxPcieLinkWidth"),
        }


def _answer(query: str, *arguments: object) -> Any:
    """By name, because the bindings gain and lose functions from one release to the next."""
    function = getattr(pynvml, query, None)
    if function is None or any(argument is None for argument in arguments):
        return None
    try:
        return function(*arguments)
    except pynvml.NVMLError:
        return None


def _thousandths(count: int | None) -> float | None:
    return None if count is None else count / 1000
