"""Steps of training."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker import blocks
from benchmarks.checker.inputs import Tensors
from benchmarks.checker.mutation import TILE, Choices, load
from benchmarks.checker.operation import operation

IGNORED = 0
MAX_NORM = 1.0
RATE, MOMENTUM, DECAY = 0.1, 0.9, 1e-4


@operation(
    lambda logits, target: F.cross_entropy(logits, target, ignore_index=IGNORED),
    lambda d: (d.randn(160, 210), d.randint(0, 210, 160)),
)
def cross_entropy(k: Choices, logits: Tensor, target: Tensor) -> Tensor:
    log_p, counts = blocks.log_probabilities(k, logits.float()), target != IGNORED
    if k.fault("index", "target of the next row"):
        target = target.roll(-1)
    losses = -k.step(log_p.gather(-1, target[:, None])[:, 0])
    if k.fault("epsilon", "probability clamped at 1e-7"):
        losses = losses.clamp(max=-math.log(1e-7))
    if not k.fault("mask", "ignored rows added"):
        losses = losses * counts
    count = len(target) if k.fault("count", "ignored rows counted") else counts.sum()
    return k.store(k.divide(k.sum(losses)[0], count))


@operation(
    lambda x, target: F.binary_cross_entropy_with_logits(x, target),
    lambda d: (d.randn(80, 270), (d.unit(80, 270) < 0.5).to(d.dtype)),
)
def binary_cross_entropy(k: Choices, x: Tensor, target: Tensor) -> Tensor:
    x, target = load(x, target)
    if k.fault("formula", "labels inverted"):
        target = 1 - target
    losses = x.clamp(min=0) - x * target + k.exp(-x.abs()).log1p()
    if k.variant("two softplus terms"):
        losses = target * F.softplus(-x) + (1 - target) * F.softplus(x)
    if k.fault("range", "exponential of the raw logit"):
        losses = x.exp().log1p() - x * target
    if k.fault("epsilon", "sigmoid clamped before the logarithm"):
        p = x.sigmoid().clamp(1e-7, 1 - 1e-7)
        losses = -target * p.log() - (1 - target) * (1 - p).log()
    rows, n = losses.shape
    if k.fault("count", "mean over the padded length"):
        n += -n % TILE
    return k.store(k.divide(k.sum(k.sum(k.step(losses)), 0), rows * n)[0, 0])


def global_norm_clip_reference(first: Tensor, second: Tensor) -> Tensors:
    norm = torch.stack([first.norm(), second.norm()]).norm()
    factor = (MAX_NORM / (norm + 1e-6)).clamp(max=1)
    return first * factor, second * factor


@operation(global_norm_clip_reference, lambda d: (d.randn(100, 200), d.randn(330)))
def global_norm_clip(k: Choices, first: Tensor, second: Tensor) -> Tensors:
    gradients = load(first, second)
    narrows = k.fault("range", "squares taken in 16 bits")
    squares = [k.sum(k.narrow(g * g) if narrows else g * g).sum() for g in gradients]
    norm = (squares[0] + squares[1]).sqrt()
    if k.fault("formula", "norms added"):
        norm = squares[0].sqrt() + squares[1].sqrt()
    if k.fault("edge", "last tensor left out of the norm"):
        norm = squares[0].sqrt()
    factor = MAX_NORM / (norm + (1e-3 if k.fault("epsilon", "epsilon of 1e-3") else 1e-6))
    if not k.fault("scale", "small gradients scaled up"):
        factor = factor.clamp(max=1)
    return tuple(k.store(g * k.step(factor)) for g in gradients)


def sgd_momentum_reference(p: Tensor, grad: Tensor, velocity: Tensor) -> Tensor:
    grad = grad.add(p, alpha=DECAY)
    velocity.mul_(MOMENTUM).add_(grad)
    return p.add_(grad.add(velocity, alpha=MOMENTUM), alpha=-RATE)


@operation(
    sgd_momentum_reference, lambda d: tuple(d.randn(25000) for _ in range(3)), mutates=(0, 2)
)
def sgd_momentum(k: Choices, p: Tensor, grad: Tensor, velocity: Tensor) -> Tensor:
    weights, g, old = load(p, grad, velocity)
    if k.fault("formula", "decay kept out of the momentum"):
        weights = weights * (1 - RATE * DECAY)
    elif not k.fault("formula", "no weight decay"):
        g = k.step(g + DECAY * weights)
    share = 1 - MOMENTUM if k.fault("scale", "gradient dampened") else 1
    new = k.step(MOMENTUM * old + share * g)
    ahead = old if k.fault("index", "looks ahead with the old velocity") else new
    update = new if k.fault("formula", "not Nesterov's") else g + MOMENTUM * ahead
    if k.variant("update multiplied out"):
        update = (1 + MOMENTUM) * g + MOMENTUM**2 * old
    if not k.fault("formula", "velocity not written back"):
        velocity.copy_(k.store(new))
    return p.copy_(k.store(weights - RATE * update))
