"""Readings from NVML. Whatever the card or its driver does not report is None."""

from collections.abc import Callable
from typing import Any

import pynvml

# Hardware slowdown, software and hardware thermal slowdown, and the external power brake.
# The ordinary power cap is left out: it comes and goes, and samples carry their own clock.
_SLOWDOWN_REASONS = 0x08 | 0x20 | 0x40 | 0x80


class NvmlTelemetry:
    def __init__(self, uuid: str | None) -> None:
        # By UUID, because NVML's indices ignore CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER.
        # CUDA does not say whether that is a card's or a MIG instance's, and NVML's prefix does.
        _answer(pynvml.nvmlInit)
        names = [uuid, uuid.replace("GPU-", "MIG-")] if uuid else []
        found = (_answer(pynvml.nvmlDeviceGetHandleByUUID, name) for name in names)
        self._own = next(filter(None, found), None)
        # An instance has its own processes, and the clocks, heat and power of its card.
        self._parent = _answer(pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle, self._own)

    def _read(self, query: Callable[..., Any], *arguments: int) -> Any:
        return _answer(query, self._parent or self._own, *arguments)

    def max_clock_mhz(self) -> int | None:
        clock: int | None = self._read(pynvml.nvmlDeviceGetMaxClockInfo, pynvml.NVML_CLOCK_SM)
        return clock

    def slowed(self) -> bool | None:
        reasons = self._read(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons)
        return None if reasons is None else bool(reasons & _SLOWDOWN_REASONS)

    def shared(self, ours: int = 1) -> bool | None:
        computing = _answer(pynvml.nvmlDeviceGetComputeRunningProcesses, self._own)
        if not computing:
            return None  # This process is on the card, so an empty list says nothing.
        # Counted, not named: in a container NVML's process numbers are not ours.
        known = {process.pid for process in computing}
        drawing = _answer(pynvml.nvmlDeviceGetGraphicsRunningProcesses, self._own) or []
        return len(computing) > ours or any(process.pid not in known for process in drawing)

    def energy_j(self) -> float | None:
        if self._parent:
            return None  # The card's includes that of its other instances.
        return _thousandths(self._read(pynvml.nvmlDeviceGetTotalEnergyConsumption))

    def settings(self) -> dict[str, Any]:
        clock = pynvml.nvmlDeviceGetClockInfo
        return {
            "sm_clock_mhz": self._read(clock, pynvml.NVML_CLOCK_SM),
            "max_sm_clock_mhz": self.max_clock_mhz(),
            "memory_clock_mhz": self._read(clock, pynvml.NVML_CLOCK_MEM),
            "power_limit_w": _thousandths(self._read(pynvml.nvmlDeviceGetEnforcedPowerLimit)),
            "temperature_c": self._read(
                pynvml.nvmlDeviceGetTemperature, pynvml.NVML_TEMPERATURE_GPU
            ),
        }


def _answer(query: Callable[..., Any], *arguments: object) -> Any:
    if any(argument is None for argument in arguments):
        return None
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None


def _thousandths(count: int | None) -> float | None:
    return None if count is None else count / 1000
