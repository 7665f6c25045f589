"""From CuPy arrays to a product that the kernels can take."""

import numbers
from collections.abc import Collection

from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported, unknown
from gpuperf.core.precision import own_arithmetic
from gpuperf.linalg import fp64, usage
from gpuperf.linalg.gemm import batched, split_fp16, stream_k, strides
from gpuperf.linalg.gemm.product import Factor, Product
from gpuperf.linalg.gemm.strides import column_major, leading_dimension, transposed
from gpuperf.linalg.usage import UsageMemoryError, UsageTypeError, UsageValueError, type_name

_PLANNERS = {"fp32": stream_k.plan, "fp16x3": split_fp16.plan}
_ARITHMETICS: dict[str, Collection[str]] = {
    "float32": _PLANNERS,
    **dict.fromkeys(fp64.DTYPES, ("fp64",)),
}


def matmul(
    a: Array,
    b: Array,
    out: Array | None = None,
    *,
    alpha: complex = 1.0,
    beta: complex = 0.0,
    arithmetic: str | None = None,
) -> Array:
    """alpha * a @ b + beta * out for CuPy matrices or stacks of them, on the current stream.

    They are float32, float64 or complex128, and `arithmetic` is their own unless it is "fp16x3".
    That takes float32 to Hopper's tensor cores. It is as accurate as FP32 relative to |a| @ |b|,
    but not exact wherever FP32 is; docs/kernels.md has its limits.
    Returns `out`, or a new array whose matrices are column-major if those of a and b both are.
    """
    _check_settings(a, out, alpha, beta, arithmetic)
    shape = _checked_shape(a, b, out)
    arithmetic = arithmetic or own_arithmetic(a.dtype.name)
    if arithmetic not in (choices := _ARITHMETICS[a.dtype.name]):
        raise UsageValueError(
            f"matmul: {a.dtype} multiplies in {' or '.join(choices)}, not in {arithmetic}"
        )
    from gpuperf.backends.cuda.card import temporaries

    if out is None:
        out = _new_result(shape, a.dtype, column_major(a) and column_major(b))
    if not out.size:
        return out
    with temporaries():
        a, b = (x if strides.has_unit_stride(x) else x.copy() for x in (a, b))
        overlaps = strides.may_overlap(out, a) or strides.may_overlap(out, b)
        result = out if strides.has_unit_stride(out) and not overlaps else out.copy()
        # The kernels write column-major. A row-major C is the column-major B^T A^T.
        operands = (a, b, result) if column_major(result) else map(transposed, (b, a, result))
        try:
            _queue(*operands, alpha=complex(alpha), beta=complex(beta), arithmetic=arithmetic)
        except Unsupported as cause:
            raise UsageValueError(f"matmul cannot run in {arithmetic}: {cause}") from None
        if result is not out:
            out[...] = result
    return out


def _new_result(shape: tuple[int, ...], dtype: object, by_columns: bool) -> Array:
    import cupy

    if by_columns and len(shape) == 3:
        return transposed(cupy.empty((shape[0], shape[2], shape[1]), dtype))
    return cupy.empty(shape, dtype, "F" if by_columns else "C")


def _queue(a: Array, b: Array, c: Array, *, alpha: complex, beta: complex, arithmetic: str) -> None:
    from gpuperf.backends.cuda.card import current_card, temporaries

    count = len(c) if c.ndim == 3 else 1
    if arithmetic == "fp64":
        card, (m, n), k = current_card(), c.shape[-2:], a.shape[-1]
        trans = "".join("N" if column_major(x) else "T" for x in (a, b))
        members = _members(a), _members(b), _members(c)
        batch = batched.Batch(c.dtype.name, m, n, k, count, trans, *members, alpha, beta)
        card.starter([batched.launch(card.hardware, batch)])()
        return
    for index in range(count):
        left, right, result = (x[index % len(x)] if x.ndim == 3 else x for x in (a, b, c))
        factors, target = (_factor(left), _factor(right.T)), result.data.ptr
        product = Product(
            *factors, a.shape[-1], target, leading_dimension(c), alpha.real, beta.real
        )
        with temporaries():  # so that a graph holds one member's workspace at a time
            _queue_single_precision(product, arithmetic)


def _queue_single_precision(product: Product, arithmetic: str) -> None:
    from gpuperf.backends.cuda.card import Workspace, current_card

    card = current_card()
    plan = _PLANNERS[arithmetic](card.hardware, product)
    try:
        workspace = Workspace(plan.scratch_bytes, plan.counter_bytes)
    except MemoryError:
        advice = "; fp32 needs far less" if arithmetic != "fp32" else ""
        raise UsageMemoryError(
            f"matmul: the GPU has no room for a workspace of {plan.scratch_bytes / 2**20:,.0f} MiB"
            + advice
        ) from None
    card.bind(plan, workspace)()


def _members(x: Array) -> batched.Members:
    stride = x.strides[0] // x.itemsize if x.ndim == 3 and len(x) > 1 else 0
    ld = leading_dimension(x if column_major(x) else transposed(x))
    return batched.Members(x.data.ptr, stride, ld, False)


def _factor(lines: Array) -> Factor:
    along_k = not column_major(lines)
    ld = leading_dimension(lines.T if along_k else lines)
    return Factor(lines.data.ptr, ld, len(lines), along_k)


def _check_settings(
    a: object, out: Array | None, alpha: object, beta: object, arithmetic: object
) -> None:
    known = [*_PLANNERS, "fp64"]
    if arithmetic is not None and (not isinstance(arithmetic, str) or arithmetic not in known):
        raise UsageValueError(f"matmul: {unknown('arithmetic', arithmetic, known)}")
    is_complex = str(getattr(a, "dtype", "")).startswith("complex")
    kind, word = (numbers.Complex, "") if is_complex else (numbers.Real, "real ")
    for name, scalar in (("alpha", alpha), ("beta", beta)):
        if not isinstance(scalar, kind):
            raise UsageTypeError(
                f"matmul: {name} must be a {word}number on the host, not {type_name(scalar)}"
            )
    if beta and out is None:
        raise UsageValueError(f"matmul: beta is {beta}, but there is no `out` for it to scale")


def _checked_shape(a: Array, b: Array, out: Array | None) -> tuple[int, ...]:
    """Of the result."""
    for name, x in {"a": a, "b": b, **({} if out is None else {"out": out})}.items():
        if not usage.is_cupy(x):
            raise UsageTypeError(
                f"matmul: {name} must be a CuPy array, not {type_name(x)}; see cupy.asarray"
            )
        usage.require_dtype("matmul", name, x, [*_ARITHMETICS] if name == "a" else [a.dtype.name])
        if x.ndim not in (2, 3):
            raise UsageValueError(
                f"matmul: {name} must be a matrix, but has shape {x.shape}; "
                "a stack of matrices has three dimensions"
            )
        usage.require_reachable("matmul", name, x)
    both = f"matmul: a is {a.shape} and b is {b.shape}"
    if a.shape[-1] != b.shape[-2]:
        raise UsageValueError(f"{both}, but a needs as many columns as b has rows")
    counts = {len(x) for x in (a, b) if x.ndim == 3}
    if len(counts := counts - {1} or counts) > 1:
        raise UsageValueError(f"{both}, but stacks must be equally long, or have one matrix")
    shape = *counts, a.shape[-2], b.shape[-1]
    if out is not None and out.shape != shape:
        raise UsageValueError(f"matmul: out must have shape {shape}, not {out.shape}")
    if out is not None and out.size and strides.overlaps_itself(out):
        raise UsageValueError(f"matmul: out's strides {out.strides} make its elements overlap")
    return shape
