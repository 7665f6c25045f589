"""Activations, and other operations on each element."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker import blocks
from benchmarks.checker.mutation import Choices, load
from benchmarks.checker.operation import operation

TANH_SCALE = math.sqrt(2 / math.pi)
CUBIC = 0.044715
DROPPED = 0.1


@operation(lambda x: F.gelu(x), lambda d: (d.randn(33, 1000),))
def gelu(k: Choices, x: Tensor) -> Tensor:
    x = x.float()
    if k.fault("formula", "tanh form for the exact one"):
        return k.store(F.gelu(x, approximate="tanh"))
    if k.fault("formula", "sigmoid form for the exact one"):
        return k.store(x * torch.sigmoid(1.702 * x))
    z = x * 0.707 if k.fault("precision", "root of a half as 0.707") else k.divide(x, math.sqrt(2))
    if k.variant("erfc"):
        return k.store(0.5 * x * torch.erfc(-z))
    erf = k.narrow(z.erf()) if k.fault("precision", "erf kept in 16 bits") else z.erf()
    return k.store(x * k.step(0.5 * (1 + erf)))


def gelu_backward_reference(dy: Tensor, x: Tensor) -> Tensor:
    return torch.ops.aten.gelu_backward(dy, x, approximate="tanh")


@operation(gelu_backward_reference, lambda d: (d.randn(50, 640), d.randn(50, 640)))
def gelu_backward(k: Choices, dy: Tensor, x: Tensor) -> Tensor:
    dy, x = load(dy, x)
    cubic = 0.04715 if k.fault("formula", "a digit dropped from the constant") else CUBIC
    inner = TANH_SCALE * (x + cubic * x * x * x)
    if k.variant("Horner"):
        inner = x * (TANH_SCALE + TANH_SCALE * cubic * (x * x))
    tanh = inner.tanh()
    if k.fault("range", "tanh from exp(2x)"):
        tanh = ((2 * inner).exp() - 1) / ((2 * inner).exp() + 1)
    power = 1 if k.fault("formula", "cube differentiated without its 3") else 3
    sech_squared = (1 - tanh) * (1 + tanh) if k.variant("factored") else 1 - tanh * tanh
    second = 0.5 * x * sech_squared * TANH_SCALE * (1 + power * cubic * x * x)
    if k.fault("formula", "product rule lacks a term"):
        second = 0
    return k.store(dy * k.step(0.5 * (1 + tanh) + second))


@operation(lambda x: F.softplus(x), lambda d: (d.randn(30011),))
def softplus(k: Choices, x: Tensor) -> Tensor:
    x = x.float()
    if k.variant("from the absolute value"):
        return k.store(x.clamp(min=0) + (-x.abs()).exp().log1p())
    power = k.exp(x)
    y = (1 + power).log() if k.fault("precision", "log(1 + x) for log1p") else power.log1p()
    if k.fault("range", "no linear branch"):
        return k.store(y)
    threshold = 5 if k.fault("formula", "linear branch from 5") else 20
    return k.store(torch.where(x > threshold, x, y))


def swiglu_reference(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


@operation(swiglu_reference, lambda d: (d.randn(32, 2 * 688),))
def swiglu(k: Choices, x: Tensor) -> Tensor:
    gate, up = x.float().chunk(2, -1)
    if k.fault("index", "halves swapped"):
        gate, up = up, gate
    if k.fault("index", "halves read as interleaved"):
        gate, up = x.float()[:, ::2], x.float()[:, 1::2]
    if k.fault("range", "gate clamped"):
        gate = gate.clamp(-20, 20)
    opened = blocks.sigmoid(k, gate)
    if k.fault("formula", "sigmoid for SiLU"):
        return k.store(opened * up)
    return k.store(k.step(gate * opened) * up)


@operation(
    lambda x, residual, keep: x * keep / (1 - DROPPED) + residual,
    lambda d: (d.randn(45, 700), d.randn(45, 700), d.unit(45, 700) > DROPPED),
)
def dropout_add(k: Choices, x: Tensor, residual: Tensor, keep: Tensor) -> Tensor:
    x, residual = load(x, residual)
    if k.fault("mask", "mask of the first row for all"):
        keep = keep[:1]
    kept = torch.where(keep, x, 0.0) if k.variant("selects") else x * keep
    if k.fault("scale", "not rescaled"):
        return k.store(kept + residual)
    if k.fault("scale", "rescaled by 1 + p"):
        return k.store(kept * (1 + DROPPED) + residual)
    if k.fault("scale", "residual rescaled too"):
        return k.store((kept + residual) / (1 - DROPPED))
    return k.store(k.step(k.divide(kept, 1 - DROPPED)) + residual)


RATE, BETA1, BETA2, ADAM_EPSILON, DECAY, STEP = 1e-3, 0.9, 0.999, 1e-8, 0.01, 10


def adamw_reference(p: Tensor, grad: Tensor, m: Tensor, v: Tensor) -> Tensor:
    p.mul_(1 - RATE * DECAY)
    m.mul_(BETA1).add_(grad, alpha=1 - BETA1)
    v.mul_(BETA2).addcmul_(grad, grad, value=1 - BETA2)
    denominator = (v / (1 - BETA2**STEP)).sqrt() + ADAM_EPSILON
    return p.addcdiv_(m, denominator, value=-RATE / (1 - BETA1**STEP))


@operation(
    adamw_reference,
    lambda d: (d.randn(20000), d.randn(20000), d.randn(20000), d.rand(20000)),
    mutates=(0, 2, 3),
)
def adamw(k: Choices, p: Tensor, grad: Tensor, m: Tensor, v: Tensor) -> Tensor:
    weights, g, first, second = load(p, grad, m, v)
    if k.fault("formula", "decay added to the gradient"):
        g = g + DECAY * weights
    elif not k.fault("formula", "no weight decay"):
        weights = weights * (1 - RATE * DECAY)
    first = first.lerp(g, 1 - BETA1) if k.variant("lerp") else BETA1 * first + (1 - BETA1) * g
    first, second = k.step(first), k.step(BETA2 * second + (1 - BETA2) * g * g)
    step = STEP - k.fault("count", "step counted from zero")
    correction = 1 if k.fault("scale", "second moment not corrected") else 1 - BETA2**step
    denominator = (second / correction).sqrt() + ADAM_EPSILON
    if k.variant("correction outside the root"):
        denominator = second.sqrt() / math.sqrt(correction) + ADAM_EPSILON
    if k.fault("epsilon", "epsilon under the root"):
        denominator = (second / correction + ADAM_EPSILON).sqrt()
    if k.fault("epsilon", "epsilon of 1e-6"):
        denominator = (second / correction).sqrt() + 1e-6
    weights = weights - RATE / (1 - BETA1**step) * k.divide(first, denominator)
    m.copy_(k.store(first))
    if not k.fault("formula", "second moment not written back"):
        v.copy_(k.store(second))
    return p.copy_(k.store(weights))
