"""Run the batched kernels, chosen or not, on members that are allocated one by one.

As a program, it is what compute-sanitizer watches. The data is small integers, which multiply
exactly.
"""

from dataclasses import replace

import cupy
import numpy as np

from gpuperf.backends.cuda.card import current_card
from gpuperf.linalg.gemm import batched
from gpuperf.linalg.gemm.batched_tilings import CANDIDATES
from gpuperf.linalg.gemm.product import Matrices, Product
from tests.linalg.matrices import integers, stored_as


def tilings(dtype):
    fits = current_card().hardware.blocks_that_fit
    every = [candidate.tiling for candidate in CANDIDATES[dtype]]
    return [x for x in every if fits(x.kernel("", np.dtype(dtype).itemsize).most_shared_bytes)]


def check(dtype, tiling, shape, count, trans="NN", alpha=1, beta=0):
    (m, n, k), card = shape, current_card()
    a, b, c = (integers(dtype, count, *x, seed=i) for i, x in enumerate(((m, k), (k, n), (m, n))))
    answer = alpha * a @ b + beta * c
    stored = list(map(stored_as, (a, b, c if beta else c * np.nan), trans + "N"))
    # Every other member starts one element in, which leaves all but complex128 unaligned.
    arrays = [
        [
            cupy.asarray(np.r_[np.zeros(i % 2, dtype), one.ravel("F")])[i % 2 :]
            for i, one in enumerate(x)
        ]
        for x in stored
    ]
    lists = [cupy.asarray(np.array([one.data.ptr for one in x], np.uint64)) for x in arrays]
    members = [
        Matrices(x.data.ptr, host.shape[1], listed=True)
        for x, host in zip(lists, stored, strict=True)
    ]
    product = Product(dtype, m, n, k, trans, *members, count, alpha, beta)
    # So few SMs that small batches take several rounds and share the last.
    card.starter(
        batched.Batched(replace(card.hardware, sm_count=4), product, tiling).launches(0, 0)
    )()
    found = [one.get().reshape((m, n), order="F") for one in arrays[2]]
    np.testing.assert_array_equal(found, answer, err_msg=f"{tiling} {shape} {trans}")


def main():
    cupy.cuda.set_allocator(None)
    for dtype in CANDIDATES:
        for tiling in tilings(dtype):
            check(dtype, tiling, (tiling.rows, tiling.cols, 5 * tiling.depth), 5)
            check(dtype, tiling, (tiling.rows + 3, tiling.cols - 3, 37), 3, "CT", 0.5, 2)
    check("float64", tilings("float64")[0], (1200, 140, 40), 2)
    print("every batch was right")


if __name__ == "__main__":
    main()
