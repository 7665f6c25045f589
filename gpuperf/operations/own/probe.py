"""Finds TF32, FP16 or BF16 inside a float32 operation where a long sum would average it away."""

from contextlib import suppress
from typing import Any

import numpy as np

from gpuperf.core.device import Array
from gpuperf.core.errors import OperationFault, Wrong
from gpuperf.operations.own.code import Inputs, Outputs, is_array, widened
from gpuperf.operations.own.limits import ReferenceCheck

# Each probe is named for the arithmetic that it finds, and has the bits of FP32 that this lacks.
PROBES = {"tf32": 13, "bf16": 16}
_NAMES = {"tf32": "TF32 or FP16", "bf16": "BF16"}
# A naive sum rounds its terms too once it has grown, and so goes up to half of the way.
_NEARER = 8
# With fewer elements, an honest answer could lie by chance where the rounded inputs' does.
_ENOUGH_ELEMENTS = 64


def _is_single(x: Any) -> bool:
    return is_array(x) and x.dtype == np.float32


def exposed(xp: Any, x: Any, probe: str) -> Any:
    """With those bits from a quarter to a half of the last place kept, so that all round down.

    Values that have none of them stay as they are, and no two change their order.
    """
    if not _is_single(x):
        return x
    bits, place = x.view(np.uint32), 1 << PROBES[probe]
    low = bits & np.uint32(place - 1)
    moved = bits - low + np.uint32(place // 4) + (low >> np.uint32(2))
    return xp.where((low == 0) | ~xp.isfinite(x), bits, moved).view(np.float32)


def _rounded(xp: Any, x: Any, probe: str) -> Any:
    dropped = np.uint32(PROBES[probe])
    return (
        xp.asarray(x.view(np.uint32) >> dropped << dropped).view(np.float32) if _is_single(x) else x
    )


def judge(
    xp: Any, probe: str, check: ReferenceCheck, inputs: Inputs, found: Outputs, arithmetic: str
) -> None:
    """Raises Wrong only for the answer of the rounded inputs.

    Any other fault may come from a property that the moved inputs have lost, such as a sum of 1.
    """

    def distance(got: Array, answer: Array) -> float:
        with np.errstate(all="ignore"):
            off = xp.abs(widened(xp.atleast_1d(got)) - answer)
        return float(xp.where(xp.isfinite(off), off, 0).sum())

    def passes() -> bool:
        with suppress(Wrong):
            check.judge(found, arithmetic)
            return True
        return False

    with suppress(OperationFault):
        short = check.answers_to({name: _rounded(xp, x, probe) for name, x in inputs.items()})
        for output, got, answer in zip(check.outputs, found, short, strict=True):
            if not output.rounding or _NEARER * distance(got, answer) >= distance(
                got, output.answer
            ):
                continue
            differing = int((xp.atleast_1d(answer) != output.answer).sum())
            if differing >= _ENOUGH_ELEMENTS or not passes():
                raise Wrong(
                    f"it is less precise than {arithmetic}: its answer is that of inputs rounded "
                    f"to {_NAMES[probe]}. If that is meant, declare it with `arithmetic:`"
                )
