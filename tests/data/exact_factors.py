"""For compute-sanitizer: every QR kernel, on allocations of exactly the size that they name."""

import cupy
import numpy as np
from scipy.linalg.lapack import get_lapack_funcs

from gpuperf.linalg import qr
from gpuperf.linalg.cholesky.factorisations import ReflectorQr
from gpuperf.operations.qr.inputs import make_matrix
from tests.linalg.matrices import errors


def main():
    cupy.cuda.set_allocator(None)
    shapes = [(203, 125, "complex128"), (301, 19, "complex128")]
    shapes += [(40001, 5, "float64"), (171, 141, "float64")]
    for a in [*(make_matrix(np, *x, "conditioned", 1e10) for x in shapes), np.ones((50, 5))]:
        n, dtype = a.shape[1], a.dtype
        factored, tau = cupy.asarray(a, order="F"), cupy.empty(n, dtype)
        q, r = (x.get() for x in qr(factored))
        assert max(errors(np, a, q, r)) < 1e-13
        ReflectorQr(factored, tau, cupy.zeros(1, np.int32))()
        reflectors = factored.get(order="F")
        q = get_lapack_funcs("orgqr", dtype=dtype)(reflectors, tau.get())[0]
        assert max(errors(np, a, q, np.triu(reflectors[:n]))) < 1e-13
    print("every factorisation was right")


if __name__ == "__main__":
    main()
