"""The contenders that need no GPU library of their own."""

from functools import partial

import numpy as np

from gpuperf.core.contender import Call
from gpuperf.core.device import Array, Device
from gpuperf.core.errors import Unsupported
from gpuperf.linalg import libraries
from gpuperf.linalg.casts import matrices_like
from gpuperf.linalg.earning import at_once
from gpuperf.linalg.functions import lstsq
from gpuperf.linalg.gains import CHOLESKY
from gpuperf.linalg.least_squares.arrays import by_kernels
from gpuperf.linalg.least_squares.solving import solved
from gpuperf.linalg.libraries import numpy_arrays
from gpuperf.operations.lstsq.problem import Lstsq

# The default, eps * max(m, n), would solve another problem than the baselines do.
_RCOND = 2.0**-53


def by_lapack(device: Device, operands: Lstsq) -> Call:
    """gels, which works in an array with room for both b and x."""
    from scipy.linalg.lapack import get_lapack_funcs

    a, b, (m, n) = operands.a, operands.b, operands.a.shape
    function, query = get_lapack_funcs(("gels", "gels_lwork"), dtype=a.dtype)
    # One more, since a large size is rounded in single precision.
    work_size = int(np.real(query(m, n, b.shape[1])[0]) * (1 + 2.0**-23)) + 1
    both = b if m >= n else operands.x

    def call() -> Array:
        if both is not b:
            both[:m] = b
        _, x, operands.info[0] = function(a, both, "N", work_size, True, True)
        return x[:n]

    return call


def by_cholesky_qr(device: Device, operands: Lstsq) -> Call:
    """On a GPU, what `lstsq` does for a tall matrix."""
    a, b, library = operands.a, operands.b, libraries.of(operands.a)

    def call() -> Array:
        if library.is_capturing(a):
            raise Unsupported(
                "the host waits to learn whether the rank is full, so no graph can hold it"
            )
        x = by_kernels(library, a, b, _RCOND, CHOLESKY)
        return solved(library, a, b, _RCOND, False, library.qr)[0] if x is None else x

    return call


def by_host_cholesky_qr(device: Device, operands: Lstsq) -> Call:
    from gpuperf.linalg.cholesky.host import HostExplicitQr

    def qr(a: Array, mode: str) -> tuple[Array, Array]:
        q, r = (matrices_like(a, (rows, a.shape[1])) for rows in a.shape)
        return HostExplicitQr(a, q, r)()

    return lambda: solved(numpy_arrays, operands.a, operands.b, _RCOND, False, qr)[0]


def by_cupy(device: Device, operands: Lstsq) -> Call:
    return lambda: device.xp.linalg.lstsq(operands.a, operands.b, _RCOND)[0]


def by_linalg(device: Device, operands: Lstsq) -> Call:
    return at_once()(operands.apply(partial(lstsq, rcond=_RCOND)))
