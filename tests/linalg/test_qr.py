"""CholeskyQR on the host and on a GPU, beside the vendor's Householder QR."""

import re
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest

import gpuperf
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg import casts, gains, libraries, qr
from gpuperf.linalg.cholesky.factorisations import ExplicitQr, ReflectorQr
from gpuperf.linalg.cholesky.host import HostExplicitQr, HostReflectorQr
from gpuperf.linalg.factors import by_kernels
from gpuperf.linalg.householder import schedule
from gpuperf.operations.qr import check
from gpuperf.operations.qr.inputs import make_matrix
from gpuperf.operations.qr.reflectors import _reflect_identity, form_q
from tests.helpers import jobs_for, measure_here, point_at, sanitized
from tests.linalg.matrices import EPS, MATRICES, errors, mixed_batch, reflectors_product

gpu = pytest.mark.gpu
both_dtypes = pytest.mark.parametrize("dtype", ["float64", "complex128"])


def vendor(xp):
    return import_module("gpuperf.backends." + ("cpu.lapack" if xp is np else "cuda.cusolver"))


def explicit(xp, a):
    (*stack, m, n), side = a.shape, min(a.shape[-2:])
    q, r = (casts.matrices_like(a, (*stack, *sides)) for sides in ((m, side), (side, n)))
    q[...] = r[...] = np.nan
    return (HostExplicitQr if xp is np else ExplicitQr)(a, q, r)


def reflected(xp, a, by_vendor=False):
    factored = a.swapaxes(-2, -1).copy().swapaxes(-2, -1)
    tau = xp.full((*a.shape[:-2], min(a.shape[-2:])), np.nan, a.dtype)
    if by_vendor:
        vendor(xp).householder(factored, tau, xp.zeros(1, np.int32))()
    else:
        (HostReflectorQr if xp is np else ReflectorQr)(factored, tau)()
    return factored, tau


def expanded(xp, factored, tau):
    r = xp.triu(factored[: len(tau)])
    return vendor(xp).form_q(factored[:, : len(tau)].T, tau).T, r


def assert_as_good_as_the_vendor(xp, name, m, n, dtype):
    a = xp.asfortranarray(MATRICES[name](xp, m, n, dtype))
    theirs = errors(xp, a, *expanded(xp, *reflected(xp, a, by_vendor=True)))
    limits = np.maximum(10 * np.array(theirs), 10 * n * EPS)
    (factored, tau), factors = reflected(xp, a), explicit(xp, a)()
    # cuSOLVER's own sums can drift past the check's limit while it forms a Q.
    (formed,) = _reflect_identity(xp, factored.T[None, : len(tau)].copy(), tau[None])
    for q, r in (factors, (formed.T, xp.triu(factored[: len(tau)]))):
        assert not xp.tril(r, -1).any(), name
        check.judge(xp, point_at("qr", dtype, m, n), "fp64", a.T, q.T, r.T)
    for q, r in (factors, expanded(xp, factored, tau)):
        assert (errors(xp, a, q, r) <= limits).all(), name


@both_dtypes
@pytest.mark.parametrize(
    "shape", [(1, 1), (12, 3), (999, 2), (701, 21), (64, 64), (512, 128), (430, 131)]
)
def test_every_input_is_factored_as_well_as_by_the_vendor(xp, shape, dtype):
    for name in MATRICES:
        assert_as_good_as_the_vendor(xp, name, *shape, dtype)


@gpu
@both_dtypes
@pytest.mark.parametrize(
    "shape",
    [(1000003, 3), (300000, 32), (70001, 64), (8192, 128), (2500, 520), (40000, 200), (9000, 384)],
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
@pytest.mark.parametrize("shape", [(12, 3), (701, 21), (20, 45), (400, 131)])
def test_single_precision_passes_the_check_on_every_input(xp, shape, dtype):
    double, point = np.promote_types(dtype, float), point_at("qr", dtype, *shape)
    for a in map(xp.asfortranarray, map(xp.asarray, mixed_batch(*shape, dtype))):
        explicit_q, explicit_r = explicit(xp, a)()
        assert explicit_q.dtype == explicit_r.dtype == dtype
        for factors in (
            [x.astype(double) for x in (explicit_q, explicit_r)],
            expanded(xp, *(x.astype(double) for x in reflected(xp, a))),
        ):
            check.judge(xp, point, "fp32", a.T, *(x.T for x in factors))


@gpu
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize(
    ("times", "shape"),
    [
        *((1, x) for x in [(9000, 21), (530, 150), (601, 150), (270, 300), (1030, 270)]),
        (20, (170, 40)),
        (40, (70, 9)),
    ],
    ids=str,
)
def test_each_member_of_a_batch_takes_its_own_passes(cupy, card, times, shape, dtype):
    members = cupy.asarray(np.concatenate([mixed_batch(*shape, dtype)] * times))
    a, double = casts.converted(members, dtype), np.promote_types(dtype, float)
    a[-1, 1, 0] = np.nan
    factored, tau = reflected(cupy, a)
    factored, tau = casts.converted(factored, double), tau.astype(double)
    vectors = factored[..., : min(shape)].swapaxes(1, 2).copy()
    formed = form_q(cupy, vectors, tau).swapaxes(1, 2), cupy.triu(factored[:, : min(shape)])
    point = point_at("qr", dtype, *shape)
    for q, r in ([casts.converted(x, double) for x in explicit(cupy, a)()], formed):
        assert not cupy.isfinite(r[-1]).all()
        wide = casts.converted(a, double)
        check.judge(cupy, point, point.arithmetic, *(x[:-1].swapaxes(1, 2) for x in (wide, q, r)))


@gpu
@pytest.mark.parametrize(("count", "m"), [(1, 3001), (2, 9001), (9, 701), (3, 421)])
def test_the_parts_of_a_sum_can_share_their_room(cupy, card, monkeypatch, count, m):
    monkeypatch.setattr(schedule, "PARTS_ELEMENTS", 0)
    a = casts.converted(make_matrix(cupy, m, 171, "float64", batch=count), "float64")
    point = point_at("qr", "float64", m, 171)
    check.judge(cupy, point, "fp64", *(x.swapaxes(-2, -1) for x in (a, *explicit(cupy, a)())))


def test_a_stack_that_is_too_tall_for_householder_goes_to_choleskyqr():
    for m, method in ((9000, gains.HOUSEHOLDER), (900_000, gains.CHOLESKY)):
        assert gains.of_qr("float32", 6, m, 64, "reduced").method == method
        assert gains.of_lstsq("float32", 6, m, 64, 1).method == method


@gpu
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_few_very_tall_matrices_have_numpys_factors_by_choleskyqr(cupy, card, dtype):
    a = np.ascontiguousarray(make_matrix(np, 90_000, 5, dtype, batch=6)).reshape(2, 3, -1, 5)
    for form in ("reduced", "r", "raw"):
        found = by_kernels(libraries.of(cupy.ones(1)), cupy.asarray(a), form, gains.CHOLESKY)
        expected = np.linalg.qr(a, form)
        pairs = [(found, expected)] if form == "r" else zip(found, expected, strict=True)
        for ours, numpys in pairs:
            np.testing.assert_allclose(ours.get(), numpys, atol=1e-4, rtol=1e-4)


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


@gpu
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize("shape", [(1000, 150), (8200, 257)], ids=str)
def test_later_panels_have_lapacks_signs_too(cupy, card, shape, dtype):
    for a in (make(np, *shape, dtype) for make in (make_matrix, _zero_corner)):
        found = by_kernels(libraries.of(cupy.ones(1)), cupy.asarray(a), "reduced", gains.CHOLESKY)
        for ours, numpys in zip(found, np.linalg.qr(a), strict=True):
            np.testing.assert_allclose(ours.get(), numpys, atol=2e-3)


@gpu
def test_a_repaired_panel_leaves_the_signs_to_the_library(cupy, card):
    a = MATRICES["chained_reflectors"](np, 12000, 256, "float64")
    call = explicit(cupy, given := cupy.asarray(a, order="F"))
    assert max(errors(cupy, given, *call())) < 200 * EPS
    assert not call.is_like_lapack
    assert by_kernels(libraries.of(given), given, "reduced", gains.CHOLESKY) is None


@gpu
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize(("m", "width"), [(1200, 96), (1600, 128), (40001, 112)])
def test_a_first_panel_that_is_hard_to_reflect_with(cupy, card, m, width, dtype):
    """With the weight, K's inverse grows past its limit. Without, equal terms drift in sums."""
    double, point = np.promote_types(dtype, float).name, point_at("qr", dtype, m, 3 * width)
    for weight in (None, 0.46, 0.48, 0.49, 0.5, 0.51, 0.6, 1):
        a = make_matrix(np, m, point.n, double)
        if weight:
            a[width + 2 :] /= 1000
            a[:, :width] = reflectors_product(m, width, weight)
        else:
            a[:, 0] = 700
        a = cupy.asarray(a, dtype, order="F")
        factors = (x.astype(double).T for x in explicit(cupy, a)())
        check.judge(cupy, point, point.arithmetic, a.T, *factors)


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
    a[:, 1] = 0
    q, r = (cupy.empty(shape, a.dtype, "F") for shape in (a.shape, (128, 128)))
    ExplicitQr(a, q, r)()
    pieces = [slice(first, first + 100_000) for first in range(0, len(a), 100_000)]
    assert max(float(cupy.abs(q[rows] @ r - a[rows]).max()) for rows in pieces) < 1e-3
    gram = sum(part.T @ part for part in (q[rows].astype(float) for rows in pieces))
    assert float(cupy.abs(gram - cupy.eye(128)).max()) < 1e-6


@gpu
def test_reflectors_keep_the_checks_limits_where_most_terms_are_equal(cupy, card):
    random = np.random.default_rng(0)
    shifted, repeated = np.zeros((600, 8)), np.tile(1e-2 * random.standard_normal(8), (2000, 1))
    shifted[:8], repeated[:8] = 1e-30 * np.eye(8) + np.eye(8, k=1), random.standard_normal((8, 8))
    for a in (shifted, repeated):
        factored, tau = (x.get() for x in reflected(cupy, cupy.asarray(a)))
        # In long double, since the BLAS's own sums drift here by more than the limit.
        q = np.eye(*a.shape, dtype=np.longdouble)
        for vector, scale in zip((np.tril(factored, -1) + q).T[::-1], tau[::-1], strict=True):
            q -= scale * np.outer(vector, vector @ q)
        limit, column = (32 + len(a) ** 0.5) * EPS, np.linalg.norm(a) / len(a) ** 0.5
        assert np.abs(q @ np.triu(factored[:8]) - a).max() < limit * column
        assert np.abs(q.T @ q - np.eye(8)).max() < limit


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize("shape", [(513, 128), (20000, 70), (700, 260)], ids=str)
def test_reflectors_that_an_lu_cannot_find_are_found_all_the_same(xp, shape, dtype):
    (m, n), double = shape, np.promote_types(dtype, float).name
    mixed = np.eye(n) + np.triu(make_matrix(np, n, n, double)) / (5 * n**0.5)
    for weight in (0.5, 0.51, 0.515, 0.52, 0.55, 0.7):
        a = xp.asarray(reflectors_product(m, n, weight) @ mixed, dtype, order="F")
        q, r = expanded(xp, *(x.astype(double) for x in reflected(xp, a)))
        point = point_at("qr", dtype, m, n)
        check.judge(xp, point, point.arithmetic, a.T, q.T, r.T)


def test_reflectors_of_a_large_square_matrix_stay_unitary(xp):
    assert_as_good_as_the_vendor(xp, "normal", 400, 400, "complex128")


@pytest.mark.parametrize(
    ("dtype", "name", "path", "passes"),
    [
        ("complex128", "normal", "cholesky1", 1),
        ("complex128", "scaled_columns", "cholesky1", 1),
        ("complex128", "condition_1e5", "cholesky2", 2),
        ("complex128", "condition_1e12", "shifted", 3),
        ("complex128", "condition_1e15", "shifted", 4),
        ("complex128", "helmholtz", "shifted", 4),
        ("complex128", "zero_column", "cholesky2", 2),
        ("complex128", "huge", "cholesky2", 2),
        ("complex128", "few_rows", "shifted", 6),
        ("float32", "normal", "cholesky1", 1),
        ("float32", "condition_1e5", "cholesky2", 2),
    ],
)
def test_it_takes_no_more_passes_than_the_input_needs(xp, dtype, name, path, passes):
    call = explicit(xp, xp.asfortranarray(MATRICES[name](xp, 1000, 96, dtype)))
    call()
    assert (call.route.path, call.route.passes) == (path, passes)


@pytest.mark.parametrize(("least", "passes"), [(0.31, 1), (0.29, 2)])
def test_one_pass_is_taken_only_where_it_is_proved_enough(xp, least, passes):
    """Every pair of columns has the same cosine, so the Gram matrix is far from the identity."""
    gram = least * np.eye(40) + (1 - least)
    a = np.linalg.qr(make_matrix(np, 900, 40, "float64"))[0] @ np.linalg.cholesky(gram).T
    call = explicit(xp, a := xp.asarray(a, order="F"))
    q, r = call()
    assert call.route.passes == passes
    check.judge(xp, point_at("qr", "float64", 900, 40), "fp64", a.T, q.T, r.T)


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
    for ours, theirs in zip(reflected(xp, a), reflected(xp, a, by_vendor=True), strict=True):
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
@pytest.mark.parametrize("n", [24, 200])
def test_a_graph_chooses_its_passes_on_each_run(cupy, card, n):
    call = explicit(cupy, a := make_matrix(cupy, 5000, n, "float64"))
    with cupy.cuda.Stream() as stream:
        call()
        stream.begin_capture()
        q, r = call()
        graph = stream.end_capture()
        for name, passes in (("zero_column", 2), ("normal", 1), ("near_pairs", 2)):
            a[...] = MATRICES[name](cupy, *a.shape, "float64")
            graph.launch(stream)
            assert max(errors(cupy, a, q, r)) < 10 * n * EPS
            assert call.route.passes == passes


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
    ours = [x for x in measure_here(job) if "cholesky" in x.entry.contender.name and x.samples]
    launches = {"queued", "graph"} if device == "cuda" else {"eager"}
    assert {one.entry.mode.launch for one in ours} == launches
    for one in ours:
        assert (one.status, one.details["path"][0], one.details["passes"][0]) == ("ok", 2, 3)


@gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_compute_sanitizer_finds_nothing(card, tool):
    assert "every factorisation was right" in sanitized(tool, "tests.data.exact_factors")
