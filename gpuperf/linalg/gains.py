"""Where our kernels are faster than the array's own library, and how soon a plan pays.

The limits are fitted to benchmarks/drop_in, and hold only for the cards on which it has run.
"""

from math import prod
from typing import NamedTuple

from gpuperf.core.precision import DTYPES
from gpuperf.linalg.least_squares import tree

CHOLESKY, HOUSEHOLDER, TREE, GEMM = "cholesky", "householder", "tree", "gemm"
Sides = tuple[int, ...]
# From about two milliseconds on, a lead of 5% is more than our call's time on the host.
LEAST_TERMS = {"float32": 45 * 10**9, "complex64": 12 * 10**9}
# One cluster factors a column, so beyond this most of the card idles.
_MOST_COLUMN_BYTES = 100_000


class Gain(NamedTuple):
    method: str
    price: int  # in calls, which the library serves first


def is_measured(card: tuple[str, int] | None) -> bool:
    """By name and SM count. The H200 has the H100's chip; a slice of either has fewer SMs."""
    return card is not None and card[1] == 132 and ("H100" in card[0] or "H200" in card[0])


def of_matmul(a: Sides, b: Sides, *strides: Sides) -> Gain | None:
    """For a product of LEAST_TERMS. `strides` are those of a, b and the result, in elements.

    cuBLAS is as fast on small sides, on unaligned ones and on mixed orders.
    """
    (*stack, m, k), n = a, b[-1]
    is_one_product = len(b) == 2 and (not stack or (len(a) == 3 and strides[0] == (m * k, k, 1)))
    if not is_one_product or min(prod(a[:-1]), n, k) < 768 or m % 4 or n % 4 or k % 4:
        return None
    for unit, other in ((-1, -2), (-2, -1)):
        if all(x[unit] == 1 and x[other] % 4 == 0 for x in strides):
            return Gain(GEMM, 4)
    return None


def of_qr(dtype: str, count: int, m: int, n: int, form: str) -> Gain | None:
    short, with_q, column_bytes = min(m, n), form == "reduced", m * DTYPES[dtype].item_bytes
    if count == 1 and _suits_cholesky(m, n):
        # cuSOLVER has a faster method for up to 65,536 rows.
        is_long = m > 65536 and m * n >= 400_000
        is_large = DTYPES[dtype].parts ** 2 * m * n * n >= (8 * 10**7 if with_q else 3 * 10**8)
        if is_long or (is_large and column_bytes >= 48_000):
            return Gain(CHOLESKY, 2)
    if not _suits_householder(column_bytes, count, m, n):
        return _of_tall_stack(count, m, n)
    # With Q, the libraries make a call for each member. Without, a small call is all host time.
    is_many = count >= 4 and (m > 256 or short * n >= 1024 or count * m * n * short >= 10**8)
    if with_q or is_many or short >= (72 if 2 * m <= 3 * n else 160):
        return Gain(HOUSEHOLDER, _price(count))
    return None


def of_lstsq(dtype: str, count: int, m: int, n: int, k: int) -> Gain | None:
    """Without ours, the test of the rank comes on top of the library's QR."""
    short, long, parts = min(m, n), max(m, n), DTYPES[dtype].parts
    # A tree's time goes with this for each row. A wide A goes up it and comes down again.
    row_work = short * (short + k) * parts * (3 if m < n else 1)
    is_narrow = row_work <= 1100 and (count > 1 or long * row_work <= 4 * 10**8)
    if tree.takes(dtype, m, n, k) and (is_narrow or long * row_work <= 500_000):
        return Gain(TREE, 1)
    is_tall = long * parts >= 2000 or m < n or short * parts >= 200
    if count == 1 and is_tall and (short <= 1300 or long >= 4 * short):
        return Gain(CHOLESKY, 2)
    is_ours = _suits_householder(8 * parts * long, count, long, short)
    return Gain(HOUSEHOLDER, _price(count)) if is_ours else _of_tall_stack(count, long, short)


def _of_tall_stack(count: int, m: int, n: int) -> Gain | None:
    """The libraries take members that are too tall for Householder one by one."""
    return Gain(CHOLESKY, 1) if count > 1 and _suits_cholesky(m, n) else None


def _suits_cholesky(m: int, n: int) -> bool:
    return m >= 4 * n and n <= 2048


def _suits_householder(column_bytes: int, count: int, m: int, n: int) -> bool:
    """Members keep more of the card busy, and so do the updates of a square matrix."""
    is_square = m <= 4 * n and column_bytes <= 1 << 17
    return is_square or column_bytes <= max(_MOST_COLUMN_BYTES, 30_000 * min(count, 32))


def _price(count: int) -> int:
    """Householder's plan takes as long as several calls on one matrix."""
    return max(1, 8 // count)
