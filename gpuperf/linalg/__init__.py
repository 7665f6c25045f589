"""gpuperf's own kernels, for use on CuPy arrays. docs/python.md describes them."""

from gpuperf.linalg.arrays import matmul
from gpuperf.linalg.cholesky.arrays import qr

__all__ = ["matmul", "qr"]
