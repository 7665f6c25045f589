import numpy as np
import pytest

from gpuperf.core.errors import Wrong
from gpuperf.operations.qr import check as qr
from tests.helpers import outcomes_of, own, point_at


def test_a_users_householder_passes():
    (outcome,) = outcomes_of("cpu", own("householder", "geqrf"), "60x20", dtype="float64")
    assert outcome.status == "ok"
    assert 0 < outcome.details["orthogonality"][0] < 1e-14


@pytest.mark.parametrize(
    ("function", "dtype", "size", "reason"),
    [
        ("qr_zeros", "float32", "1000000x2", "QR differs from A"),
        ("qr_one_wrong", "float32", "2000x20", "QR differs from A"),
        ("qr_in_half", "float32", "4194304x2", "`arithmetic:`"),
        ("qr_no_tau", "float64", "60x20", "NaN"),
        ("qr_in_single", "float64", "60x20", "QR differs from A"),
    ],
)
def test_a_faulty_factorisation_is_wrong(function, dtype, size, reason):
    (outcome,) = outcomes_of("cpu", own(function, "geqrf"), size, dtype=dtype)
    assert outcome.status == "wrong"
    assert reason in outcome.reason


def test_a_q_that_is_not_orthogonal_fails_though_the_product_is_exact():
    a = np.random.default_rng(0).standard_normal((20, 60))
    with pytest.raises(Wrong, match="not orthogonal"):
        qr.judge(np, point_at("geqrf", "float64", 60, 20), "fp64", a, a, np.eye(20))


def judged(a, q, r):
    return qr.judge(np, point_at("qr", "float64", *a.shape), "fp64", a.T, q.T, r.T)


def test_a_zero_matrix_needs_an_orthonormal_q_and_an_r_of_zeros():
    a, q, r = np.zeros((6, 3)), np.eye(6, 3), np.zeros((3, 3))
    assert judged(a, q, r).error == 0
    with pytest.raises(Wrong, match="not orthogonal"):
        judged(a, 0 * q, r)
    with pytest.raises(Wrong, match="QR differs from A"):
        judged(a, q, 1e-300 * np.eye(3))
    with pytest.raises(Wrong, match="NaN"):
        judged(a, q, r * np.nan)


@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_the_check_holds_where_squares_leave_the_range(scale):
    a = np.random.default_rng(0).standard_normal((60, 20))
    q, r = np.linalg.qr(a)
    assert 0 < judged(a * scale, q, r * scale).error < 1e-15
    with pytest.raises(Wrong, match="QR differs from A"):
        judged(a * scale, q, r * scale * (1 + 1e-10))


def test_r_must_be_exactly_zero_below_its_diagonal():
    a = np.random.default_rng(0).standard_normal((20, 60))
    q, r = np.linalg.qr(a)
    r[5, 4] = 1e-30
    with pytest.raises(Wrong, match="not upper triangular"):
        judged(a, q, r)


def test_its_own_sums_do_not_drift_on_a_constant_column():
    q = np.full((2, 1_000_000), 1e-3)
    q[1, ::2] *= -1
    assert np.abs(qr.gram_defect(np, q)).max() < 200 * 2.0**-53
