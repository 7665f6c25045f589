"""Sends every call that our kernels can take to them, so that tests of small arrays reach them."""

from collections.abc import Callable
from typing import Any

from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg import earning, gains
from gpuperf.linalg.gains import CHOLESKY, GEMM, HOUSEHOLDER, TREE, Gain
from gpuperf.linalg.least_squares import tree


def force(patch: Callable[[Any, str, Any], object], method: str = TREE) -> None:
    """`patch` is setattr, or pytest's. `method` is the one that lstsq prefers."""

    def of_qr(dtype: str, count: int, m: int, n: int, form: str) -> Gain:
        return Gain(CHOLESKY if count == 1 and m > n else HOUSEHOLDER, 0)

    def of_lstsq(dtype: str, count: int, m: int, n: int, k: int) -> Gain:
        if method == TREE and tree.takes(dtype, m, n, k):
            return Gain(TREE, 0)
        return Gain(
            CHOLESKY if method == CHOLESKY or (count == 1 and method == TREE) else HOUSEHOLDER, 0
        )

    patch(gains, "is_measured", lambda card: card is not None)
    patch(gains, "LEAST_TERMS", dict.fromkeys(BLAS_DTYPES, 0))
    patch(gains, "of_matmul", lambda *sizes: Gain(GEMM, 0))
    patch(gains, "of_qr", of_qr)
    patch(gains, "of_lstsq", of_lstsq)
    earning.forget()
