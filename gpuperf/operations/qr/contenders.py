"""gpuperf.linalg's adaptive CholeskyQR as a contender of both QR operations."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gpuperf.core import sources
from gpuperf.core.errors import Skipped
from gpuperf.core.operation import Call, Contender
from gpuperf.linalg import fp64
from gpuperf.linalg.cholesky.factorisations import ExplicitQr, ReflectorQr
from gpuperf.linalg.cholesky.launches import FOLDER

if TYPE_CHECKING:
    from gpuperf.operations.qr.explicit import Qr
    from gpuperf.operations.qr.geqrf import Geqrf


def explicit(device: Any, operands: "Qr") -> Call:
    return ExplicitQr(operands.a, operands.q, operands.r)


def reflectors(device: Any, operands: "Geqrf") -> Call:
    try:
        return ReflectorQr(operands.a, operands.tau, operands.info)
    except MemoryError:
        raise Skipped("no room for a workspace as large as the matrix") from None


def contenders(prepare: Callable[[Any, Any], Call]) -> tuple[Contender, Contender]:
    traits: dict[str, Any] = {"dtypes": fp64.DTYPES, "gives_way": True}
    return (
        Contender("cholesky_qr", prepare, sources=sources.kernels_in(FOLDER), **traits),
        Contender("host_cholesky_qr", prepare, device="cpu", **traits),
    )
