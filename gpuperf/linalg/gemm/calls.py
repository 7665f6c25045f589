"""A product of CuPy arrays. Only the first call on arrays that lie alike checks and plans."""

import threading
from typing import NamedTuple

import cupy
from cupy.cuda import get_current_stream, runtime

from gpuperf.backends.cuda.card import temporaries
from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import BLAS_DTYPES, own_arithmetic
from gpuperf.linalg import usage
from gpuperf.linalg.casts import matrices_like
from gpuperf.linalg.gemm.broadcasting import result_shape
from gpuperf.linalg.gemm.prepared import ALIGNMENT, Prepared
from gpuperf.linalg.gemm.strides import View
from gpuperf.linalg.usage import UsageValueError

_MOST_MET = 1024  # by each thread
_PLAIN = (1, 0)
Scalars = tuple[complex, complex]


class _Result(NamedTuple):
    shape: tuple[int, ...]
    by_columns: bool

    def new(self, a: Array) -> Array:
        shape, by_columns = self
        return matrices_like(a, shape) if by_columns else cupy.ndarray(shape, a.dtype)


class _Met(threading.local):
    def __init__(self) -> None:
        self.calls: dict[object, tuple[_Result, Prepared]] = {}


_met = _Met()


def multiply(
    a: Array, b: Array, out: Array | None, scalars: Scalars, arithmetic: str | None
) -> Array:
    stream, (alpha, beta), at_a, at_b = get_current_stream(), scalars, a.data, b.data
    key = (
        *(a.shape, a.strides, a.dtype, at_a.ptr % ALIGNMENT, at_a.device_id),
        *(b.shape, b.strides, b.dtype, at_b.ptr % ALIGNMENT, at_b.device_id),
        out is not None
        and (out.shape, out.strides, out.dtype, out.data.ptr % ALIGNMENT, out.data.device_id),
        *(runtime.getDevice(), stream.ptr, arithmetic),
        *(scalars == _PLAIN, alpha == 0, bool(alpha.imag or beta.imag)),
    )
    is_new = out is None
    if met := _met.calls.get(key):
        result, prepared = met
        c = result.new(a) if out is None else out
    else:
        result, arithmetic = _checked(a, b, out), _checked_arithmetic(a.dtype.name, arithmetic)
        c = result.new(a) if out is None else out
        if _done_otherwise(a, b, c, scalars, arithmetic):
            return c
        try:
            prepared = Prepared(a, b, c, scalars == _PLAIN, arithmetic)
        except Unsupported as cause:
            raise UsageValueError(f"matmul cannot run in {arithmetic}: {cause}") from None
        if len(_met.calls) >= _MOST_MET:
            del _met.calls[next(iter(_met.calls))]
        _met.calls[key] = result, prepared
    if is_new or not prepared.overlaps(at_a.ptr, at_b.ptr, c.data.ptr):
        prepared(at_a.ptr, at_b.ptr, c.data.ptr, scalars, stream)
    else:
        with temporaries():
            c[...] = multiply(a, b, c.copy(), scalars, arithmetic)
    return c


def _done_otherwise(a: Array, b: Array, c: Array, scalars: Scalars, arithmetic: str) -> bool:
    """What the kernels do not take as it is."""
    alpha, beta = scalars
    is_usable = [View.of(x).has_unit_stride for x in (a, b, c)]
    if not (c.size and a.size and alpha):
        _scale(c, beta)
    elif not all(is_usable):
        with temporaries():
            copies = [
                x if usable else x.copy() for x, usable in zip((a, b, c), is_usable, strict=True)
            ]
            found = multiply(copies[0], copies[1], copies[2], scalars, arithmetic)
            if found is not c:
                c[...] = found
    elif arithmetic == "fp16x3" and (alpha.imag or beta.imag):
        with temporaries():
            found = multiply(a, b, cupy.empty_like(c), _PLAIN, arithmetic)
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


def _checked_arithmetic(dtype: str, given: str | None) -> str:
    own = own_arithmetic(dtype)
    if given not in (None, *(choices := [own, "fp16x3"] if own == "fp32" else [own])):
        raise UsageValueError(
            f"matmul: {dtype} multiplies in {' or '.join(choices)}, not in {given}"
        )
    return given or own


def _checked(a: Array, b: Array, out: Array | None) -> _Result:
    for name, x in {"a": a, "b": b, **({} if out is None else {"out": out})}.items():
        usage.require_dtype("matmul", name, x, BLAS_DTYPES if name == "a" else [a.dtype.name])
        usage.require_reachable("matmul", name, x)
    shape = result_shape(a.shape, b.shape)
    if out is not None and out.shape != shape:
        raise UsageValueError(f"matmul: out must have shape {shape}, not {out.shape}")
    if out is not None and out.size and View.of(out).overlaps_itself:
        raise UsageValueError(f"matmul: out's strides {out.strides} make its elements overlap")
    return _Result(shape, all(x.ndim > 1 and View.of(x).column_major for x in (a, b)))
