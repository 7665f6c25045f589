"""Inputs as a user draws them, and the wider pool on which the oracle labels the kernels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

Tensors = tuple[Tensor, ...]
Change = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Draw:
    """Draws from PyTorch's global generator."""

    dtype: torch.dtype
    device: str

    def randn(self, *shape: int) -> Tensor:
        """For an argument that may take any value."""
        return torch.randn(shape, dtype=self.dtype, device=self.device)

    def rand(self, *shape: int) -> Tensor:
        """For an argument that may not be negative."""
        return self.unit(*shape)

    def unit(self, *shape: int) -> Tensor:
        """For an argument that must lie between 0 and 1."""
        return torch.rand(shape, dtype=self.dtype, device=self.device)

    def randint(self, low: int, high: int, *shape: int) -> Tensor:
        return torch.randint(low, high, shape, device=self.device)


@dataclass(frozen=True)
class ChangedDraw(Draw):
    """Each call of `randn` or `rand` takes the next change, so arguments stay in their domain."""

    changes: Iterator[Change]

    def randn(self, *shape: int) -> Tensor:
        return next(self.changes)(torch.randn(shape, device=self.device)).to(self.dtype)

    def rand(self, *shape: int) -> Tensor:
        return self.randn(*shape).abs()


def _ramp(x: Tensor) -> Tensor:
    return torch.linspace(-1, 1, x.shape[-1], device=x.device)


def _row_scales(x: Tensor) -> Tensor:
    return (2 * torch.randn_like(x[..., :1])).exp()


FAMILIES: dict[str, Change] = {
    "uniform": torch.rand_like,
    "times 1e-4": lambda x: x * 1e-4,
    "times 0.003": lambda x: x * 0.003,
    "times 0.1": lambda x: x * 0.1,
    "times 5": lambda x: x * 5,
    "times 50": lambda x: x * 50,
    "times 1000": lambda x: x * 1000,
    "plus 3": lambda x: x + 3,
    "minus 5": lambda x: x - 5,
    "plus 15": lambda x: x + 15,
    "minus 20": lambda x: x - 20,
    "plus 100": lambda x: x + 100,
    "minus 200": lambda x: x - 200,
    "plus 1000": lambda x: x + 1000,
    "log-normal": torch.exp,
    "outliers": lambda x: torch.where(torch.rand_like(x) < 0.01, x * 100, x),
    "ties": torch.round,
    "half zeros": torch.relu,
    "zero rows": lambda x: x * (torch.rand_like(x[..., :1]) < 0.8),
    "rows of unlike scale": lambda x: x * _row_scales(x),
    "rising": lambda x: x + 100 * _ramp(x),
    "falling": lambda x: x - 100 * _ramp(x),
}
