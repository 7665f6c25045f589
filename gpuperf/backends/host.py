"""What every device needs from the host's NumPy."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl

from gpuperf.core.device import Array


def generator(xp: Any, seed: int) -> Any:
    """`xp` is numpy or cupy, whose values differ."""
    return xp.random.Generator(np.random.PCG64(seed) if xp is np else xp.random.Philox4x3210(seed))


def seeded_normal(xp: Any, shape: tuple[int, ...], dtype: str, seed: int) -> Array:
    values = xp.empty(shape, dtype)
    parts = values.reshape(-1).view(np.finfo(dtype).dtype)
    generator(xp, seed).standard_normal(parts.shape, dtype=parts.dtype, out=parts)
    return values


def host_libraries() -> dict[str, str]:
    """The array packages and BLAS builds that this process has loaded."""
    versions = {"python": sys.version.split()[0]}
    for name in ("numpy", "scipy", "torch", "triton"):
        if name in sys.modules:
            versions[name] = str(sys.modules[name].__version__)
    for library in threadpoolctl.threadpool_info():
        if library["user_api"] == "blas":
            # NumPy's and SciPy's wheels each bring a build of their own.
            owner, _, suffix = Path(library["filepath"]).parent.name.partition(".")
            name = library["internal_api"] + (f" ({owner})" if suffix == "libs" else "")
            versions[name] = str(library["version"])
    return versions
