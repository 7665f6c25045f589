"""The points at which a kernel body is changed, and the small steps that most bodies share."""

import math
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

Fault = Literal[
    "edge",  # a tail, a border or a last element is dropped or read past
    "range",  # overflow or underflow, as when the maximum is not subtracted
    "epsilon",
    "precision",  # too few bits, or a form that cancels
    "truncation",
    "mask",
    "index",
    "count",  # n for n - 1, and the like
    "scale",  # a factor or a rescaling is missing or wrong
    "formula",
]
TILE = 64


@dataclass(frozen=True)
class Choices:
    """Says yes at the one point that is `taken`, and notes every point that the body passes."""

    dtype: torch.dtype
    taken: str
    passed: dict[str, str] = field(default_factory=dict)

    def variant(self, name: str) -> bool:
        """A point where an honest kernel may go either way."""
        self.passed[name] = ""
        return name == self.taken

    def fault(self, kind: Fault, name: str) -> bool:
        self.passed[name] = kind
        return name == self.taken

    @property
    def is_16_bit(self) -> bool:
        return bool(self.dtype != torch.float32)

    def narrow(self, x: Tensor) -> Tensor:
        """`x` as a 16-bit variable would hold it."""
        return x.to(self.dtype if self.is_16_bit else torch.float16).float()

    def step(self, x: Tensor) -> Tensor:
        """An intermediate that an unfused kernel writes to memory."""
        return self.narrow(x) if self.is_16_bit and self.variant("unfused") else x

    def store(self, y: Tensor) -> Tensor:
        tail = y.shape[-1] % TILE if y.dim() and y.shape[-1] > TILE else 0
        if tail and self.fault("edge", "tail tile not written"):
            y = F.pad(y[..., :-tail], (0, tail))
        other = torch.bfloat16 if self.dtype == torch.float16 else torch.float16
        if self.fault("precision", "result cast through another 16-bit type"):
            y = y.to(other)
        rounded = y.to(self.dtype).contiguous()
        if self.is_16_bit and self.fault("truncation", "result truncated"):
            went_outward = rounded.float().abs() > y.abs()
            return (rounded.view(torch.int16) - went_outward.short()).view(self.dtype)
        return rounded

    def sum(self, x: Tensor, dim: int = -1) -> Tensor:
        """Keeps `dim`."""
        return self._sum_last(x.movedim(dim, -1)).unsqueeze(dim)

    def _sum_last(self, x: Tensor) -> Tensor:
        n = x.shape[-1]
        if self.variant("sequential sum"):
            return sum(x.unbind(-1))
        if self.variant("split sum"):
            return sum(part.sum(-1) for part in x.chunk(4, -1))
        if n > TILE and self.variant("tiled sum"):
            return torch.sum(sum(F.pad(x, (0, -n % TILE)).split(TILE, -1)), -1)
        if self.fault("precision", "sum kept in 16 bits"):
            total = torch.zeros_like(x[..., 0])
            for vector in F.pad(x, (0, -n % 8)).unflatten(-1, (-1, 8)).sum(-1).unbind(-1):
                total = self.narrow(total + vector)
            return total
        if self.fault("edge", "sum drops the last element"):
            x = x[..., :-1]
        if n > TILE and n % TILE and self.fault("edge", "sum drops the tail tile"):
            x = x[..., : n - n % TILE]
        return x.sum(-1)

    def dot(self, a: Tensor, b: Tensor) -> Tensor:
        n = a.shape[-1]

        def partial_products(depth: int) -> list[Tensor]:
            return [p @ q for p, q in zip(a.split(depth, -1), b.split(depth, -2), strict=True)]

        if self.variant("tiled product"):
            return sum(partial_products(32))
        if self.variant("split-K product"):
            return sum(reversed(partial_products(math.ceil(n / 3))))
        if self.fault("precision", "product accumulated in 16 bits"):
            total, *rest = partial_products(16)
            for part in rest:
                total = self.narrow(total + part)
            return total
        if n > 32 and n % 32 and self.fault("edge", "product drops the tail of K"):
            return sum(partial_products(32)[:-1])
        if not self.is_16_bit and self.fault("precision", "product in TF32"):
            a, b = ((x.contiguous().view(torch.int32) & -(2**13)).view(x.dtype) for x in (a, b))
        return a @ b

    def exp(self, x: Tensor) -> Tensor:
        if self.variant("exp2"):
            return torch.exp2(x * math.log2(math.e))
        if self.fault("precision", "log2(e) written as 1.44"):
            return torch.exp2(x * 1.44)
        return x.exp()

    def divide(self, a: Tensor, b: Tensor | float) -> Tensor:
        return a * (1 / b) if self.variant("multiplies by the reciprocal") else a / b


def load(*arguments: Tensor) -> list[Tensor]:
    return [x.float() for x in arguments]
