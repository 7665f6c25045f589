"""Scaling by powers of two, which rounds nothing and reaches every exponent."""

from typing import Any

from gpuperf.core.device import Array

_OF_ZERO = -(1 << 14)  # under that of any quotient of two doubles


def sizes(xp: Any, x: Array) -> Array:
    """Within a factor of 1.5 of the moduli, which could overflow."""
    return xp.maximum(xp.abs(x.real), xp.abs(x.imag)) if x.dtype.kind == "c" else xp.abs(x)


def exponents(xp: Any, sizes: Array) -> Array:
    """The least e for which each is under 2^e."""
    return xp.where(sizes == 0, _OF_ZERO, xp.frexp(sizes)[1]).astype("int32")


def shifted(xp: Any, x: Array, by: Array) -> Array:
    """x times 2^by, in a new column-major array."""
    out = xp.empty(x.shape, x.dtype, "F")
    xp.ldexp(x.real, by, out.real)
    if x.dtype.kind == "c":
        xp.ldexp(x.imag, by, out.imag)
    return out


def norms(xp: Any, x: Array) -> Array:
    """Of the columns, whose squares must be in range."""
    return xp.sqrt((xp.abs(x) ** 2).sum(axis=0))
