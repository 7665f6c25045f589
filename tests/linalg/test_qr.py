"""CholeskyQR on the host and on a GPU, beside the vendor's Householder QR."""

import re
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest

import gpuperf
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg import libraries, qr
from gpuperf.linalg.cholesky.factorisations import ExplicitQr, ReflectorQr
from gpuperf.linalg.cholesky.paths import Route
from gpuperf.linalg.factors import by_kernels
from gpuperf.operations.qr import check
from gpuperf.operations.qr.inputs import make_matrix
from tests.helpers import jobs_for, measure_here, point_at, sanitized
from tests.linalg.matrices import EPS, MATRICES, errors, mixed_batch

gpu = pytest.mark.gpu
both_dtypes = pytest.mark.parametrize("dtype", ["float64", "complex128"])


def vendor(xp):
    return import_module("gpuperf.backends." + ("cpu.lapack" if xp is np else "cuda.cusolver"))


def explicit(xp, a):
    q, r = (xp.full(shape, np.nan, a.dtype, "F") for shape in (a.shape, (a.shape[1],) * 2))
    return ExplicitQr(a, q, r)


def reflected(xp, a, make_call=ReflectorQr):
    factored, tau = a.copy(order="F"), xp.full(min(a.shape), np.nan, a.dtype)
    make_call(factored, tau, xp.zeros(1, np.int32))()
    return factored, tau


def expanded(xp, factored, tau):
    r = xp.triu(factored[: len(tau)])
    return vendor(xp).form_q(factored[:, : len(tau)].T, tau).T, r


def assert_as_good_as_the_vendor(xp, name, m, n, dtype):
    a = xp.asfortranarray(MATRICES[name](xp, m, n, dtype))
    theirs = errors(xp, a, *expanded(xp, *reflected(xp, a, vendor(xp).householder)))
    limits = np.maximum(10 * np.array(theirs), 10 * n * EPS)
    for q, r in (explicit(xp, a)(), expanded(xp, *reflected(xp, a))):
        assert (errors(xp, a, q, r) <= limits).all(), name
        assert not xp.tril(r, -1).any(), name
        check.judge(xp, point_at("qr", dtype, m, n), "fp64", a.T, q.T, r.T)


@both_dtypes
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (999, 2), (701, 21), (64, 64), (150, 131)])
def test_every_input_is_factored_as_well_as_by_the_vendor(xp, shape, dtype):
    for name in MATRICES:
        assert_as_good_as_the_vendor(xp, name, *shape, dtype)


@gpu
@both_dtypes
@pytest.mark.parametrize(
    "shape", [(1000003, 3), (300000, 32), (70001, 64), (8192, 128), (2500, 520)]
)
def test_so_are_large_ones(cupy, card, shape, dtype):
    for name in MATRICES:
        assert_as_good_as_the_vendor(cupy, name, *shape, dtype)


@gpu
@both_dtypes
@pytest.mark.parametrize("blocks", range(1, 19))
def test_every_width(cupy, card, blocks, dtype):
    assert_as_good_as_the_vendor(cupy, "condition_1e12", 40001, 8 * blocks - blocks % 3, dtype)


@gpu
@both_dtypes
def test_a_huge_square_matrix_loses_no_small_products(cupy, card, dtype):
    for name in ("normal", "condition_1e5"):
        assert_as_good_as_the_vendor(cupy, name, 4096, 4096, dtype)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("shape", [(5, 3), (701, 21), (20, 45), (200, 131)])
def test_single_precision_passes_the_check_on_every_input(xp, shape, dtype):
    double, point = np.promote_types(dtype, float), point_at("qr", dtype, *shape)
    for a in map(xp.asfortranarray, map(xp.asarray, mixed_batch(*shape, dtype))):
        side = min(shape)
        empty = (xp.empty(x, dtype, "F") for x in ((shape[0], side), (side, shape[1])))
        explicit_q, explicit_r = ExplicitQr(a, *empty)()
        assert explicit_q.dtype == explicit_r.dtype == dtype
        for factors in (
            [x.astype(double) for x in (explicit_q, explicit_r)],
            expanded(xp, *(x.astype(double) for x in reflected(xp, a))),
        ):
            check.judge(xp, point, "fp32", a.T, *(x.T for x in factors))


@pytest.mark.parametrize("shape", [(3, 9, 4), (2, 3, 4, 9), (0, 5, 3), (2, 5, 0), (1, 6, 6)])
def test_a_stack_has_numpys_factors(xp, shape):
    a = np.random.default_rng(0).standard_normal(shape).astype("float32")
    for ours, numpys in zip(qr(xp.asarray(a)), np.linalg.qr(a), strict=True):
        assert (ours.shape, ours.dtype) == (numpys.shape, numpys.dtype)
        assert ours.swapaxes(-2, -1).flags.c_contiguous
        assert xp.allclose(ours, xp.asarray(numpys), atol=1e-5)


def _zero_corner(xp, m, n, dtype):
    a = make_matrix(xp, m, n, dtype)
    a[: n // 2, : n // 2] = 0
    return a


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize("shape", [(5, 3), (40, 40), (701, 21), (1000, 150)], ids=str)
def test_every_route_has_lapacks_signs(xp, shape, dtype):
    makers = [MATRICES[name] for name in ("normal", "identity", "upper")] + [_zero_corner]
    for index, make in enumerate(makers):
        a = make(np, *shape, dtype)
        a += 30 * np.eye(*shape, dtype=dtype) * (index == 2)
        q, r = np.linalg.qr(a)
        on_device = xp.asarray(a)
        alone, stacked = qr(on_device), qr(xp.stack([on_device] * 2))
        for found, expected in [
            *zip(alone, (q, r), strict=True),
            *zip(qr(on_device[None]), (q[None], r[None]), strict=True),
            *((x[1], y) for x, y in zip(stacked, (q, r), strict=True)),
            (qr(on_device, "r"), r),
        ]:
            assert xp.allclose(found, xp.asarray(expected), atol=2e-3), index


@gpu
@both_dtypes
def test_rows_that_start_with_zeros_keep_choleskyqr_and_lapacks_signs(cupy, card, dtype):
    for seed in range(8):
        a = make_matrix(np, 500, 20, dtype, seed=seed)
        a[a.real < 0], a[seed, : seed + 1] = 0, 0
        r = by_kernels(libraries.of(cupy.ones(1)), cupy.asarray(a), "r", "cholesky")
        for found in (r, qr(cupy.asarray([a, a]), "r")[0], cupy.linalg.qr(cupy.asarray(a), "r")):
            np.testing.assert_allclose(found.get(), np.linalg.qr(a, "r"), atol=1e-10)


@pytest.mark.parametrize("mode", ["reduced", "complete", "r", "raw"])
@pytest.mark.parametrize("dtype", ["complex128", "int32"])
def test_modes_and_integers_are_as_in_numpy(xp, mode, dtype):
    for shape in [(9, 4), (4, 9), (2, 3, 6, 5), (0, 3)]:
        a = (9 * np.random.default_rng(0).standard_normal(shape)).astype(dtype)
        found, expected = qr(xp.asarray(a), mode), np.linalg.qr(a, mode)
        pairs = [(found, expected)] if mode == "r" else zip(found, expected, strict=True)
        for ours, numpys in pairs:
            assert (ours.shape, ours.dtype) == (numpys.shape, numpys.dtype)
            assert xp.allclose(ours, xp.asarray(numpys))


@gpu
def test_more_rows_than_the_vendor_can_form_a_q_of(cupy, card):
    if cupy.cuda.Device().mem_info[0] < 56 << 30:
        pytest.skip("it needs 56 GiB")
    a = make_matrix(cupy, 16_800_000, 128, "float32")
    a[:, 1] = 0  # which takes the last resort
    q, r = (cupy.empty(shape, a.dtype, "F") for shape in (a.shape, (128, 128)))
    ExplicitQr(a, q, r)()
    pieces = [slice(first, first + 100_000) for first in range(0, len(a), 100_000)]
    assert max(float(cupy.abs(q[rows] @ r - a[rows]).max()) for rows in pieces) < 1e-3
    gram = sum(part.T @ part for part in (q[rows].astype(float) for rows in pieces))
    assert float(cupy.abs(gram - cupy.eye(128)).max()) < 1e-6


def test_reflectors_of_a_large_square_matrix_stay_unitary(xp):
    assert_as_good_as_the_vendor(xp, "normal", 400, 400, "complex128")


@pytest.mark.parametrize(
    ("name", "route"),
    [
        ("normal", Route("cholesky2", 2)),
        ("condition_1e5", Route("cholesky2", 2)),
        ("scaled_columns", Route("cholesky2", 2)),
        ("condition_1e12", Route("shifted", 3)),
        ("condition_1e15", Route("shifted", 4)),
        ("helmholtz", Route("shifted", 4)),
        ("zero_column", Route("householder", 1)),
        ("huge", Route("householder", 1)),
        ("few_rows", Route("householder", 8)),
    ],
)
def test_it_takes_no_more_passes_than_the_input_needs(xp, name, route):
    call = explicit(xp, xp.asfortranarray(MATRICES[name](xp, 1000, 96, "complex128")))
    call()
    assert call.route == route


def test_one_call_leaves_nothing_behind_for_the_next(xp):
    a = make_matrix(xp, 500, 40, "complex128")
    call = explicit(xp, a)
    for name in ("helmholtz", "zero", "normal", "few_rows", "condition_1e12", "normal"):
        a[...] = MATRICES[name](xp, *a.shape, "complex128")
        assert max(errors(xp, a, *call())) < 400 * EPS, name


@pytest.mark.parametrize("bits", [-1, 0x7FF0 << 48], ids=["nan", "inf"])
def test_what_is_not_finite_comes_back_so_and_does_not_hang(xp, bits):
    a = make_matrix(xp, 300, 40, "float64")
    a.T.view(np.int64)[3, 7] = bits
    assert not xp.isfinite(qr(a)[1]).all()


@both_dtypes
def test_reflectors_are_those_of_the_vendor(xp, dtype):
    a = make_matrix(xp, 900, 150, dtype)
    for ours, theirs in zip(
        reflected(xp, a), reflected(xp, a, vendor(xp).householder), strict=True
    ):
        assert float(xp.abs(ours - theirs).max()) < 1e-12


@gpu
@pytest.mark.parametrize(("dtype", "name"), [("float64", "dormqr"), ("complex128", "zunmqr")])
def test_cusolver_applies_the_reflectors(cupy, card, dtype, name):
    from nvmath.bindings import cusolverDn

    m, n = 5000, 72
    a = make_matrix(cupy, m, n, dtype, "conditioned", 1e12)
    factored, tau = reflected(cupy, a)
    product = cupy.asfortranarray(cupy.triu(factored))
    arguments = vendor(cupy).handle(), 0, 0, m, n, n, factored.data.ptr, m, tau.data.ptr
    arguments += product.data.ptr, m
    work = cupy.empty(getattr(cusolverDn, f"{name}_buffer_size")(*arguments), dtype)
    info = cupy.zeros(1, np.int32)
    getattr(cusolverDn, name)(*arguments, work.data.ptr, work.size, info.data.ptr)
    assert int(info[0]) == 0
    assert float(cupy.linalg.norm(product - a) / cupy.linalg.norm(a)) < 20 * EPS


@pytest.mark.parametrize("shape", [(90, 20), (20, 90), (1, 7), (7, 1), (0, 4), (4, 0)])
def test_any_shape_and_layout_and_the_input_is_kept(xp, shape):
    (m, n), side = shape, min(shape)
    whole = xp.asarray(np.random.default_rng(0).standard_normal((2 * m, 2 * n)))
    part = whole[:m, :n]
    for a in (part, whole[::-2, ::2], part.copy(order="C"), part.copy(order="F")):
        kept = a.copy()
        q, r = qr(a)
        assert (q.shape, r.shape) == ((m, side), (side, n))
        assert q.flags.f_contiguous
        assert (a == kept).all()
        assert not side or max(errors(xp, a, q, r)) < 100 * EPS


def test_bad_input_is_named(xp):
    for a, kind, message in [
        (xp.ones((3, 2), "float16"), TypeError, "float16 is unsupported in linalg"),
        (np.ma.masked_equal(np.eye(2), 0), ValueError, "a has masked elements"),
        (xp.ones(3), np.linalg.LinAlgError, "qr: "),
    ]:
        with pytest.raises(kind, match=re.escape(message)) as caught:
            qr(a)
        assert isinstance(caught.value, gpuperf.UsageError)


def test_a_subclass_with_its_own_constructor_is_an_array_like_any(xp):
    class Labelled(xp.ndarray):
        def __new__(cls, *arguments, **keys):
            assert "order" not in keys
            return super().__new__(cls, *arguments, **keys)

    a = make_matrix(xp, 30, 4, "float32")
    assert (qr(a.view(Labelled))[1] == qr(a)[1]).all()


@gpu
def test_it_refuses_a_graph_and_leaves_the_capture_whole(cupy, card):
    call = explicit(cupy, make_matrix(cupy, 100, 8, "float64"))
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(Unsupported, match="no graph can hold it"):
            call()
        stream.end_capture()


@gpu
def test_threads_on_their_own_streams_get_the_same_bits(cupy, card):
    matrices = [make_matrix(cupy, 20000, n, "complex128", "helmholtz") for n in (24, 200)] * 2
    expected = [[x.get() for x in qr(a)] for a in matrices]

    def work(a):
        with cupy.cuda.Stream(non_blocking=True):
            return [[x.get() for x in factors] for factors in [qr(a) for _ in range(5)]]

    with ThreadPoolExecutor(4) as pool:
        for first, later in zip(expected, pool.map(work, matrices), strict=True):
            for factors in later:
                assert all(map(np.array_equal, first, factors))


@pytest.mark.parametrize("operation", ["qr", "geqrf"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
def test_a_row_says_which_path_ran(device, operation):
    entry = {"operation": operation, "sizes": "600x40", "condition": 1e12}
    (job,) = jobs_for(device, entry | {"launch": ["queued", "graph"]})
    (ours,) = [
        one for one in measure_here(job) if "cholesky" in one.entry.contender.name and one.samples
    ]
    assert (ours.status, ours.entry.mode.launch) == ("ok", "eager")
    assert {name: ours.details[name][0] for name in ("path", "passes")} == {"path": 2, "passes": 3}


@gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_compute_sanitizer_finds_nothing(card, tool):
    assert "every factorisation was right" in sanitized(tool, "tests.data.exact_factors")
