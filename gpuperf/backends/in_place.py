"""What the host's and the GPU's in-place factorisations have in common."""

from gpuperf.core.device import Array
from gpuperf.core.precision import BLAS_DTYPES


def require_operands(a: Array, name: str, output: Array, shape: tuple[int, ...]) -> None:
    """Raises ValueError where a library would work on a copy, or outside the arrays."""
    if a.dtype.name not in BLAS_DTYPES:
        raise ValueError(f"a is {a.dtype}; use {', '.join(BLAS_DTYPES)}")
    if not a.size:
        raise ValueError(f"a is empty: its shape is {a.shape}")
    if output.shape != shape or output.dtype != a.dtype:
        raise ValueError(f"{name} is {output.dtype} {output.shape}; it must be {a.dtype} {shape}")
    for label, array in (("a", a), (name, output)):
        in_memory = array.swapaxes(-2, -1) if array.ndim == a.ndim else array
        if not in_memory.flags.c_contiguous:
            raise ValueError(f"{label} must be column-major and contiguous")
