"""linalg.lstsq on the host and on a GPU, beside LAPACK's Householder and the pseudo-inverse."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.linalg import get_lapack_funcs

import gpuperf
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg import lstsq
from gpuperf.operations.lstsq.check import Reference
from gpuperf.operations.qr.inputs import make_matrix
from tests.linalg.matrices import EPS, MATRICES, integers

gpu = pytest.mark.gpu
both_dtypes = pytest.mark.parametrize("dtype", ["float64", "complex128"])
every_dtype = pytest.mark.parametrize("dtype", BLAS_DTYPES)
tall_and_wide = pytest.mark.parametrize("shape", [(300, 24), (24, 300)], ids=["tall", "wide"])
norm = np.linalg.norm


def solved(xp, a, b):
    """From and to the host."""
    x = lstsq(xp.asarray(a), xp.asarray(b))
    assert isinstance(x, xp.ndarray)
    assert (x.dtype, x.shape) == (a.dtype, (a.shape[1], *b.shape[1:]))
    return x if xp is np else x.get()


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
def test_it_is_as_accurate_as_householder_up_to_a_condition_of_one_over_u(xp, dtype, residual):
    eps = np.finfo(dtype).eps
    for condition in [*np.geomspace(1, 0.1 / eps, 7), 0.5 / eps, 1 / eps]:
        a = make_matrix(np, 300, 24, dtype, "conditioned", condition)
        true = double(normal(24, 8, dtype))
        # In reverse, or it would be orthogonal to the very Q that gels computes.
        noise = Reference(np, a[::-1]).outside(double(normal(300, 8, dtype, 2)))[::-1]
        b = (a @ true + residual * noise / norm(noise, axis=0)).astype(dtype)
        x = solved(xp, a, b)
        assert backward_error(np, a, b, x) < 20 * eps, condition
        assert distance(x, true) < 10 * max(distance(gels(a, b), true), eps), condition


@both_dtypes
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (701, 21), (40, 40), (21, 90), (1, 6)])
def test_every_hard_matrix_has_a_small_backward_error(xp, shape, dtype):
    for name, make in MATRICES.items():
        if name in ("zero", "tiny", "huge") or (name == "kahan" and shape[0] < shape[1]):
            continue
        if not (a := make(np, *shape, dtype)).any():
            continue
        b = np.hstack([a @ normal(shape[1], 1, dtype), normal(len(a), 1, dtype, 2)])
        x = solved(xp, a, b)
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
            assert backward_error(cupy, a, b, lstsq(a, b)) < 40 * np.finfo(dtype).eps, kind


@tall_and_wide
def test_a_dependence_is_found_beside_a_condition_of_1e13(xp, shape):
    a = make_matrix(np, 300, 24, "float64", "conditioned", 1e13)
    a = np.c_[a, a[:, 0]] if shape[0] > shape[1] else np.c_[a, a[:, 0]].T
    b = normal(len(a), 1)
    assert distance(solved(xp, a, b), np.linalg.pinv(a, 1e-14) @ b) < 0.05


@tall_and_wide
def test_a_condition_of_1e14_is_not_truncated(xp, shape):
    a = make_matrix(np, *shape, "float64", "conditioned", 1e14)
    weakest = np.linalg.svd(a, full_matrices=False)[2][-1]
    assert distance(solved(xp, a, a @ weakest), weakest) < 0.1


@pytest.mark.parametrize(("dtype", "decades"), [("float32", 15), ("complex128", 250)])
def test_badly_scaled_columns_lose_nothing(xp, dtype, decades):
    a, b = normal(200, 9, dtype), normal(200, 1, dtype, 2)
    scales = (2.0 ** np.rint(np.linspace(-3.3, 3.3, 9) * decades)).astype(dtype)
    x = solved(xp, a * scales, b) * scales[:, None]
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
def test_deficient_rank_gets_the_answer_of_the_pseudo_inverse(xp, shape, dtype):
    for name, make in DEFICIENT.items():
        tall = make(np, *shape, dtype)
        for a in (tall, tall.T):
            b = normal(len(a), 3, dtype, 3)
            inverse = np.linalg.pinv(double(a), 1e-5)
            condition = np.linalg.norm(double(a), 2) * np.linalg.norm(inverse, 2)
            limit = max(1e3, 32 * condition) * np.finfo(dtype).eps  # 64 roundings of A
            assert distance(solved(xp, a, b), inverse @ b) < limit, name


def test_equal_rows_above_zero_ones_are_dependent_in_householders_factors_too(xp):
    a = np.zeros((400, 360))
    a[:350] = 0.1
    assert distance(solved(xp, a, np.arange(400.0)), np.full(360, 174.5 / 36)) < 1e-12


@gpu
@pytest.mark.parametrize("shape", [(5000, 520), (1300, 1030)])
def test_and_so_it_does_with_many_columns(cupy, card, shape):
    b = normal(shape[0], 1, seed=3)
    for name, make in DEFICIENT.items():
        a = make(np, *shape, "float64")
        expected = cupy.linalg.pinv(cupy.asarray(a), 1e-8).get() @ b
        assert distance(solved(cupy, a, b), expected) < 1e-10, name


@pytest.mark.parametrize("name", ["ones", "repeated_rows", "dummies"])
def test_long_sums_of_equal_terms_hide_no_dependence(xp, name):
    a = 0.1 * DEFICIENT[name](np, 60001 if xp is np else 2000003, 5, "float64")
    expected = np.linalg.pinv(a.T @ a, 1e-6) @ (a.T @ a) @ np.arange(5.0)
    assert distance(solved(xp, a, a @ np.arange(5.0)), expected) < 1e-9


def test_the_mean_of_equal_values_does_not_drift(xp):
    m = 1000003
    assert abs(solved(xp, np.ones((m, 1)), np.full(m, 0.1))[0] / 0.1 - 1) < 100 * EPS


@pytest.mark.parametrize("ratio", [3, 1e-10, 1e30, 1e-100])
def test_the_norm_is_least_in_the_callers_units(xp, ratio):
    free, b = normal(50, 3), normal(50, 1, seed=2)[:, 0]
    first, second, third = np.linalg.lstsq(free, b)[0]
    a = np.c_[free * [1, 1e-40, 1e40], ratio * free[:, 0]]
    shared = first / (1 + ratio**2)
    expected = np.array([shared, second * 1e40, third * 1e-40, ratio * shared])
    x = solved(xp, a, b)
    assert distance(x[[0, 3]], expected[[0, 3]]) < 1e-12
    assert distance(a @ x, a @ expected) < 1e-12


@pytest.mark.parametrize("ratio", [3, 1e-10, 1e30])
def test_dependent_rows_of_a_wide_matrix_keep_their_weights(xp, ratio):
    free, b = normal(3, 50), np.array([1.0, 2, 3, 4])
    merged = [(1 + 4 * ratio) / (1 + ratio**2), 2, 3]
    x = solved(xp, np.r_[free, ratio * free[:1]], b)
    assert distance(x, np.linalg.pinv(free) @ merged) < 1e-12


@every_dtype
def test_deficient_rank_with_graded_rows_or_columns_has_a_small_backward_error(xp, dtype):
    for seed, decades in enumerate((0.3, 2, 2, 8, 8, 8)):
        scales = 10 ** np.random.default_rng(seed).uniform(-decades, decades, 12)
        tall = (_low_rank(np, 25, 12, dtype) * scales).astype(dtype)
        for a in (tall, tall.T):
            b = normal(len(a), 2, dtype, 3)
            assert backward_error(np, a, b, solved(xp, a, b)) < 40 * np.finfo(dtype).eps


def test_dependent_columns_of_any_scales_keep_the_fit(xp):
    a, b = _low_rank(np, 80, 12, "float64"), normal(80, 2, seed=3)
    fit = a @ np.linalg.pinv(a, 1e-10) @ b
    for decades in (2, 6, 12, 100):
        scaled = a * np.logspace(-decades, decades, 12)
        assert distance(scaled @ solved(xp, scaled, b), fit) < 1e-7, decades


@every_dtype
@tall_and_wide
def test_scales_near_overflow_and_underflow(xp, shape, dtype):
    limits = np.finfo(dtype)
    top, bottom = limits.maxexp - 4, limits.minexp - limits.nmant  # integers to 8 stay exact
    full, b = integers(dtype, *shape), integers(dtype, shape[0], 2, seed=1)
    deficient = full.copy()
    deficient[-1], deficient[:, -1] = full[0], 0
    for a in (full, deficient):
        expected = np.linalg.pinv(double(a), 1e-10) @ b
        for of_a, of_b in [(top, top), (bottom, bottom), (0, top), (top - 20, 0), (-70, bottom)]:
            x = solved(xp, (double(a) * 2.0**of_a).astype(dtype), (b * 2.0**of_b).astype(dtype))
            assert distance(double(x) * 2.0 ** (of_a - of_b), expected) < 50 * limits.eps


@every_dtype
@tall_and_wide
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_not_finite_gives_nan_and_in_b_spoils_only_its_column(xp, shape, dtype, bad):
    a, b = normal(*shape, dtype), normal(shape[0], 3, dtype, 2)
    spoilt_a, spoilt_b = a.copy(), b.copy()
    spoilt_a[3, 7] = spoilt_b[5, 1] = bad
    assert np.isnan(solved(xp, spoilt_a, b)).all()
    for matrix in (a, np.ones_like(a), np.zeros_like(a)):
        x = solved(xp, matrix, spoilt_b)
        assert np.isnan(x[:, 1]).all()
        assert np.allclose(x[:, ::2], solved(xp, matrix, b[:, ::2]), atol=1e-5)


@tall_and_wide
def test_a_zero_on_either_side_gives_zero(xp, shape):
    a, b = normal(*shape), normal(shape[0], 2)
    assert not solved(xp, 0 * a, b).any()
    assert not solved(xp, a, 0 * b).any()


def test_many_right_hand_sides(xp):
    a, b = normal(300, 40), normal(300, 250, seed=2) * np.logspace(-300, 300, 250)
    assert np.allclose(solved(xp, a, b), np.linalg.pinv(a) @ b, 1e-8, 0)


@pytest.mark.parametrize("shape", [(90, 20), (20, 90), (1, 7), (7, 1), (0, 4), (4, 0), (0, 0)])
def test_any_shape_and_layout_and_the_inputs_are_kept(xp, shape):
    m, n = shape
    whole = xp.asarray(np.random.default_rng(0).standard_normal((2 * m, 2 * n + 3)))
    part, sides = whole[:m, :n], whole[m:, -3:]
    for a in (part, whole[::-2, : 2 * n : 2], part.copy(order="C"), part.copy(order="F")):
        for b in (sides, sides[::-1, 0], sides[:, 1].copy(), sides.copy(order="F"), sides[:, :0]):
            kept = a.copy(), b.copy()
            x = lstsq(a, b)
            assert x.shape == (n, *b.shape[1:]) and x.flags.f_contiguous
            assert (a == kept[0]).all() and (b == kept[1]).all()
            if x.size and m:
                assert xp.allclose(x, xp.linalg.pinv(a) @ b)
            else:
                assert not x.any()


def test_bad_input_is_named(xp):
    a, b = xp.ones((3, 2)), xp.ones(3)
    for arguments, kind, message in [
        (([[1.0]], b), TypeError, "a must be a CuPy or NumPy array, not list"),
        ((a, [1.0] * 3), TypeError, f"b must be a {'NumPy' if xp is np else 'CuPy'} array"),
        ((a.astype("int32"), b), TypeError, "complex64 or complex128, not int32"),
        ((a, b.astype("float32")), TypeError, "b must be float64, like a, not float32"),
        ((np.ma.masked_equal(np.eye(3), 0), b), ValueError, "a has masked elements"),
        ((a[None], b), ValueError, "a must be a matrix, but has shape (1, 3, 2)"),
        ((a, b[:, None, None]), ValueError, "b must be a vector or a matrix"),
        ((a, b[:2]), ValueError, "a has shape (3, 2), so b must have 3 rows, but has shape (2,)"),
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
def test_it_refuses_a_graph_and_leaves_the_capture_whole(cupy, card):
    a, b = cupy.asarray(normal(100, 8)), cupy.ones(100)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(ValueError, match="no graph can hold it"):
            lstsq(a, b)
        stream.end_capture()


@gpu
def test_threads_on_their_own_streams_get_the_same_answer(cupy, card):
    a, b = cupy.asarray(normal(20000, 24)), cupy.asarray(normal(20000, 1, seed=2))
    expected = lstsq(a, b).get()

    def work(_):
        with cupy.cuda.Stream(non_blocking=True):
            return max(distance(lstsq(a, b).get(), expected) for _ in range(5))

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(work, range(4))) < 10 * EPS
