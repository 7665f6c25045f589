"""What the host's and the GPU's in-place factorisations have in common."""

from collections.abc import Callable

from gpuperf.core.device import Array
from gpuperf.core.operation import Call
from gpuperf.core.points import ITEM_BYTES
from gpuperf.operations.qr.explicit import Qr


def require_operands(a: Array, name: str, output: Array, shape: tuple[int, ...]) -> None:
    """Raises ValueError where a library would work on a copy, or outside the arrays."""
    if a.dtype.name not in ITEM_BYTES:
        raise ValueError(f"a is {a.dtype}; use {', '.join(ITEM_BYTES)}")
    if not a.size:
        raise ValueError(f"a is empty: its shape is {a.shape}")
    if output.shape != shape or output.dtype != a.dtype:
        raise ValueError(f"{name} is {output.dtype} {output.shape}; it must be {a.dtype} {shape}")
    for label, array in (("a", a), (name, output)):
        if not array.flags.f_contiguous:
            raise ValueError(f"{label} must be column-major and contiguous")


def returning_factors(thin_qr: Callable[[Array, Array, Array], Call], problem: Qr) -> Call:
    """A `qr` contender that leaves Q where A was."""
    factor = thin_qr(problem.a, problem.r, problem.info)
    factors = problem.a[:, : len(problem.r)], problem.r

    def call() -> tuple[Array, Array]:
        factor()
        return factors

    return call
