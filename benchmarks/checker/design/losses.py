"""Losses, each reduced to one number."""

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker import blocks
from benchmarks.checker.mutation import Choices, load
from benchmarks.checker.operation import operation

TEMPERATURE = 2.0
DELTA = 0.5


def kl_divergence_reference(student: Tensor, teacher: Tensor) -> Tensor:
    log_q, p = F.log_softmax(student / TEMPERATURE, -1), F.softmax(teacher / TEMPERATURE, -1)
    return F.kl_div(log_q, p, reduction="batchmean") * TEMPERATURE**2


@operation(kl_divergence_reference, lambda d: (d.randn(32, 500), d.randn(32, 500)))
def kl_divergence(k: Choices, student: Tensor, teacher: Tensor) -> Tensor:
    log_q, log_p = (blocks.log_probabilities(k, x / TEMPERATURE) for x in load(student, teacher))
    if k.fault("index", "student and teacher swapped"):
        log_q, log_p = log_p, log_q
    p = log_p.exp()
    if k.fault("epsilon", "1e-8 added under the logarithms"):
        log_q, log_p = (log_q.exp() + 1e-8).log(), (p + 1e-8).log()
    count = p.numel() if k.fault("count", "mean over all elements") else len(p)
    factor = TEMPERATURE if k.fault("scale", "temperature not squared") else TEMPERATURE**2
    return k.store(k.sum(p * (log_p - log_q)).sum() * (factor / count))


@operation(
    lambda x, target: F.huber_loss(x, target, delta=DELTA),
    lambda d: (d.randn(90, 250), d.randn(90, 250)),
)
def huber_loss(k: Choices, x: Tensor, target: Tensor) -> Tensor:
    difference = k.step(x.float() - target.float())
    size = difference.abs()
    tested = difference if k.fault("formula", "threshold without the absolute value") else size
    threshold = 1.0 if k.fault("formula", "threshold left at 1") else DELTA
    losses = torch.where(tested < threshold, 0.5 * size * size, DELTA * (size - 0.5 * DELTA))
    if k.variant("branch-free"):
        inner = size.clamp(max=DELTA)
        losses = inner * (size - 0.5 * inner)
    if k.fault("scale", "smooth L1"):
        losses = losses / DELTA
    count = losses.numel() - k.fault("count", "mean over n - 1")
    return k.store(k.divide(k.sum(k.sum(losses), 0), count)[0, 0])
