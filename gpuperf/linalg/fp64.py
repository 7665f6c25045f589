"""What the kernels on FP64 tensor cores take, and need of the card."""

from gpuperf.backends.cuda.plan import Hardware
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import DTYPES

# As linalg/mma.cuh names them.
TYPES = {"float64": "double", "complex128": "complex"}


def wide_bytes(dtype: str) -> int:
    """Of an element in double precision."""
    return 8 * DTYPES[dtype].parts


def require_fp64_mma(hardware: Hardware) -> None:
    if hardware.capability < 80:
        raise Unsupported(
            f"it needs FP64 MMA, of compute capability 8.0 or newer; this card has {hardware}"
        )
