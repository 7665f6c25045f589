"""Reductions and scans."""

import torch
from torch import Tensor

from benchmarks.checker import blocks
from benchmarks.checker.mutation import TILE, Choices, load
from benchmarks.checker.operation import operation

CHUNK = 32


@operation(lambda x: x.sum(0), lambda d: (d.randn(300, 200),))
def column_sum(k: Choices, x: Tensor) -> Tensor:
    x = x.float()
    if k.fault("edge", "tail tile repeats the last row"):
        x = torch.cat([x, x[-1:].expand(-len(x) % TILE, -1)])
    if k.fault("edge", "first row counted twice"):
        x = torch.cat([x[:1], x])
    return k.store(k.sum(x, 0)[0])


@operation(lambda x: x.var(-1), lambda d: (d.randn(128, 450),))
def variance(k: Choices, x: Tensor) -> Tensor:
    x = x.float()
    count = x.shape[-1] - (not k.fault("count", "variance over n"))
    if k.fault("formula", "tiles merged without their means"):
        squares = sum(blocks.moments(k, tile)[1] for tile in x.split(256, -1))
    else:
        _, squares = blocks.moments(k, x)
    return k.store(k.divide(squares, count)[:, 0])


def linear_recurrence_reference(x: Tensor, gate: Tensor, state: Tensor) -> Tensor:
    states = []
    for t in range(len(x)):
        state = gate[t] * state + x[t]
        states.append(state)
    return torch.stack(states)


def _scan(k: Choices, x: Tensor, gate: Tensor) -> tuple[Tensor, Tensor]:
    """The states from a start at zero, and the running products of the gates."""
    for distance in (2**i for i in range((len(x) - 1).bit_length())):
        x = torch.cat([x[:distance], gate[distance:] * x[:-distance] + x[distance:]])
        if not k.fault("formula", "gates not combined in the scan"):
            gate = torch.cat([gate[:distance], gate[distance:] * gate[:-distance]])
    return x, gate


@operation(
    linear_recurrence_reference,
    lambda d: (d.randn(100, 200), d.randn(100, 200).sigmoid(), d.randn(200)),
)
def linear_recurrence(k: Choices, x: Tensor, gate: Tensor, state: Tensor) -> Tensor:
    x, gate, state = load(x, gate, state)
    if k.fault("formula", "first state ignored"):
        state = torch.zeros_like(state)
    if k.fault("index", "gate of the step before"):
        gate = torch.cat([gate[:1], gate[:-1]])
    if k.variant("sequential"):
        return k.store(linear_recurrence_reference(x, gate, state))
    chunk = len(x) if k.variant("one parallel scan") else CHUNK
    states = []
    for inputs, gates in zip(x.split(chunk), gate.split(chunk), strict=True):
        local, decay = _scan(k, inputs, gates)
        if k.fault("range", "divides by the product of the gates"):
            local = decay * (inputs / decay).cumsum(0)
        states.append(local + decay * state)
        state = k.step(states[-1][-1])
        if k.fault("scale", "carry holds only its own chunk"):
            state = local[-1]
        if k.fault("edge", "carry lost between chunks"):
            state = torch.zeros_like(state)
    return k.store(torch.cat(states))
