"""CholeskyQR with Householder as its last resort, bound to column-major arrays without gaps.

Single precision is factored in double, on a copy: a Gram matrix squares the condition number.
"""

from functools import cached_property
from typing import Any

import numpy as np

from gpuperf.backends.opening import library_for
from gpuperf.core.contender import Call
from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.linalg.casts import convert, matrices_like
from gpuperf.linalg.cholesky.passes import run_passes
from gpuperf.linalg.cholesky.paths import HOUSEHOLDER, Route
from gpuperf.linalg.householder.factorisations import ExplicitHouseholder, ReflectorHouseholder

# Our Householder QR gives a column to one cluster, and past this the vendor's is the faster.
_MOST_COLUMN_BYTES = 512 << 10


class _Adaptive:
    """Keeps its workspace from one call to the next, and nothing that depends on the values."""

    route = Route(HOUSEHOLDER, 0)  # of the latest call

    def __init__(self, a: Array) -> None:
        self._a, self._on_host = a, isinstance(a, np.ndarray)
        self._double = np.promote_types(a.dtype, np.float64)
        self._is_single, self._is_wide = self._double != a.dtype, a.shape[0] < a.shape[1]
        self._ends_in_ours = not self._on_host and len(a) * a.itemsize <= _MOST_COLUMN_BYTES

    def trace(self) -> dict[str, float]:
        return self.route.details()

    def _new_factors(self) -> tuple[Array, Array]:
        m, n = self._a.shape
        q, r = (matrices_like(self._a, (rows, n), self._double) for rows in (m, n))
        return q, r

    def _bind(self, q: Array, r: Array, tau: Array | None) -> None:
        self._x = q if self._is_single else self._a
        self._steps: Any
        if self._on_host:
            from gpuperf.linalg.cholesky.host import HostSteps

            self._steps = HostSteps(self._x, q, r, tau)
        else:
            from gpuperf.linalg.cholesky.card import CardSteps

            self._steps = CardSteps(self._x, q, r, tau)

    def _passes_suffice(self) -> bool:
        if self._is_wide:
            return False  # Its Gram matrix is singular.
        convert(self._a, self._x)
        self.route = run_passes(self._steps)
        return self.route.path != HOUSEHOLDER


class ExplicitQr(_Adaptive):
    """A call sets q and r, and only reads a."""

    def __init__(self, a: Array, q: Array, r: Array) -> None:
        super().__init__(a)
        self._q, self._r = q, r
        if not self._is_wide:
            self._factors = self._new_factors() if self._is_single else (q, r)
            self._bind(*self._factors, None)

    def __call__(self) -> tuple[Array, Array]:
        if self._passes_suffice():
            convert(self._factors[0], self._q)
            convert(self._factors[1], self._r)
        else:
            self._last_resort()
        return self._q, self._r

    @cached_property
    def _last_resort(self) -> Call:
        a, q, r = self._a, self._q, self._r
        if self._ends_in_ours:
            return ExplicitHouseholder(a, q, r)
        copy = np.empty_like(a, order="F") if self._is_wide else q
        try:
            factor = library_for(a).thin_qr(copy, r, np.zeros_like(a, np.int32, shape=1))
        except Unsupported:  # It is too tall for cuSOLVER.
            return ExplicitHouseholder(a, q, r)

        def call() -> None:
            copy[...] = a
            factor()
            if copy is not q:
                q[...] = copy[:, : len(q)]

        return call


class ReflectorQr(_Adaptive):
    """A call overwrites a and tau as LAPACK's geqrf does."""

    def __init__(self, a: Array, tau: Array, info: Array) -> None:
        super().__init__(a)
        self._tau, self._info = tau, info
        if not self._is_wide:
            self._double_tau = np.empty_like(tau, self._double) if self._is_single else tau
            self._bind(*self._new_factors(), self._double_tau)

    def __call__(self) -> None:
        if self._passes_suffice():
            self._steps.rebuild_reflectors()
            convert(self._x, self._a)
            convert(self._double_tau, self._tau)
        else:
            self._last_resort()

    @cached_property
    def _last_resort(self) -> Call:
        if self._ends_in_ours:
            return ReflectorHouseholder(self._a, self._tau)
        call: Call = library_for(self._a).householder(self._a, self._tau, self._info)
        return call
