"""Every tiling and schedule, whether or not the cost model would choose it."""

import itertools

import pytest

from gpuperf.linalg.gemm.tilings import CAREFUL, FASTEST
from tests.helpers import sanitized

pytestmark = pytest.mark.gpu
LAYOUTS = list(itertools.product((False, True), repeat=2))


@pytest.fixture
def case(card):
    from tests.data.exact_plans import Case

    return Case


@pytest.mark.parametrize("along_k", LAYOUTS)
@pytest.mark.parametrize("tiling", FASTEST + CAREFUL)
def test_fp32(case, tiling, along_k):
    for shape in [(1028, 260, 500), (773, 391, 17), (20, 7, 3001)]:
        problem = case(*shape, along_k)
        plans = problem.fp32_plans(tiling)
        assert any(plan.schedule.shared_tiles for plan in plans) or shape[2] == 17
        for plan in plans:
            problem.check(plan)


@pytest.mark.parametrize("along_k", LAYOUTS)
@pytest.mark.parametrize(
    "shape", [(1028, 388, 500), (773, 391, 17), (20, 7, 3001), (130, 4, 20000)]
)
def test_fp16x3_also_after_a_product_that_it_could_not_hold(case, hopper, shape, along_k):
    problem = case(*shape, along_k)
    for plan in problem.fp16x3_plans():
        problem.check(plan, spoilt=True)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_compute_sanitizer_finds_nothing(card, tool):
    assert "every plan was right" in sanitized(tool, "tests.data.exact_plans")
