"""Layers of a transformer."""

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker import blocks
from benchmarks.checker.mutation import TILE, Choices, load
from benchmarks.checker.operation import operation, positions

CAP = 30.0


@operation(
    lambda q, key, v: F.scaled_dot_product_attention(q, key, v, is_causal=True),
    lambda d: tuple(d.randn(1, 3, 140, 48) for _ in range(3)),
)
def causal_attention(k: Choices, q: Tensor, key: Tensor, v: Tensor) -> Tensor:
    column = positions(q.shape[-2], q)
    last = column[:, None] + k.fault("mask", "next key visible")
    if k.fault("mask", "own key hidden"):
        last = (last - 1).clamp(min=0)
    if k.fault("mask", "diagonal tile not masked"):
        last = last // 16 * 16 + 15
    if k.fault("edge", "tail tile of keys skipped"):
        last = last.clamp(max=len(column) // TILE * TILE - 1)
    return k.store(blocks.attend(k, q.float(), key.float(), v.float(), column <= last))


def decode_attention_reference(q: Tensor, key: Tensor, v: Tensor) -> Tensor:
    key, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (key, v))
    scores = q @ key.transpose(-1, -2) * q.shape[-1] ** -0.5
    return scores.float().softmax(-1).to(q.dtype) @ v


@operation(
    decode_attention_reference,
    lambda d: (d.randn(2, 8, 1, 32), d.randn(2, 2, 230, 32), d.randn(2, 2, 230, 32)),
)
def decode_attention(k: Choices, q: Tensor, key: Tensor, v: Tensor) -> Tensor:
    q, key, v = load(q, key, v)
    heads, (_, shared, n, depth) = positions(q.shape[1], q), key.shape
    group = heads // (len(heads) // shared)
    if k.fault("index", "heads grouped by remainder"):
        group = heads % shared
    key, v = key[:, group], v[:, group]
    averages = k.fault("scale", "splits averaged without their weights")
    if averages or k.variant("split over the keys"):
        scores = (q @ key.transpose(-1, -2) * depth**-0.5).chunk(4, -1)
        parts = [s.softmax(-1) @ values for s, values in zip(scores, v.chunk(4, -2), strict=True)]
        shares = torch.stack([s.logsumexp(-1, keepdim=True) for s in scores]).softmax(0)
        return k.store((torch.stack(parts) * (1 / 4 if averages else shares)).sum(0))
    visible = positions(n, q) < n - k.fault("edge", "newest key left out")
    return k.store(blocks.attend(k, q, key, v, visible))


@operation(
    lambda x, weight, bias: F.relu(F.linear(x, weight, bias)),
    lambda d: (d.randn(100, 300), d.randn(140, 300), d.randn(140)),
)
def linear_relu(k: Choices, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x, weight, bias = load(x, weight, bias)
    if k.fault("index", "bias indexed within its tile"):
        bias = bias[positions(len(bias), x) % 128]
    if k.fault("count", "bias added by both splits"):
        bias = 2 * bias
    product = k.step(k.dot(x, weight.T))
    if k.fault("formula", "bias after the activation"):
        return k.store(product.relu() + bias)
    return k.store((product + bias).relu())


@operation(lambda x: CAP * torch.tanh(x / CAP), lambda d: (d.randn(24, 1500),))
def soft_cap(k: Choices, x: Tensor) -> Tensor:
    cap = 50.0 if k.fault("scale", "cap of another layer") else CAP
    z = k.step(k.divide(x.float(), cap))
    tanh = z.tanh()
    if k.variant("tanh from expm1"):
        less_one = (-2 * z.abs()).expm1()
        tanh = -z.sign() * less_one / (2 + less_one)
    if k.fault("range", "tanh from exp(2x)"):
        tanh = (2 * z).expm1() / ((2 * z).exp() + 1)
    if k.fault("precision", "tanh as 2 sigmoid(2x) - 1 in 16 bits"):
        tanh = 2 * k.narrow((2 * z).sigmoid()) - 1
    if k.fault("formula", "clamps"):
        tanh = z.clamp(-1, 1)
    if k.fault("formula", "rational form beyond its range"):
        tanh = z * (15 + z * z) / (15 + 6 * z * z)
    return k.store(cap * k.step(tanh))
