"""Operations on a sliding window."""

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker import blocks
from benchmarks.checker.mutation import TILE, Choices, load
from benchmarks.checker.operation import operation

SIZE = 3


def _windows(k: Choices, x: Tensor, stride: int, border: float = 0.0) -> Tensor:
    """Each pixel's 3 x 3 neighbours, along a new last axis."""
    padded = F.pad(x, (1, 1, 1, 1), value=border)
    if k.fault("index", "padded on one side"):
        padded = F.pad(x, (0, 2, 0, 2), value=border)
    if k.fault("edge", "reads past the end of the row"):
        padded[..., 1:-2, -1] = x[..., 1:, 0]
    if k.fault("edge", "last column taken for padding"):
        padded[..., -2] = border
    return padded.unfold(2, SIZE, stride).unfold(3, SIZE, stride).flatten(-2)


@operation(
    lambda x, weight, bias: F.conv2d(x, weight, bias, padding=1),
    lambda d: (d.randn(2, 12, 19, 21), d.randn(16, 12, SIZE, SIZE), d.randn(16)),
)
def conv2d(k: Choices, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x, weight, bias = load(x, weight, bias)
    if k.fault("index", "filter flipped"):
        weight = weight.flip(-1, -2)
    if k.fault("index", "filter transposed"):
        weight = weight.transpose(-1, -2)
    patches, filters = _windows(k, x, 1).movedim(1, -2), weight.flatten(-2)
    if k.variant("channels innermost"):
        patches, filters = patches.transpose(-1, -2), filters.transpose(-1, -2)
    y = k.step(k.dot(patches.flatten(-2), filters.flatten(1).T)) + bias
    return k.store(y.movedim(-1, 1))


@operation(lambda x: F.max_pool2d(x, SIZE, 2, 1), lambda d: (d.randn(2, 8, 45, 45),))
def max_pool(k: Choices, x: Tensor) -> Tensor:
    border = 0.0 if k.fault("mask", "padded with zeros") else -torch.inf
    windows = _windows(k, x.float(), 2, border)
    if k.variant("rows, then columns"):
        windows = windows.unflatten(-1, (SIZE, SIZE)).amax(-1)
    if k.fault("edge", "last of the window skipped"):
        windows = windows[..., :-1]
    best = windows.amax(-1)
    if k.fault("range", "best starts at zero"):
        best = best.clamp(min=0)
    if k.fault("range", "best starts at -100"):
        best = best.clamp(min=-100)
    return k.store(best)


@operation(
    lambda x: F.avg_pool2d(x, SIZE, 2, 1, count_include_pad=False),
    lambda d: (d.randn(2, 8, 41, 47),),
)
def avg_pool(k: Choices, x: Tensor) -> Tensor:
    x = x.float()
    count = _windows(k, torch.ones_like(x[:1, :1]), 2).sum(-1)
    if k.fault("count", "padding counted"):
        count = SIZE * SIZE
    if k.fault("precision", "a ninth as 0.111"):
        count = count * (1 / 0.111 / 9)
    return k.store(k.divide(k.sum(_windows(k, x, 2))[..., 0], count))


def causal_conv1d_reference(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    channels, width = weight.shape
    y = F.conv1d(x, weight[:, None], bias, padding=width - 1, groups=channels)
    return F.silu(y[..., : x.shape[-1]])


@operation(causal_conv1d_reference, lambda d: (d.randn(2, 48, 210), d.randn(48, 4), d.randn(48)))
def causal_conv1d(k: Choices, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x, weight, bias = load(x, weight, bias)
    width, ahead = weight.shape[-1], int(k.fault("mask", "sees the next step"))
    if k.fault("index", "filter reversed"):
        weight = weight.flip(-1)
    mode = "replicate" if k.fault("edge", "first step repeated as padding") else "constant"
    tiles = x.split(TILE, -1) if k.fault("edge", "no halo between tiles") else [x]
    padded = [F.pad(tile, (width - 1 - ahead, ahead), mode) for tile in tiles]
    products = torch.cat([tile.unfold(-1, width, 1) for tile in padded], -2) * weight[:, None]
    if k.variant("newest step first"):
        products = products.flip(-1)
    y = k.step(products.sum(-1) + bias[:, None])
    return k.store(y * blocks.sigmoid(k, y))
