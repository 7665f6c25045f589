"""PyTorch's tensors, on any device. torch.compile traces what comes before an operator."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch

from gpuperf.core.device import Array
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg import libraries
from gpuperf.linalg.gemm.routes import is_forced_to_tf32
from gpuperf.linalg.usage import UsageTypeError, type_name

xp, DTYPES = torch, {getattr(torch, name): name for name in BLAS_DTYPES}
ARRAY = torch.Tensor
CAN_BE_CAPTURED = True
_HAS_PRECISIONS = torch.__version__ >= "2.9"


def adopted(function: str, name: str, x: Any) -> Array:
    if isinstance(x, torch.Tensor):
        return x
    if not libraries.is_on_gpu(x):
        raise UsageTypeError(f"{function}: {name} must be a tensor too, not a {type_name(x)}")
    # A negative stride would end the process.
    return torch.from_dlpack(x.copy() if min(getattr(x, "strides", ()), default=0) < 0 else x)


def kernel_dtype(x: Array) -> str | None:
    return DTYPES.get(x.dtype) if x.layout == torch.strided and not x.is_nested else None


def resolved(x: Array) -> Array:
    """With its values in its memory. A view can conjugate or negate them as they are read."""
    return x.resolve_conj().resolve_neg() if x.is_conj() or x.is_neg() else x


def empty(like: Array, shape: tuple[int, ...], dtype: Any = None) -> Array:
    """No view, since autograd lets nobody write to a view that an operator has returned."""
    strides, step = [1, max(shape[-2], 1)], max(shape[-2], 1) * max(shape[-1], 1)
    for side in reversed(shape[:-2]):
        strides, step = [step, *strides], step * max(side, 1)
    return like.new_empty_strided(shape, strides, dtype=dtype)


def by_rows(like: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    return like.new_empty(shape, dtype=dtype)


def zeros(like: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    return like.new_zeros(shape, dtype=dtype)


def identity(like: Array) -> Array:
    return torch.eye(like.shape[-1], dtype=like.dtype, device=like.device)


def norms(x: Array) -> Array:
    return torch.linalg.vector_norm(x, dim=(-2, -1))


assign, is_compiling = torch.Tensor.copy_, torch.compiler.is_compiling


def converted(x: Array, dtype: Any) -> Array:
    if x.dtype == dtype and x.mT.is_contiguous():
        return resolved(x)
    return empty(x, x.shape, dtype).copy_(x)


def new_product(a: Array, b: Array, shape: tuple[int, ...]) -> Array:
    return a.new_empty(shape)


def matmul(a: Array, b: Array, out: Array | None, keys: dict[str, Any]) -> Array:
    if out is None:
        return torch.matmul(a, b, **keys)
    # PyTorch would read what it has overwritten. Two tensors can also import one buffer.
    low, high = _span(out)
    a, b = (x.clone() if (at := _span(x))[0] < high and low < at[1] else x for x in (a, b))
    return torch.matmul(a, b, out=out, **keys)


def _span(x: Array) -> tuple[int, int]:
    if x.layout != torch.strided:
        return 0, 0
    start = (storage := x.untyped_storage()).data_ptr()
    return start, start + storage.nbytes()


def qr(a: Array, mode: str) -> Any:
    if mode == "raw":
        reflectors, tau = torch.geqrf(a)
        return reflectors.mT, tau
    # PyTorch differentiates R only beside Q.
    is_differentiated = mode == "r" and (a.requires_grad or is_transformed())
    factors = torch.linalg.qr(a, "reduced" if is_differentiated else mode)
    return factors.R if mode == "r" else factors


class _Reflectors:
    def __init__(self, a: Array) -> None:
        self.stored, self._tau = torch.geqrf(a)

    def __matmul__(self, y: Array) -> Array:
        padded = torch.nn.functional.pad(y, (0, 0, 0, self.stored.shape[-2] - y.shape[-2]))
        return torch.ormqr(self.stored, self._tau, padded)


def qr_to_apply(a: Array, mode: str) -> tuple[_Reflectors, Array]:
    return (q := _Reflectors(a)), q.stored[..., : a.shape[-1], :].triu()


def is_transformed() -> bool:
    """By one of torch.func's transforms, or for a forward derivative."""
    is_forward = torch.autograd.forward_ad._current_level >= 0
    return bool(is_forward or torch._C._are_functorch_transforms_active())


def substituted(r: Array, c: Array, adjoint: bool) -> Array:
    return torch.linalg.solve_triangular(r.mH if adjoint else r, c, upper=not adjoint)


def common_dtype(a: Array, b: Array) -> Any:
    if a.dtype not in DTYPES:
        raise UsageTypeError(f"lstsq: a must be one of {', '.join(BLAS_DTYPES)}, not {a.dtype}")
    if (b.dtype, b.device) != (a.dtype, a.device):
        raise UsageTypeError(
            f"lstsq: b must be {a.dtype} on {a.device}, like a, not {b.dtype} on {b.device}"
        )
    return a.dtype


def to_host(x: Array) -> Any:
    return x.numpy(force=True)


def is_capturing(x: Array) -> bool:
    return bool(
        x.is_cuda and not torch.compiler.is_compiling() and torch.cuda.is_current_stream_capturing()
    )


def card(*arrays: Array) -> tuple[str, int] | None:
    index = arrays[0].device.index
    for x in arrays:
        if not x.is_cuda or x.device.index != index:
            return None
    return _described(index) if torch.compiler.is_compiling() else _remembered(index)


def _described(index: int) -> tuple[str, int]:
    facts = torch.cuda.get_device_properties(index)
    return facts.name, facts.multi_processor_count


_remembered = cache(_described)


def place(x: Array) -> tuple[Any, ...]:
    return x.stride(), x.device.index


def is_particular(x: Array, is_product: bool) -> bool:
    if torch.are_deterministic_algorithms_enabled():
        return True
    if not is_product or x.dtype not in (torch.float32, torch.complex64):
        return False
    return torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu") or _allows_tf32()


def _allows_tf32() -> bool:
    """The older setting cannot be read once a program has used the newer."""
    matmul = torch.backends.cuda.matmul
    is_set = matmul.fp32_precision == "tf32" if _HAS_PRECISIONS else matmul.allow_tf32
    return is_set or is_forced_to_tf32("float32")


# As torch.compiler.assume_constant_result would, which takes seconds to import the compiler.
_allows_tf32._dynamo_marked_constant = True  # type: ignore[attr-defined]


@cache
def _lending() -> Any:
    from gpuperf.linalg.libraries import lending

    return lending


def on_card(x: Array) -> AbstractContextManager[object]:
    context: AbstractContextManager[object] = _lending().lent(x.get_device())
    return context


def shared(x: Array, is_written: bool = False) -> Array:
    if is_written:
        torch.autograd.graph.increment_version(x)
    return _lending().as_cupy(resolved(x))


def operators(arrays: tuple[Array | None, ...]) -> Any:
    """Their module, unless these are plain tensors that nothing in PyTorch is following."""
    is_seen = (
        torch.compiler.is_compiling()
        or is_transformed()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._get_tracing_state()
        or torch._C._is_any_autocast_enabled()
    )
    if not is_seen:
        for x in arrays:
            if x is not None and (
                type(x) is not torch.Tensor or x.requires_grad or x.is_conj() or x.is_neg()
            ):
                break
        else:
            return None
    from gpuperf.linalg import operators

    return operators
