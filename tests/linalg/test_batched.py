"""The batched kernels: every tiling, as a contender, and behind `matmul`."""

import itertools
import re

import numpy as np
import pytest

from gpuperf.core.precision import own_arithmetic
from gpuperf.linalg import matmul
from gpuperf.linalg.gemm.batched_tilings import CANDIDATES
from tests.helpers import jobs_for, measure_here, sanitized, statuses
from tests.linalg.matrices import integers
from tests.linalg.test_broadcasting import SHAPES, K

pytestmark = pytest.mark.gpu
TRANS = ["".join(pair) for pair in itertools.product("NTC", repeat=2)]
all_dtypes = pytest.mark.parametrize("dtype", CANDIDATES)


def arithmetics(card, dtype):
    return [
        None,
        *["fp16x3"] * (dtype in ("float32", "complex64") and card.hardware.capability == 90),
    ]


@pytest.fixture
def exact(card):
    from tests.data import exact_batches

    return exact_batches


@pytest.mark.parametrize("trans", TRANS)
@pytest.mark.parametrize("dtype", CANDIDATES)
def test_every_tiling(exact, dtype, trans):
    alpha, beta = (0.5 - 1j, 2j) if "complex" in dtype else (0.5, 2)
    for tiling in exact.tilings(dtype):
        exact.check(dtype, tiling, (tiling.rows, 3 * tiling.cols, 7 * tiling.depth), 3, trans)
        for shape, count in [
            ((1, 1, 1), 9),
            ((131, 67, 45), 2),
            ((130, 70, 198), 3),
            ((1300, 150, 9), 2),
        ]:
            exact.check(dtype, tiling, shape, count, trans, alpha, beta)


@pytest.mark.parametrize("dtype", CANDIDATES)
def test_the_contender_passes_its_checks_in_every_mode(card, dtype):
    entry = {"operation": "batched_gemm", "dtype": dtype, "contenders": "mma_batched", "batch": 70}
    entry |= {"sizes": ["35x79x19", 128], "trans": "CT", "launch": ["queued", "graph", "eager"]}
    for job in jobs_for("cuda", entry | {"input": ["normal", "scaled"]}):
        ours = [one for one in measure_here(job) if one.entry.contender.name == "mma_batched"]
        assert len(ours) == 3
        assert statuses(ours) == {("ok", "")}


@all_dtypes
def test_stacks_in_any_memory_order(cupy, card, dtype):
    a, b, c = integers(dtype, 3, 37, 21), integers(dtype, 3, 21, 18), integers(dtype, 3, 37, 18)
    layouts = [
        cupy.asarray,
        lambda x: cupy.asarray(x.swapaxes(1, 2), order="C").swapaxes(1, 2),
        lambda x: cupy.asarray(x, order="F"),
        lambda x: cupy.asarray(np.pad(x[::-1, ::-1], 1))[-2:0:-1, -2:0:-1, 1:-1],
    ]
    for left, right, result in itertools.product(layouts, repeat=3):
        out = result(c)
        keys = {"alpha": 2, "beta": -1, "arithmetic": own_arithmetic(dtype)}
        assert matmul(left(a), right(b), out, **keys) is out
        np.testing.assert_array_equal(out.get(), 2 * a @ b - c)


@all_dtypes
@pytest.mark.parametrize("k", [0, 9, 140])
def test_shapes_broadcast_as_in_numpy(cupy, card, dtype, k):
    for left, right in (*SHAPES, ((0, 5, K), (1, K, 6)), ((5, K), (K, 0))):
        a, b = (integers(dtype, *(k if x == K else x for x in shape)) for shape in (left, right))
        for arithmetic in arithmetics(card, dtype):
            found = matmul(cupy.asarray(a), cupy.asarray(b), arithmetic=arithmetic)
            np.testing.assert_array_equal(found.get(), np.asarray(a @ b), strict=True)


@all_dtypes
@pytest.mark.parametrize("side", [20, 200, 1100])
def test_a_met_shape_takes_other_arrays_and_scalars(cupy, card, dtype, side):
    unreal = [(0.5 - 1j, 2j), (1j, 0)] if "complex" in dtype else []
    held = []
    for seed, (alpha, beta) in enumerate([(1, 0), (1, 0), (2, -1), (0.5, 0), (1, 3), *unreal]):
        a, b, c = (integers(dtype, side, side, seed=3 * seed + x) for x in range(3))
        for arithmetic in arithmetics(card, dtype):
            held += map(cupy.asarray, (a, b, c if beta else c * np.nan))
            matmul(*held[-3:], alpha=alpha, beta=beta, arithmetic=arithmetic)
            np.testing.assert_array_equal(held[-1].get(), alpha * a @ b + beta * c)


@all_dtypes
def test_a_stack_can_be_captured_in_a_graph(cupy, card, dtype):
    a, b = integers(dtype, 3, 64, 4000), integers(dtype, 3, 4000, 64)
    x, y, out = cupy.asarray(a), cupy.asarray(b), cupy.zeros((3, 64, 64), dtype)
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        matmul(x, y, out, beta=1)
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        np.testing.assert_array_equal(out.get(), 2 * a @ b)


def test_more_members_than_a_grid_has_rows_and_an_out_that_is_an_input(cupy, card):
    a = integers("float64", 100_000, 3, 3)
    x = cupy.asarray(a)
    np.testing.assert_array_equal(matmul(x, x, x).get(), a @ a)


def test_with_alpha_zero_the_factors_are_not_read(cupy, card):
    unread, out = cupy.full((2, 8, 8), np.nan, complex), cupy.ones((2, 8, 8), complex)
    assert (matmul(unread, unread, out, alpha=0, beta=2j) == 2j).all()


def test_bad_stacks_are_named(cupy, card):
    a = cupy.ones((3, 2, 2))
    for arguments, keys, kind, message in [
        ((a, a[:2]), {"alpha": 2}, ValueError, "stacks must be equally long"),
        ((a, a, a[0]), {"beta": 2}, ValueError, "out must have shape (3, 2, 2), not (2, 2)"),
        ((a[0, 0, 0], a), {"arithmetic": "fp64"}, ValueError, "each needs a dimension"),
        (
            (a, a),
            {"arithmetic": "fp16x3"},
            ValueError,
            "float64 multiplies in fp64 or fp64_int8, not in fp16x3",
        ),
        ((a, a), {"alpha": 1j}, TypeError, "alpha must be a real number"),
        ((a.astype("float16"), a), {"arithmetic": "fp32"}, TypeError, "does not multiply in fp32"),
    ]:
        with pytest.raises(kind, match=re.escape(message)):
            matmul(*arguments, **keys)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_compute_sanitizer_finds_nothing(card, tool):
    assert "every batch was right" in sanitized(tool, "tests.data.exact_batches")
