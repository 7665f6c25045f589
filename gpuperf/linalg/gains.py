"""Where our kernels are faster than the array's own library, and how soon a plan pays.

The limits are fitted to benchmarks/drop_in, and hold only for the cards on which it has run.
"""

from typing import NamedTuple

from gpuperf.core.precision import DTYPES
from gpuperf.linalg.least_squares import tree

CHOLESKY, HOUSEHOLDER, TREE, GEMM = "cholesky", "householder", "tree", "gemm"
Sides = tuple[int, ...]
LEAST_TERMS = 2**34  # of a product that could gain


class Gain(NamedTuple):
    method: str
    price: int  # in calls, which the library serves first


def is_measured(card: tuple[str, int] | None) -> bool:
    """By name and SM count. The H200 has the H100's chip; a slice of either has fewer SMs."""
    return card is not None and card[1] == 132 and ("H100" in card[0] or "H200" in card[0])


def of_matmul(dtype: str, a: Sides, b: Sides, *strides: Sides) -> Gain | None:
    return Gain(GEMM, 4) if dtype == "float32" else None


def of_qr(library: str, dtype: str, count: int, m: int, n: int, form: str) -> Gain | None:
    if count == 1 and m >= 4 * n and m * DTYPES[dtype].item_bytes >= 1 << 17 and form != "raw":
        return Gain(CHOLESKY, 2)
    return Gain(HOUSEHOLDER, 2) if m <= 8192 and count * m * n > 1000 else None


def of_lstsq(dtype: str, count: int, m: int, n: int, k: int) -> Gain | None:
    if tree.takes(dtype, m, n, k):
        return Gain(TREE, 1)
    return of_qr("", dtype, count, max(m, n), min(m, n), "reduced")
