"""Finds TF32, FP16 or BF16 inside a float32 operation where a long sum would average it away."""

from typing import Any

from gpuperf.checking.arrays import Library, dtype_of, is_array
from gpuperf.core.device import Array

# Each probe is named for the arithmetic that it finds, and has the bits of FP32 that this lacks.
PROBES = {"tf32": 13, "bf16": 16}
NAMES = {"tf32": "TF32 or FP16", "bf16": "BF16"}
# A naive sum rounds its terms too once it has grown, and so goes up to half of the way.
_NEARER = 8
# With fewer elements, an honest answer could lie by chance where the rounded inputs' does.
ENOUGH_ELEMENTS = 64


def exposed(library: Library, x: Array, probe: str) -> Array:
    """With those bits from a quarter to a half of the last place kept, so that all round down.

    Values that have none of them stay as they are, and no two change their order.
    """
    xp, bits, place = library.xp, x.view(library.dtype("int32")), 1 << PROBES[probe]
    low = bits & (place - 1)
    moved = bits - low + place // 4 + (low >> 2)
    return xp.where((low == 0) | ~xp.isfinite(x), bits, moved).view(x.dtype)


def rounded(library: Library, x: Any, probe: str) -> Any:
    if not (is_array(x) and dtype_of(x) == "float32"):
        return x
    bits = library.detached(x).view(library.dtype("int32")) & -(1 << PROBES[probe])
    return library.like_input(library.asarray(bits).view(x.dtype), x)


def is_nearer(library: Library, got: Array, short: Array, answer: Array) -> bool:
    """Whether it is the answer of the rounded inputs, rather than the true one."""
    wide = library.double(got)
    to_short, to_true = (float(library.finite(abs(wide - x)).sum()) for x in (short, answer))
    return _NEARER * to_short < to_true
