"""CholeskyQR on the host, from its BLAS and LAPACK."""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from gpuperf.core.device import Array
from gpuperf.linalg.cholesky.passes import Verdict, rule, shift

_LU_BASE = 8


class HostSteps:
    """For column-major arrays without gaps: a and q are m x n with m >= n, and r is n x n."""

    def __init__(self, a: Array, q: Array, r: Array, tau: Array) -> None:
        self._a, self._q, self._r, self._tau = a, q, r, tau
        names = "herk" if np.iscomplexobj(a) else "syrk", "trsm", "trmm"
        self._herk, self._trsm, self._trmm = get_blas_funcs(names, dtype=a.dtype)
        self._potrf = get_lapack_funcs("potrf", dtype=a.dtype)
        self._latest: Array = None

    def factor(self, index: int) -> Verdict:
        gram, limits = self._herk(1.0, self._q if index else self._a, trans=2), rule(index)
        squares = gram.diagonal().real.copy()
        if not np.all((squares >= limits.least_square) & (squares <= limits.most_square)):
            return Verdict.GIVE_UP
        with np.errstate(over="ignore"):
            distance = np.sum((squares - 1) ** 2) + 2 * np.sum(np.abs(np.triu(gram, 1)) ** 2)
        if distance < limits.last_within:
            return (
                Verdict.LAST if self._factored(gram, _squared_norms(self._q)) else Verdict.GIVE_UP
            )
        # The BLAS sums a whole column in one chain, and so may lose more than one shift covers.
        for times in (1, 1e2, 1e4):
            if self._factored(gram, squares * (1 + times * shift(len(gram)))):
                return Verdict.SHIFT
        return Verdict.GIVE_UP

    def _factored(self, gram: Array, diagonal: Array) -> bool:
        np.fill_diagonal(gram, diagonal)
        self._latest, failed = self._potrf(gram)
        return not failed

    def apply(self, index: int, last: bool) -> None:
        if not index:
            self._q[...] = self._a
        self._trsm(1.0, self._latest, self._q, side=1, overwrite_b=True)
        self._r[...] = self._trmm(1.0, self._latest, self._r) if index else self._latest

    def dither(self) -> None:
        random = np.random.default_rng(0)
        for column in self._q.T:
            column *= 1 + random.integers(-1, 2, len(column)) * 2.0**-52

    def rebuild_reflectors(self) -> None:
        """Overwrites a and tau with LAPACK's form of q and r."""
        a, tau, n = self._a, self._tau, len(self._tau)
        top = self._q[:n].copy(order="F")
        self._signed_lu(top)
        a[...] = self._q
        self._trsm(1.0, top, a, side=1, overwrite_b=True)
        pivots = top.diagonal()
        a[:n] = np.tril(top, -1)
        # Sized by the stored vectors, so that each reflector is unitary whatever the LU lost.
        squares = 1 + _squared_norms(a)
        tau[...] = pivots * 2 * pivots.real / (np.abs(pivots) ** 2 * squares)
        a[:n] -= np.copysign(1.0, pivots.real)[:, None] * self._r

    def _signed_lu(self, x: Array) -> None:
        """In place, L U = x + D, where D has the sign of each pivot's real part."""
        if len(x) <= _LU_BASE:
            for p in range(len(x)):
                x[p, p] += np.copysign(1.0, x[p, p].real)
                x[p + 1 :, p] /= x[p, p]
                x[p + 1 :, p + 1 :] -= np.outer(x[p + 1 :, p], x[p, p + 1 :])
            return
        half = len(x) // 2
        self._signed_lu(corner := x[:half, :half])
        x[half:, :half] = self._trsm(1.0, corner, x[half:, :half], side=1)
        x[:half, half:] = self._trsm(1.0, corner, x[:half, half:], lower=True, diag=True)
        x[half:, half:] -= x[half:, :half] @ x[:half, half:]
        self._signed_lu(x[half:, half:])


def _squared_norms(x: Array) -> Array:
    """Of the columns, summed pairwise. The BLAS's sums drift where the terms are equal."""
    return np.array([np.square(column.view(np.float64)).sum() for column in x.T])
