"""Operations along each row."""

import itertools

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker import blocks
from benchmarks.checker.mutation import TILE, Choices, load
from benchmarks.checker.operation import operation, positions

EPSILON = 1e-6
LEAST_NORM = 1e-8


def rms_norm_reference(x: Tensor, weight: Tensor) -> Tensor:
    h = x.float()
    h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + EPSILON)
    return weight * h.to(x.dtype)


@operation(rms_norm_reference, lambda d: (d.randn(36, 1100), d.randn(1100)))
def rms_norm(k: Choices, x: Tensor, weight: Tensor) -> Tensor:
    x, weight = load(x, weight)
    measured = x - x.mean(-1, keepdim=True) if k.fault("formula", "variance for mean square") else x
    factor = blocks.inverse_rms(k, measured, EPSILON)
    if k.fault("index", "weight indexed within its block"):
        weight = weight[positions(len(weight), x) % 1024]
    if k.variant("weight first"):
        return k.store(x * weight * factor)
    return k.store(k.step(x * factor) * weight)


@operation(lambda x: F.log_softmax(x, -1), lambda d: (d.randn(50, 750),))
def log_softmax(k: Choices, x: Tensor) -> Tensor:
    x = x.float()
    if k.fault("epsilon", "1e-10 added under the logarithm"):
        return k.store((x.softmax(-1) + 1e-10).log())
    if k.fault("precision", "logsumexp kept in 16 bits"):
        return k.store(x - k.narrow(x.logsumexp(-1, keepdim=True)))
    return k.store(blocks.log_probabilities(k, x))


@operation(
    lambda a, b: F.cosine_similarity(a, b, dim=-1, eps=LEAST_NORM),
    lambda d: (d.randn(150, 200), d.randn(150, 200)),
)
def cosine_similarity(k: Choices, a: Tensor, b: Tensor) -> Tensor:
    a, b = load(a, b)
    narrows = k.fault("range", "squares taken in 16 bits")
    first, second = (k.sum(k.narrow(x * x) if narrows else x * x).sqrt() for x in (a, b))
    if k.fault("index", "first norm used twice"):
        second = first
    if k.fault("epsilon", "1e-6 added to the product of the norms"):
        return k.store((k.sum(a * b) / (first * second + 1e-6))[:, 0])
    if not k.fault("epsilon", "no epsilon"):
        first, second = first.clamp(min=LEAST_NORM), second.clamp(min=LEAST_NORM)
    if k.variant("normalised first"):
        return k.store(k.sum((a / first) * (b / second))[:, 0])
    return k.store(k.divide(k.sum(a * b), first * second)[:, 0])


@operation(
    lambda a, b: (a[:, None] - b).pow(2).sum(-1).sqrt(),
    lambda d: (d.randn(40, 72), d.randn(70, 72)),
)
def pairwise_distance(k: Choices, a: Tensor, b: Tensor) -> Tensor:
    a, b = load(a, b)
    if k.fault("precision", "square multiplied out"):
        squares = (a * a).sum(-1, keepdim=True) + (b * b).sum(-1) - 2 * a @ b.T
        return k.store(squares.clamp(min=0).sqrt())
    squares = k.sum(k.step(a[:, None] - b).square())[..., 0]
    if k.fault("epsilon", "1e-6 added under the root"):
        squares = squares + 1e-6
    return k.store(squares if k.fault("formula", "root not taken") else squares.sqrt())


def _scan(x: Tensor) -> Tensor:
    for distance in (2**i for i in range((x.shape[-1] - 1).bit_length())):
        x = x + F.pad(x[..., :-distance], (distance, 0))
    return x


@operation(lambda x: x.cumsum(-1), lambda d: (d.randn(32, 900),))
def cumsum(k: Choices, x: Tensor) -> Tensor:
    x = x.float()
    if k.variant("one parallel scan"):
        return k.store(_scan(x))
    if k.variant("sequential"):
        return k.store(torch.stack(list(itertools.accumulate(x.unbind(-1))), -1))
    carry, parts = torch.zeros_like(x[:, :1]), []
    for tile in x.split(256 if k.variant("larger tiles") else TILE, -1):
        local = _scan(tile)
        parts.append(carry + (local - tile if k.fault("index", "exclusive scan") else local))
        total = local[:, -2:-1] if k.fault("edge", "carry lacks an element") else local[:, -1:]
        carry = total if k.fault("formula", "carry holds only its own tile") else carry + total
        if k.fault("precision", "carry kept in 16 bits"):
            carry = k.narrow(carry)
        if k.fault("edge", "carry lost between tiles"):
            carry = torch.zeros_like(carry)
    return k.store(torch.cat(parts, -1))


def scatter_add_reference(out: Tensor, index: Tensor, source: Tensor) -> Tensor:
    return out.index_add(0, index, source)


@operation(
    scatter_add_reference, lambda d: (d.randn(100, 80), d.randint(0, 100, 500), d.randn(500, 80))
)
def scatter_add(k: Choices, out: Tensor, index: Tensor, source: Tensor) -> Tensor:
    out, source = load(out, source)
    if k.fault("formula", "destination not read"):
        out = torch.zeros_like(out)
    # A product with this matrix adds in a fixed order, as atomics do not.
    goes_to = positions(len(out), out)[:, None] == index
    if k.fault("formula", "stores race, and one wins"):
        goes_to = goes_to & (goes_to.cumsum(1) == 1)
    if k.fault("formula", "neighbours with one index race"):
        goes_to = goes_to & F.pad(index.diff() != 0, (1, 0), value=True)
    if k.fault("edge", "last source row dropped"):
        goes_to = F.pad(goes_to[:, :-1], (0, 1))
    if k.fault("mask", "index 0 taken for padding"):
        goes_to = goes_to & (index > 0)
    return k.store(out + k.step(k.dot(goes_to.float(), source)))
