"""Python contenders. They get CuPy arrays on a GPU and NumPy arrays on the CPU."""

from importlib import import_module
from typing import Any

import numpy as np


def multiply(a: Any, b: Any, c: Any, alpha: float, beta: float) -> None:
    product = alpha * (a @ b)
    c[...] = product + beta * c if beta else product


def factor(a: Any) -> tuple[Any, Any]:
    """For the operation `qr`: the thin Q and R. It may overwrite `a`."""
    xp = np if isinstance(a, np.ndarray) else import_module("cupy")
    q, r = xp.linalg.qr(a)
    return q, r
