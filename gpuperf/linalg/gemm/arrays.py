"""`matmul`, up to where it needs CuPy."""

import numbers
from collections.abc import Callable
from functools import cache

from gpuperf.core.device import Array
from gpuperf.core.errors import unknown
from gpuperf.linalg.usage import UsageTypeError, UsageValueError, as_cupy, type_name

_ARITHMETICS = ("fp32", "fp16x3", "fp64")


def matmul(
    a: Array,
    b: Array,
    out: Array | None = None,
    *,
    alpha: complex = 1.0,
    beta: complex = 0.0,
    arithmetic: str | None = None,
) -> Array:
    """alpha * a @ b + beta * out by NumPy's rules, on CuPy's current stream.

    The arrays are CuPy's, or any on the GPU that offer DLPack. They are float32, float64,
    complex64 or complex128, and `arithmetic` is their own unless it is "fp16x3". That takes single
    precision to Hopper's tensor cores. It is as accurate as FP32 relative to |a| @ |b|, but not
    exact wherever FP32 is; docs/kernels.md has its limits.
    Returns `out`, or a new CuPy array whose matrices are column-major if those of a and b both are.
    """
    if arithmetic is not None and not (isinstance(arithmetic, str) and arithmetic in _ARITHMETICS):
        raise UsageValueError(f"matmul: {unknown('arithmetic', arithmetic, _ARITHMETICS)}")
    if type(alpha) is not float or type(beta) is not float:
        _check_scalars(a, alpha=alpha, beta=beta)
    if beta and out is None:
        raise UsageValueError(f"matmul: beta is {beta}, but there is no `out` for it to scale")
    a, b = as_cupy("matmul", "a", a), as_cupy("matmul", "b", b)
    c = None if out is None else as_cupy("matmul", "out", out)
    c = _multiply()(a, b, c, (complex(alpha), complex(beta)), arithmetic)
    return c if out is None else out


@cache
def _multiply() -> Callable[..., Array]:
    from gpuperf.linalg.gemm.calls import multiply

    return multiply


def _check_scalars(a: object, **scalars: object) -> None:
    for name, scalar in scalars.items():
        # Naming a dtype takes microseconds.
        if not isinstance(scalar, numbers.Real):
            is_complex = "complex" in str(getattr(a, "dtype", ""))
            if not (is_complex and isinstance(scalar, numbers.Complex)):
                kind = "number" if is_complex else "real number"
                raise UsageTypeError(
                    f"matmul: {name} must be a {kind} on the host, not {type_name(scalar)}"
                )
