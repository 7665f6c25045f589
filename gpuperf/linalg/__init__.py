"""matmul, qr and lstsq on NumPy's, CuPy's and PyTorch's arrays. docs/python.md describes them."""

from gpuperf.linalg.earning import at_once
from gpuperf.linalg.functions import lstsq, matmul, qr

__all__ = ["at_once", "lstsq", "matmul", "qr"]
