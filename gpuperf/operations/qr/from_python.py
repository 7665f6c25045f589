"""A QR as a Python program asks for it: one call that returns new arrays."""

from typing import Any

from gpuperf.backends.opening import library_for
from gpuperf.core.contender import Call
from gpuperf.linalg.earning import at_once
from gpuperf.linalg.functions import qr


def by_cupy(device: Any, operands: Any) -> Call:
    library_for(operands.a).require_q(*operands.q.shape[-2:], operands.point.dtype)
    call: Call = operands.apply(device.xp.linalg.qr)
    return call


def by_linalg(device: Any, operands: Any) -> Call:
    call: Call = at_once()(operands.apply(qr))
    return call
