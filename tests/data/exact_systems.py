"""For compute-sanitizer: the kernels of least squares, on allocations of exactly their size."""

import cupy
import numpy as np

from benchmarks.drop_in.forcing import force
from gpuperf.linalg import lstsq
from gpuperf.operations.qr.inputs import make_matrix


def main():
    cupy.cuda.set_allocator(None)
    shapes = [(2101, 5, "float32"), (7, 2101, "complex128"), (21, 18, "float64")]
    for m, n, dtype in [(70, 35, "complex64"), (35, 70, "float64")]:
        force(setattr, "householder")
        a, b = make_matrix(np, m, n, dtype), make_matrix(np, m, 5, dtype, seed=1)
        x = lstsq(cupy.asarray(a), cupy.asarray(b)).get()
        assert np.allclose(x, np.linalg.lstsq(a, b)[0], atol=1e-5)
    force(setattr)
    for m, n, dtype in shapes:
        a, b = make_matrix(np, m, n, dtype), make_matrix(np, m, 2, dtype, seed=1)
        deficient = a.copy()
        deficient[1], deficient[:, 1] = 0, 0
        x = lstsq(cupy.asarray(np.stack([a, deficient])), cupy.asarray(np.stack([b, b]))).get()
        assert np.allclose(x, [np.linalg.lstsq(y, b)[0] for y in (a, deficient)], atol=1e-5)
    print("every solution was right")


if __name__ == "__main__":
    main()
