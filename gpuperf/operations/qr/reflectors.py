"""Form the thin Q of reflectors in LAPACK's form, for one matrix or a batch. Never timed."""

from contextlib import suppress
from typing import Any

from gpuperf.backends.opening import library_for
from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported

# A GPU sums a row in one block, each of whose threads adds its share in sequence.
_LONGEST_SUM = 4096


def form_q(xp: Any, reflectors: Array, tau: Array) -> Array:
    """Overwrites `reflectors`. Both matrices are transposes, as they lie in memory."""
    count = tau.shape[-1]
    members, taus = reflectors.reshape(-1, *reflectors.shape[-2:]), tau.reshape(-1, count)
    # Whichever loop is the shorter: that over the members, or that over the reflectors.
    if len(members) <= count:
        with suppress(Unsupported):  # Raised before anything is overwritten.
            for member, own in zip(members, taus, strict=True):
                if (q := library_for(member).form_q(member, own)) is not member:
                    member[...] = q
            return members.reshape(reflectors.shape)
    return _reflect_identity(xp, members, taus).reshape(reflectors.shape)


def _reflect_identity(xp: Any, members: Array, taus: Array) -> Array:
    identity = xp.eye(*members.shape[1:], dtype=members.dtype)
    vectors = xp.triu(members, 1)
    vectors += identity
    members[...] = identity
    del identity
    for index in reversed(range(taus.shape[1])):
        # The columns before this one are still the identity's, and the vector is zero there.
        columns, vector = members[:, index:], vectors[:, index, None]
        shares = tree_sum(xp, columns * vector.conj())
        shares *= taus[:, index, None]
        columns -= shares[..., None] * vector
    return members


def tree_sum(xp: Any, terms: Array) -> Array:
    """Along the last axis, without the drift of one long sum. Overwrites `terms`."""
    while (length := terms.shape[-1]) > _LONGEST_SUM:
        kept = (length + 1) // 2
        terms[..., : length - kept] += terms[..., kept:]
        terms = terms[..., :kept]
    return xp.ascontiguousarray(terms).sum(axis=-1)
