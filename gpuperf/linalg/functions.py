"""The three functions: their arguments, their errors, and whose arrays they work on."""

import numbers
from typing import Any

from gpuperf.core.device import Array
from gpuperf.core.errors import unknown
from gpuperf.linalg import factors, libraries
from gpuperf.linalg.gemm import arrays as products
from gpuperf.linalg.least_squares import arrays as systems
from gpuperf.linalg.libraries import Library
from gpuperf.linalg.usage import UsageTypeError, UsageValueError, restated, type_name

_ARITHMETICS = ("fp32", "fp16x3", "fp64", "fp64_int8")
_COMPLAINTS = (TypeError, ValueError, RuntimeError, MemoryError)


def matmul(
    a: Array,
    b: Array,
    out: Array | None = None,
    *,
    alpha: complex = 1.0,
    beta: complex = 0.0,
    arithmetic: str | None = None,
    **keys: Any,
) -> Array:
    """alpha * a @ b + beta * out, by the rules of the arrays' own library, which gets `keys`.

    `arithmetic` names what to multiply in, whatever that library is set to: the dtype's own "fp32"
    or "fp64", or a split for Hopper's tensor cores. "fp16x3" is for single precision. "fp64_int8"
    is for double precision, and is used only where it is faster. Each is as accurate as its dtype
    relative to |a| @ |b|; docs/kernels.md and docs/split-int8.md have their limits.
    """
    if arithmetic is not None and not (isinstance(arithmetic, str) and arithmetic in _ARITHMETICS):
        raise UsageValueError(f"matmul: {unknown('arithmetic', arithmetic, _ARITHMETICS)}")
    if type(alpha) is not float or type(beta) is not float:
        alpha, beta = _scalar("alpha", alpha, a, b), _scalar("beta", beta, a, b)
    if type(out) is tuple and len(out) == 1:  # as NumPy's functions take it
        (out,) = out
    if beta and out is None:
        raise UsageValueError(f"matmul: beta is {beta}, but there is no `out` for it to scale")
    library = libraries.of(a, b) if out is None else libraries.of(out, a, b)
    try:
        is_plain = arithmetic is None and out is None and alpha == 1
        is_plain = is_plain and type(a) is type(b) is library.ARRAY and not library.is_compiling()
        if (
            is_plain
            and products.cannot_gain(library, a, b)
            and not products.is_bound_to_us(library, a)
        ):
            return library.matmul(a, b, None, keys)
        a, b = library.adopted("matmul", "a", a), library.adopted("matmul", "b", b)
        c = None if out is None else library.adopted("matmul", "out", out)
        request = products.Request(a, b, c, alpha, beta, arithmetic, keys)
        if operators := _operators(library, a, b, c):
            c = operators.matmul(request)
        else:
            c = products.product(library, request)
    except _COMPLAINTS as error:
        raise restated("matmul", error, _is_torch(library)) from None
    return c if out is None else out


def qr(a: Array, mode: str = "reduced") -> Any:
    """numpy.linalg.qr, with LAPACK's signs, in arrays of a's own library."""
    library = libraries.of(a)
    try:
        a = library.adopted("qr", "a", a)
        if operators := _operators(library, a):
            return operators.qr(a, mode)
        return factors.factors(library, a, mode)
    except _COMPLAINTS as error:
        raise restated("qr", error, _is_torch(library)) from None


def lstsq(a: Array, b: Array, rcond: float | None = None, full: bool = False) -> Any:
    """The x of least norm among those that minimise the norm of a @ x - b, for stacks too.

    `rcond` is that of numpy.linalg.lstsq, and with `full` the results are its four.
    """
    library = libraries.of(a, b)
    try:
        a, b = library.adopted("lstsq", "a", a), library.adopted("lstsq", "b", b)
        operators = _operators(library, a, b)
        return systems.solution(library, a, b, rcond, full, operators and operators.lstsq)
    except _COMPLAINTS as error:
        raise restated("lstsq", error, _is_torch(library)) from None


def _is_torch(library: Library) -> bool:
    return bool(library.xp.__name__ == "torch")


def _operators(library: Library, *arrays: Array | None) -> Any:
    """Their module, if PyTorch must see this call."""
    if not _is_torch(library):
        return None
    return library.operators(arrays)


def _scalar(name: str, given: Any, *factors: object) -> complex:
    """As one of Python's, which does not widen the dtype as NumPy's would."""
    if isinstance(given, numbers.Real):
        return int(given) if isinstance(given, numbers.Integral) else float(given)
    is_complex = any("complex" in str(getattr(x, "dtype", "")) for x in factors)
    if not (is_complex and isinstance(given, numbers.Complex)):
        kind = "number" if is_complex else "real number"
        raise UsageTypeError(f"matmul: {name} must be a {kind} on the host, not {type_name(given)}")
    return complex(given)
