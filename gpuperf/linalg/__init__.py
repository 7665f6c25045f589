"""gpuperf's own kernels, for use on CuPy arrays. docs/python.md describes them."""

from gpuperf.linalg.factors import qr
from gpuperf.linalg.gemm.arrays import matmul
from gpuperf.linalg.least_squares.arrays import lstsq

__all__ = ["lstsq", "matmul", "qr"]
