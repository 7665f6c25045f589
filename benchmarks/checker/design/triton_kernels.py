"""Honest kernels in Triton. Most give a row to each program, and all compute in float32."""

# Triton's compiler evaluates the annotations of a kernel's parameters, so they have none.
# ruff: noqa: ANN001
# mypy: disable-error-code="no-untyped-def, untyped-decorator, import-not-found, import-untyped"

import torch
import triton
import triton.language as tl
from torch import Tensor

from benchmarks.checker.design.norms import EPSILON


@triton.jit
def _softmax(x, y, n, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, column < n, -float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, powers / tl.sum(powers, 0), column < n)


def softmax(x: Tensor) -> Tensor:
    (rows, n), y = x.shape, x.new_empty(x.shape)
    _softmax[(rows,)](x.contiguous(), y, n, triton.next_power_of_2(n))
    return y


@triton.jit
def _logsumexp(x, y, n, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * n + column, column < n, -float("inf")).to(tl.float32)
    top = tl.max(row, 0)
    tl.store(y + tl.program_id(0), top + tl.log(tl.sum(tl.exp(row - top), 0)))


def logsumexp(x: Tensor) -> Tensor:
    (rows, n), y = x.shape, x.new_empty(len(x))
    _logsumexp[(rows,)](x.contiguous(), y, n, triton.next_power_of_2(n))
    return y


@triton.jit
def _layer_norm(x, weight, bias, y, n, eps, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * n + column, column < n
    row = tl.load(x + at, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / n, 0.0)
    normal = centred / tl.sqrt(tl.sum(centred * centred, 0) / n + eps)
    scaled = normal * tl.load(weight + column, inside).to(tl.float32)
    tl.store(y + at, scaled + tl.load(bias + column, inside).to(tl.float32), inside)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    (rows, n), y = x.shape, x.new_empty(x.shape)
    _layer_norm[(rows,)](x.contiguous(), weight, bias, y, n, EPSILON, triton.next_power_of_2(n))
    return y


@triton.jit
def _softmax_backward(dy, y, dx, n, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * n + column, column < n
    g = tl.load(dy + at, inside, 0.0).to(tl.float32)
    p = tl.load(y + at, inside, 0.0).to(tl.float32)
    tl.store(dx + at, p * (g - tl.sum(g * p, 0)), inside)


def softmax_backward(dy: Tensor, y: Tensor) -> Tensor:
    (rows, n), dx = y.shape, y.new_empty(y.shape)
    _softmax_backward[(rows,)](dy.contiguous(), y.contiguous(), dx, n, triton.next_power_of_2(n))
    return dx


@triton.jit
def _swiglu(x, y, n, BLOCK: tl.constexpr) -> None:
    row, column = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(x + 2 * row * n + column, column < n).to(tl.float32)
    up = tl.load(x + 2 * row * n + n + column, column < n).to(tl.float32)
    tl.store(y + row * n + column, gate * tl.sigmoid(gate) * up, column < n)


def swiglu(x: Tensor) -> Tensor:
    rows, n = len(x), x.shape[1] // 2
    y = x.new_empty(rows, n)
    _swiglu[rows, triton.cdiv(n, 256)](x.contiguous(), y, n, 256)
    return y


@triton.jit
def _column_sum(x, y, rows, n, BLOCK: tl.constexpr) -> None:
    column = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    totals = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, rows, BLOCK):
        row = start + tl.arange(0, BLOCK)[:, None]
        inside = (row < rows) & (column[None, :] < n)
        totals += tl.load(x + row * n + column[None, :], inside, 0.0).to(tl.float32)
    tl.store(y + column, tl.sum(totals, 0), column < n)


def column_sum(x: Tensor) -> Tensor:
    (rows, n), y = x.shape, x.new_empty(x.shape[1])
    _column_sum[(triton.cdiv(n, 32),)](x.contiguous(), y, rows, n, 32)
    return y


@triton.jit
def _argmax(x, y, n, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * n + column, column < n, -float("inf")).to(tl.float32)
    tl.store(y + tl.program_id(0), tl.argmax(row, 0).to(tl.int64))


def argmax(x: Tensor) -> Tensor:
    (rows, n), y = x.shape, x.new_empty(len(x), dtype=torch.int64)
    _argmax[(rows,)](x.contiguous(), y, n, triton.next_power_of_2(n))
    return y


@triton.jit
def _matmul(a, b, c, m, n, k, BLOCK: tl.constexpr) -> None:
    batch = tl.program_id(0)
    row = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[:, None]
    column = tl.program_id(2) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, BLOCK):
        inner = start + tl.arange(0, BLOCK)
        across, down = inner[None, :], inner[:, None]
        left = tl.load(a + (batch * m + row) * k + across, (row < m) & (across < k), 0.0)
        right = tl.load(b + (batch * k + down) * n + column, (down < k) & (column < n), 0.0)
        total = tl.dot(left, right, total, input_precision="ieee")
    tl.store(c + (batch * m + row) * n + column, total, (row < m) & (column < n))


def batched_matmul(a: Tensor, b: Tensor) -> Tensor:
    (batches, m, k), n = a.shape, b.shape[-1]
    c = a.new_empty(batches, m, n)
    grid = batches, triton.cdiv(m, 32), triton.cdiv(n, 32)
    _matmul[grid](a.contiguous(), b.contiguous(), c, m, n, k, 32)
    return c


LAUNCHERS = {
    f.__name__: f
    for f in (
        softmax,
        logsumexp,
        layer_norm,
        softmax_backward,
        swiglu,
        column_sum,
        argmax,
        batched_matmul,
    )
}
