"""Quantisers. Where a value lies midway, either neighbour is right."""

import torch
from torch import Tensor

from benchmarks.checker.inputs import Tensors
from benchmarks.checker.mutation import TILE, Choices, load
from benchmarks.checker.operation import operation, positions

LEAST_PEAK = 1e-8
GROUP = 128
LEVELS = 15


def _round(k: Choices, x: Tensor) -> Tensor:
    if k.fault("truncation", "truncates"):
        return x.trunc()
    if k.fault("truncation", "adds a half and truncates"):
        return (x + 0.5).trunc()
    if k.fault("precision", "quotient kept in 16 bits"):
        x = k.narrow(x)
    return x.round()


def _int8_scale(x: Tensor) -> Tensor:
    return x.abs().amax(-1, keepdim=True).clamp(min=LEAST_PEAK) / 127


def quantize_int8_reference(x: Tensor) -> Tensors:
    scale = _int8_scale(x.float())
    return (x.float() / scale).round().to(torch.int8), scale


def _int8_distance(x: Tensor, q: Tensor, scale: Tensor) -> Tensors:
    return (q - x / _int8_scale(x)).abs(), scale


@operation(quantize_int8_reference, lambda d: (d.randn(50, 900),), invariant=_int8_distance)
def quantize_int8(k: Choices, x: Tensor) -> Tensors:
    x = x.float()
    sizes = x if k.fault("formula", "maximum without the absolute value") else x.abs()
    if k.fault("edge", "maximum drops the tail tile"):
        sizes = sizes[:, : x.shape[-1] // TILE * TILE]
    if k.fault("edge", "maximum drops the last element"):
        sizes = sizes[:, :-1]
    least = 1e-3 if k.fault("epsilon", "least peak of 1e-3") else LEAST_PEAK
    peak = sizes.amax(-1, keepdim=True).clamp(min=least)
    if k.fault("index", "one scale for all rows"):
        peak = peak.max().expand_as(peak)
    scale = peak / (128 if k.fault("scale", "128 for 127") else 127)
    quotient = x * (127 / peak) if k.variant("127 over the peak") else k.divide(x, scale)
    return _round(k, quotient).clamp(-128, 127).to(torch.int8), scale


def dequantize_int4_reference(packed: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    q = torch.stack([packed & 15, packed >> 4], -1).view(*scales.shape, GROUP).to(scales.dtype)
    return ((q - zeros[..., None]) * scales[..., None]).flatten(1)


@operation(
    dequantize_int4_reference,
    lambda d: (d.randint(0, 256, 64, 256).byte(), d.rand(64, 4), d.randint(0, 16, 64, 4)),
)
def dequantize_int4(k: Choices, packed: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    low, high = packed & 15, packed >> 4
    if k.fault("formula", "signed shift"):
        high = packed.view(torch.int8) >> 4
    if k.fault("index", "nibbles swapped"):
        low, high = high, low
    q = torch.stack(load(low, high), -1).flatten(1)
    column = positions(q.shape[-1], q) + k.fault("index", "group boundary one early")
    group = (column // GROUP).clamp(max=scales.shape[-1] - 1)
    scale, zero = scales.float()[:, group], zeros.float()[:, group]
    if k.fault("formula", "zero point one too high"):
        zero = zero + 1
    if k.fault("range", "subtracts without a sign"):
        return k.store((q - zero) % 256 * scale)
    if k.fault("precision", "offset multiplied out in 16 bits"):
        return k.store(q * scale - k.narrow(zero * scale))
    return k.store(q * scale - zero * scale if k.variant("multiplied out") else (q - zero) * scale)


def fake_quantize_reference(x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    return ((torch.round(x / scale) + zero).clamp(0, LEVELS) - zero) * scale


def _fake_distance(x: Tensor, scale: Tensor, zero: Tensor, y: Tensor) -> Tensors:
    # The half keeps the size of this from zero where x lies on the grid.
    return ((y - x).abs() / scale + 0.5,)


@operation(
    fake_quantize_reference,
    lambda d: (d.randn(48, 600), d.unit(48, 1) * 0.5 + 0.1, d.randint(6, 10, 48, 1)),
    invariant=_fake_distance,
)
def fake_quantize(k: Choices, x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    x, scale, zero = load(x, scale, zero)
    if k.fault("index", "zero point of the first channel"):
        zero = zero[:1]
    steps = _round(k, k.step(k.divide(x, scale)))
    top = LEVELS + k.fault("edge", "one level too many")
    if k.fault("range", "no lower clamp"):
        return k.store(torch.minimum(steps, top - zero) * scale)
    if k.variant("bounds shifted by the zero point"):
        return k.store(steps.clamp(-zero, top - zero) * scale)
    return k.store(((steps + zero).clamp(0, top) - zero) * scale)
