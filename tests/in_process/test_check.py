"""gpuperf.check as a function of the API."""

import random
import subprocess
import sys

import numpy as np
import pytest

import gpuperf
from tests.helpers import ROOT

X = np.linspace(-1, 1, 30, dtype="float32")


def test_a_result_prints_as_a_summary():
    result = gpuperf.check(lambda x: x / 3, lambda x: x * (1 / 3), (X,))
    assert 0 < result.error < result.limit < 1e-5 and result.time_s is None
    assert str(result) == (
        f"ok: error {result.error:.1e} (limit {result.limit:.1e}), on {result.cases} sets of inputs"
    )


def test_assert_correct_raises_the_reason():
    with pytest.raises(AssertionError, match=r"^on drawn inputs, seed 0: .* the worst at \[29\]"):
        gpuperf.assert_correct(lambda x: np.minimum(x, 0.9), np.positive, (X,))


def test_a_contender_that_raises_is_not_ok():
    result = gpuperf.check(lambda x: x[99], np.abs, (X,))
    assert not result and "IndexError" in result.reason and "test_check.py, line" in result.reason


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, np.abs, (X,)), {}, "`mine` is ndarray; give the function"),
        (
            (np.abs, np.abs, X),
            {},
            r"`inputs` is ndarray; give a tuple of arguments, such as \(x,\)",
        ),
        ((np.abs, np.abs, lambda: X), {}, "`inputs` returned ndarray"),
        ((np.abs, np.abs, lambda n: (X,)), {}, "`inputs` takes n"),
        ((np.abs, np.abs, (1.0,)), {}, "has no array"),
        ((np.abs, np.abs, (np.array(["a"]),)), {}, "has the dtype"),
        ((np.abs, lambda x, y: x, (X,)), {}, "`reference` raised TypeError"),
        ((np.abs, lambda x: x, (X,)), {"mutates": "xx"}, "did you mean 'x'"),
        ((np.abs, np.abs, (X,)), {"arithmetic": "half"}, "unknown arithmetic 'half'"),
        ((np.abs, np.abs, (X,)), {"seed": -1}, "`seed` is -1"),
    ],
)
def test_a_bad_argument_names_its_cause(arguments, options, message):
    with pytest.raises(gpuperf.UsageError, match=message):
        gpuperf.check(*arguments, **options)


def test_global_generators_are_seeded_for_the_draw_and_put_back():
    def draw():
        return (np.random.rand(20) + random.random(),)

    before = random.getstate(), np.random.get_state()[1].tolist()
    first, again = (gpuperf.check(np.sin, np.cos, draw, seed=7).inputs[0] for _ in range(2))
    assert (first == again).all()
    assert before == (random.getstate(), np.random.get_state()[1].tolist())


def test_it_imports_no_large_library_of_its_own_accord():
    program = (
        "import sys, numpy as np, gpuperf; assert gpuperf.check(abs, np.abs, (np.ones(3) / 3,));"
        "print(*{'pandas', 'torch', 'scipy', 'matplotlib', 'pyarrow'} & {*sys.modules})"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, capture_output=True, check=True
    )
    assert done.stdout.split() == []
