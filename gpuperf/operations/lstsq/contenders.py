"""The contenders that need no GPU library of their own."""

from functools import partial

import numpy as np

from gpuperf.core.contender import Call
from gpuperf.core.device import Array, Device
from gpuperf.linalg import at_once, libraries, lstsq
from gpuperf.linalg.gains import CHOLESKY
from gpuperf.linalg.least_squares.solving import solved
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
    library = libraries.of(operands.a)
    return lambda: solved(library, operands.a, operands.b, _RCOND, False, CHOLESKY)[0]


def by_cupy(device: Device, operands: Lstsq) -> Call:
    return lambda: device.xp.linalg.lstsq(operands.a, operands.b, _RCOND)[0]


def by_linalg(device: Device, operands: Lstsq) -> Call:
    return at_once()(operands.apply(partial(lstsq, rcond=_RCOND)))
