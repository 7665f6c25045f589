"""The axis `batch`: inputs, the check of each member, planning, and the contenders."""

import re

import numpy as np
import pytest

from gpuperf.backends.opening import library_for
from gpuperf.core.errors import Unsupported, UsageError, Wrong
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.operations.qr import check, reflectors
from gpuperf.operations.qr.inputs import make_matrix, transposed
from gpuperf.operations.registry import BUILT_IN
from tests.helpers import jobs_for, measure_here, opened, outcomes_of, own, point_at
from tests.report.synthetic import GPU

BOTH = pytest.mark.parametrize("operation", ["qr", "geqrf"])
BATCH_ROUTES = {"cublas_batched", "cholesky_qr", "cusolver_loop", "householder_qr"}


def names(job):
    return [*dict.fromkeys(entry.contender.name for entry in job.entries)]


def faults(outcomes):
    return {one.entry.contender.name: one.reason for one in outcomes if one.status != "ok"}


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("kind", ["normal", "conditioned", "helmholtz"])
def test_members_are_column_major_seeded_and_all_different(device, dtype, kind):
    on, condition = opened(device), 1e3 if kind == "conditioned" else None
    a, again = (make_matrix(on.xp, 9, 4, dtype, kind, condition, 3, batch=50) for _ in range(2))
    assert (a.shape, a.dtype) == ((50, 9, 4), dtype) and transposed(a).flags.c_contiguous
    np.testing.assert_array_equal(on.to_host(a), on.to_host(again))
    assert len({member.tobytes() for member in on.to_host(a)}) == 50


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("batch", "m", "n"), [(40, 20, 6), (40, 6, 20), (2, 8, 8)])
def test_each_conditioned_member_has_the_singular_values(device, dtype, batch, m, n):
    on = opened(device)
    a = on.to_host(make_matrix(on.xp, m, n, dtype, "conditioned", 1e8, batch=batch))
    wanted = np.tile(np.geomspace(1, 1e-8, min(m, n)), (batch, 1))
    np.testing.assert_allclose(np.linalg.svd(a, compute_uv=False), wanted, rtol=1e-6)


def judged(a, q, r):
    point = point_at("qr", "float64", *a.shape[1:], batch=len(a))
    return check.judge(np, point, "fp64", *map(transposed, (a, q, r)))


@pytest.fixture
def factors():
    """Right ones, of members from 1e-250 to 1e250 and one of zeros."""
    a = np.random.default_rng(0).standard_normal((300, 12, 5))
    q, r = np.linalg.qr(a)
    scales = np.geomspace(1e-250, 1e250, 300)[:, None, None]
    scales[100] = 0
    return a * scales, q, r * scales


def test_a_batch_has_its_worst_members_errors(factors):
    point, found = point_at("qr", "float64", 12, 5), judged(*factors)
    each = [check.judge(np, point, "fp64", a.T, q.T, r.T) for a, q, r in zip(*factors, strict=True)]
    assert found.error == pytest.approx(max(one.error for one in each), rel=0.3, abs=0)
    worst = max(one.details["orthogonality"] for one in each)
    assert found.details["orthogonality"] == pytest.approx(worst, rel=0.3, abs=0)


@pytest.mark.parametrize("member", [0, 150, 299])
@pytest.mark.parametrize("fault", ["QR differs", "NaN", "R is not upper", "Q is not orthogonal"])
def test_one_wrong_member_fails_on_its_own_scale_and_is_named(factors, member, fault):
    _, q, r = (each[member] for each in factors)
    if fault == "QR differs":
        r[0, 0] *= 1 + 1e-12
    elif fault == "NaN":
        q[3, 2] = np.nan
    elif fault == "R is not upper":
        r[4, 3] = 1e-300
    else:
        q[:, 1], r[1] = 2 * q[:, 1], r[1] / 2
    with pytest.raises(Wrong, match=rf"member {member} \(1 of 300 fail this way\): {fault}"):
        judged(*factors)


def test_a_zero_member_needs_an_r_of_zeros(factors):
    factors[2][100, 0, 0] = 1e-300
    with pytest.raises(Wrong, match=r"member 100 .*QR differs"):
        judged(*factors)


def test_the_evidence_marks_the_wrong_member_alone(factors):
    factors[2][7, 0, 0] *= 1.001
    point = point_at("qr", "float64", 12, 5, batch=300)
    excess = check.evidence(np, point, "fp64", *map(transposed, factors)).excess
    assert excess.shape == (300, 12, 5)
    assert np.flatnonzero((excess > 1).any(axis=(1, 2))).tolist() == [7]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("m", "n"), [(10001, 2), (7, 7), (4, 9), (1, 1)])
def test_the_loop_over_reflectors_forms_the_vendors_q(device, dtype, m, n):
    on, count = opened(device), min(m, n)
    raw = [np.linalg.qr(a, "raw") for a in make_matrix(np, m, n, dtype, batch=9)]
    packed, tau = (on.xp.asarray(np.stack(part)) for part in zip(*raw, strict=True))
    wanted = library_for(tau).form_q(packed[8, :count].copy(), tau[8])
    found = reflectors.form_q(on.xp, packed[:, :count].copy(), tau)
    np.testing.assert_allclose(on.to_host(found[8]), on.to_host(wanted), atol=1e-14)


def test_the_check_forms_q_where_the_vendor_cannot(monkeypatch):
    def refuse(*arguments):
        raise Unsupported("too tall")

    monkeypatch.setattr("gpuperf.backends.cpu.lapack.form_q", refuse)
    monkeypatch.setattr("gpuperf.backends.cpu.lapack.can_form_q", lambda *shape: False)
    entry = {"operation": "geqrf", "sizes": "9000x3", "condition": 1e6, "contenders": "host_lapack"}
    (job,) = jobs_for("cpu", entry)
    assert [one.status for one in measure_here(job)] == ["ok"]


@pytest.mark.gpu
def test_a_q_too_tall_for_orgqr_is_unsupported_with_the_cause():
    from gpuperf.backends.cuda import cusolver

    xp = opened("cuda").xp
    assert cusolver.can_form_q(70_000_000, 4, "float32")
    assert not cusolver.can_form_q(70_000_000, 32, "float32")
    assert not cusolver.can_form_q(34_000_000, 128, "float64")  # Its size wraps to a positive one.
    a, r = xp.empty((2**24 + 1, 128), "float32", "F"), xp.empty((128, 128), "float32", "F")
    with pytest.raises(Unsupported, match="32-bit"):
        cusolver.thin_qr(a, r, xp.zeros(1, np.int32))


@BOTH
def test_counts_grow_with_the_batch_and_one_matrix_keeps_its_label(operation):
    one, many = (point_at(operation, "float64", 300, 30, batch=count) for count in (None, 70000))
    for count in (BUILT_IN[operation].flops, BUILT_IN[operation].traffic_bytes):
        assert count(many) == 70000 * count(one)
    assert BUILT_IN[operation].footprint_bytes(many) > 70000 * 300 * 30 * 8 * 7
    assert (one.label, many.label) == (f"{operation} float64 300x30", f"{one.label} batch=70000")


@BOTH
def test_each_kind_of_point_has_its_own_baseline_and_contenders(operation):
    entry = {"operation": operation, "sizes": "64x8"}
    one, many = jobs_for(GPU, entry, entry | {"batch": 5, "streams": [2, 4]})
    assert names(one) == ["cusolver", "cholesky_qr", "householder_qr"]
    assert names(many) == ["cublas_batched", "cholesky_qr", "cusolver_loop", "householder_qr"]
    assert (one.baseline, many.baseline) == ("cusolver", "cublas_batched")
    assert [entry.streams for entry in many.entries] == [1, 1, 2, 4, 1]
    assert not any(entry.refusal for entry in (*one.entries, *many.entries))


@pytest.mark.parametrize(
    ("keys", "fix"),
    [({"contenders": "cusolver_loop"}, "give"), ({"contenders": "cusolver", "batch": 2}, "remove")],
)
def test_a_contender_named_at_the_other_kind_of_point_says_why_it_is_unsupported(keys, fix):
    (job,) = jobs_for(GPU, {"operation": "qr", "sizes": 8, "streams": 2, **keys})
    baseline, named = job.entries
    assert not baseline.refusal
    assert named.refusal[0] == "unsupported" and f"{fix} the key `batch`" in named.refusal[1]


def test_a_users_contender_replaces_any_built_in_one_but_a_baseline():
    def planned(name):
        theirs = [own("new_arrays", "qr", "qr_contenders.py", name=name)]
        return jobs_for(GPU, {"operation": "qr", "sizes": 8}, contenders=theirs)[0].entries

    origins = {entry.contender.name: entry.contender.origin for entry in planned("cholesky_qr")}
    assert origins == {"cusolver": "vendor", "householder_qr": "gpuperf", "cholesky_qr": "user"}
    for name in ("cusolver", "cublas_batched"):
        with pytest.raises(UsageError, match=f"'{name}' is a baseline"):
            planned(name)


def test_a_users_function_gets_the_whole_batch(device):
    declared = own("new_arrays", "qr", "qr_contenders.py")
    outcomes = outcomes_of(device, declared, "9x4", batch=6, launch="eager")
    assert [one.status for one in outcomes] == ["ok"]


def test_factors_without_the_batch_are_wrong():
    point = point_at("qr", "float64", 9, 4, batch=6)
    with pytest.raises(Wrong, match=re.escape("a thin QR has (6, 9, 4)")):
        check.returned_factors(np, point, (np.zeros((9, 4)), np.zeros((4, 4))))


@BOTH
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_the_hosts_loop_passes(operation, dtype):
    entry = {"operation": operation, "dtype": dtype, "sizes": ["20x6", "6x20", 1], "batch": [1, 9]}
    for job in jobs_for("cpu", entry):
        assert names(job) == ["host_lapack"] and not faults(measure_here(job))


@pytest.mark.gpu
@BOTH
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_every_route_passes_in_every_launch_mode(operation, dtype):
    entry = {"operation": operation, "dtype": dtype, "batch": 11, "streams": [1, 3]}
    entry |= {"sizes": ["33x7", "7x33", 40, 1], "launch": ["queued", "graph", "eager"]}
    for job in jobs_for("cuda", entry):
        outcomes = measure_here(job)
        assert not faults(outcomes), job.point.label
        for launch in ("graph", "eager"):
            timed = {x.entry.contender.name for x in outcomes if x.entry.mode.launch == launch}
            assert timed == BATCH_ROUTES


@pytest.mark.gpu
@BOTH
def test_hard_inputs_and_fewer_members_than_streams(operation):
    entry = {"operation": operation, "sizes": "70x20", "batch": [1, 30], "streams": 4}
    entry |= {"input": ["conditioned", "helmholtz"], "condition": 1e12, "launch": "graph"}
    for job in jobs_for("cuda", entry):
        assert not faults(measure_here(job)), job.point.label


@pytest.mark.gpu
def test_a_batch_past_the_limit_of_a_grids_side():
    entry = {"operation": "geqrf", "dtype": "float32", "sizes": "5x3", "batch": 70000}
    (job,) = jobs_for("cuda", entry | {"contenders": "householder_qr"})
    assert [one.status for one in measure_here(job)] == ["ok", "ok"]


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize("keys", [{}, {"batch": 5}])
def test_both_calls_from_python_pass_beside_an_eager_baseline(dtype, keys):
    entry = {"operation": "qr", "dtype": dtype, "sizes": ["300x20", "7x33"], **keys}
    for job in jobs_for("cuda", entry | {"contenders": ["cupy", "linalg"]}):
        outcomes = measure_here(job)
        assert not faults(outcomes), job.point.label
        eager = {x.entry.contender.name for x in outcomes if x.entry.mode.launch == "eager"}
        assert eager == {job.baseline, "cupy", "linalg"}


@BOTH
def test_choleskyqr_is_above_peak_only_if_one_pass_would_be(operation):
    (ours,) = (x for x in BUILT_IN[operation].contenders if x.name == "cholesky_qr")
    flops = BUILT_IN[operation].flops(point_at(operation, "float64", 2**20, 128))
    assert flops * ours.executed_share == pytest.approx(2 * 2**20 * 128**2, rel=1e-3)
