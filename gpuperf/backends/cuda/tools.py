"""NVIDIA's programs that gpuperf uses if they are there."""

import re
import shutil
import subprocess
from contextlib import suppress
from functools import cache

_HOW_TO_GET = {
    "nvcc": "Install gpuperf's extra `nvcc` (CUDA 13) or the CUDA toolkit; either needs g++",
    "ncu": "Install Nsight Compute or the CUDA toolkit, and put it on PATH",
    "compute-sanitizer": "Install the CUDA toolkit, and put its bin/ on PATH",
}


@cache
def find(name: str) -> str | None:
    """A wheel's comes first, since it was installed for this very environment."""
    with suppress(ImportError):
        from cuda import pathfinder

        if found := pathfinder.find_nvidia_binary_utility(name):
            return str(found)
    return shutil.which(name)


def missing(name: str) -> str:
    return f"{name} is not installed. {_HOW_TO_GET[name]}."


@cache
def nvcc_version() -> str | None:
    if not (nvcc := find("nvcc")):
        return None
    said = subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=False).stdout
    return found[1] if (found := re.search(r"\bV(\d[\d.]+)", said)) else None
