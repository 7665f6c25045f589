"""gpuperf's own kernels, for use on CuPy arrays. docs/python.md describes them."""

from gpuperf.linalg.cholesky.arrays import qr
from gpuperf.linalg.gemm.arrays import matmul

__all__ = ["matmul", "qr"]
