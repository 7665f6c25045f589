"""Seeded random calls: a function, shapes, a dtype and layouts."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from gpuperf import linalg
from gpuperf.core.precision import BLAS_DTYPES

_LAYOUTS = {"rows": 5, "columns": 3, "padded": 1, "strided": 1}
_MOST_ELEMENTS, _MOST_TERMS = 2**25, 2**38  # of an array, and of a product


@dataclass(frozen=True)
class Case:
    function: str
    dtype: str
    shapes: tuple[tuple[int, ...], ...]
    layouts: tuple[str, ...]
    mode: str = ""

    def arrays(self, xp: Any) -> list[Any]:
        return [_array(xp, self.dtype, *x) for x in zip(self.shapes, self.layouts, strict=True)]

    def calls(self, xp: Any) -> tuple[Callable[[], Any], Callable[[], Any]]:
        """The library's own and ours, on the same arrays."""
        arguments = *self.arrays(xp), *filter(None, [self.mode])
        theirs = getattr(xp if self.function == "matmul" else xp.linalg, self.function)
        return partial(theirs, *arguments), partial(getattr(linalg, self.function), *arguments)


def _array(xp: Any, dtype: str, shape: tuple[int, ...], layout: str) -> Any:
    *stack, m, n = shape
    sides = {"columns": (n, m), "padded": (m, n + 3), "strided": (m, 2 * n)}.get(layout, (m, n))
    if xp.__name__ == "torch":
        x = xp.randn(*stack, *sides, dtype=getattr(xp, dtype), device="cuda")
    else:
        parts = 2 if dtype.startswith("complex") else 1
        real = "float64" if dtype in ("float64", "complex128") else "float32"
        x = xp.random.standard_normal((*stack, sides[0], parts * sides[1]), real)
        x = x.view(dtype) if parts == 2 else x.astype(dtype, copy=False)
    if layout == "columns":
        return x.swapaxes(-2, -1)
    return x[..., ::2] if layout == "strided" else x[..., :n]


def cases(seed: int) -> Iterator[Case]:
    """The functions take turns. Sides are uniform in their logarithm, and a third are round."""
    draw = random.Random(seed)

    def side(least: int, most: int) -> int:
        bits = draw.uniform(math.log2(least), math.log2(most))
        return round(2 ** (round(bits) if draw.random() < 1 / 3 else bits))

    def product() -> tuple[tuple[int, ...], ...]:
        if draw.random() < 1 / 3:
            count, m, n, k = side(2, 16384), side(1, 512), side(1, 512), side(1, 512)
            return (count, m, k), (count, k, n)[draw.random() < 0.2 :]
        m, n, k = map(side, [draw.choice((1, 64, 1024))] * 3, [8192] * 3)
        return (m, k), (k, n)

    def matrix() -> tuple[int, ...]:
        stack: tuple[int, ...]
        if draw.random() < 1 / 3:
            stack, long, short = (side(2, 1024),), side(2, 4096), side(2, 256)
        else:
            stack, long, short = (), side(2, 2**20 if draw.random() < 0.6 else 4096), side(2, 2048)
        m, n = sorted((long, short), reverse=draw.random() < 0.85)
        return *stack, m, n

    def one(function: str) -> Case | None:
        shapes: tuple[tuple[int, ...], ...] = (matrix(),)
        mode, dtypes = "", [*BLAS_DTYPES, "float32"]
        if function == "matmul":
            shapes, dtypes = product(), [*dtypes, "float32", "float16"]
            result = math.prod(shapes[0][:-1]) * shapes[1][-1]
            if result > _MOST_ELEMENTS or result * shapes[0][-1] > _MOST_TERMS:
                return None
        elif function == "qr":
            mode = draw.choice(("reduced", "reduced", "reduced", "r"))
        else:
            shapes += ((*shapes[0][:-1], 1 if draw.random() < 0.6 else side(1, 64)),)
        layouts = draw.choices([*_LAYOUTS], [*_LAYOUTS.values()], k=len(shapes))
        fits = max(map(math.prod, shapes)) <= _MOST_ELEMENTS
        return Case(function, draw.choice(dtypes), shapes, (*layouts,), mode) if fits else None

    while True:
        for function in ("matmul", "qr", "lstsq"):
            while (case := one(function)) is None:
                pass
            yield case
