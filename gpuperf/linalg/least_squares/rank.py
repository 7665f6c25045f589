"""R's numerical rank, and its inverse or pseudo-inverse.

The rank is that of R with columns of norm 1, so that it does not depend on their units. The norm
that the answer minimises is still that of x in the caller's units.
"""

from collections.abc import Callable
from functools import partial
from math import sqrt
from typing import Any

from gpuperf.core.device import Array
from gpuperf.linalg.least_squares.dependent import Dependent
from gpuperf.linalg.least_squares.scaling import norms
from gpuperf.linalg.least_squares.steps import steps_for

_EPS = 2.0**-52
_GAP = 16  # between neighbouring singular values


def _cutoff(eps: float, n: int) -> float:
    """Relative to the largest singular value: above what rounding the input to its dtype, and then
    factoring it, makes of one that is zero. Householder's sums over n equal terms, in the QR
    of a squarish matrix and in the SVD, drift by about n / 40 times _EPS."""
    return 4 * eps + (12 + n / 8) * _EPS


def _rank(values: Array, eps: float) -> int:
    """From the singular values, on the host.

    Between the unit roundoff and the cutoff, one may be true or noise. Noise lies far under the
    true ones, so values that fall steadily into that range all count, as they do for Householder.
    """
    rank = int((values > _cutoff(eps, len(values)) * values[0]).sum())
    is_steady = (_GAP * values[rank:] > values[rank - 1 : -1]).all()
    return len(values) if is_steady and values[-1] > eps / 2 * values[0] else rank


def is_surely_full(xp: Any, r: Array, eps: float) -> bool:
    """The Frobenius norms of a matrix and of its inverse bound its condition. NaN leaves doubt."""
    identity = xp.eye(len(r), dtype=r.dtype, order="F")
    inverted = steps_for(r).substitute(r / norms(xp, r), identity)
    return sqrt(len(r) * float((xp.abs(inverted) ** 2).sum())) * _cutoff(eps, len(r)) < 0.5


def inverse(xp: Any, r: Array, scales: Array, eps: float) -> Callable[[Array, bool], Array]:
    """A function that multiplies by an inverse of R, or by its adjoint, and may overwrite its
    operand. With 2^-scales in front, that is the pseudo-inverse of R 2^scales.

    `scales` is n x 1.
    """
    steps = steps_for(r)
    if not is_surely_full(xp, r, eps):
        lengths = norms(xp, r)[:, None]
        u, values, vh = steps.svd(r / lengths.T)
        if (rank := _rank(steps.to_host(values), eps)) < len(r):
            v = vh.conj().T
            dependent = Dependent(xp, v[:, rank:], lengths, scales, _cutoff(eps, len(r)))
            return partial(_truncated, u[:, :rank], v[:, :rank] / values[:rank], lengths, dependent)
    return partial(steps.substitute, r)


def _truncated(
    u: Array, v_over_values: Array, lengths: Array, dependent: Dependent, c: Array, adjoint: bool
) -> Array:
    if adjoint:
        return u @ (v_over_values.conj().T @ dependent.attainable(c / lengths))
    return dependent.shortest(v_over_values @ (u.conj().T @ c)) / lengths
