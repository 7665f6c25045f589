"""NumPy's rules for vectors and stacks, as a batch of column-major products that is repeated."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from gpuperf.linalg.gemm.product import LONGEST_SIDE, Matrices, Product
from gpuperf.linalg.gemm.strides import View
from gpuperf.linalg.usage import UsageValueError

# An axis of the stacks: its length, and the strides of the product's A, B and C along it.
Axis = tuple[int, tuple[int, ...]]


@dataclass(frozen=True)
class Arrangement:
    product: Product  # with no pointers
    # The kernels write column-major. A row-major C is the column-major B^T A^T.
    swapped: bool
    outer: tuple[Axis, ...]  # those that one batch cannot cover

    @property
    def offsets(self) -> list[tuple[int, ...]]:
        """Of A, B and C in each repetition, in elements."""
        steps = ([[i * x for x in strides] for i in range(side)] for side, strides in self.outer)
        return [tuple(map(sum, zip((0, 0, 0), *x, strict=True))) for x in itertools.product(*steps)]

    def one_by_one(self) -> "Arrangement":
        p = self.product
        axis = p.count, (p.a.stride, p.b.stride, p.c.stride)
        return Arrangement(replace(p, count=1), self.swapped, (*self.outer, axis))


def result_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    both = f"matmul: a is {a} and b is {b}"
    if not (a and b):
        raise UsageValueError(f"{both}, but each needs a dimension; use * for a scalar")
    if a[-1] != b[-2:][0]:
        raise UsageValueError(f"{both}, but a needs as many columns as b has rows")
    try:
        stack = a[:-2] if b[:-2] in ((), a[:-2]) else np.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        raise UsageValueError(
            f"{both}, but stacks must be equally long, or have one matrix"
        ) from None
    return *stack, *a[-2:-1], *b[1:][-1:]


def arrange(dtype: str, a: View, b: View, c: View, most_joined: float = math.inf) -> Arrangement:
    """Each has a unit stride, and none is empty.

    A factor's members become one matrix only if it has at most `most_joined` elements.
    """
    if len(b.shape) == 1:
        b, c = b.with_axis(-1), c.with_axis(-1)
    if len(a.shape) == 1:
        a, c = a.with_axis(-2), c.with_axis(-2)
    # A single row could go either way, and as a column it can be joined to its neighbours.
    if swapped := not c.column_major or (c.shape[-2] == 1 and c.transposed.column_major):
        a, b, c = b.transposed, a.transposed, c.transposed
    axes = sorted(_stack_axes(a, b, c))
    count, strides = axes.pop() if axes else (1, (0, 0, 0))
    left, right, result = (
        Matrices(0, (x if x.column_major else x.transposed).leading_dimension, stride)
        for x, stride in zip((a, b, c), strides, strict=True)
    )
    trans = "".join("N" if x.column_major else "T" for x in (a, b))
    m, n = c.shape[-2:]
    # With one A, members whose columns follow each other are one wide product.
    are_adjacent = strides == (0, n * right.ld, n * result.ld) and trans[1] == "N"
    if are_adjacent and n * count <= min(LONGEST_SIDE, most_joined / a.shape[-1]):
        n, count = n * count, 1
    product = Product(dtype, m, n, a.shape[-1], trans, left, right, result, count)
    return Arrangement(product, swapped, tuple(axes))


def _stack_axes(*views: View) -> list[Axis]:
    """As few as the strides allow."""
    found: list[Axis] = []
    for place in range(-3, -1 - len(views[-1].shape), -1):
        if (side := views[-1].shape[place]) == 1:
            continue
        strides = tuple(
            x.strides[place] if len(x.shape) >= -place and x.shape[place] > 1 else 0 for x in views
        )
        if found and strides == tuple(found[-1][0] * stride for stride in found[-1][1]):
            found[-1] = found[-1][0] * side, found[-1][1]
        else:
            found.append((side, strides))
    return found
