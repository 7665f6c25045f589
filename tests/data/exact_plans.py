"""Run gpuperf.linalg's plans, chosen or not, on allocations of exactly the size they name.

As a program, it is what compute-sanitizer watches. The data is small integers, which multiply
exactly.
"""

from dataclasses import replace

import cupy
import numpy as np

from gpuperf.backends.cuda.card import Workspace, current_card
from gpuperf.linalg.gemm import split_fp16, stream_k, tilings
from gpuperf.linalg.gemm.product import Factor, Product


class Case:
    def __init__(self, m, n, k, along_k=(False, True)):
        random = np.random.default_rng(0)
        self.shape = m, n, k
        a, b, self.c = (
            random.integers(-8, 9, shape).astype(np.float32) for shape in ((m, k), (n, k), (n, m))
        )
        self.answer = 0.5 * b @ a.T + 2 * self.c
        self.arrays = [
            cupy.asarray(x if along else x.T, order="C")
            for x, along in zip((a, b), along_k, strict=True)
        ]
        factors = [
            Factor(x.data.ptr, x.shape[1], lines, along)
            for x, lines, along in zip(self.arrays, (m, n), along_k, strict=True)
        ]
        self.out = cupy.asarray(self.c)
        self.product = Product(*factors, k, self.out.data.ptr, m, 0.5, 2.0)
        # So few SMs that small products take several rounds and share the last.
        self.hardware = replace(current_card().hardware, sm_count=10)

    def fp32_plans(self, tiling):
        found = dict.fromkeys(tilings.candidates(tiling, self.hardware, *self.shape))
        return [stream_k.StreamK(self.product, tiling, schedule) for schedule in found]

    def fp16x3_plans(self):
        chosen = split_fp16.plan(self.hardware, self.product)
        others = split_fp16.candidates(self.hardware, *self.shape)
        return [replace(chosen, schedule=schedule) for schedule in others]

    def check(self, plan, spoilt=False):
        """Twice, since a product must leave its counters fit for the next."""
        call = current_card().bind(plan, Workspace(plan.scratch_bytes, plan.counter_bytes))
        first = self.arrays[0][:1, :1]
        kept = first.get()
        if spoilt:
            first.set(np.full((1, 1), np.nan, np.float32))
            self.out.set(self.c)
            call()
            assert np.isnan(self.out.get()[:, 0]).all()
            np.testing.assert_array_equal(self.out.get()[:, 1:], self.answer[:, 1:])
            first.set(kept)
        for _ in range(2):
            self.out.set(self.c)
            call()
            np.testing.assert_array_equal(self.out.get(), self.answer, err_msg=str(plan))


def main():
    cupy.cuda.set_allocator(None)
    cases = [Case(260, 132, 70), Case(19, 35, 131, (True, False))]
    runs = [(x, x.fp32_plans(tiling)[-1]) for x in cases for tiling in tilings.FASTEST]
    if current_card().hardware.capability == 90:
        runs += [(x, plan) for x in (*cases, Case(300, 390, 400)) for plan in x.fp16x3_plans()[:2]]
        long = Case(8, 8, 6300)
        runs.append((long, long.fp16x3_plans()[0]))
    sources = [launch.kernel.source for _, plan in runs for launch in plan.launches(0, 0)]
    current_card().compile_ahead(sources)
    for case, plan in runs:
        case.check(plan, spoilt=True)
    print("every plan was right")


if __name__ == "__main__":
    main()
