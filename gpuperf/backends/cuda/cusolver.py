"""cuSOLVER's dense routines through nvmath's bindings; CuPy's wrappers lack Xgeqrf."""

from functools import cache

import cupy
import numpy as np
from nvmath.bindings import cusolver, cusolverDn  # noqa: F401  (cusolver reports the version)

from gpuperf.backends.cuda.cublas import DATA_TYPES, handle_key
from gpuperf.backends.in_place import require_operands
from gpuperf.core.contender import Call
from gpuperf.core.device import Array

_ORGQR = {"float32": "sorgqr", "float64": "dorgqr", "complex64": "cungqr", "complex128": "zungqr"}

# On transposes, so that `i` counts down the columns of R.
_copy_triangle = cupy.ElementwiseKernel(
    "raw T a, int64 lda, int64 ldr",
    "T r",
    """
    const ptrdiff_t row = i % ldr, column = i / ldr, source = column * lda + row;
    if (row <= column) r = a[source]; else r = T(0);
    """,
    "gpuperf_copy_triangle",
)


@cache
def _handle_for(device: int, thread: int, stream: int) -> int:
    handle: int = cusolverDn.create()
    cusolverDn.set_stream(handle, stream)
    return handle


def handle() -> int:
    """That of the current device, thread and stream."""
    return _handle_for(*handle_key())


@cache
def _default_params() -> int:
    params: int = cusolverDn.create_params()
    return params


def householder(a: Array, tau: Array, info: Array) -> Call:
    """Xgeqrf in place, on column-major arrays. The call allocates nothing."""
    require_operands(a, "tau", tau, (min(a.shape),))
    (m, n), kind = a.shape, DATA_TYPES[a.dtype.name]

    def arguments() -> tuple[int, ...]:
        return handle(), _default_params(), m, n, kind, a.data.ptr, m, kind, tau.data.ptr, kind

    device_bytes, host_bytes = cusolverDn.xgeqrf_buffer_size(*arguments())
    on_device, on_host = cupy.empty(device_bytes, np.uint8), np.empty(host_bytes, np.uint8)

    def call() -> None:
        workspaces = on_device.data.ptr, device_bytes, on_host.ctypes.data, host_bytes
        cusolverDn.xgeqrf(*arguments(), *workspaces, info.data.ptr)

    return call


def _expansion(q: Array, tau: Array, info: Array) -> Call:
    """orgqr or ungqr, which turns the reflectors in `q` into Q."""
    (m, count), name = q.shape, _ORGQR[q.dtype.name]
    function, query = getattr(cusolverDn, name), getattr(cusolverDn, f"{name}_buffer_size")

    def arguments() -> tuple[int, ...]:
        return handle(), m, count, count, q.data.ptr, m, tau.data.ptr

    work = cupy.empty(query(*arguments()), q.dtype)
    return lambda: function(*arguments(), work.data.ptr, work.size, info.data.ptr)


def thin_qr(a: Array, r: Array, info: Array) -> Call:
    """Sets all of `r`, and leaves Q in the first min(m, n) columns of `a`. Column-major.

    The call allocates nothing.
    """
    count = min(a.shape)
    require_operands(a, "r", r, (count, a.shape[1]))
    tau = cupy.empty(count, a.dtype)
    factor, expand = householder(a, tau, info), _expansion(a[:, :count], tau, info)
    triangle = a.T, len(a), count, r.T

    def call() -> None:
        factor()
        _copy_triangle(*triangle)
        expand()

    return call


def form_q(reflectors: Array, tau: Array) -> Array:
    """The thin Q of a geqrf result. Both matrices are transposes, as they lie in memory."""
    info = cupy.zeros(1, np.int32)
    expand = _expansion(reflectors.T, tau, info)
    expand()
    if code := int(info.get()[0]):
        raise RuntimeError(f"{_ORGQR[reflectors.dtype.name]} rejected argument {-code}")
    return reflectors
