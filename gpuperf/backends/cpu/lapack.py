"""The host's LAPACK."""

import numpy as np

from gpuperf.backends.in_place import require_operands
from gpuperf.core.contender import Call
from gpuperf.core.device import Array


def householder(a: Array, tau: Array, info: Array) -> Call:
    """geqrf in place, on column-major arrays."""
    from scipy.linalg.lapack import get_lapack_funcs

    require_operands(a, "tau", tau, (min(a.shape),))
    function, query = get_lapack_funcs(("geqrf", "geqrf_lwork"), dtype=a.dtype)
    work_size = max(int(query(*a.shape)[0].real), a.shape[1])

    def call() -> None:
        _, tau[:], _, info[0] = function(a, work_size, overwrite_a=True)

    return call


def thin_qr(a: Array, r: Array, info: Array) -> Call:
    """Sets all of `r`, and leaves Q in the first min(m, n) columns of `a`. Column-major."""
    from scipy.linalg.lapack import get_lapack_funcs

    count = min(a.shape)
    require_operands(a, "r", r, (count, a.shape[1]))
    q, tau = a[:, :count], np.zeros(count, a.dtype)
    factor, expand = householder(a, tau, info), get_lapack_funcs("orgqr", dtype=a.dtype)
    work_size = max(int(expand(q, tau, -1, overwrite_a=True)[1][0].real), count)
    below = np.asfortranarray(np.tri(count, a.shape[1], -1, bool))

    def call() -> None:
        factor()
        r[...] = a[:count]
        np.copyto(r, 0, where=below)
        info[0] = info[0] or expand(q, tau, work_size, overwrite_a=True)[2]

    return call


def form_q(reflectors: Array, tau: Array) -> Array:
    """The thin Q of a geqrf result. Both matrices are transposes, as they lie in memory."""
    from scipy.linalg.lapack import get_lapack_funcs

    function = get_lapack_funcs("orgqr", dtype=reflectors.dtype)
    return function(reflectors.T, tau, 64 * len(tau), overwrite_a=True)[0].T
