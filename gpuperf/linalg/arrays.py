"""From CuPy arrays to a product that the kernels can take."""

import numbers
import sys
from typing import Any

from gpuperf.devices.base import Array
from gpuperf.errors import Unsupported, UsageError, unknown
from gpuperf.linalg import split_fp16, stream_k
from gpuperf.linalg.product import ITEM_BYTES, Factor, Product

_PLANNERS = {"fp32": stream_k.plan, "fp16x3": split_fp16.plan}


class UsageTypeError(UsageError, TypeError):
    pass


class UsageValueError(UsageError, ValueError):
    pass


class UsageMemoryError(UsageError, MemoryError):
    pass


def matmul(
    a: Array,
    b: Array,
    out: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    arithmetic: str = "fp32",
) -> Array:
    """alpha * a @ b + beta * out for float32 CuPy matrices, queued on the current stream.

    `arithmetic` is "fp32", or "fp16x3" for Hopper's tensor cores. That is as accurate as FP32
    relative to |a| @ |b|, but not exact wherever FP32 is; docs/kernels.md has its limits.
    Returns `out`, or a new array that is column-major if both a and b are.
    """
    _check_settings(out, alpha, beta, arithmetic)
    _check_arrays(a, b, out)
    import cupy

    from gpuperf.linalg.card import temporaries

    if out is None:
        order = "F" if _column_major(a) and _column_major(b) else "C"
        out = cupy.empty((a.shape[0], b.shape[1]), cupy.float32, order)
    if not out.size:
        return out
    with temporaries():
        a, b = (x if _has_unit_stride(x) else x.copy() for x in (a, b))
        in_place = _has_unit_stride(out) and not (_may_overlap(out, a) or _may_overlap(out, b))
        result = out if in_place else out.copy()
        _queue(_product(a, b, result, float(alpha), float(beta)), arithmetic)
        if not in_place:
            out[...] = result
    return out


def _queue(product: Product, arithmetic: str) -> None:
    from gpuperf.linalg.card import Workspace, current_card

    card = current_card()
    try:
        plan = _PLANNERS[arithmetic](card.hardware, product)
    except Unsupported as cause:
        raise UsageValueError(f"matmul cannot run in {arithmetic}: {cause}") from None
    try:
        workspace = Workspace(plan.scratch_bytes, plan.counter_bytes)
    except MemoryError:
        advice = "; fp32 needs far less" if arithmetic != "fp32" else ""
        raise UsageMemoryError(
            f"matmul: the GPU has no room for a workspace of {plan.scratch_bytes / 2**20:,.0f} MiB"
            + advice
        ) from None
    card.bind(plan, workspace)()


def _product(a: Array, b: Array, out: Array, alpha: float, beta: float) -> Product:
    # The kernels write column-major. A row-major C is the column-major B^T A^T.
    rows, columns, c = (a, b.T, out) if _column_major(out) else (b.T, a, out.T)
    return Product(_factor(rows), _factor(columns), a.shape[1], c.data.ptr, _ld(c), alpha, beta)


def _may_overlap(x: Array, y: Array) -> bool:
    """By address, since cupy.may_share_memory trusts two imports of one buffer to be apart."""

    def span(array: Array) -> range:
        steps = [(side - 1) * step for side, step in zip(array.shape, array.strides, strict=True)]
        first = array.data.ptr + sum(step for step in steps if step < 0)
        return range(first, first + sum(map(abs, steps)) + ITEM_BYTES)

    one, other = span(x), span(y)
    return one.start < other.stop and other.start < one.stop


def _has_unit_stride(x: Array) -> bool:
    return _column_major(x) or _column_major(x.T)


def _column_major(x: Array) -> bool:
    return bool(x.shape[0] <= 1 or x.strides[0] == ITEM_BYTES)


def _ld(column_major: Array) -> int:
    return int(column_major.strides[1]) // ITEM_BYTES


def _factor(lines: Array) -> Factor:
    along_k = not _column_major(lines)
    return Factor(lines.data.ptr, _ld(lines.T if along_k else lines), len(lines), along_k)


def _check_settings(out: Array | None, alpha: object, beta: object, arithmetic: object) -> None:
    if not isinstance(arithmetic, str) or arithmetic not in _PLANNERS:
        raise UsageValueError(f"matmul: {unknown('arithmetic', arithmetic, _PLANNERS)}")
    for name, scalar in (("alpha", alpha), ("beta", beta)):
        if not isinstance(scalar, numbers.Real):
            raise UsageTypeError(
                f"matmul: {name} must be a real number on the host, not {_type_name(scalar)}"
            )
    if beta and out is None:
        raise UsageValueError(f"matmul: beta is {beta}, but there is no `out` for it to scale")


def _check_arrays(a: Array, b: Array, out: Array | None) -> None:
    # Whoever has a CuPy array has imported CuPy.
    cupy: Any = sys.modules.get("cupy")
    for name, x in {"a": a, "b": b, **({} if out is None else {"out": out})}.items():
        if cupy is None or not isinstance(x, cupy.ndarray):
            raise UsageTypeError(
                f"matmul: {name} must be a CuPy array, not {_type_name(x)}; see cupy.asarray"
            )
        if x.dtype != "float32":
            raise UsageTypeError(f"matmul: {name} must be float32, not {x.dtype}")
        if x.ndim != 2:
            raise UsageValueError(f"matmul: {name} must be a matrix, but has shape {x.shape}")
        if x.size and x.device.id != (current := cupy.cuda.runtime.getDevice()):
            raise UsageValueError(
                f"matmul: {name} is on GPU {x.device.id}, but the current one is GPU {current}"
            )
        if any(offset % ITEM_BYTES for offset in (x.data.ptr, *x.strides)):
            raise UsageValueError(f"matmul: the elements of {name} are not aligned to 4 bytes")
    if a.shape[1] != b.shape[0]:
        raise UsageValueError(
            f"matmul: a is {a.shape} and b is {b.shape}, but a needs as many columns as b has rows"
        )
    if out is not None and out.shape != (shape := (a.shape[0], b.shape[1])):
        raise UsageValueError(f"matmul: out must have shape {shape}, not {out.shape}")
    if out is not None and out.size and _overlaps_itself(out):
        raise UsageValueError(f"matmul: out's strides {out.strides} make its elements overlap")


def _overlaps_itself(x: Array) -> bool:
    reach = ITEM_BYTES
    for stride, side in sorted(zip(map(abs, x.strides), x.shape, strict=True)):
        if side > 1 and stride < reach:
            return True
        reach += stride * (side - 1)
    return False


def _type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
