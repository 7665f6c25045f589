from dataclasses import replace

import pytest

from gpuperf.backends import discovery
from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError

GPU = DeviceInfo("cuda", "NVIDIA H100", capability="9.0", cuda_version="13.0")


@pytest.fixture
def machine(monkeypatch):
    def set_up(gpus=(), hardware=True, modules=True, packages=()):
        def driver():
            if not gpus:
                raise OSError("the driver does not load. Install it.")
            return list(gpus)

        monkeypatch.setattr(discovery, "_driver_gpus", driver)
        monkeypatch.setattr(discovery, "nvidia_hardware", lambda: hardware)
        monkeypatch.setattr(discovery, "_importable", lambda module: modules)
        monkeypatch.setattr(discovery, "library_versions", lambda kind: dict.fromkeys(packages))

    return set_up


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("NVIDIA H100 80GB HBM3", "h100"),
        ("NVIDIA A100-SXM4-40GB", "a100"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "rtx4070tisuper"),
        ("Tesla T4", "t4"),
        ("NVIDIA TITAN RTX", "titanrtx"),
    ],
)
def test_short_names(name, short):
    assert DeviceInfo("cuda", name).short_name == short


def test_auto_takes_the_gpu_and_only_without_one_the_cpu(machine):
    machine([GPU])
    assert discovery.resolve("auto") == GPU
    machine(hardware=False)
    assert discovery.resolve("auto").name.startswith("CPU")


@pytest.mark.parametrize(
    ("state", "setting", "message"),
    [
        ({}, "auto", "GPU is present, but the driver does not load"),
        ({"hardware": False}, "cuda", "needs an NVIDIA GPU"),
        ({"gpus": [GPU]}, "cuda:1", r"does not exist.*cuda:0 \(NVIDIA H100\)"),
        ({"gpus": [GPU], "modules": False}, "auto", r"pip install '.\[cuda13\]'"),
        ({"gpus": [DeviceInfo("cuda", "x", cuda_version="11.8")]}, "auto", "Update the driver"),
        (
            {"gpus": [DeviceInfo("cuda", "x", cuda_version="12.4")], "packages": ["cupy-cuda13x"]},
            "auto",
            r"Uninstall cupy-cuda13x.*cuda12",
        ),
    ],
)
def test_an_unusable_gpu_is_an_error_with_its_mend(machine, state, setting, message):
    machine(**state)
    with pytest.raises(UsageError, match=message):
        discovery.resolve(setting)


def test_several_gpus_must_be_of_one_model(machine):
    gpus = [replace(GPU, index=0), replace(GPU, index=1), replace(GPU, index=2, name="NVIDIA T4")]
    machine(gpus)
    assert discovery.resolve_all("cuda:1,0") == (*gpus[:2],)
    with pytest.raises(UsageError, match="mixes models"):
        discovery.resolve_all("cuda:all")
