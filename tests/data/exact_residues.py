"""Run split_int8 on arrays that fill their allocations.

As a program, it is what compute-sanitizer watches. The data is synthetic.
"""

import cupy
import numpy as np

from gpuperf.backends.cuda.card import Workspace, current_card
from gpuperf.linalg.gemm import split_int8
from gpuperf.linalg.gemm.product import Matrices, Product
from tests.linalg.matrices import stored_as


def multiply(a, b, c=None, trans="NN", alpha=1, beta=0, **keys):
    """Of matrices or stacks on the host: the product, and what a row would record of it."""
    card, (m, k), n = current_card(), a.shape[-2:], b.shape[-1]
    c = c if beta else np.full((*a.shape[:-1], n), np.nan, a.dtype)
    stacks = (x.reshape(-1, *x.shape[-2:]) for x in (a, b, c))
    stored = list(map(stored_as, stacks, trans + "N"))
    arrays = [cupy.asarray(np.ascontiguousarray(x.swapaxes(1, 2))) for x in stored]
    members = [Matrices(x.data.ptr, x.shape[2], x[0].size) for x in arrays]
    product = Product(a.dtype.name, m, n, k, trans, *members, len(stored[0]), alpha, beta)
    plan = split_int8.plan(card.hardware, product, **keys)
    card.bind(plan, workspace := Workspace(plan.scratch_bytes, plan.counter_bytes))()
    found = arrays[2].get().swapaxes(1, 2)
    return found.reshape(c.shape), split_int8.details(workspace.counters.get().tobytes())


def whole_numbers(dtype, *shape, seed=0):
    """None is zero, so that the guard takes them, and their products are exact in FP64."""
    generator = np.random.default_rng([seed, *shape])
    real, imaginary = generator.integers(1, 99, (2, *shape)) * generator.choice(
        [-1, 1], (2, *shape)
    )
    return (real + 1j * imaginary if dtype == "complex128" else real).astype(dtype)


def check(dtype, shape, count=1, trans="NN", alpha=1, beta=0, grade=1, **keys):
    """Each column of A is scaled by `grade` or its reciprocal, and B's row undoes that."""
    m, n, k = shape
    sides = (m, k), (k, n), (m, n)
    a, b, c = (whole_numbers(dtype, count, *x, seed=i) for i, x in enumerate(sides))
    grading = float(grade) ** (-1) ** np.arange(k)
    found, details = multiply(a * grading, b / grading[:, None], c, trans, alpha, beta, **keys)
    np.testing.assert_array_equal(found, alpha * a @ b + beta * c, err_msg=f"{shape} {trans}")
    return details


def main():
    cupy.cuda.set_allocator(None)
    for dtype, fewest in (("float64", 14), ("complex128", 15)):
        assert check(dtype, (256, 256, 640))["moduli"] == fewest
        assert check(dtype, (259, 37, 131), 2, "CT", 0.5, 2, grade=8)["moduli"] == fewest + 2
        assert check(dtype, (70, 300, 100), 1, "TN", grade=2**20)["moduli"] == 0
        assert check(dtype, (300, 20, 100), 2, most_bytes=6 << 20)["int8_share"] == 1
    print("every product was right")


if __name__ == "__main__":
    main()
