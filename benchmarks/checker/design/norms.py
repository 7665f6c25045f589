"""Normalisations and their backward passes."""

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker import blocks
from benchmarks.checker.inputs import Tensors
from benchmarks.checker.mutation import Choices, load
from benchmarks.checker.operation import operation, positions

EPSILON = 1e-5
RMS_EPSILON = 1e-6
GROUPS = 8


@operation(
    lambda x, weight, bias: F.layer_norm(x, x.shape[-1:], weight, bias, EPSILON),
    lambda d: (d.randn(48, 777), d.randn(777), d.randn(777)),
)
def layer_norm(k: Choices, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x, weight, bias = load(x, weight, bias)
    normal, _ = blocks.standardize(k, x, EPSILON)
    if k.fault("formula", "bias added before the weight"):
        return k.store((normal + bias) * weight)
    return k.store(k.step(k.step(normal) * weight) + bias)


@operation(
    lambda x, weight, bias: F.group_norm(x, GROUPS, weight, bias, EPSILON),
    lambda d: (d.randn(4, 32, 14, 14), d.randn(32), d.randn(32)),
)
def group_norm(k: Choices, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x, weight, bias = load(x, weight, bias)
    batch, channels = x.shape[:2]
    groups = channels if k.fault("index", "statistics of each channel") else GROUPS
    normal, _ = blocks.standardize(k, x.reshape(batch, groups, -1), EPSILON)
    channel = positions(channels, x)
    if k.fault("index", "weight indexed within the group"):
        channel = channel % (channels // GROUPS)
    return k.store(k.step(normal.view_as(x)) * weight[channel, None, None] + bias[:, None, None])


@operation(
    lambda x, weight, bias: F.batch_norm(x, None, None, weight, bias, training=True, eps=EPSILON),
    lambda d: (d.randn(8, 24, 13, 13), d.rand(24), d.randn(24)),
)
def batch_norm(k: Choices, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x, weight, bias = load(x, weight, bias)
    by_channel = x.transpose(0, 1)
    first_reduced = 2 if k.fault("index", "statistics of each image") else 1
    normal, _ = blocks.standardize(k, by_channel.flatten(first_reduced), EPSILON)
    normal = normal.reshape(by_channel.shape).transpose(0, 1)
    return k.store(k.step(normal) * weight[:, None, None] + bias[:, None, None])


def add_rms_norm_reference(x: Tensor, residual: Tensor, weight: Tensor) -> Tensor:
    residual += x
    h = residual.float()
    h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + RMS_EPSILON)
    return weight * h.to(x.dtype)


@operation(
    add_rms_norm_reference,
    lambda d: (d.randn(32, 1024), d.randn(32, 1024), d.randn(1024)),
    mutates=(1,),
)
def add_rms_norm(k: Choices, x: Tensor, residual: Tensor, weight: Tensor) -> Tensor:
    h = k.step(x.float() + residual.float())
    measured = x.float() if k.fault("formula", "RMS taken before the addition") else h
    normal = h * blocks.inverse_rms(k, measured, RMS_EPSILON)
    if not k.fault("formula", "residual not written back"):
        residual.copy_(k.store(h))
    return k.store(k.step(normal) * weight.float())


@operation(lambda x: F.normalize(x, dim=-1), lambda d: (d.randn(100, 300),))
def l2_normalize(k: Choices, x: Tensor) -> Tensor:
    x = x.float()
    squares = k.sum(k.narrow(x * x) if k.fault("range", "squares taken in 16 bits") else x * x)
    if k.fault("epsilon", "epsilon under the root"):
        squares = squares + 1e-12
    least = 0 if k.fault("epsilon", "no epsilon") else 1e-12
    if k.fault("epsilon", "1e-6 added to the norm"):
        return k.store(x / (squares.sqrt() + 1e-6))
    if k.variant("rsqrt"):
        return k.store(x * squares.clamp(min=least**2).rsqrt())
    return k.store(k.divide(x, k.step(squares.sqrt()).clamp(min=least)))


def layer_norm_backward_reference(dy: Tensor, x: Tensor, weight: Tensor) -> Tensors:
    factor = torch.rsqrt(x.var(-1, unbiased=False, keepdim=True) + EPSILON)
    normal, g = (x - x.mean(-1, keepdim=True)) * factor, dy * weight
    dx = (g - g.mean(-1, keepdim=True) - normal * (g * normal).mean(-1, keepdim=True)) * factor
    return dx, (dy * normal).sum(0), dy.sum(0)


@operation(
    layer_norm_backward_reference, lambda d: (d.randn(70, 384), d.randn(70, 384), d.randn(384))
)
def layer_norm_backward(k: Choices, dy: Tensor, x: Tensor, weight: Tensor) -> Tensors:
    dy, x, weight = load(dy, x, weight)
    normal, factor = blocks.standardize(k, x, EPSILON)
    n, g = x.shape[-1], k.step(dy * weight)
    mean = k.sum(dy if k.fault("formula", "mean of the gradient without the weight") else g) / n
    if k.fault("formula", "mean of the gradient not subtracted"):
        mean = 0
    dx = (g - mean - normal * (k.sum(g * normal) / n)) * factor
    return k.store(dx), k.store(k.sum(dy * normal, 0)[0]), k.store(k.sum(dy, 0)[0])


def rms_norm_backward_reference(dy: Tensor, x: Tensor, weight: Tensor) -> Tensors:
    h, g = x.float(), dy.float() * weight.float()
    factor = torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + RMS_EPSILON)
    normal = h * factor
    dx = (g - normal * (g * normal).mean(-1, keepdim=True)) * factor
    return dx.to(x.dtype), (dy.float() * normal).sum(0).to(weight.dtype)


@operation(
    rms_norm_backward_reference, lambda d: (d.randn(64, 500), d.randn(64, 500), d.randn(500))
)
def rms_norm_backward(k: Choices, dy: Tensor, x: Tensor, weight: Tensor) -> Tensors:
    dy, x, weight = load(dy, x, weight)
    factor = blocks.inverse_rms(k, x, RMS_EPSILON)
    normal, g = x * factor, dy * weight
    along = x if k.fault("scale", "projection lacks a factor of 1 / RMS") else normal
    projection = normal * (k.sum(g * along) / x.shape[-1])
    if k.fault("formula", "no projection"):
        projection = 0
    dweight = k.sum(dy * (x if k.fault("scale", "weight gradient from raw x") else normal), 0)
    return k.store((g - projection) * factor), k.store(dweight[0])
