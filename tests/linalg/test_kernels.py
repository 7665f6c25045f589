"""Every tiling and schedule, whether or not the cost model would choose it."""

import pytest

from gpuperf.linalg.gemm.tilings import CAREFUL, FASTEST
from gpuperf.operations.gemm.common import EVERY_TRANS
from tests.helpers import sanitized

pytestmark = pytest.mark.gpu
LAYOUTS = ["NN", "NT", "TN", "TT"]
SHAPES = [(1028, 388, 500), (773, 391, 17), (20, 7, 3001), (130, 4, 20000)]


@pytest.fixture
def case(card):
    from tests.data.exact_plans import Case

    return Case


@pytest.mark.parametrize("trans", LAYOUTS)
@pytest.mark.parametrize("tiling", FASTEST + CAREFUL)
def test_fp32(case, tiling, trans):
    for shape in [(1028, 260, 500), (773, 391, 17), (20, 7, 3001), (260, 130, 700)]:
        problem = case(*shape, trans)
        plans = problem.fp32_plans(tiling)
        assert any(plan.schedule.shared_tiles for plan in plans) or shape[2] in (17, 700)
        for plan in plans:
            problem.check(plan)


@pytest.mark.parametrize("trans", LAYOUTS)
@pytest.mark.parametrize("shape", [*SHAPES, (128, 64, 1024)])
def test_fp16x3_also_after_a_product_that_it_could_not_hold(case, hopper, shape, trans):
    problem = case(*shape, trans)
    for plan in (*problem.split_plans(), *problem.fused_plans()):
        problem.check(plan, spoilt=True)


@pytest.mark.parametrize("trans", EVERY_TRANS)
def test_complex_fp16x3(case, hopper, trans):
    for shape in SHAPES:
        problem = case(*shape, trans, "complex64")
        for plan in problem.split_plans()[:3]:
            problem.check(plan, spoilt=True)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_compute_sanitizer_finds_nothing(card, tool):
    assert "every plan was right" in sanitized(tool, "tests.data.exact_plans")
