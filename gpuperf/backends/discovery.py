"""Which device a run uses. Asks the driver directly, so that planning needs no GPU package."""

import ctypes
import importlib.util
import os
import platform
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpuperf.backends import packages
from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError

_GPU_MODULES = ("cupy", "nvmath", "cuda.bindings", "pynvml")
_LIBRARY_PACKAGES = {
    "cpu": re.compile(r"numpy|scipy"),
    "cuda": re.compile(
        r"cupy(-cuda\d+x)?|nvidia-(cublas|cusolver|cuda-(nvrtc|nvcc|runtime))(-cu\d+)?"
    ),
}
NO_GPU = "No NVIDIA GPU found: measuring the CPU, with the host's BLAS and LAPACK."
OR_CPU = "To measure the CPU instead, set `device: cpu`."
_SM_COUNT, _MAJOR, _MINOR = 16, 75, 76  # CUdevice_attribute


def resolve(setting: str) -> DeviceInfo:
    return resolve_all(setting)[0]


def resolve_all(setting: str) -> tuple[DeviceInfo, ...]:
    """The devices that a setting names. Never falls back from a broken GPU."""
    if setting == "cpu":
        return (host(),)
    try:
        gpus = _driver_gpus()
    except OSError as error:
        if nvidia_hardware():
            raise UsageError(f"An NVIDIA GPU is present, but {error} {OR_CPU}") from None
        if setting == "auto":
            return (host(),)
        raise UsageError(f"`device: {setting}` needs an NVIDIA GPU: {error} {OR_CPU}") from None
    listed = setting.partition(":")[2] or "0"
    is_every = listed in ("all", "each")
    indices = range(len(gpus)) if is_every else sorted({*map(int, listed.split(","))})
    names = ", ".join(f"{gpu.setting} ({gpu.name})" for gpu in gpus)
    if indices[-1] >= len(gpus):
        raise UsageError(f"`device: {setting}` does not exist. This machine has: {names}.")
    chosen = tuple(gpus[index] for index in indices)
    if listed != "each" and len({gpu.model for gpu in chosen}) > 1:
        raise UsageError(
            f"`device: {setting}` mixes models, and a run has one. Pick from: {names}."
        )
    _require_packages(chosen[0])
    return chosen


def host() -> DeviceInfo:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.+)$", cpuinfo.read_text(), re.MULTILINE)
    return DeviceInfo("cpu", f"CPU ({named[1].strip() if named else platform.machine()})")


def nvidia_hardware(root: Path = Path("/")) -> bool:
    """Whether the machine has an NVIDIA GPU, working or not."""
    if (root / "dev/nvidia0").exists() or any(root.glob("proc/driver/nvidia/gpus/*")):
        return True
    # WSL shows any maker's GPU as /dev/dxg, and lends the files of Windows' driver for it.
    lent = ("usr/lib/wsl/lib/libcuda.so*", "usr/lib/wsl/drivers/*/libcuda.so*")
    if (root / "dev/dxg").exists() and any(file for name in lent for file in root.glob(name)):
        return True
    return any(
        vendor.read_text().strip() == "0x10de"
        and vendor.with_name("class").read_text().startswith("0x03")
        for vendor in root.glob("sys/bus/pci/devices/*/vendor")
    )


def library_versions(kind: str, path: Sequence[str] = ()) -> dict[str, str]:
    """The installed packages that decide a device's speed."""
    return packages.versions(_LIBRARY_PACKAGES[kind], path)


def _driver_gpus() -> list[DeviceInfo]:
    """Raises OSError, with the cause and its fix, unless the driver offers a GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise OSError(
            "the driver's libcuda.so.1 does not load. Install the NVIDIA driver; "
            "in a container, pass the GPU in (docker run --gpus all); "
            "under WSL, put /usr/lib/wsl/lib on LD_LIBRARY_PATH."
        ) from None

    def ask(function: str, *arguments: object) -> None:
        if not (code := getattr(driver, function)(*arguments)):
            return
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        if code in (100, 101) and visible is not None:
            raise OSError(f"CUDA_VISIBLE_DEVICES={visible!r} hides every GPU. Unset it.")
        raise OSError(
            f"the driver answers {function} with CUDA error {code}. See whether nvidia-smi "
            "works; after a driver update, reboot."
        )

    def integer(function: str, *arguments: object) -> int:
        value = ctypes.c_int()
        ask(function, ctypes.byref(value), *arguments)
        return value.value

    ask("cuInit", 0)
    cuda_version = integer("cuDriverGetVersion")
    gpus = []
    for index in range(integer("cuDeviceGetCount")):
        handle = integer("cuDeviceGet", index)
        name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
        memory = ctypes.c_size_t()
        ask("cuDeviceGetName", name, len(name), handle)
        ask("cuDeviceGetUuid_v2", identity, handle)
        ask("cuDeviceTotalMem_v2", ctypes.byref(memory), handle)
        sm_count, major, minor = (
            integer("cuDeviceGetAttribute", key, handle) for key in (_SM_COUNT, _MAJOR, _MINOR)
        )
        gpus.append(
            DeviceInfo(
                kind="cuda",
                name=name.value.decode(),
                index=index,
                memory_bytes=memory.value,
                sm_count=sm_count,
                capability=f"{major}.{minor}",
                uuid=f"GPU-{uuid.UUID(bytes=identity.raw)}",
                cuda_version=f"{cuda_version // 1000}.{cuda_version % 1000 // 10}",
                driver_version=_driver_version(),
            )
        )
    if not gpus:
        raise OSError("the driver finds no GPU. See whether nvidia-smi lists it.")
    return gpus


def _driver_version() -> str | None:
    """From the name of the loaded library, which works without NVML. WSL's name has none."""
    maps = Path("/proc/self/maps").read_text(errors="replace")
    found = re.search(r"libcuda\.so\.(\d{3}[\d.]+)", maps)
    if found:
        return found[1]
    with suppress(OSError, AttributeError):
        nvml, version = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.create_string_buffer(80)
        if not (nvml.nvmlInit_v2() or nvml.nvmlSystemGetDriverVersion(version, len(version))):
            return version.value.decode()
    return None


def _importable(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def _cuda_major(gpu: DeviceInfo) -> int:
    # CUDA 13 has no code for cards before Turing.
    return min(int(float(gpu.cuda_version or 0)), 13 if float(gpu.capability or 0) >= 7.5 else 12)


def suitable_extra() -> str | None:
    """The extra that this machine's driver can run, if it offers a GPU."""
    try:
        return f"cuda{max(12, min(map(_cuda_major, _driver_gpus())))}"
    except OSError:
        return None


def _require_packages(gpu: DeviceInfo) -> None:
    if (major := _cuda_major(gpu)) < 12:
        raise UsageError(
            f"The driver of the {gpu.name} runs CUDA {gpu.cuda_version}, and gpuperf needs 12 "
            f"or newer. Update the driver. {OR_CPU}"
        )
    fix = f"In gpuperf's source folder, run: pip install '.[cuda{major}]'"
    installed = packages.versions()
    if len(built_for := packages.cuda_majors(installed)) > 1 or max(built_for, default=0) > major:
        found = " and ".join(map(str, sorted(built_for)))
        raise UsageError(
            f"Packages for CUDA {found} are installed, and the {gpu.name} needs those for "
            f"{major} alone. Uninstall all of them first: pip uninstall --yes "
            f"{' '.join(installed)}. {fix}. {OR_CPU}"
        )
    if missing := [module for module in _GPU_MODULES if not _importable(module)]:
        raise UsageError(
            f"An {gpu.name} is present, but these modules are not installed: "
            f"{', '.join(missing)}. {fix}. {OR_CPU}"
        )
