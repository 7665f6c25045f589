"""gpuperf.linalg's adaptive CholeskyQR as a contender of both QR operations."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gpuperf import sources
from gpuperf.errors import Skipped
from gpuperf.linalg import fp64
from gpuperf.linalg.cholesky.factorisations import ExplicitQr, ReflectorQr
from gpuperf.linalg.cholesky.launches import FOLDER
from gpuperf.operations.base import Call, Contender

if TYPE_CHECKING:
    from gpuperf.operations.geqrf import Geqrf
    from gpuperf.operations.qr import Qr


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
