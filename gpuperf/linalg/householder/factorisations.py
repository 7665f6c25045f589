"""Householder QR, bound to CuPy arrays: one matrix, or a batch with its members first.

Whatever is written has column-major members and no gaps. A call only queues work on the current
stream, in the thread that bound it.
"""

from gpuperf.core.device import Array


class ExplicitHouseholder:
    """A call sets q and r, and only reads a, which may have any strides."""

    def __init__(self, a: Array, q: Array, r: Array) -> None:
        from gpuperf.linalg.householder.card import Bound

        self._start, self._factors = Bound(a, q, r), (q, r)

    def __call__(self) -> tuple[Array, Array]:
        self._start()
        return self._factors


class ReflectorHouseholder:
    """A call overwrites a and tau as LAPACK's geqrf does."""

    def __init__(self, a: Array, tau: Array) -> None:
        from gpuperf.linalg.householder.card import Bound

        self._start = Bound(a, tau)

    def __call__(self) -> None:
        self._start()
