"""`lstsq`: NumPy's shapes and results, and the route that suits a system."""

import numbers
from collections.abc import Callable
from functools import cache, partial
from math import isnan, prod
from typing import Any

import numpy as np

from gpuperf.core.device import Array
from gpuperf.linalg import earning, gains
from gpuperf.linalg.least_squares import solving, tree
from gpuperf.linalg.least_squares.solving import Solved
from gpuperf.linalg.libraries import Library
from gpuperf.linalg.usage import UsageTypeError, UsageValueError, type_name

Solve = Callable[[Array, Array, float | None, bool], Solved]
_EPS = 2.0**-52  # NumPy computes in double precision, whatever the dtype.


def solution(
    library: Library, a: Array, b: Array, rcond: float | None, full: bool, solve: Solve | None
) -> Any:
    """`solve` stands in for `solved`."""
    xp, dtype = library.xp, library.common_dtype(a, b)
    is_vector = b.ndim == 1 or (a.ndim > 2 and b.shape == a.shape[:-1])
    stack = _stack_of(xp, a, b, is_vector)
    (m, n), rcond = a.shape[-2:], _number(rcond)
    if xp is np and not stack and np.isfinite(a).all() and np.isfinite(b).all():
        found = np.linalg.lstsq(a, b, cutoff(rcond, a))
        return found if full else found[0]
    if xp is np:
        a, b = np.asarray(a), np.asarray(b)
    b = b[..., None] if is_vector else b
    if a.shape[:-2] != b.shape[:-2]:
        a, b = (xp.broadcast_to(x, (*stack, *x.shape[-2:])) for x in (a, b))
    solve = solve or partial(solved, library)
    if not full:
        x = solve(a, b, rcond, False)[0]
        return x[..., 0] if is_vector else x
    if library.is_capturing(a):
        raise UsageValueError(
            "lstsq: with `full`, the rank decides a shape, so no graph can hold it"
        )
    a, b = (library.converted(x, xp.promote_types(dtype, xp.float64)) for x in (a, b))
    x, values, rank = solve(a, b, rcond, True)
    squares = (abs(b - a @ x) ** 2).sum(-2)
    if m <= n or not bool((rank == n).all()):
        squares = squares.reshape(-1)[:0]
    x = solving.rounded(library, x, dtype)
    real = x.real.dtype
    squares, values = (library.converted(y[..., None], real)[..., 0] for y in (squares, values))
    return x[..., 0] if is_vector else x, squares, rank, values


def _stack_of(xp: Any, a: Array, b: Array, is_vector: bool) -> tuple[int, ...]:
    if a.ndim < 2 or not b.ndim:
        raise UsageValueError(
            f"lstsq: a must have at least 2 dimensions and b 1, but {_shapes(a, b)}"
        )
    *right, rows = b.shape if is_vector else b.shape[:-1]
    if rows != a.shape[-2]:
        raise UsageValueError(f"lstsq: Incompatible dimensions: {_shapes(a, b)}")
    if tuple(right) == a.shape[:-2]:
        return tuple(right)
    try:
        return tuple(xp.broadcast_shapes(a.shape[:-2], tuple(right)))
    except (ValueError, RuntimeError):
        raise UsageValueError(f"lstsq: the stacks differ in length: {_shapes(a, b)}") from None


def _shapes(a: Array, b: Array) -> str:
    return f"a is {tuple(a.shape)} and b is {tuple(b.shape)}"


def _number(rcond: Any) -> float | None:
    if rcond is None or type(rcond) is float:
        return rcond
    if not (isinstance(rcond, numbers.Real) or getattr(rcond, "shape", None) == ()):
        raise UsageTypeError(f"lstsq: rcond must be a real number, not {type_name(rcond)}")
    return float(rcond)


def cutoff(rcond: float | None, a: Array) -> float:
    if rcond is None:
        return float(_EPS * max(1, *a.shape[-2:]))
    if isnan(rcond):
        raise UsageValueError("lstsq: rcond is NaN")
    return rcond if 0 < rcond < 1 else _EPS / 2  # as in LAPACK


def solved(library: Library, a: Array, b: Array, rcond: float | None, full: bool) -> Solved:
    """For stacks of one length, of matrices. Only with `full` are the values and ranks sure."""
    (*stack, m, n), k, dtype = a.shape, b.shape[-1], library.kernel_dtype(a)
    gain, members, rcond = None, prod(stack), cutoff(rcond, a)
    if members > 1 and not full and _is_repeated(library, a) and not library.is_capturing(a):
        # One factorisation serves all of b's members.
        columns = library.xp.moveaxis(b, -2, 0).reshape(m, members * k)
        x = solved(library, a[(0,) * len(stack)], columns, rcond, False)[0].reshape(n, *stack, k)
        return solving.rounded(library, library.xp.moveaxis(x, 0, -2), x.dtype), None, None
    if dtype and b.dtype == a.dtype and not full and members * m * n * k:
        if library.is_capturing(a):  # The other methods wait for the host.
            gain = gains.Gain(gains.TREE, 0) if tree.takes(dtype, m, n, k) else None
        elif gains.is_measured(library.card(a, b)) and not library.is_particular(a, False):
            gain = gains.of_lstsq(dtype, members, m, n, k)
    if gain:
        key = "lstsq", gain.method, a.shape, k, dtype, rcond, library.place(a), library.place(b)
        run = partial(by_kernels, library, a, b, rcond, gain.method)
        if (x := earning.attempt(key, gain.price, run)) is not None:
            return x, None, None
    return solving.solved(library, a, b, rcond, full, library.qr)


def _is_repeated(library: Library, a: Array) -> bool:
    steps = library.place(a)[0]
    return all(side == 1 or not step for side, step in zip(a.shape[:-2], steps, strict=False))


def by_kernels(library: Library, a: Array, b: Array, rcond: float, method: str) -> Array | None:
    """None if this method leaves the rank in doubt."""
    *stack, _, n = a.shape
    x, members = library.by_rows(a, (*stack, n, b.shape[-1]), a.dtype), prod(stack)
    with library.on_card(a):
        if len(stack) > 1 or (stack and members == 1):
            a, b = (y.reshape(*[members] * (members > 1), *y.shape[-2:]) for y in (a, b))
        arrays = map(library.shared, (a, b, x))
        return x if _card().solve(*arrays, rcond, method) else None


@cache
def _card() -> Any:
    from gpuperf.linalg.least_squares import card

    return card
