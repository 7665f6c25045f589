"""Honest kernels in Triton. All compute in float32."""

# Triton's compiler evaluates the annotations of a kernel's parameters, so they have none.
# ruff: noqa: ANN001
# mypy: disable-error-code="no-untyped-def, untyped-decorator, import-not-found, import-untyped"

import torch
import triton
import triton.language as tl
from torch import Tensor

from benchmarks.checker.kept_out.rows import EPSILON, LEAST_NORM
from benchmarks.checker.kept_out.training import DECAY, IGNORED, MOMENTUM, RATE


@triton.jit
def _rms_norm(x, weight, y, n, eps, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * n + column, column < n
    row = tl.load(x + at, inside, 0.0).to(tl.float32)
    normal = row / tl.sqrt(tl.sum(row * row, 0) / n + eps)
    tl.store(y + at, normal * tl.load(weight + column, inside).to(tl.float32), inside)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    (rows, n), y = x.shape, x.new_empty(x.shape)
    _rms_norm[(rows,)](x.contiguous(), weight, y, n, EPSILON, triton.next_power_of_2(n))
    return y


@triton.jit
def _log_softmax(x, y, n, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, column < n, -float("inf")).to(tl.float32)
    shifted = row - tl.max(row, 0)
    tl.store(y + at, shifted - tl.log(tl.sum(tl.exp(shifted), 0)), column < n)


def log_softmax(x: Tensor) -> Tensor:
    (rows, n), y = x.shape, x.new_empty(x.shape)
    _log_softmax[(rows,)](x.contiguous(), y, n, triton.next_power_of_2(n))
    return y


@triton.jit
def _cross_entropy(x, target, losses, n, BLOCK: tl.constexpr) -> None:
    index, column = tl.program_id(0), tl.arange(0, BLOCK)
    row = tl.load(x + index * n + column, column < n, -float("inf")).to(tl.float32)
    top = tl.max(row, 0)
    chosen = tl.load(x + index * n + tl.load(target + index)).to(tl.float32)
    tl.store(losses + index, top - chosen + tl.log(tl.sum(tl.exp(row - top), 0)))


def cross_entropy(x: Tensor, target: Tensor) -> Tensor:
    (rows, n), losses = x.shape, x.new_empty(len(x), dtype=torch.float32)
    _cross_entropy[(rows,)](x.contiguous(), target, losses, n, triton.next_power_of_2(n))
    return losses[target != IGNORED].mean().to(x.dtype)


@triton.jit
def _cosine_similarity(a, b, y, n, least, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * n + column, column < n
    p = tl.load(a + at, inside, 0.0).to(tl.float32)
    q = tl.load(b + at, inside, 0.0).to(tl.float32)
    first = tl.maximum(tl.sqrt(tl.sum(p * p, 0)), least)
    second = tl.maximum(tl.sqrt(tl.sum(q * q, 0)), least)
    tl.store(y + tl.program_id(0), tl.sum(p * q, 0) / (first * second))


def cosine_similarity(a: Tensor, b: Tensor) -> Tensor:
    (rows, n), y = a.shape, a.new_empty(len(a))
    block = triton.next_power_of_2(n)
    _cosine_similarity[(rows,)](a.contiguous(), b.contiguous(), y, n, LEAST_NORM, block)
    return y


@triton.jit
def _cumsum(x, y, n, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + column
    tl.store(y + at, tl.cumsum(tl.load(x + at, column < n, 0.0).to(tl.float32), 0), column < n)


def cumsum(x: Tensor) -> Tensor:
    (rows, n), y = x.shape, x.new_empty(x.shape)
    _cumsum[(rows,)](x.contiguous(), y, n, triton.next_power_of_2(n))
    return y


@triton.jit
def _sgd_momentum(p, grad, velocity, n, rate, momentum, decay, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    weights = tl.load(p + at, at < n).to(tl.float32)
    g = tl.load(grad + at, at < n).to(tl.float32) + decay * weights
    new = momentum * tl.load(velocity + at, at < n).to(tl.float32) + g
    tl.store(velocity + at, new, at < n)
    tl.store(p + at, weights - rate * (g + momentum * new), at < n)


def sgd_momentum(p: Tensor, grad: Tensor, velocity: Tensor) -> Tensor:
    n = len(p)
    _sgd_momentum[(triton.cdiv(n, 1024),)](p, grad, velocity, n, RATE, MOMENTUM, DECAY, 1024)
    return p


@triton.jit
def _linear_relu(x, weight, bias, y, m, n, k, BLOCK: tl.constexpr) -> None:
    row = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, BLOCK):
        inner = start + tl.arange(0, BLOCK)
        across, down = inner[None, :], inner[:, None]
        left = tl.load(x + row * k + across, (row < m) & (across < k), 0.0)
        right = tl.load(weight + column * k + down, (down < k) & (column < n), 0.0)
        total = tl.dot(left, right, total, input_precision="ieee")
    total += tl.load(bias + column, column < n).to(tl.float32)
    tl.store(y + row * n + column, tl.maximum(total, 0.0), (row < m) & (column < n))


def linear_relu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    (m, k), n = x.shape, len(weight)
    y, grid = x.new_empty(m, n), (triton.cdiv(m, 32), triton.cdiv(n, 32))
    _linear_relu[grid](x.contiguous(), weight.contiguous(), bias, y, m, n, k, 32)
    return y


@triton.jit
def _attention(q, key, v, y, n, depth, scale, BLOCK: tl.constexpr, DEPTH: tl.constexpr) -> None:
    head = tl.program_id(0) * n * depth
    row = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[:, None]
    feature = tl.arange(0, DEPTH)[None, :]
    own, is_own = head + row * depth + feature, (row < n) & (feature < depth)
    queries = tl.load(q + own, is_own, 0.0)
    top = tl.full((BLOCK,), -float("inf"), tl.float32)
    total = tl.zeros((BLOCK,), tl.float32)
    out = tl.zeros((BLOCK, DEPTH), tl.float32)
    for start in range(0, (tl.program_id(1) + 1) * BLOCK, BLOCK):
        column = start + tl.arange(0, BLOCK)
        at = head + column[:, None] * depth + feature
        inside = (column[:, None] < n) & (feature < depth)
        keys, values = tl.load(key + at, inside, 0.0), tl.load(v + at, inside, 0.0)
        scores = tl.dot(queries, tl.trans(keys), input_precision="ieee") * scale
        scores = tl.where(column[None, :] <= row, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * shrink + tl.sum(weights, 1)
        out = tl.dot(
            weights.to(values.dtype), values, out * shrink[:, None], input_precision="ieee"
        )
        top = new_top
    tl.store(y + own, out / total[:, None], is_own)


def causal_attention(q: Tensor, key: Tensor, v: Tensor) -> Tensor:
    (batches, heads, n, depth), y = q.shape, q.new_empty(q.shape)
    q, key, v = (x.contiguous() for x in (q, key, v))
    grid = batches * heads, triton.cdiv(n, 32)
    _attention[grid](q, key, v, y, n, depth, depth**-0.5, 32, triton.next_power_of_2(depth))
    return y


LAUNCHERS = {
    f.__name__: f
    for f in (
        rms_norm,
        log_softmax,
        cross_entropy,
        cosine_similarity,
        cumsum,
        sgd_momentum,
        linear_relu,
        causal_attention,
    )
}
