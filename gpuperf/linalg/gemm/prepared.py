"""What `matmul` works out from shapes and strides, so that a call only fills in addresses."""

import math
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import cupy

from gpuperf.backends.cuda.card import Card, current_card
from gpuperf.backends.cuda.plan import Plan
from gpuperf.core.device import Array
from gpuperf.core.errors import Unsupported, is_out_of_memory
from gpuperf.linalg import gains, placeholders
from gpuperf.linalg.gemm import routes
from gpuperf.linalg.gemm.broadcasting import arrange
from gpuperf.linalg.gemm.product import ceil_div
from gpuperf.linalg.gemm.strides import View
from gpuperf.linalg.usage import UsageMemoryError

ALIGNMENT = 16  # No kernel asks for more.
_MOST_SPLIT_BYTES = 256 << 20  # of a stack at once, since fp16x3 needs as much again


class _Own:
    def __init__(self, card: Card, plan: Plan, addresses: list[int]) -> None:
        self.scratch_bytes, self.counter_bytes = plan.scratch_bytes, plan.counter_bytes
        launches = plan.launches(*addresses[3:])
        self._placeholders, self._starter = (
            placeholders.Placeholders(launches, addresses),
            card.starter(launches),
        )

    def start(
        self, addresses: tuple[int, ...], scalars: tuple[complex, complex], stream: int
    ) -> None:
        self._placeholders.fill(addresses, scalars)
        self._starter(stream)


class Prepared:
    """For arrays that lie as these do, on this thread.

    Each has a unit stride and none is empty. If `is_plain`, alpha is 1 and beta 0. If it
    `is_optional`, what takes several calls is Unsupported.
    """

    def __init__(
        self, a: Array, b: Array, c: Array, is_plain: bool, arithmetic: str, is_optional: bool
    ) -> None:
        card, item_bytes, views = current_card(), a.itemsize, [View.of(x) for x in (a, b, c)]
        most_joined = _MOST_SPLIT_BYTES / item_bytes if arithmetic == "fp16x3" else math.inf
        arranged = arrange(a.dtype.name, views[0], views[1], views[2], most_joined)
        if is_optional and arranged.outer:
            raise Unsupported("one stride does not cover the stacks")
        self._swapped, self._arithmetic = arranged.swapped, arithmetic
        # The worst alignment that any member will have.
        lows = [
            reduce(or_, (item_bytes * stride for stride in view.strides[:-2]), x.data.ptr)
            % ALIGNMENT
            for x, view in zip((a, b, c), views, strict=True)
        ]
        addresses = placeholders.addresses(
            [lows[self._swapped], lows[not self._swapped], lows[2], 0, 0]
        )
        pointed: dict[str, Any] = {
            name: replace(getattr(arranged.product, name), pointer=address)
            for name, address in zip("abc", addresses, strict=False)
        }
        pointed |= {} if is_plain else {"alpha": placeholders.SCALAR, "beta": placeholders.SCALAR}
        product = replace(arranged.product, **pointed)
        self._route: Any
        is_measured = gains.is_measured((card.name, card.hardware.sm_count))
        if plan := routes.own_plan(card.hardware, product, arithmetic, is_measured):
            self._route = _Own(card, plan, addresses)
            arranged = arranged if plan.takes_stacks else arranged.one_by_one()
        else:
            from gpuperf.linalg.gemm.vendor import Vendor

            self._route = Vendor(product)
        self._offsets = [[item_bytes * x for x in three] for three in arranged.offsets]
        *factors, (low, high) = (view.span for view in views)
        self._too_near = [
            range(item_bytes * (low - end) + 1, item_bytes * (high - begin))
            for begin, end in factors
        ]

    def overlaps(self, a: int, b: int, c: int) -> bool:
        """By address, since cupy.may_share_memory trusts two imports of one buffer to be apart."""
        return a - c in self._too_near[0] or b - c in self._too_near[1]

    def __call__(
        self, a: int, b: int, c: int, scalars: tuple[complex, complex], stream: int
    ) -> None:
        route, scratch, counters = self._route, 0, 0
        if self._swapped:
            a, b = b, a
        if route.scratch_bytes or route.counter_bytes:
            memory = self._workspace(counter_bytes := ceil_div(route.counter_bytes, 256) * 256)
            counters, scratch = memory.ptr, memory.ptr + counter_bytes
            if counter_bytes:
                cupy.cuda.runtime.memsetAsync(counters, 0, counter_bytes, stream)
        for to_a, to_b, to_c in self._offsets:
            route.start((a + to_a, b + to_b, c + to_c, scratch, counters), scalars, stream)

    def _workspace(self, counter_bytes: int) -> Any:
        """One for each call, so that no stream or graph shares another's."""
        try:
            return cupy.cuda.alloc(counter_bytes + self._route.scratch_bytes)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            advice = "; fp32 needs far less" if self._arithmetic == "fp16x3" else ""
            size = f"{self._route.scratch_bytes / 2**20:,.0f} MiB"
            raise UsageMemoryError(
                f"matmul: the GPU has no room for a workspace of {size}{advice}"
            ) from None
