"""`matmul`: by the arrays' own library, or by our kernels where they gain or are asked for."""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any, NamedTuple

from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import own_arithmetic
from gpuperf.linalg import earning, gains
from gpuperf.linalg.gemm.broadcasting import result_shape
from gpuperf.linalg.libraries import Library
from gpuperf.linalg.usage import UsageTypeError, UsageValueError

_SPLITS = {"fp32": "fp16x3", "fp64": "fp64_int8"}


class Request(NamedTuple):
    a: Array
    b: Array
    out: Array | None = None
    alpha: complex = 1.0
    beta: complex = 0.0
    arithmetic: str | None = None
    keys: dict[str, Any] = {}  # noqa: RUF012


def product(library: Library, request: Request) -> Array:
    a, b, arithmetic = request.a, request.b, request.arithmetic
    if arithmetic is not None:
        require_arithmetic(library, request)
    is_bound = arithmetic is not None or is_bound_to_us(library, a)
    if is_bound and _suits_kernels(library, request) and library.card(*_arrays(request)):
        try:
            return _by_kernels(library, request, is_optional=False)
        except ImportError as cause:
            raise UsageValueError(f"matmul: {arithmetic} needs a CUDA extra: {cause}") from None
        except Unsupported as cause:
            raise UsageValueError(f"matmul cannot run: {cause}") from None
    if arithmetic is None and (gain := gain_of(library, request)):
        key = "matmul", a.shape, b.shape, a.dtype, *map(library.place, _arrays(request))
        price = 0 if library.is_capturing(a) else gain.price
        found = earning.attempt(key, price, lambda: _by_kernels(library, request, is_optional=True))
        if found is not None:
            return found
    return by_library(library, request)


def cannot_gain(library: Library, a: Array, b: Array) -> bool:
    """For most products, and quickly, since microseconds count beside them."""
    least = gains.LEAST_TERMS.get(library.kernel_dtype(a))
    is_large = least is not None and library.kernel_dtype(b) and a.ndim > 1 and b.ndim > 1
    is_large = is_large and prod(a.shape) * b.shape[-1] >= least
    return not is_large or library.is_particular(a, is_product=True)


def gain_of(library: Library, request: Request) -> gains.Gain | None:
    a, b, arrays = request.a, request.b, _arrays(request)
    if cannot_gain(library, a, b) or not _suits_kernels(library, request):
        return None
    strides = [library.place(x)[0] for x in arrays]
    if request.out is None and library.xp.__name__ == "torch":
        strides.append((b.shape[-1], 1))
    gain = gains.of_matmul(a.shape, b.shape, *strides)
    return gain if gain and gains.is_measured(library.card(*arrays)) else None


def is_bound_to_us(library: Library, a: Array) -> bool:
    """While a graph is captured that the library's own call cannot join."""
    return not library.CAN_BE_CAPTURED and library.is_capturing(a)


def require_arithmetic(library: Library, request: Request) -> None:
    a, given = request.a, request.arithmetic
    if not (dtype := library.kernel_dtype(a)):
        raise UsageTypeError(f"matmul: {a.dtype} does not multiply in {given}")
    own = own_arithmetic(dtype)
    if given not in (choices := [own, _SPLITS[own]]):
        raise UsageValueError(
            f"matmul: {dtype} multiplies in {' or '.join(choices)}, not in {given}"
        )
    for name, x in zip(("b", "out"), _arrays(request)[1:], strict=False):
        if x.dtype != a.dtype:
            raise UsageTypeError(f"matmul: in {given}, {name} must be {a.dtype}, not {x.dtype}")
    if request.keys:
        raise UsageTypeError(f"matmul: `arithmetic` does not go with `{next(iter(request.keys))}`")
    if given != own and not library.card(*_arrays(request)):
        raise UsageValueError(f"matmul: {given} needs all arrays on the current GPU")


def by_library(library: Library, request: Request) -> Array:
    a, b, out, alpha, beta, _, keys = request
    if alpha == 1 and not beta:
        return library.matmul(a, b, out, keys)
    return scaled(request, lambda left, right: library.matmul(left, right, None, keys))


def scaled(request: Request, multiply: Callable[[Array, Array], Array]) -> Array:
    """As in the BLAS, what a zero multiplies is not read, and may hold NaN."""
    a, b, out, alpha, beta, *_ = request
    _require_shapes(request)
    if not alpha:
        a, b = a[..., :0], b[:0] if b.ndim == 1 else b[..., :0, :]
    found = multiply(a, b)
    if alpha not in (0, 1):
        found = found * (alpha if alpha.imag else alpha.real)
    if out is None:
        return found
    if found.dtype != out.dtype:
        raise UsageTypeError(f"matmul: out must be {found.dtype}, not {out.dtype}")
    if beta not in (0, 1):
        out *= beta if beta.imag else beta.real
    if beta:
        out += found
    else:
        out[...] = found
    return out


def _arrays(request: Request) -> tuple[Array, ...]:
    return request[: 2 if request.out is None else 3]


def _suits_kernels(library: Library, request: Request) -> bool:
    first, *others = map(library.kernel_dtype, _arrays(request))
    return first is not None and all(x == first for x in others) and not request.keys


def _require_shapes(request: Request) -> tuple[int, ...]:
    shape, out = result_shape(tuple(request.a.shape), tuple(request.b.shape)), request.out
    if out is not None and out.shape != shape:
        raise UsageValueError(f"matmul: out must have shape {shape}, not {tuple(out.shape)}")
    return shape


def _by_kernels(library: Library, request: Request, is_optional: bool) -> Array | None:
    multiply = _calls().multiply
    a, b, out, alpha, beta, arithmetic, _ = request
    try:
        shape = _require_shapes(request)
    except UsageValueError:
        if is_optional:
            return None
        raise
    c = library.new_product(a, b, shape) if out is None else out
    with library.on_card(a):
        arrays = library.shared(a), library.shared(b), library.shared(c, is_written=out is not None)
        multiply(*arrays, (complex(alpha), complex(beta)), arithmetic, is_optional)
    return c


@cache
def _calls() -> Any:
    from gpuperf.linalg.gemm import calls

    return calls
