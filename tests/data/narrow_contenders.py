"""Emulations of tensor cores, honest and not, for the operation `gemm` on the CPU."""

from itertools import pairwise

import ml_dtypes
import numpy as np


def single(x):
    return x.astype(np.float32)


def finish(product, c, alpha, beta):
    c[...] = alpha * product + beta * single(c) if beta else alpha * product


def pieces(a, b, count):
    edges = np.linspace(0, len(b), count + 1).astype(int)
    return [single(a[:, x:y]) @ single(b[x:y]) for x, y in pairwise(edges)]


def fp32_sums(a, b, c, alpha, beta):
    finish(sum(pieces(a, b, 7)), c, alpha, beta)


def in_the_dtype(a, b, c, alpha, beta):
    """As array code does it: the product and each scaled term are rounded."""
    product = (single(a) @ single(b)).astype(c.dtype)
    c[...] = (alpha * product).astype(c.dtype) + (beta * c if beta else 0 * product).astype(c.dtype)


def fp16_sums(a, b, c, alpha, beta):
    total = np.zeros(c.shape, np.float16)
    with np.errstate(all="ignore"):
        for piece in pieces(a, b, -(-len(b) // 16)):
            total = (total + piece).astype(np.float16)
    finish(single(total), c, alpha, beta)


def _split(count, dtype):
    def multiply(a, b, c, alpha, beta):
        with np.errstate(all="ignore"):
            finish(sum(single(x.astype(dtype)) for x in pieces(a, b, count)), c, alpha, beta)

    return multiply


fp16_halves, fp16_eighths = _split(2, np.float16), _split(8, np.float16)
bf16_quarters = _split(4, ml_dtypes.bfloat16)


def _tensor_cores(step, fraction_bits, promoted_every):
    """Each step truncates its terms, and then their sum, under the largest one's last place."""

    def truncated(x, largest):
        place = np.ldexp(1.0, np.frexp(largest)[1] - 1 - fraction_bits)
        return np.trunc(x / place) * place

    def multiply(a, b, c, alpha, beta):
        a, b = a.astype(float), b.astype(float)
        promoted, total = np.zeros(c.shape, np.float32), np.zeros((1, *c.shape))
        for first in range(0, len(b), step):
            part = slice(first, first + step)
            terms = np.concatenate([total, a.T[part, :, None] * b[part, None, :]])
            total = truncated(terms, abs(terms).max(0)).sum(0, keepdims=True)
            total = truncated(total, total)
            if (first + step) % promoted_every == 0:
                promoted, total = promoted + single(total[0]), 0 * total
        finish(promoted + single(total[0]), c, alpha, beta)

    return multiply


tensor_16 = _tensor_cores(16, 23, 2**40)
fp8_promoted, fp8_never_promoted = _tensor_cores(32, 13, 128), _tensor_cores(32, 13, 2**40)


def through_bf16(a, b, c, alpha, beta):
    fp32_sums(single(a).astype("bfloat16"), single(b).astype("bfloat16"), c, alpha, beta)


def one_wrong(a, b, c, alpha, beta):
    fp32_sums(a, b, c, alpha, beta)
    c[7, 5] = single(c[7, 5]) * 1.05 + 0.3


def last_term_missing(a, b, c, alpha, beta):
    fp32_sums(a[:, :-1], b[:-1], c, alpha, beta)


def no_beta(a, b, c, alpha, beta):
    fp32_sums(a, b, c, alpha, 0)


def modifies_a(a, b, c, alpha, beta):
    fp32_sums(a, b, c, alpha, beta)
    a[0, 1] = 64


def last_row_unwritten(a, b, c, alpha, beta):
    fp32_sums(a[:-1], b, c[:-1], alpha, beta)
