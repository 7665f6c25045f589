"""linalg.lstsq on every route, beside NumPy, LAPACK's Householder and the pseudo-inverse."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy.linalg import get_lapack_funcs

import gpuperf
from benchmarks.drop_in.forcing import force
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg import gains, libraries, lstsq
from gpuperf.linalg.least_squares import solving
from gpuperf.linalg.least_squares.arrays import by_kernels
from gpuperf.operations.lstsq.check import Reference
from gpuperf.operations.qr.inputs import make_matrix
from tests.helpers import sanitized
from tests.linalg.matrices import EPS, MATRICES, integers

gpu = pytest.mark.gpu
both_dtypes = pytest.mark.parametrize("dtype", ["float64", "complex128"])
every_dtype = pytest.mark.parametrize("dtype", BLAS_DTYPES)
tall_and_wide = pytest.mark.parametrize("shape", [(300, 24), (24, 300)], ids=["tall", "wide"])
norm = np.linalg.norm


ON_GPU = [f"{x}-{y}" for x in ("cupy", "torch") for y in ("library", "tree", "householder")]
ON_GPU += ["torch-cholesky"]


@pytest.fixture(params=["numpy", "torch", *(pytest.param(x, marks=gpu) for x in ON_GPU)])
def solved(request, monkeypatch):
    """From and to the host."""
    name, _, route = request.param.partition("-")
    xp = pytest.importorskip(name)
    if route:
        request.getfixturevalue("card")
        force(monkeypatch.setattr, route)
    if route == "library":
        monkeypatch.setattr(gains, "is_measured", lambda card: False)
    place = {"device": "cuda" if route else "cpu"} if name == "torch" else {}

    def solve(a, b, *arguments, **keys):
        if name == "numpy" and a.ndim == 2 >= b.ndim and not keys:  # or NumPy itself would solve it
            return solve(a[None], b[None], *arguments)[0]
        found = lstsq(*(xp.asarray(x.copy("K"), **place) for x in (a, b)), *arguments, **keys)
        each = [libraries.of(x).to_host(x) for x in (found if keys else [found])]
        return each if keys else each[0]

    return solve


def normal(m, n, dtype="float64", seed=1):
    return make_matrix(np, m, n, dtype, seed=seed)


def double(x):
    return x.astype(np.promote_types(x.dtype, float))


def gels(a, b):
    both = np.zeros((max(a.shape), b.shape[1]), a.dtype)
    both[: len(b)] = b
    return get_lapack_funcs("gels", dtype=a.dtype)(a, both)[1][: a.shape[1]]


def distance(x, expected):
    return norm(x - expected) / norm(expected)


def backward_error(xp, a, b, x):
    reference, b, x = Reference(xp, a), double(b), double(x)
    error = float(reference.backward_errors(b, x).max())
    return max(error, float(reference.row_space_errors(x).max())) if reference.is_wide else error


@every_dtype
@pytest.mark.parametrize("residual", [0, 1e-6, 1, 1e3])
def test_it_is_as_accurate_as_householder_up_to_a_condition_of_one_over_u(solved, dtype, residual):
    eps = np.finfo(dtype).eps
    for condition in [*np.geomspace(1, 0.1 / eps, 7), 0.5 / eps, 1 / eps]:
        a = make_matrix(np, 300, 24, dtype, "conditioned", condition)
        true = double(normal(24, 8, dtype))
        # In reverse, or it would be orthogonal to the very Q that gels computes.
        noise = Reference(np, a[::-1]).outside(double(normal(300, 8, dtype, 2)))[::-1]
        b = (a @ true + residual * noise / norm(noise, axis=0)).astype(dtype)
        x = solved(a, b, 1e-300)
        assert backward_error(np, a, b, x) < 20 * eps, condition
        assert distance(x, true) < 10 * max(distance(gels(a, b), true), eps), condition


@both_dtypes
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (701, 21), (40, 40), (21, 90), (1, 6)])
def test_every_hard_matrix_has_a_small_backward_error(solved, shape, dtype):
    for name, make in MATRICES.items():
        if name in ("zero", "tiny", "huge") or (name == "kahan" and shape[0] < shape[1]):
            continue
        if not (a := make(np, *shape, dtype)).any():
            continue
        b = np.hstack([a @ normal(shape[1], 1, dtype), normal(len(a), 1, dtype, 2)])
        x = solved(a, b, -1)
        assert float(Reference(np, a).backward_errors(b, x).max()) < 40 * EPS, name


@gpu
@every_dtype
@pytest.mark.parametrize(
    "shape", [(1000003, 3), (1048576, 32), (8192, 128), (2500, 520), (64, 70001)]
)
def test_so_have_large_ones(cupy, card, shape, dtype):
    for kind in (("normal",), ("conditioned", 1e6), ("conditioned", 1e12), ("helmholtz",)):
        a = make_matrix(cupy, *shape, dtype, *kind)
        fitted = a @ make_matrix(cupy, shape[1], 2, dtype, seed=1)
        for b in (fitted[:, :1], fitted + make_matrix(cupy, len(a), 2, dtype, seed=2)):
            assert backward_error(cupy, a, b, lstsq(a, b, -1)) < 40 * np.finfo(dtype).eps, kind


@gpu
@every_dtype
@pytest.mark.parametrize("method", ["householder", "cholesky"])
def test_a_blocked_method_solves_full_rank_by_itself_and_doubts_the_rest(cupy, card, method, dtype):
    for m, n, k in [
        (300, 70, 1),
        (300, 70, 6),
        (70, 300, 5),
        (64, 64, 2),
        (99, 3, 40),
        (2500, 601, 3),
    ]:
        a, b = normal(m, n, dtype), normal(m, k, dtype, 2)
        solve = partial(by_kernels, libraries.of(cupy.ones(1)), rcond=1e-12, method=method)
        x = solve(cupy.asarray(a, order="C"), cupy.asarray(b[::-1].copy())[::-1]).get()
        assert distance(x, gels(double(a), double(b))) < 1e4 * EPS + np.finfo(dtype).eps
        a[-1] = a[0]
        a[:, -1] = a[:, 0]
        assert solve(cupy.asarray(a), cupy.asarray(b)) is None


@pytest.mark.parametrize("rows", [1000, 30000])
def test_a_temperature_in_two_units_is_one_column(solved, rows):
    celsius = 15 + 10 * normal(rows, 1)[:, 0]
    a = np.c_[celsius, celsius + 273.15]
    a -= a.mean(0)
    assert np.allclose(solved(a, a[:, 0]), 0.5)


def test_single_precision_keeps_its_digits_beside_a_large_residual(solved):
    a, b = make_matrix(np, 500, 5, "float32", "conditioned", 3e3), normal(500, 1, "float32")
    b = (a @ np.ones((5, 1)) + Reference(np, a).outside(double(b))).astype("float32")
    assert distance(solved(a, b), np.linalg.lstsq(a, b)[0]) < 1e-6


def test_single_precision_loses_no_rank_that_is_there(solved):
    a = np.array([[1e7, 1e7], [1, 0], [0, 1]], "float32")
    assert np.allclose(solved(a, a @ np.array([1, 3], "float32")), [1, 3])


@both_dtypes
@tall_and_wide
@pytest.mark.parametrize("rcond", [None, 1e-3, 0.5, -1, 0, 7])
def test_the_rank_and_all_four_results_are_numpys(solved, shape, dtype, rcond):
    (u, _), (v, _) = (np.linalg.qr(normal(side, 24, dtype)) for side in shape)
    for least in (1e-2, 1e-9, 1e-15)[: 3 if rcond is None or 0 < rcond < 1 else 2]:
        a, b = u * [*np.geomspace(1, 0.1, 23), least] @ v.T, normal(shape[0], 2, dtype, 2)
        expected = np.linalg.lstsq(a, b, rcond)
        assert distance(solved(a, b, rcond), expected[0]) < 1e-5
        for found, numpys in zip(solved(a, b, rcond, full=True), expected, strict=True):
            peak = np.abs(numpys).max(initial=0)
            np.testing.assert_allclose(found, numpys, 1e-5, 1e-5 * peak, strict=True)


@tall_and_wide
def test_each_member_of_a_stack_has_its_own_rank(solved, shape):
    rng, (m, n) = np.random.default_rng(0), shape
    a, b = rng.standard_normal((2, 3, m, n)), rng.standard_normal((2, 3, m, 2))
    a[0, 1], a[1, 2] = 1, 0
    inverse = np.linalg.pinv(a, 1e-10)
    for right, expected in [
        (b, inverse @ b),
        (b[0], inverse @ b[0]),
        (b[0, 0, :, 0], inverse @ b[0, 0, :, 0]),
        (b[..., 0], (inverse @ b)[..., 0]),
    ]:
        np.testing.assert_allclose(solved(a, right), expected, atol=1e-12, strict=True)
    np.testing.assert_allclose(solved(a[0, 0], b), inverse[0, 0] @ b, atol=1e-12, strict=True)
    _, squares, ranks, values = solved(a, b, full=True)
    assert (squares.shape, values.shape) == ((0,), (2, 3, 24))
    assert ranks.tolist() == [[24, 1, 24], [24, 24, 0]]
    assert solved(a[:, 0], b[:, 0], full=True)[1].shape == ((2, 2) if m > n else (0,))


@pytest.mark.parametrize(("dtype", "decades"), [("float32", 15), ("complex128", 50)])
def test_badly_scaled_columns_lose_nothing_with_a_tiny_rcond(solved, dtype, decades):
    a, b = normal(200, 9, dtype), normal(200, 1, dtype, 2)
    scales = (2.0 ** np.rint(np.linspace(-3.3, 3.3, 9) * decades)).astype(dtype)
    x = solved(a * scales, b, 1e-300) * scales[:, None]
    assert distance(x, gels(double(a), double(b))) < 10 * np.finfo(dtype).eps


def _low_rank(xp, m, n, dtype):
    return normal(m, n // 2, dtype) @ normal(n // 2, n, dtype, 2)


def _dummies(xp, m, n, dtype):
    """An intercept, an indicator of each class, and one of a class that does not occur."""
    return np.c_[np.ones(m), np.eye(n - 1)[np.arange(m) * (n - 2) // m]].astype(dtype)


_DEPENDENT = (
    "ones zero_column repeated_column one_column_repeated_throughout repeated_rows few_rows"
)
DEFICIENT = {name: MATRICES[name] for name in _DEPENDENT.split()}
DEFICIENT |= {"low_rank": _low_rank, "dummies": _dummies}


@every_dtype
@pytest.mark.parametrize("shape", [(5, 4), (300, 24), (30, 30)])
def test_deficient_rank_gets_the_answer_of_the_pseudo_inverse(solved, shape, dtype):
    for name, make in DEFICIENT.items():
        tall = make(np, *shape, dtype)
        for a in (tall, tall.T):
            b = normal(len(a), 3, dtype, 3)
            inverse = np.linalg.pinv(double(a), 1e-5)
            condition = np.linalg.norm(double(a), 2) * np.linalg.norm(inverse, 2)
            limit = max(1e3, 32 * condition) * np.finfo(dtype).eps  # 64 roundings of A
            assert distance(solved(a, b, 1e-5), inverse @ b) < limit, name


def test_equal_rows_above_zero_ones_are_dependent_in_householders_factors_too(solved):
    a = np.zeros((400, 360))
    a[:350] = 0.1
    assert distance(solved(a, np.arange(400.0)), np.full(360, 174.5 / 36)) < 1e-12


@gpu
@pytest.mark.parametrize("shape", [(5000, 520), (1300, 1030)])
def test_and_so_it_does_with_many_columns(cupy, card, shape):
    b = normal(shape[0], 1, seed=3)
    for name, make in DEFICIENT.items():
        a = make(np, *shape, "float64")
        expected = cupy.linalg.pinv(cupy.asarray(a), 1e-8).get() @ b
        assert distance(lstsq(cupy.asarray(a), cupy.asarray(b)).get(), expected) < 1e-10, name


@pytest.mark.parametrize("name", ["ones", "repeated_rows", "dummies"])
def test_long_sums_of_equal_terms_hide_no_dependence(solved, name):
    a = 0.1 * DEFICIENT[name](np, 200003, 5, "float64")
    expected = np.linalg.pinv(a.T @ a, 1e-6) @ (a.T @ a) @ np.arange(5.0)
    assert distance(solved(a, a @ np.arange(5.0)), expected) < 1e-9


@pytest.mark.parametrize("solved", [pytest.param("cupy-tree", marks=gpu)], indirect=True)
def test_our_mean_of_equal_values_does_not_drift(solved):
    m = 1000003
    assert abs(solved(np.ones((m, 1)), np.full(m, 0.1))[0] / 0.1 - 1) < 100 * EPS


@every_dtype
@tall_and_wide
def test_scales_near_overflow_and_underflow(solved, shape, dtype):
    limits = np.finfo(dtype)
    top, bottom = limits.maxexp - 4, limits.minexp - limits.nmant  # integers to 8 stay exact
    full, b = integers(dtype, *shape), integers(dtype, shape[0], 2, seed=1)
    deficient = full.copy()
    deficient[-1], deficient[:, -1] = full[0], 0
    for a in (full, deficient):
        expected = np.linalg.pinv(double(a), 1e-10) @ b
        for of_a, of_b in [(top, top), (bottom, bottom), (0, top), (top - 20, 0), (-70, bottom)]:
            x = solved((double(a) * 2.0**of_a).astype(dtype), (b * 2.0**of_b).astype(dtype))
            assert distance(double(x) * 2.0 ** (of_a - of_b), expected) < 50 * limits.eps


@every_dtype
@tall_and_wide
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_not_finite_gives_nan_and_in_b_spoils_only_its_column(solved, shape, dtype, bad):
    a, b = normal(*shape, dtype), normal(shape[0], 3, dtype, 2)
    spoilt_a, spoilt_b = a.copy(), b.copy()
    spoilt_a[3, 7] = spoilt_b[5, 1] = bad
    assert np.isnan(solved(spoilt_a, b)).all()
    for matrix in (a, np.ones_like(a), np.zeros_like(a)):
        x = solved(matrix, spoilt_b)
        assert np.isnan(x[:, 1]).all()
        assert np.allclose(x[:, ::2], solved(matrix, b[:, ::2]), atol=1e-5)


@tall_and_wide
def test_a_zero_on_either_side_gives_zero(solved, shape, monkeypatch):
    a, b = normal(*shape), normal(shape[0], 2)
    assert not solved(0 * a, b).any()
    monkeypatch.setattr(solving, "_by_values", pytest.fail)
    assert not solved(a, 0 * b).any()


def test_many_right_hand_sides(solved):
    a, b = normal(300, 40), normal(300, 250, seed=2) * np.logspace(-300, 300, 250)
    assert np.allclose(solved(a, b), np.linalg.pinv(a) @ b, 1e-8, 0)


@pytest.mark.parametrize("shape", [(90, 20), (20, 90), (1, 7), (7, 1), (0, 4), (4, 0), (0, 0)])
def test_any_shape_and_layout_and_the_inputs_are_kept(xp, shape):
    m, n = shape
    whole = xp.asarray(np.random.default_rng(0).standard_normal((2 * m, 2 * n + 3)))
    part, sides = whole[:m, :n], whole[m:, -3:]
    for a in (part, whole[::-2, : 2 * n : 2], part.copy(order="C"), part.copy(order="F")):
        for b in (sides, sides[::-1, 0], sides[:, 1].copy(), sides.copy(order="F"), sides[:, :0]):
            kept = a.copy(), b.copy()
            x = lstsq(a, b)
            assert x.shape == (n, *b.shape[1:]) and x.flags.c_contiguous
            assert (a == kept[0]).all() and (b == kept[1]).all()
            if x.size and m:
                assert xp.allclose(x, xp.linalg.pinv(a) @ b)
            else:
                assert not x.any()


@pytest.mark.parametrize("dtypes", ["ii", "?f", "fd", "fF", "dF", "fD", "Fi"])
def test_integers_and_mixed_dtypes_are_as_in_numpy(xp, dtypes):
    a, b = (integers("float64", 9, x).astype(y) for x, y in zip((3, 2), dtypes, strict=True))
    found, expected = lstsq(xp.asarray(a[None]), xp.asarray(b))[0], np.linalg.lstsq(a, b)[0]
    assert found.dtype == expected.dtype
    assert xp.allclose(found, xp.asarray(expected))


def test_bad_input_is_named(xp):
    a, b = xp.ones((3, 2)), xp.ones(3)
    for arguments, kind, message in [
        ((a.astype("float16"), b), TypeError, "a is float16, which is unsupported"),
        ((a, b, "1e-3"), TypeError, "rcond must be a real number, not str"),
        ((a, b, np.nan), ValueError, "rcond is NaN"),
        ((np.ma.masked_equal(np.eye(3), 0), np.ones(3)), ValueError, "a has masked elements"),
        ((b, b), ValueError, "a must have at least 2 dimensions"),
        ((xp.stack([a, a]), xp.stack([a] * 3)), ValueError, "the stacks differ in length"),
        ((a, b[:2]), np.linalg.LinAlgError, "Incompatible dimensions: a is (3, 2) and b is (2,)"),
    ]:
        with pytest.raises(kind, match=re.escape(message)) as caught:
            lstsq(*arguments)
        assert isinstance(caught.value, gpuperf.UsageError)


@gpu
def test_it_takes_what_offers_dlpack(cupy, card):
    class Foreign:
        def __init__(self, x):
            self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    a, b = cupy.asarray(normal(100, 8)), cupy.asarray(normal(100, 2, seed=2))
    assert (lstsq(Foreign(a), Foreign(b)) == lstsq(a, b)).all()


@gpu
def test_a_graph_holds_a_tree_and_a_refusal_leaves_the_capture_whole(cupy, card):
    a, b = cupy.asarray(normal(3000, 200)), cupy.ones(3000)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(ValueError, match="no graph can hold it"):
            lstsq(a, b)
        x = lstsq(a[:, :8], b)
        stream.end_capture().launch()
        assert distance(x.get(), np.linalg.lstsq(a[:, :8].get(), b.get())[0]) < 1e-12


@gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_compute_sanitizer_finds_nothing(card, tool):
    assert "every solution was right" in sanitized(tool, "tests.data.exact_systems")


@gpu
def test_threads_on_their_own_streams_get_the_same_answer(cupy, card):
    a, b = cupy.asarray(normal(20000, 24)), cupy.asarray(normal(20000, 1, seed=2))
    expected = lstsq(a, b).get()

    def work(_):
        with cupy.cuda.Stream(non_blocking=True):
            return max(distance(lstsq(a, b).get(), expected) for _ in range(5))

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(work, range(4))) < 10 * EPS
