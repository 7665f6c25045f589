"""Larger steps that several kernel bodies share. All work along the last axis, in float32."""

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker.mutation import TILE, Choices

# A finite start for a running maximum: a tile that is wholly masked then gives 0, not NaN.
LOWEST = torch.finfo(torch.float32).min


def moments(k: Choices, x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean, and the sum of the squared deviations from it."""
    n = x.shape[-1]
    if k.variant("Welford"):
        return _welford(x)
    mean = k.divide(k.sum(x), n)
    if k.fault("precision", "one-pass variance"):
        return mean, (k.sum(x * x) - n * mean * mean).clamp(min=0)
    if k.fault("precision", "mean kept in 16 bits"):
        mean = k.narrow(mean)
    if n % TILE and k.fault("mask", "padding counted in the variance"):
        x = F.pad(x, (0, -n % TILE))
    return mean, k.sum((x - mean).square())


def _welford(x: Tensor) -> tuple[Tensor, Tensor]:
    count, mean, squares = 0, torch.zeros_like(x[..., :1]), torch.zeros_like(x[..., :1])
    for tile in x.split(TILE, -1):
        size, tile_mean = tile.shape[-1], tile.mean(-1, keepdim=True)
        delta, share = tile_mean - mean, size / (count + size)
        squares = squares + (tile - tile_mean).square().sum(-1, keepdim=True)
        squares = squares + delta * delta * (count * share)
        count, mean = count + size, mean + delta * share
    return mean, squares


def inverse_root(k: Choices, variance: Tensor, epsilon: float) -> Tensor:
    if k.fault("epsilon", "epsilon outside the root"):
        return 1 / (variance.sqrt() + epsilon)
    if k.fault("epsilon", "no epsilon"):
        epsilon = 0
    if k.fault("epsilon", "epsilon ten times too large"):
        epsilon *= 10
    return (variance + epsilon).rsqrt() if k.variant("rsqrt") else 1 / (variance + epsilon).sqrt()


def standardize(k: Choices, x: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """`x` with mean 0 and variance 1, and the factor that scaled it."""
    mean, squares = moments(k, x)
    count = x.shape[-1] - k.fault("count", "variance over n - 1")
    factor = inverse_root(k, squares / count, epsilon)
    return (x - mean) * factor, factor


def inverse_rms(k: Choices, x: Tensor, epsilon: float) -> Tensor:
    n, squares = x.shape[-1], x * x
    if k.fault("range", "squares taken in 16 bits"):
        squares = k.narrow(squares)
    if n % TILE and k.fault("count", "mean over the padded length"):
        n += -n % TILE
    return inverse_root(k, k.divide(k.sum(squares), n), epsilon)


def maximum(k: Choices, x: Tensor) -> Tensor:
    """What is subtracted before an exponential."""
    if k.fault("range", "no maximum"):
        return torch.zeros_like(x[..., :1])
    if x.shape[-1] > TILE and k.fault("range", "maximum of the first tile"):
        x = x[..., :TILE]
    start = 0.0 if k.fault("range", "maximum starts at zero") else LOWEST
    return x.amax(-1, keepdim=True).clamp(min=start)


def softmax_terms(k: Choices, x: Tensor) -> tuple[Tensor, Tensor]:
    """The maximum, and the sum of exp(x - maximum)."""
    n = x.shape[-1]
    if n % TILE and k.fault("mask", "padding loaded as zero"):
        x = F.pad(x, (0, -n % TILE))
    forgets = n > TILE and k.fault("scale", "running sum not rescaled")
    if forgets or (n > TILE and k.variant("online")):
        top, total = torch.full_like(x[..., :1], LOWEST), torch.zeros_like(x[..., :1])
        for tile in x.split(TILE, -1):
            old, top = top, torch.maximum(top, tile.amax(-1, keepdim=True))
            total = total if forgets else total * (old - top).exp()
            total = total + (tile - top).exp().sum(-1, keepdim=True)
        return top, total
    top = maximum(k, x)
    return top, k.sum(k.exp(x - top))


def probabilities(k: Choices, x: Tensor) -> Tensor:
    top, total = softmax_terms(k, x)
    return k.divide(k.exp(x - top), total)


def log_probabilities(k: Choices, x: Tensor) -> Tensor:
    top, total = softmax_terms(k, x)
    if k.fault("range", "logarithm of the softmax"):
        return ((x - top).exp() / total).log()
    return x - top - total.log()


def sigmoid(k: Choices, x: Tensor) -> Tensor:
    if k.variant("library sigmoid"):
        return x.sigmoid()
    if k.fault("range", "sigmoid as exp(x) / (1 + exp(x))"):
        return x.exp() / (1 + x.exp())
    return 1 / (1 + k.exp(-x))


def attend(k: Choices, query: Tensor, key: Tensor, value: Tensor, visible: Tensor) -> Tensor:
    scale = query.shape[-1] ** -0.5
    if k.fault("scale", "scores not scaled"):
        scale = 1
    if k.variant("scale folded into the query"):
        query, scale = query * scale, 1
    scores = k.dot(query, key.transpose(-1, -2)) * scale
    if k.fault("mask", "mask adds -1e4"):
        scores = scores - 1e4 * ~visible
    else:
        scores = scores.masked_fill(~visible, -torch.inf)
    forgets = k.fault("scale", "accumulator not rescaled")
    if forgets or k.variant("online"):
        return _attend_by_tiles(k, scores, value, rescales=not forgets)
    weights = k.exp(scores - maximum(k, scores))
    total = weights.sum(-1, keepdim=True)
    if k.fault("epsilon", "epsilon in the denominator"):
        total = total + 1e-3
    if k.is_16_bit and k.variant("probabilities rounded"):
        return k.narrow(weights / total) @ value
    return k.divide(k.dot(weights, value), total)


def _attend_by_tiles(k: Choices, scores: Tensor, value: Tensor, rescales: bool) -> Tensor:
    top = torch.full_like(scores[..., :1], LOWEST)
    total = out = torch.zeros_like(top)
    for tile, values in zip(scores.split(TILE, -1), value.split(TILE, -2), strict=True):
        old, top = top, torch.maximum(top, tile.amax(-1, keepdim=True))
        weights, shrink = (tile - top).exp(), (old - top).exp()
        total = total * shrink + weights.sum(-1, keepdim=True)
        out = (out * shrink if rescales else out) + weights.to(k.dtype).float() @ values
    return out / total
