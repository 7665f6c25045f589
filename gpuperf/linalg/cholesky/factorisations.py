"""CholeskyQR with Householder as its last resort, bound to column-major arrays without gaps."""

from functools import cached_property
from typing import Any

import numpy as np

from gpuperf.backends.opening import library_for
from gpuperf.core.contender import Call
from gpuperf.core.device import Array
from gpuperf.linalg.cholesky.passes import run_passes
from gpuperf.linalg.cholesky.paths import HOUSEHOLDER, Route


class _Adaptive:
    """Keeps its workspace from one call to the next, and nothing that depends on the values."""

    route = Route(HOUSEHOLDER, 0)  # of the latest call

    def __init__(self, a: Array, q: Array, r: Array, reflectors: bool) -> None:
        self._a, self._q, self._r = a, q, r
        self._steps: Any = None
        if a.shape[0] < a.shape[1]:
            return  # Its Gram matrix is singular.
        if isinstance(a, np.ndarray):
            from gpuperf.linalg.cholesky.host import HostSteps

            self._steps = HostSteps(a, q, r)
        else:
            from gpuperf.linalg.cholesky.card import CardSteps

            self._steps = CardSteps(a, q, r, reflectors)

    def trace(self) -> dict[str, float]:
        return self.route.details()

    def _passes_suffice(self) -> bool:
        if self._steps:
            self.route = run_passes(self._steps)
        return self.route.path != HOUSEHOLDER


class ExplicitQr(_Adaptive):
    """A call sets q and r, and only reads a."""

    def __init__(self, a: Array, q: Array, r: Array) -> None:
        super().__init__(a, q, r, reflectors=False)

    def __call__(self) -> tuple[Array, Array]:
        if not self._passes_suffice():
            copy, factor = self._last_resort
            copy[...] = self._a
            factor()
            if copy is not self._q:
                self._q[...] = copy[:, : len(copy)]
        return self._q, self._r

    @cached_property
    def _last_resort(self) -> tuple[Array, Call]:
        copy = self._q if self._steps else np.empty_like(self._a, order="F")
        return copy, library_for(self._a).thin_qr(
            copy, self._r, np.zeros_like(copy, np.int32, shape=1)
        )


class ReflectorQr(_Adaptive):
    """A call overwrites a and tau as LAPACK's geqrf does."""

    def __init__(self, a: Array, tau: Array, info: Array) -> None:
        side = min(a.shape)
        q, r = (np.empty_like(a, order="F", shape=(rows, side)) for rows in (len(a), side))
        super().__init__(a, q, r, reflectors=True)
        self._tau, self._info = tau, info

    def __call__(self) -> None:
        if self._passes_suffice():
            self._steps.rebuild_reflectors(self._tau)
        else:
            self._last_resort()

    @cached_property
    def _last_resort(self) -> Call:
        call: Call = library_for(self._a).householder(self._a, self._tau, self._info)
        return call
