"""What a solve takes from a device's libraries."""

from math import isqrt
from types import ModuleType

import numpy as np

from gpuperf.core.device import Array

_LEAST_PIECE = 256


def steps_for(x: Array) -> ModuleType:
    """With `project`, `substitute`, `svd` and `to_host`, for x's device."""
    if isinstance(x, np.ndarray):
        from gpuperf.linalg.least_squares import host

        return host
    from gpuperf.linalg.least_squares import card

    return card


def piece_rows(m: int, n: int) -> int:
    """Q^H b is summed in pieces, because one long sum of equal terms drifts. With at least n rows
    in each, the partial sums take no more room than b."""
    return min(m, max(_LEAST_PIECE, n, 1 << isqrt(m).bit_length() - 1))
