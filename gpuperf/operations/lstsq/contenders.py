"""The contenders that need no GPU library of their own."""

from functools import partial

import numpy as np

from gpuperf.core.contender import Call
from gpuperf.core.device import Array, Device
from gpuperf.linalg.least_squares.arrays import lstsq
from gpuperf.linalg.least_squares.solving import solution
from gpuperf.operations.lstsq.problem import Lstsq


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
    return partial(solution, device.xp, operands.a, operands.b)


def by_cupy(device: Device, operands: Lstsq) -> Call:
    """With the cutoff eps. The default, eps * max(m, n), would solve another problem."""
    return lambda: device.xp.linalg.lstsq(operands.a, operands.b, rcond=-1)[0]


def by_linalg(device: Device, operands: Lstsq) -> Call:
    return operands.apply(lstsq)
