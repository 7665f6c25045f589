"""`lstsq`: NumPy's shapes and results, and the route that suits a system."""

import numbers
from collections.abc import Callable
from functools import partial
from math import isnan, prod
from typing import Any

import numpy as np

from gpuperf.core.device import Array
from gpuperf.linalg import earning, gains
from gpuperf.linalg.least_squares import solving, tree
from gpuperf.linalg.least_squares.solving import Solved
from gpuperf.linalg.libraries import Library
from gpuperf.linalg.usage import UsageTypeError, UsageValueError, type_name

Solve = Callable[[Array, Array, float, bool], Solved]
_EPS = 2.0**-52  # NumPy computes in double precision, whatever the dtype.


def solution(
    library: Library, a: Array, b: Array, rcond: float | None, full: bool, solve: Solve | None
) -> Any:
    """`solve` stands in for `solved`."""
    xp, dtype = library.xp, library.common_dtype(a, b)
    is_vector = b.ndim == 1 or (a.ndim > 2 and b.shape == a.shape[:-1])
    stack = _stack_of(xp, a, b, is_vector)
    (m, n), cutoff = a.shape[-2:], _cutoff(rcond, *a.shape[-2:])
    if xp is np and not stack and np.isfinite(a).all() and np.isfinite(b).all():
        x, *others = np.linalg.lstsq(a, b, cutoff)
        x = x if is_vector else library.converted(x, x.dtype)
        return (x, *others) if full else x
    if xp is np:
        a, b = np.asarray(a), np.asarray(b)
    b = b[..., None] if is_vector else b
    if a.shape[:-2] != b.shape[:-2]:
        a, b = (xp.broadcast_to(x, (*stack, *x.shape[-2:])) for x in (a, b))
    solve = solve or partial(solved, library)
    if not full:
        x = solve(a, b, cutoff, False)[0]
        return x[..., 0] if is_vector else x
    if library.is_capturing(a):
        raise UsageValueError(
            "lstsq: with `full`, the rank decides a shape, so no graph can hold it"
        )
    a, b = (library.converted(x, xp.promote_types(dtype, xp.float64)) for x in (a, b))
    x, values, rank = solve(a, b, cutoff, True)
    squares = (abs(b - a @ x) ** 2).sum(-2)
    if m <= n or not bool((rank == n).all()):
        squares = squares.reshape(-1)[:0]
    x = library.converted(x, dtype)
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


def _cutoff(rcond: Any, m: int, n: int) -> float:
    if rcond is None:
        return _EPS * max(m, n)
    if not isinstance(rcond, numbers.Real):
        raise UsageTypeError(f"lstsq: rcond must be a real number, not {type_name(rcond)}")
    if isnan(rcond := float(rcond)):
        raise UsageValueError("lstsq: rcond is NaN")
    return rcond if 0 < rcond < 1 else _EPS / 2  # as in LAPACK


def solved(library: Library, a: Array, b: Array, rcond: float, full: bool) -> Solved:
    """For stacks of one length, of matrices. Only with `full` are the values and ranks sure."""
    (*stack, m, n), k = a.shape, b.shape[-1]
    dtype, members = library.common_dtype(a, b), prod(stack)
    name = library.DTYPES[dtype]
    has_tree = not full and a.dtype == b.dtype == dtype and members * m * n * k > 0
    gain = gains.of_lstsq(library.xp.__name__, name, members, m, n, k, has_tree)
    if library.is_capturing(a):
        gain = gains.Gain(gains.TREE, 0) if has_tree and tree.takes(name, m, n, k) else None
    elif gain and not (
        gains.is_measured(library.card(a, b)) and not library.is_particular(a, is_product=False)
    ):
        gain = None
    if gain:
        key = "lstsq", gain.method, a.shape, k, dtype, rcond, library.place(a), library.place(b)
        if gain.method == gains.TREE:
            run = partial(_by_tree, library, a, b, rcond)
        else:
            run = partial(solving.solved, library, a, b, rcond, full, gain.method)
        if (found := earning.attempt(key, gain.price, run)) is not None:
            return found
    return solving.solved(library, a, b, rcond, full, None)


def _by_tree(library: Library, a: Array, b: Array, rcond: float) -> Solved:
    from gpuperf.linalg.least_squares.card import solve

    x = library.empty(a, (*a.shape[:-2], a.shape[-1], b.shape[-1]))
    with library.on_card(a):
        if a.ndim > 3:
            a, b = (y.reshape(-1, *y.shape[-2:]) for y in (a, b))
        solve(library.shared(a), library.shared(b), library.shared(x), rcond)
    return x, None, None
