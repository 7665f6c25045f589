"""A product of CuPy arrays by our kernels or cuBLAS, planned once for arrays that lie alike."""

import threading

import cupy
from cupy.cuda import get_current_stream

from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import own_arithmetic
from gpuperf.linalg.gemm.prepared import ALIGNMENT, Prepared
from gpuperf.linalg.gemm.strides import View
from gpuperf.linalg.usage import UsageMemoryError

_MOST_MET = 1024  # by each thread
_PLAIN = (1, 0)
Scalars = tuple[complex, complex]


class _Met(threading.local):
    def __init__(self) -> None:
        self.calls: dict[object, Prepared] = {}


_met = _Met()


def multiply(
    a: Array,
    b: Array,
    c: Array,
    scalars: Scalars,
    arithmetic: str | None,
    is_optional: bool = False,
) -> None:
    """The shapes and dtypes agree. If it `is_optional`, whatever takes copies or several calls is
    Unsupported."""
    (alpha, beta), at_a, at_b, at_c = scalars, a.data.ptr, b.data.ptr, c.data.ptr
    key = (
        *(a.shape, a.strides, at_a % ALIGNMENT, b.shape, b.strides, at_b % ALIGNMENT),
        *(c.strides, at_c % ALIGNMENT, c.dtype, c.data.device_id, arithmetic, is_optional),
        *(scalars == _PLAIN, alpha == 0, bool(alpha.imag or beta.imag)),
    )
    if (prepared := _met.calls.get(key)) is None:
        if c.size and View.of(c).overlaps_itself:
            raise Unsupported(f"out's strides {c.strides} make its elements overlap")
        if _done_otherwise(a, b, c, scalars, arithmetic, is_optional):
            return
        named = arithmetic or own_arithmetic(c.dtype.name)
        prepared = Prepared(a, b, c, scalars == _PLAIN, named, is_optional)
        if len(_met.calls) >= _MOST_MET:
            del _met.calls[next(iter(_met.calls))]
        _met.calls[key] = prepared
    if prepared.overlaps(at_a, at_b, at_c):
        multiply(a, b, apart := c.copy(), scalars, arithmetic)
        c[...] = apart
        return
    try:
        prepared(at_a, at_b, at_c, scalars, get_current_stream().ptr)
    except UsageMemoryError:  # It comes before any launch.
        if arithmetic != "fp64_int8":
            raise
        multiply(a, b, c, scalars, "fp64")


def _done_otherwise(
    a: Array, b: Array, c: Array, scalars: Scalars, arithmetic: str | None, is_optional: bool
) -> bool:
    """What the kernels do not take as it is."""
    alpha, beta = scalars
    is_usable = [View.of(x).has_unit_stride for x in (a, b, c)]
    if not (c.size and a.size and alpha):
        _scale(c, beta)
    elif not all(is_usable):
        if is_optional:
            raise Unsupported("an array has no unit stride")
        left, right, result = (
            x if usable else x.copy() for x, usable in zip((a, b, c), is_usable, strict=True)
        )
        multiply(left, right, result, scalars, arithmetic)
        if result is not c:
            c[...] = result
    elif arithmetic == "fp16x3" and (alpha.imag or beta.imag):
        multiply(a, b, found := cupy.empty_like(c), _PLAIN, arithmetic)
        _scale(found, alpha)
        _scale(c, beta)
        c += found
    else:
        return False
    return True


def _scale(x: Array, factor: complex) -> None:
    """With 0, x may hold NaN."""
    if not factor:
        x[...] = 0
    elif factor != 1:
        x *= factor if factor.imag else factor.real
