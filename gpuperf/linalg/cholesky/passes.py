"""How many passes a matrix gets, and which are shifted. The same on every device.

A pass forms G = X^H X, factors it as R^H R and replaces X by X R^-1. That keeps A = X R to
roundoff whatever R is, as long as no column of X grows. So G may be shifted, which keeps its
factorisation from breaking down and still divides the condition number by about a million. Once G
is near the identity, one unshifted pass leaves X orthogonal.

The first pass is always shifted. On a matrix that needs no shift this is harmless, and it spares
the others an attempt that would fail.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from gpuperf.linalg.cholesky.paths import CHOLESKY2, HOUSEHOLDER, SHIFTED, Route

# Rounding turns dependent columns into noise, which four passes amplify to a full basis. Where
# they have not, as in a matrix of ones, the rows may all round alike. So after that pass each
# element of X is moved by up to a unit in its last place, and there are four passes more.
DITHERED_PASS = 3  # from zero
MOST_PASSES = 8


class Verdict(IntEnum):
    """As in linalg/cholesky/handover.cuh."""

    SHIFT = 0
    LAST = 1
    GIVE_UP = 2


@dataclass(frozen=True)
class Rule:
    """Give up unless every column's squared norm is in range. The pass is the last if the squared
    Frobenius distance from G to the identity is under `last_within`."""

    least_square: float
    most_square: float
    last_within: float


# The first range keeps G and its pivots clear of underflow and overflow.
FIRST_RULE = Rule(1e-270, 1e300, 0.0)
LATER_RULE = Rule(1e-270, 4.0, 0.25)


def shift(columns: int) -> float:
    """Relative to each diagonal element, and some times what rounding can take from G."""
    return (columns + 8) * 2.0**-48


def rule(index: int) -> Rule:
    return LATER_RULE if index else FIRST_RULE


class Steps(Protocol):
    def factor(self, index: int) -> Verdict:
        """Judge the Gram matrix of pass `index`, and factor it as the verdict says."""

    def apply(self, index: int, last: bool) -> None:
        """Divide X by that factor, and multiply R by it. The input itself is only read."""

    def dither(self) -> None:
        """Multiply each element of X by 1 or 1 +- 2^-52, the same way in every call."""


def run_passes(steps: Steps) -> Route:
    """If the route ends in Householder, that is still to be done."""
    for index in range(MOST_PASSES):
        verdict = steps.factor(index)
        if verdict == Verdict.LAST:
            steps.apply(index, last=True)
            return Route(CHOLESKY2 if index == 1 else SHIFTED, index + 1)
        if verdict == Verdict.GIVE_UP or index == MOST_PASSES - 1:
            break
        steps.apply(index, last=False)
        if index == DITHERED_PASS:
            steps.dither()
    return Route(HOUSEHOLDER, index + 1)
