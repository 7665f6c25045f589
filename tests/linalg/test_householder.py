"""The blocked Householder QR on a GPU. The host judges it, except where the matrices are large."""

import numpy as np
import pytest

from gpuperf.core.precision import BLAS_DTYPES, own_arithmetic
from gpuperf.linalg import qr
from gpuperf.linalg.householder.factorisations import ExplicitHouseholder, ReflectorHouseholder
from gpuperf.operations.qr import check, reflectors
from tests.helpers import point_at
from tests.linalg.matrices import MATRICES, mixed_batch

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("card")]
every_dtype = pytest.mark.parametrize("dtype", BLAS_DTYPES)


@pytest.fixture(autouse=True)
def _short_sums(monkeypatch):
    """On matrices of equal elements, the check's own Q^H Q would drift past its limit."""

    def gram_defect(xp, q):
        gram = check._pairwise_gram(xp, q, max(64, q.shape[-1] // 1024))
        return gram - xp.eye(q.shape[-2])

    monkeypatch.setattr(check, "gram_defect", gram_defect)


def normal(dtype, *shape):
    real, imaginary = np.random.default_rng(shape).standard_normal((2, *shape))
    return np.asarray(real + 1j * imaginary if "complex" in dtype else real, dtype)


def explicit(cupy, a):
    (count, m, n), side = a.shape, min(a.shape[1:])
    q, r = (cupy.full((count, *x), np.nan, a.dtype).swapaxes(1, 2) for x in ((side, m), (n, side)))
    return ExplicitHouseholder(a, q, r)()


def reflected(cupy, a):
    factored = a.swapaxes(1, 2).copy().swapaxes(1, 2)
    tau = cupy.full((len(a), min(a.shape[1:])), np.nan, a.dtype)
    ReflectorHouseholder(factored, tau)()
    return factored, tau


def assert_passes_the_check(cupy, a, form_q):
    """Where `a` is: the explicit factors, and the reflectors if `form_q` is to take them."""
    xp, double = cupy.get_array_module(a), np.promote_types(a.dtype, float)
    point, side = point_at("qr", a.dtype.name, *a.shape[1:]), min(a.shape[1:])
    q, r, factored, tau = (
        (x.get() if xp is np else x).swapaxes(1, -1).astype(double, order="C")
        for x in (*explicit(cupy, cupy.asarray(a)), *reflected(cupy, cupy.asarray(a)))
    )
    upper = xp.tril(factored[:, :, :side])
    expanded = [(form_q(xp, factored[:, :side].copy(), tau), upper)] if form_q else []
    for factors in ((q, r), *expanded):
        check.judge(xp, point, own_arithmetic(a.dtype.name), a.swapaxes(1, 2), *factors)


@every_dtype
@pytest.mark.parametrize(
    "shape",
    [
        *((1, 1), (3, 2), (16, 16), (31, 21), (256, 32), (64, 64), (131, 130)),
        *((8, 7), (32, 32), (33, 47), (96, 96), (128, 128), (120, 17), (9, 70), (50, 3)),
        *((1025, 65), (20, 75), (1, 40), (9001, 37), (40001, 6), (270001, 2)),
    ],
    ids=str,
)
def test_every_member_of_a_batch_of_hard_matrices_passes_the_check(cupy, shape, dtype):
    assert_passes_the_check(cupy, mixed_batch(*shape, dtype), reflectors._reflect_identity)


@every_dtype
@pytest.mark.parametrize("shape", [(2, 2600, 2500), (1, 1100, 4500), (1, 4700, 4100)], ids=str)
def test_so_do_large_matrices(cupy, shape, dtype):
    double = np.promote_types(dtype, float).name
    for name in ("normal", "ones", "low_rank", "banded", "repeated_rows", "rising_rows"):
        a = MATRICES[name](cupy, *shape[1:], double).astype(dtype)
        # This is the vendor's orgqr, whose own sums drift where rows repeat.
        form_q = None if name in ("ones", "repeated_rows") else reflectors.form_q
        assert_passes_the_check(cupy, cupy.stack([a, a[::-1]][: shape[0]]), form_q)


def test_a_long_sum_of_equal_terms_does_not_drift(cupy):
    """With this many members, each gets one block."""
    if cupy.cuda.Device().mem_info[0] < 24 << 30:
        pytest.skip("it needs 24 GiB")
    q, r = qr(cupy.broadcast_to(cupy.ones(1), (140, 4_200_121, 2)))
    assert float(cupy.abs(q[139] @ r[139] - 1).max()) < 4e-11  # of a column's norm, 2,049


@every_dtype
@pytest.mark.parametrize(
    "shape", [(70001, 5, 3), (999, 16, 16), (9, 100, 70), (3, 30, 50), (3, 200, 170)], ids=str
)
def test_reflectors_are_lapacks(cupy, shape, dtype):
    a = normal(dtype, *shape)
    a[1] = np.triu(a[1].real)  # which needs no reflection
    factored, tau = (x.get() for x in reflected(cupy, cupy.asarray(a)))
    theirs, their_tau = np.linalg.qr(a.astype(np.promote_types(dtype, float)), "raw")
    # A member whose pivot is near zero may choose the other sign.
    distances = np.abs(factored - theirs.swapaxes(1, 2)).max((1, 2)) + np.abs(tau - their_tau).max(
        1
    )
    assert (distances > 2000 * np.finfo(dtype).eps).mean() < 1e-4


@every_dtype
def test_graded_rows_keep_their_own_digits(cupy, dtype):
    scales = np.geomspace(1, 1e-25 if np.finfo(dtype).bits == 32 else 1e-280, 48)[:, None]
    a = (normal(dtype, 20, 48, 48) * scales).astype(dtype)
    theirs = np.linalg.qr(a.astype(np.promote_types(dtype, float)))
    ours = [x.get().astype(theirs[0].dtype) for x in qr(cupy.asarray(a))]
    error, lapacks = (np.median(np.abs((q @ r - a) / scales)) for q, r in (ours, theirs))
    assert error / np.finfo(dtype).eps < 10 * lapacks / np.finfo(float).eps


@every_dtype
@pytest.mark.parametrize("shape", [(3, 2), (16, 16), (131, 130), (40001, 9)], ids=str)
def test_a_nan_spoils_only_its_own_member(cupy, shape, dtype):
    a = cupy.asarray(normal(dtype, 9, *shape))
    clean = [x.get() for x in (*explicit(cupy, a), *reflected(cupy, a))]
    a[1, 2, 0], a[4, 0, 1], a[8] = np.nan, np.inf, np.nan
    found = [x.get() for x in (*explicit(cupy, a), *reflected(cupy, a))]
    others = [0, 2, 3, 5, 6, 7]
    assert all(np.array_equal(x[others], y[others]) for x, y in zip(clean, found, strict=True))
    assert not np.isfinite(found[1][[1, 4, 8]]).all((1, 2)).any()


@every_dtype
@pytest.mark.parametrize("shape", [(3, 2), (15, 13), (30, 45), (125, 127)], ids=str)
def test_geqrf_gives_the_same_bits_again_and_stays_inside_its_batch(cupy, shape, dtype):
    a = cupy.asarray(normal(dtype, 39, *shape))
    expected = [x.get() for x in reflected(cupy, a)]
    factored, tau = a.swapaxes(1, 2).copy().swapaxes(1, 2), cupy.ones((39, min(shape)), dtype)
    ReflectorHouseholder(factored[1:-1], tau[1:-1])()
    for found, before, after in zip((factored, tau), (a.get(), 1), expected, strict=True):
        after[[0, -1]] = np.broadcast_to(before, after.shape)[[0, -1]]
        assert np.array_equal(found.get(), after)


@pytest.mark.parametrize("shape", [(5, 31, 21), (5, 100, 70)], ids=str)
def test_any_strides_give_the_same_bits_and_the_input_is_kept(cupy, shape):
    a = cupy.asarray(normal("float64", *shape))
    expected = [x.get() for x in qr(a)]
    spaced = cupy.repeat(a[::-1, ::-1, ::-1], 2, 2)[::-1, ::-1, ::-2]
    for view in (spaced, cupy.asfortranarray(a), a.swapaxes(1, 2).copy().swapaxes(1, 2)):
        assert all(map(np.array_equal, expected, (x.get() for x in qr(view))))
        assert (view == a).all()
    assert np.array_equal(qr(cupy.broadcast_to(a[2], shape))[0][4].get(), expected[0][2])


@pytest.mark.parametrize("shape", [(100, 16, 16), (5, 100, 70), (700, 40), (2100, 2100)], ids=str)
def test_a_graph_holds_the_call_and_follows_its_input(cupy, shape):
    a, values = cupy.zeros(shape), cupy.asarray(normal("float64", *shape))
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        q, r = qr(a)
        graph = stream.end_capture()
        bystander = cupy.ones(shape[-1])  # which would get any memory that the call gave back
        for scale in (1, -3):
            a[...] = scale * values
            graph.launch(stream)
            assert float(cupy.abs(q @ r - a).max()) < 1e-11
        assert (bystander == 1).all()
