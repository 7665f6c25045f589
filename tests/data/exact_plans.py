"""Run gpuperf.linalg's plans, chosen or not, on allocations of exactly the size they name.

As a program, it is what compute-sanitizer watches. The data is small integers, which multiply
exactly.
"""

from dataclasses import replace

import cupy
import numpy as np

from gpuperf.backends.cuda.card import Workspace, current_card
from gpuperf.linalg.gemm import split_fp16, split_fused, stream_k, tilings
from gpuperf.linalg.gemm.product import Matrices, Product
from tests.linalg.matrices import integers, stored_as


class Case:
    def __init__(self, m, n, k, trans="NN", dtype="float32"):
        self.shape = m, n, k
        a, b, c = (integers(dtype, *x, seed=i) for i, x in enumerate(((m, k), (k, n), (m, n))))
        self.c, self.answer = np.asfortranarray(c), 0.5 * a @ b + 2 * c
        self.arrays = [cupy.asarray(x, order="F") for x in map(stored_as, (a, b, c), trans + "N")]
        matrices = [Matrices(x.data.ptr, len(x)) for x in self.arrays]
        self.product = Product(dtype, m, n, k, trans, *matrices, alpha=0.5, beta=2.0)
        # So few SMs that small products take several rounds and share the last.
        self.hardware = replace(current_card().hardware, sm_count=10)

    def fp32_plans(self, tiling):
        found = dict.fromkeys(tilings.candidates(tiling, self.hardware, *self.shape))
        return [stream_k.StreamK(self.hardware, self.product, tiling, one) for one in found]

    def split_plans(self):
        return split_fp16.candidates(self.hardware, self.product)

    def fused_plans(self):
        return list(split_fused.candidates(self.hardware, self.product))

    def check(self, plan, spoilt=False):
        """Twice, since a product must leave its counters fit for the next."""
        call = current_card().bind(plan, Workspace(plan.scratch_bytes, plan.counter_bytes))
        first, out = self.arrays[0][:1, :1], self.arrays[2]
        kept = first.get()
        if spoilt:
            first.set(np.full_like(kept, np.nan))
            out.set(self.c)
            call()
            assert np.isnan(out.get()[0]).all()
            np.testing.assert_array_equal(out.get()[1:], self.answer[1:], err_msg=str(plan))
            first.set(kept)
        for _ in range(2):
            out.set(self.c)
            call()
            np.testing.assert_array_equal(out.get(), self.answer, err_msg=str(plan))


def main():
    cupy.cuda.set_allocator(None)
    cases = [Case(260, 132, 70), Case(19, 35, 131, "TT")]
    runs = [(x, one) for x in cases for y in tilings.FASTEST for one in x.fp32_plans(y)[-2:]]
    assert {plan.schedule.layered for _, plan in runs} == {False, True}
    if current_card().hardware.capability == 90:
        runs += [(x, plan) for x in cases for plan in x.fused_plans()]
        cases += [Case(300, 390, 400), Case(67, 35, 90, "NC", "complex64")]
        cases += [Case(130, 20, 33, "CN", "complex64")]
        runs += [(x, plan) for x in cases for plan in x.split_plans()[:2]]
        runs += [
            (x, x.split_plans()[0]) for x in (Case(8, 8, 6300), Case(8, 8, 6300, "NN", "complex64"))
        ]
    sources = [launch.kernel.source for _, plan in runs for launch in plan.launches(0, 0)]
    current_card().compile_ahead(sources)
    for case, plan in runs:
        case.check(plan, spoilt=True)
    print("every plan was right")


if __name__ == "__main__":
    main()
