"""The array-level factorisations of cuSOLVER and of the host's LAPACK."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest

from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.operations.qr.inputs import make_matrix
from tests.helpers import opened

SHAPES = [(300, 40), (40, 40), (40, 300), (1, 1), (1, 5), (5, 1)]


@pytest.fixture
def vendor(device):
    return import_module(f"gpuperf.backends.{device}.{'lapack' if device == 'cpu' else 'cusolver'}")


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_both_functions_work_in_place_on_what_a_holds_at_the_call(device, vendor, dtype, shape):
    on, count, tolerance = opened(device), min(shape), 300 * np.finfo(dtype).eps
    xp, given = on.xp, make_matrix(on.xp, *shape, dtype)
    a, tau, info = xp.zeros(shape, dtype, "F"), xp.empty(count, dtype), xp.ones(1, np.int32)
    r = xp.full((count, shape[1]), np.nan, dtype, order="F")
    householder, thin_qr = vendor.householder(a, tau, info), vendor.thin_qr(a, r, info)

    a[...] = given
    thin_qr()
    q, r = on.to_host(a[:, :count]), on.to_host(r)
    assert int(info[0]) == 0
    assert not np.tril(r, -1).any()
    np.testing.assert_allclose(q @ r, on.to_host(given), atol=tolerance)
    np.testing.assert_allclose(q.conj().T @ q, np.eye(count), atol=tolerance)

    a[...] = given
    householder()
    np.testing.assert_allclose(np.triu(on.to_host(a[:count])), r, atol=tolerance)
    formed = vendor.form_q(a.T[:count].copy(), tau).T
    np.testing.assert_allclose(on.to_host(formed), q, atol=tolerance)


@pytest.mark.parametrize(
    ("shape", "dtype", "order", "r_shape", "message"),
    [
        ((6, 3), "float64", "C", (3, 3), "a must be column-major"),
        ((6, 3), "float64", "F", (6, 3), r"it must be float64 \(3, 3\)"),
        ((6, 3), "float32", "F", (3, 3), "r is float64"),
        ((6, 3), "int32", "F", (3, 3), "a is int32"),
        ((6, 0), "float64", "F", (0, 0), "a is empty"),
    ],
)
def test_unusable_arrays_are_refused(device, vendor, shape, dtype, order, r_shape, message):
    xp = opened(device).xp
    arrays = xp.zeros(shape, dtype, order), xp.zeros(r_shape, order="F"), xp.zeros(1, np.int32)
    with pytest.raises(ValueError, match=message):
        vendor.thin_qr(*arrays)


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cublas", "cusolver"])
def test_each_stream_and_thread_has_its_own_handle(library):
    cuda, handle = opened("cuda").xp.cuda, import_module(f"gpuperf.backends.cuda.{library}").handle

    def in_another_thread():
        opened("cuda").reclaim()
        return handle()

    with cuda.Stream():
        on_another_stream = handle()
    with ThreadPoolExecutor(1) as pool:
        assert len({handle(), on_another_stream, pool.submit(in_another_thread).result()}) == 3
    assert handle() == handle()


@pytest.mark.gpu
def test_a_call_allocates_nothing():
    from gpuperf.backends.cuda import cusolver

    xp = opened("cuda").xp
    a, r = make_matrix(xp, 3000, 40, "complex128"), xp.empty((40, 40), "complex128", "F")
    call, allocations = cusolver.thin_qr(a, r, xp.zeros(1, np.int32)), []
    with xp.cuda.using_allocator(allocations.append):
        call()
    xp.cuda.runtime.deviceSynchronize()
    assert not allocations
