"""A solve's steps on the host, in double precision."""

import numpy as np
from scipy import linalg

from gpuperf.core.device import Array
from gpuperf.linalg.least_squares.steps import piece_rows

to_host = np.asarray


def project(q: Array, b: Array) -> Array:
    """Q^H b, as the adjoint of b^H Q, so that Q is not copied."""
    rows = piece_rows(*q.shape)
    partials = [b[at : at + rows].conj().T @ q[at : at + rows] for at in range(0, len(q), rows)]
    # NumPy sums pairwise only along a contiguous axis.
    return np.stack(partials, axis=-1).sum(axis=-1).conj().T


def substitute(r: Array, c: Array, adjoint: bool = False) -> Array:
    """R^-1 c or R^-H c for an upper triangular R, which may overwrite c."""
    trsm = linalg.get_blas_funcs("trsm", dtype=r.dtype)
    return trsm(1.0, r, c, trans_a=2 * adjoint, overwrite_b=True)


def svd(x: Array) -> tuple[Array, Array, Array]:
    factors: tuple[Array, Array, Array]
    try:
        factors = linalg.svd(x, full_matrices=False)
    except linalg.LinAlgError:
        # Divide and conquer, which is the faster, now and then fails to converge.
        factors = linalg.svd(x, full_matrices=False, lapack_driver="gesvd")
    return factors
