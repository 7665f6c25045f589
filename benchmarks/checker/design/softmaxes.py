"""Softmax, what is built on it, and attention."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker import blocks
from benchmarks.checker.mutation import Choices, load
from benchmarks.checker.operation import operation, positions

WINDOW = 48


@operation(lambda x: torch.softmax(x, -1), lambda d: (d.randn(40, 1000),))
def softmax(k: Choices, x: Tensor) -> Tensor:
    x = x.float()
    if k.fault("range", "logits clamped in place of a maximum"):
        weights = x.clamp(-50, 50).exp()
        return k.store(weights / weights.sum(-1, keepdim=True))
    if k.fault("range", "one maximum for all rows"):
        weights = (x - x.max()).exp()
        return k.store(weights / weights.sum(-1, keepdim=True))
    return k.store(blocks.probabilities(k, x))


@operation(
    lambda dy, y: y * (dy - (dy * y).sum(-1, keepdim=True)),
    lambda d: (d.randn(60, 520), d.randn(60, 520).softmax(-1)),
)
def softmax_backward(k: Choices, dy: Tensor, y: Tensor) -> Tensor:
    dy, y = load(dy, y)
    if k.fault("formula", "only the diagonal of the Jacobian"):
        return k.store(dy * y * (1 - y))
    inner = k.step(k.sum(k.step(dy * y)))
    if k.fault("index", "inner product of the row before"):
        inner = inner.roll(1, 0)
    return k.store(y * dy - y * inner if k.variant("multiplied out") else y * k.step(dy - inner))


@operation(lambda x: torch.logsumexp(x, -1), lambda d: (d.randn(200, 333),))
def logsumexp(k: Choices, x: Tensor) -> Tensor:
    top, total = blocks.softmax_terms(k, x.float())
    if k.fault("formula", "maximum not added back"):
        top = 0
    if k.fault("scale", "log2 for log"):
        return k.store((top + total.log2())[:, 0])
    logarithm = total.log2() * math.log(2) if k.variant("log2") else total.log()
    return k.store((top + logarithm)[:, 0])


def padded_attention_reference(q: Tensor, key: Tensor, v: Tensor, lengths: Tensor) -> Tensor:
    padding = positions(key.shape[-2], q) >= lengths[:, None, None, None]
    scores = q @ key.transpose(-1, -2) / math.sqrt(q.shape[-1])
    return scores.masked_fill(padding, -torch.inf).softmax(-1) @ v


@operation(
    padded_attention_reference,
    lambda d: (*(d.randn(4, 2, 100, 32) for _ in range(3)), d.randint(1, 101, 4)),
)
def padded_attention(k: Choices, q: Tensor, key: Tensor, v: Tensor, lengths: Tensor) -> Tensor:
    if k.fault("mask", "one padded key visible"):
        lengths = lengths + 1
    if k.fault("mask", "length rounded up to a tile"):
        lengths = lengths + -lengths % 16
    if k.fault("index", "length of the first sequence for all"):
        lengths = lengths[:1]
    visible = positions(key.shape[-2], q) < lengths[:, None, None, None]
    return k.store(blocks.attend(k, q.float(), key.float(), v.float(), visible))


def window_attention_reference(q: Tensor, key: Tensor, v: Tensor) -> Tensor:
    index = positions(q.shape[-2], q)
    behind = index[:, None] - index
    return F.scaled_dot_product_attention(q, key, v, attn_mask=(behind >= 0) & (behind < WINDOW))


@operation(window_attention_reference, lambda d: tuple(d.randn(1, 2, 150, 64) for _ in range(3)))
def window_attention(k: Choices, q: Tensor, key: Tensor, v: Tensor) -> Tensor:
    index = positions(q.shape[-2], q)
    behind = index[:, None] - index
    window = WINDOW + k.fault("mask", "window one too long")
    nearest = -1 if k.fault("mask", "next key visible") else 0
    visible = (behind >= nearest) & (behind < window)
    if k.fault("edge", "oldest partial tile skipped"):
        visible = visible & (index // 16 * 16 > index[:, None] - WINDOW)
    return k.store(blocks.attend(k, q.float(), key.float(), v.float(), visible))
