"""A product as a Python program asks for it: one call that returns a new array."""

from collections.abc import Callable
from typing import Any

from gpuperf.core.contender import Call
from gpuperf.core.device import Array
from gpuperf.linalg.earning import at_once
from gpuperf.linalg.functions import matmul
from gpuperf.operations.gemm.operands import Gemm


def by_cupy(device: Any, gemm: Gemm) -> Call:
    return _row_major(device.xp.matmul, gemm)


def by_linalg(device: Any, gemm: Gemm) -> Call:
    return at_once()(_row_major(matmul, gemm))


def _row_major(multiply: Callable[[Array, Array], Array], gemm: Gemm) -> Call:
    """C^T = op(B)^T op(A)^T. That is the same memory in CuPy's own order, so it need not copy."""
    right, left = (x.swapaxes(-2, -1) for x in gemm.apply(multiply).args[:2])
    conjugates = [gemm.point.is_complex and letter == "C" for letter in gemm.point.trans]
    if not any(conjugates):
        return lambda: multiply(left, right)
    return lambda: multiply(
        left.conj() if conjugates[1] else left, right.conj() if conjugates[0] else right
    )
