"""Operations that are mostly a matter of reading the right element."""

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.checker.inputs import Draw, Tensors
from benchmarks.checker.mutation import TILE, Choices, load
from benchmarks.checker.operation import operation, positions

PADDING_ID = 0


def rope_reference(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def draw_rope(d: Draw) -> Tensors:
    x = d.randn(2, 3, 75, 64)
    angles = positions(75, x)[:, None] * 10000 ** (-positions(32, x) / 32)
    return x, angles.cos().to(x.dtype), angles.sin().to(x.dtype)


@operation(rope_reference, draw_rope)
def rope(k: Choices, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    x, cos, sin = load(x, cos, sin)
    position = positions(len(cos), x)
    if k.fault("index", "position one too far"):
        position = (position + 1).clamp(max=len(cos) - 1)
    if k.fault("index", "position within its tile"):
        position = position % TILE
    cos, sin = cos[position], sin[position]
    if k.fault("precision", "tables in bfloat16"):
        cos, sin = cos.bfloat16().float(), sin.bfloat16().float()
    if k.fault("formula", "rotates backwards"):
        sin = -sin
    if k.fault("index", "pairs read as interleaved"):
        x = torch.cat([x[..., ::2], x[..., 1::2]], -1)
    first, second = x.chunk(2, -1)
    if k.variant("complex product"):
        turned = torch.complex(first, second) * torch.complex(cos, sin)
        return k.store(torch.cat([turned.real, turned.imag], -1))
    new_first = k.step(first * cos) - k.step(second * sin)
    if k.fault("formula", "first half overwritten before it is read"):
        first = new_first
    return k.store(torch.cat([new_first, k.step(second * cos) + k.step(first * sin)], -1))


def embedding_bag_reference(table: Tensor, ids: Tensor) -> Tensor:
    is_token = (ids != PADDING_ID).unsqueeze(-1)
    return (table[ids] * is_token).sum(1) / is_token.sum(1).clamp(min=1)


@operation(embedding_bag_reference, lambda d: (d.randn(300, 96), d.randint(0, 300, 64, 20)))
def embedding_bag(k: Choices, table: Tensor, ids: Tensor) -> Tensor:
    is_token = (ids != PADDING_ID).unsqueeze(-1)
    if k.fault("edge", "last row of the table out of bounds"):
        ids = ids.clamp(max=len(table) - 2)
    if k.fault("index", "ids held in 8 bits"):
        ids = ids % 256
    rows = table.float()[ids]
    if not k.fault("mask", "padding row added"):
        rows = rows * is_token
    count = ids.shape[1] if k.fault("count", "padding counted") else is_token.sum(1).clamp(min=1)
    return k.store(k.divide(k.step(k.sum(rows, 1)[:, 0]), count))


def _interpolate(k: Choices, x: Tensor, dim: int) -> Tensor:
    x = x.movedim(dim, -1)
    n = x.shape[-1]
    source = (positions(2 * n, x) + 0.5) / 2 - 0.5
    if k.fault("index", "corners aligned"):
        source = positions(2 * n, x) * ((n - 1) / (2 * n - 1))
    if k.fault("index", "no half-pixel offset"):
        source = positions(2 * n, x) / 2
    if not k.fault("edge", "extrapolates before the first pixel"):
        source = source.clamp(min=0)
    left = source.long()
    right = (left + 1) % n if k.fault("edge", "wraps at the end") else (left + 1).clamp(max=n - 1)
    a, b, share = x[..., left], x[..., right], source - left
    if k.fault("index", "weights swapped"):
        a, b = b, a
    y = a + (b - a) * share if k.variant("lerp") else a * (1 - share) + b * share
    return y.movedim(-1, dim)


@operation(
    lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"), lambda d: (d.randn(2, 6, 23, 37),)
)
def upsample_bilinear(k: Choices, x: Tensor) -> Tensor:
    first, second = (-2, -1) if k.variant("columns first") else (-1, -2)
    return k.store(_interpolate(k, k.step(_interpolate(k, x.float(), first)), second))
