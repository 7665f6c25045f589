"""gpuperf's own kernels, for use on CuPy arrays. docs/python.md describes them."""

from gpuperf.linalg.arrays import matmul

__all__ = ["matmul"]
