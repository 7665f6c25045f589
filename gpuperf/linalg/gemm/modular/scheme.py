"""The moduli of split_int8, and the tables that follow from them. work.cuh has the structures."""

import ctypes
from ctypes import c_double, c_float, c_uint
from dataclasses import dataclass
from math import log2, prod, sqrt

from gpuperf.core.precision import DTYPES

_LEVELS, _MOST_MODULI, _DIGIT_BITS = 3, 17, 40
# Of the radius and of the guard, against the roundings in working them out.
_MARGIN = 1 - 2.0**-10
# rebuild.cu takes a residue as a multiple of the least subnormal, and its sums are in these units.
_SUBNORMAL, _SUM_UNIT = -1074, -174


class _Modulus(ctypes.Structure):
    _fields_ = (
        *((name, c_float) for name in ("value", "reciprocal")),
        *((name, c_uint * 3) for name in ("real", "imaginary")),
        *((name, c_uint) for name in ("headroom", "root")),
    )


class _Level(ctypes.Structure):
    _fields_ = (
        *((name, c_double) for name in ("radius", "reciprocal")),
        ("digits", c_double * 3),
        ("cofactors", c_double * 3 * _MOST_MODULI),
        ("inverses", c_uint * _MOST_MODULI),
        ("most_loss", c_float),
    )


class _Scheme(ctypes.Structure):
    _fields_ = (
        ("moduli", _Modulus * _MOST_MODULI),
        ("levels", _Level * _LEVELS),
        ("fewest", ctypes.c_int),
    )


def roundings_allowed(k: int) -> float:
    """The error of rounding the factors, in units of u|A||B|. The textbook allows FP64 about K.

    The root keeps the usual error, where roundings do not all point one way, near FP64's usual one.
    """
    return min(4 * sqrt(k), k / 2)


@dataclass(frozen=True)
class Scheme:
    """The guard takes the first `fewest` moduli, or one or two more."""

    moduli: tuple[int, ...]
    parts: int

    @property
    def fewest(self) -> int:
        return len(self.moduli) - _LEVELS + 1

    @property
    def most_planes(self) -> int:
        return len(self.moduli) * self.parts

    def argument(self, k: int) -> ctypes.Structure:
        levels = (self._level(self.moduli[: self.fewest + more], k) for more in range(_LEVELS))
        return _Scheme(tuple(map(self._modulus, self.moduli)), tuple(levels), self.fewest)

    def _modulus(self, p: int) -> _Modulus:
        root = next(r for r in range(p) if r * r % p == p - 1) if self.parts == 2 else 0
        real, imaginary = ((_bytes(x, p), _bytes(x << 32, p), -(x << 63) % p) for x in (1, root))
        reciprocal = (1 + 2.0**-23) / p  # FP32 rounds it to no less than 1 / p.
        return _Modulus(p, reciprocal, real, imaginary, p << 11, -root % p | root << 8)

    def _level(self, moduli: tuple[int, ...], k: int) -> _Level:
        whole = prod(moduli)
        radius = sqrt(whole / 2) * _MARGIN
        error = 2 * sqrt(self.parts * k) / radius  # of the product of two lines' norms
        allowed = roundings_allowed(k) * DTYPES["float64"].rounding * _MARGIN
        return _Level(
            radius,
            2.0 ** (_DIGIT_BITS - _SUM_UNIT) / whole,
            _digits(whole, _SUM_UNIT),
            tuple(_digits(whole // p, _SUM_UNIT - _SUBNORMAL) for p in moduli),
            tuple(_bytes(pow(whole // p * self.parts, -1, p), p) for p in moduli),
            log2(allowed / error),
        )


def _bytes(x: int, p: int) -> int:
    """x times each byte's place in a word, modulo p, as the bytes of a word."""
    return sum((x << shift) % p << shift for shift in range(0, 32, 8))


def _digits(x: int, exponent: int) -> tuple[float, ...]:
    """The last has all that is left."""
    upper, low = divmod(x, 1 << _DIGIT_BITS)
    high, middle = divmod(upper, 1 << _DIGIT_BITS)
    return tuple(digit * 2.0**exponent for digit in (low, middle, high))


# The largest that are coprime and fit a byte. For complex data, -1 must also be a square.
# With one fewer than the first level has, the error would be several times FP64's on any input.
SCHEMES = {
    "float64": Scheme(
        (256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193), parts=1
    ),
    "complex128": Scheme(
        (241, 233, 229, 221, 205, 197, 193, 181, 173, 157, 149, 137, 113, 109, 101, 97, 89), parts=2
    ),
}
