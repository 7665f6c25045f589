"""Which packages are installed, and for which CUDA. It runs before any of them is."""

import importlib.metadata
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

# All that is built for one CUDA. Some for 12 and 13 share files, so none may stay at a switch.
_FOR_ONE_CUDA = re.compile(r"cupy.*|cuda-(bindings|python|toolkit)|nvidia-(?!ml-py).*|torch|triton")


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def versions(pattern: re.Pattern[str] = _FOR_ONE_CUDA, path: Sequence[str] = ()) -> dict[str, str]:
    # Folder names, because reading every package's metadata takes ten times as long.
    found: dict[str, str] = {}
    for package in importlib.metadata.distributions(path=[*(path or sys.path)]):
        folder = Path(str(getattr(package, "_path", ""))).name
        name = canonical(folder.partition("-")[0] or package.name)
        if pattern.fullmatch(name):
            found.setdefault(name, package.version)
    return dict(sorted(found.items()))


def cuda_majors(installed: Mapping[str, str]) -> set[int]:
    """Of CuPy and the bindings, which must agree."""
    cupys = (re.fullmatch(r"cupy-cuda(\d+)x", name) for name in installed)
    bindings = (
        [installed["cuda-bindings"].partition(".")[0]] if "cuda-bindings" in installed else []
    )
    return {*map(int, [*(found[1] for found in cupys if found), *bindings])}
