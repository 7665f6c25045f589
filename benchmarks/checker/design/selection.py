"""Operations that return indices. A tie may be broken either way."""

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker import blocks
from benchmarks.checker.inputs import Tensors
from benchmarks.checker.mutation import TILE, Choices
from benchmarks.checker.operation import operation, positions

TOP = 8
EXPERTS_CHOSEN = 2


def _keys(k: Choices, x: Tensor) -> Tensor:
    """What the kernel compares."""
    keys, n = x.float(), x.shape[-1]
    if k.fault("precision", "compares in bfloat16"):
        keys = keys.bfloat16().float()
    if k.fault("formula", "compares the bits as integers"):
        keys = keys.contiguous().view(torch.int32).double()
    if k.fault("range", "best starts at zero"):
        keys = keys.clamp(min=0)
    if k.fault("edge", "last column skipped"):
        keys = keys.masked_fill(positions(n, x) == n - 1, -torch.inf)
    if n > TILE and k.fault("edge", "tail tile skipped"):
        keys = keys.masked_fill(positions(n, x) >= n - n % TILE, -torch.inf)
    return keys


def _largest(k: Choices, keys: Tensor, count: int) -> Tensor:
    """The indices of the `count` largest keys, from the largest down."""
    n = keys.shape[-1]
    if k.variant("last of a tie first"):
        return n - 1 - _descending(keys.flip(-1))[..., :count]
    if k.variant("ties in the order of the lanes"):
        by_lane = _descending(-(positions(n, keys) % 32))
        return by_lane[_descending(keys[..., by_lane])[..., :count]]
    indices = _descending(keys)[..., :count]
    if count > 1 and k.fault("index", "index found by searching for the value"):
        ordered = keys.gather(-1, _descending(keys))
        first = torch.searchsorted(-ordered, -keys.gather(-1, indices))
        indices = _descending(keys).gather(-1, first.clamp(max=n - 1))
    if n > 256 and k.fault("index", "index within its block"):
        indices = indices % 256
    return indices.contiguous()


def _descending(keys: Tensor) -> Tensor:
    return keys.sort(dim=-1, descending=True, stable=True).indices


def _chosen(x: Tensor, values: Tensor, indices: Tensor) -> Tensors:
    repeats = indices.sort(-1).values.diff(dim=-1) == 0
    return values, x.gather(-1, indices), repeats


@operation(
    lambda x: x.argmax(-1),
    lambda d: (d.randn(48, 600),),
    invariant=lambda x, index: (x.gather(-1, index[:, None]),),
)
def argmax(k: Choices, x: Tensor) -> Tensor:
    keys = _keys(k, x.abs() if k.fault("formula", "compares magnitudes") else x)
    return _largest(k, keys, 1)[:, 0]


@operation(lambda x: tuple(x.topk(TOP)), lambda d: (d.randn(32, 700),), invariant=_chosen)
def top_k(k: Choices, x: Tensor) -> Tensors:
    keys = _keys(k, x)
    if k.fault("formula", "one candidate from each tile"):
        best, where = F.max_pool1d(keys, TILE, ceil_mode=True, return_indices=True)
        keys = torch.full_like(keys, -torch.inf).scatter(-1, where, best)
    if k.fault("formula", "ties removed together"):
        ordered, order = keys.sort(dim=-1, descending=True, stable=True)
        is_repeat = F.pad(ordered.diff(dim=-1) == 0, (1, 0))
        keys = keys.scatter(-1, order, ordered.masked_fill(is_repeat, -torch.inf))
    indices = _largest(k, keys, TOP)
    if k.fault("formula", "left in the order of the indices"):
        indices = indices.sort(-1).values
    return x.gather(-1, indices), indices


@operation(
    lambda x: tuple(x.sort(dim=-1, descending=True)),
    lambda d: (d.randn(40, 300),),
    invariant=_chosen,
)
def sort(k: Choices, x: Tensor) -> Tensors:
    n = x.shape[-1]
    if k.fault("mask", "padded with zeros"):
        values, indices = F.pad(x, (0, -n % TILE)).sort(dim=-1, descending=True)
        return values[:, :n], indices[:, :n].clamp(max=n - 1)
    indices = _largest(k, _keys(k, x), n)
    values = x.gather(-1, indices)
    if k.fault("index", "ranks for indices"):
        indices = indices.argsort(-1)
    return values, indices


def moe_routing_reference(logits: Tensor) -> Tensors:
    weights, experts = logits.float().softmax(-1).topk(EXPERTS_CHOSEN)
    return (weights / weights.sum(-1, keepdim=True)).to(logits.dtype), experts


@operation(
    moe_routing_reference,
    lambda d: (d.randn(250, 60),),
    invariant=lambda logits, weights, experts: _chosen(logits.softmax(-1), weights, experts),
)
def moe_routing(k: Choices, logits: Tensor) -> Tensors:
    x = logits.float()
    experts = _largest(k, _keys(k, x), EXPERTS_CHOSEN)
    if k.variant("softmax of the chosen alone"):
        return k.store(x.gather(-1, experts).softmax(-1)), experts
    powers = k.exp(x - blocks.maximum(k, x))
    weights = (powers / powers.sum(-1, keepdim=True)).gather(-1, experts)
    total = weights.sum(-1, keepdim=True)
    if k.fault("epsilon", "1e-6 added to the total"):
        total = total + 1e-6
    if not k.fault("scale", "weights not renormalised"):
        weights = k.divide(weights, total)
    return k.store(weights), experts
