"""The backend for a device, imported only where it is used."""

from collections.abc import Callable
from types import ModuleType

import numpy as np

from gpuperf.core.device import Array, Device, DeviceInfo


def device_class(kind: str) -> Callable[[DeviceInfo], Device]:
    if kind == "cpu":
        from gpuperf.backends.cpu.device import CpuDevice

        return CpuDevice
    from gpuperf.backends.cuda.device import CudaDevice

    return CudaDevice


def open_device(info: DeviceInfo) -> Device:
    return device_class(info.kind)(info)


def library_for(array: Array) -> ModuleType:
    """The vendor's factorisations for the device that holds it."""
    if isinstance(array, np.ndarray):
        from gpuperf.backends.cpu import lapack

        return lapack
    from gpuperf.backends.cuda import cusolver

    return cusolver
