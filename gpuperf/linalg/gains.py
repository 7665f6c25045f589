"""Where our kernels are faster than the array's own library, and how soon a plan pays.

The limits are fitted to benchmarks/drop_in.py, and hold only for the cards on which it has run.
"""

from typing import NamedTuple

from gpuperf.linalg.least_squares import tree

CHOLESKY, HOUSEHOLDER, TREE, GEMM = "cholesky", "householder", "tree", "gemm"


class Gain(NamedTuple):
    method: str
    price: int  # in calls, which the library serves first


def is_measured(card: tuple[str, int] | None) -> bool:
    """By name and SM count. The H200 has the H100's chip; a slice of either has fewer SMs."""
    return card is not None and card[1] == 132 and ("H100" in card[0] or "H200" in card[0])


def of_matmul(library: str, dtype: str, count: int, m: int, n: int, k: int) -> Gain | None:
    return Gain(GEMM, 2) if dtype == "float32" and count * m * n * k > 2**35 else None


def of_qr(library: str, dtype: str, count: int, m: int, n: int, form: str) -> Gain | None:
    if count == 1 and m >= 4 * n and m >= 4096 and form != "raw":
        return Gain(CHOLESKY, 2)
    return Gain(HOUSEHOLDER, 2) if m <= 8192 and count * m * n > 1000 else None


def of_lstsq(
    library: str, dtype: str, count: int, m: int, n: int, k: int, has_tree: bool
) -> Gain | None:
    if has_tree and tree.takes(dtype, m, n, k):
        return Gain(TREE, 2)
    return of_qr(library, dtype, count, max(m, n), min(m, n), "reduced")
