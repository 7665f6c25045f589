"""A Python contender. It gets CuPy arrays on a GPU and NumPy arrays on the CPU."""

from typing import Any


def multiply(a: Any, b: Any, c: Any, alpha: float, beta: float) -> None:
    product = alpha * (a @ b)
    c[...] = product + beta * c if beta else product
