"""What a report shows of the GEMM operations."""

from gpuperf.views import from_python

__all__ = ["from_python"]
