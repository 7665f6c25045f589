"""The three functions as PyTorch's operators `torch.ops.gpuperf.*`, and when a call takes those.

An operator chooses its route when it runs. A call that could not gain goes to PyTorch's own
function, where the compiler can fuse it. So does one under a transform that no operator supports.
"""
# mypy: disable-error-code="untyped-decorator"

from contextlib import nullcontext
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from gpuperf.linalg import factors
from gpuperf.linalg.gemm import arrays as products
from gpuperf.linalg.gemm.arrays import Request
from gpuperf.linalg.least_squares import arrays as systems
from gpuperf.linalg.least_squares.solving import Solved
from gpuperf.linalg.libraries import tensors
from gpuperf.linalg.usage import UsageValueError

_TRACERS = FakeTensor, FunctionalTensor
Pair = tuple[Tensor, Tensor]
Dims = tuple[int | None, ...]


def matmul(request: Request) -> Tensor:
    a, b, out, alpha, beta, arithmetic, keys = request
    if arithmetic is not None:
        products.require_arithmetic(tensors, request)
    if out is None and alpha == 1:
        return _multiply(a, b, arithmetic, keys)
    if out is not None and torch.is_grad_enabled() and any(x.requires_grad for x in (a, b, out)):
        raise UsageValueError(
            "matmul: functions with out=... arguments don't support automatic differentiation, "
            "but one of the arguments requires grad"
        )
    is_plain = alpha == 1 and not beta and arithmetic is None
    if is_plain and _are_supported(a, b, out) and not (_is_traced(a, b, out) or _is_mapped()):
        return tensors.matmul(a, b, out, keys)
    # PyTorch does not autocast a call with `out`.
    with (
        nullcontext() if out is None or a.is_meta else torch.autocast(a.device.type, enabled=False)
    ):
        return products.scaled(
            request, lambda left, right: _multiply(left, right, arithmetic, keys)
        )


def _multiply(a: Tensor, b: Tensor, arithmetic: str | None, keys: dict[str, Any]) -> Tensor:
    is_ours = a.ndim > 0 and b.ndim > 0 and _are_supported(a, b)
    if is_ours and arithmetic is None:
        is_ours = _have_sizes(a, b) and bool(products.gain_of(tensors, Request(a, b, keys=keys)))
    if not is_ours:
        return torch.matmul(a, b, **keys)
    if b.ndim == 1:
        return _multiply(a, b[:, None], arithmetic, keys)[..., 0]
    if a.ndim == 1:
        return _matmul(a[None], b, arithmetic)[..., 0, :]
    return _matmul(a, b, arithmetic)


def qr(a: Tensor, mode: str) -> Any:
    form = factors.form_of(a, mode)
    is_ours = form in ("reduced", "r") and tensors.kernel_dtype(a) and a.ndim > 1
    is_ours = is_ours and _are_supported(a)
    if is_ours and not _is_mapped():  # Under vmap it is a stack, whatever its members look like.
        is_ours = factors.gain_of(tensors, a, mode) if _have_sizes(a) else a.is_cuda
    if not is_ours:
        return tensors.qr(a, mode)
    q, r = _qr(a, form == "reduced" or a.requires_grad or _is_mapped())
    return r if form == "r" else factors.QRResult(q, r)


def lstsq(a: Tensor, b: Tensor, rcond: float | None, full: bool) -> Solved:
    if _are_supported(a, b):
        found: Solved = _lstsq(a, b, rcond, full)
        return found
    # PyTorch's own lstsq takes full rank for granted on a GPU.
    wide, rcond = _in_double(a), systems.cutoff(rcond, a)
    x = (torch.linalg.pinv(wide, rtol=rcond) @ _in_double(b)).to(a.dtype)
    if not full:
        return x, None, None
    values = torch.linalg.svdvals(wide.detach())
    return x, values, (values > rcond * values[..., :1]).sum(-1, dtype=torch.int32)


def _is_mapped() -> bool:
    return bool(torch._C._are_functorch_transforms_active())


def _are_supported(*arrays: Tensor) -> bool:
    """An operator has no forward derivative, and of torch.func's transforms only vmap takes one."""
    if torch.autograd.forward_ad._current_level >= 0:
        return False
    if torch.compiler.is_compiling():
        if _is_mapped():
            return False
    elif _is_mapped():
        vmap = torch._C._functorch.TransformType.Vmap
        if any(level.key() != vmap for level in torch._C._functorch.get_interpreter_stack()):
            return False
    is_dense = all(x.layout == torch.strided and not x.is_nested for x in arrays)
    return is_dense and all(type(x) in (Tensor, torch.nn.Parameter, *_TRACERS) for x in arrays)


def _is_traced(*arrays: Tensor) -> bool:
    return bool(torch.compiler.is_compiling() or any(type(x) in _TRACERS for x in arrays))


def _have_sizes(*arrays: Tensor) -> bool:
    """A branch on a symbolic size would tie the compiled program to it."""
    if not _is_traced(*arrays):
        return True
    from torch.fx.experimental.symbolic_shapes import has_static_value

    return all(has_static_value(side) for x in arrays for side in x.shape)


def _in_double(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float64))


def _beyond_settings(*arrays: Tensor) -> list[Tensor]:
    """In double precision, where autocast or TF32 would take digits from their products."""
    is_lowered = tensors.is_particular(arrays[0], is_product=True)
    return [_in_double(x) if is_lowered else x for x in arrays]


def _stacked(info: Any, dims: Dims, *arrays: Tensor) -> list[Tensor]:
    """With the mapped axis first, and as many axes each."""
    moved = [
        x[None] if at is None else x.movedim(at, 0) for x, at in zip(arrays, dims, strict=False)
    ]
    most = max(x.ndim for x in moved)
    return [x[(slice(None), *[None] * (most - x.ndim))] for x in moved]


@torch.library.custom_op("gpuperf::matmul", mutates_args=())
def _matmul(a: Tensor, b: Tensor, arithmetic: str | None = None) -> Tensor:
    """Of matrices, or stacks of them."""
    with torch.autocast(a.device.type, enabled=False):
        found = products.product(tensors, Request(a, b, arithmetic=arithmetic))
    return found.contiguous()


@_matmul.register_fake
def _(a: Tensor, b: Tensor, arithmetic: str | None = None) -> Tensor:
    return a.new_empty(torch.matmul(a, b).shape)


@_matmul.register_vmap
def _(info: Any, dims: Dims, a: Tensor, b: Tensor, arithmetic: str | None = None) -> Any:
    return _matmul(*_stacked(info, dims, a, b), arithmetic), 0


def _keep_factors(ctx: Any, inputs: Any, output: Tensor) -> None:
    a, b, ctx.arithmetic = inputs
    ctx.shapes = a.shape, b.shape
    ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None)


def _matmul_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (a, b), (of_a, of_b) = ctx.saved_tensors, ctx.shapes
    to_a = None if b is None else _multiply(grad, b.mH, ctx.arithmetic, {}).sum_to_size(of_a)
    if a is not None and len(of_b) == 2:  # one long sum, and no product for each member
        a, grad = (x.reshape(prod(x.shape[:-1]), x.shape[-1]) for x in (a, grad))
    to_b = None if a is None else _multiply(a.mH, grad, ctx.arithmetic, {}).sum_to_size(of_b)
    return to_a, to_b, None


_matmul.register_autograd(_matmul_backward, setup_context=_keep_factors)


@torch.library.custom_op("gpuperf::qr", mutates_args=())
def _qr(a: Tensor, with_q: bool = True) -> Pair:
    """The reduced factors. Without Q there is no derivative."""
    if with_q:
        q, r = factors.factors(tensors, a.detach(), "reduced")
        return tensors.converted(q, a.dtype), tensors.converted(r, a.dtype)
    return a.new_empty(0), tensors.converted(factors.factors(tensors, a.detach(), "r"), a.dtype)


@_qr.register_fake
def _(a: Tensor, with_q: bool = True) -> Pair:
    (*stack, m, n), side = a.shape, torch.sym_min(*a.shape[-2:])
    q = tensors.empty(a, (*stack, m, side)) if with_q else a.new_empty(0)
    return q, tensors.empty(a, (*stack, side, n))


@_qr.register_vmap
def _(info: Any, dims: Dims, a: Tensor, with_q: bool = True) -> Any:
    return _qr(*_stacked(info, dims, a), with_q), (0 if with_q else None, 0)


def _keep_results(ctx: Any, inputs: Any, output: Pair) -> None:
    ctx.save_for_backward(*output)


def _qr_backward(ctx: Any, to_q: Tensor, to_r: Tensor) -> tuple[Tensor, None]:
    """A wide A is [X Y], where X = Q U is square and Y = Q V."""
    r, q, to_q, to_r = _beyond_settings(*ctx.saved_tensors[::-1], to_q, to_r)
    if q.ndim < 2:
        raise UsageValueError("qr: there is no derivative without Q")
    side = q.shape[-1]
    (u, v), (to_u, to_v) = ((x[..., :side], x[..., side:]) for x in (r, to_r))
    if is_wide := v.shape[-1] > 0:
        to_q = to_q + q @ (v @ to_v.mH)
    inner = to_u @ u.mH - q.mH @ to_q
    above, diagonal = inner.triu(1), inner.diagonal(dim1=-2, dim2=-1)
    hermitian = above + above.mH + torch.diag_embed((diagonal + diagonal.conj()) / 2)
    to_x = torch.linalg.solve_triangular(u.mH, to_q + q @ hermitian, upper=False, left=False)
    return torch.cat([to_x, q @ to_v], -1) if is_wide else to_x, None


_qr.register_autograd(_qr_backward, setup_context=_keep_results)


@torch.library.custom_op("gpuperf::lstsq", mutates_args=())
def _lstsq(
    a: Tensor, b: Tensor, rcond: float | None = None, full: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    """Of stacks of one length. Without `full`, the singular values and the ranks are empty."""
    with torch.autocast(a.device.type, enabled=False):
        x, values, rank = systems.solved(tensors, a.detach(), b.detach(), rcond, full)
    return (x, values.contiguous(), rank) if full else (x, *_without_values(a))


def _without_values(a: Tensor) -> Pair:
    return a.new_empty(0, dtype=torch.float64), a.new_empty(0, dtype=torch.int32)


@_lstsq.register_fake
def _(
    a: Tensor, b: Tensor, rcond: float | None = None, full: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    *stack, m, n = a.shape
    x = a.new_empty((*stack, n, b.shape[-1]))
    if not full:
        return x, *_without_values(a)
    values = a.new_empty((*stack, torch.sym_min(m, n)), dtype=torch.float64)
    return x, values, a.new_empty(stack, dtype=torch.int32)


@_lstsq.register_vmap
def _(
    info: Any, dims: Dims, a: Tensor, b: Tensor, rcond: float | None = None, full: bool = False
) -> Any:
    both = (x.expand(info.batch_size, *x.shape[1:]) for x in _stacked(info, dims, a, b))
    return _lstsq(*both, rcond, full), (0, 0, 0) if full else (0, None, None)


def _keep_system(ctx: Any, inputs: Any, output: Any) -> None:
    a, b, ctx.rcond, _ = inputs
    ctx.save_for_backward(a, b, output[0])
    ctx.mark_non_differentiable(*output[1:])


def _lstsq_backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    """Of x = pinv(A) b while the rank stays as it is (Golub and Pereyra)."""
    a, b, x, grad = _beyond_settings(*ctx.saved_tensors, grad)
    if not ctx.needs_input_grad[0]:
        return None, _lstsq(a.mH, grad, ctx.rcond)[0], None, None
    to_b, from_x = _lstsq(a.mH, torch.cat([grad, x], -1), ctx.rcond)[0].chunk(2, -1)
    to_a = (b - a @ x) @ _lstsq(a, to_b, ctx.rcond)[0].mH - to_b @ x.mH
    return to_a + from_x @ (grad - a.mH @ to_b).mH, to_b, None, None


_lstsq.register_autograd(_lstsq_backward, setup_context=_keep_system)
