"""Small integers multiply exactly in both arithmetics, so most answers here must be equal."""

import itertools
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import gpuperf
from gpuperf.linalg import gains, matmul
from tests.helpers import jobs_for, measure_here, statuses
from tests.linalg import matrices

gpu = pytest.mark.gpu
integers = partial(matrices.integers, "float32")


def test_it_is_reached_from_the_package_and_leaves_host_arrays_to_numpy():
    a, out = integers(3, 3), integers(3, 3, seed=1)
    expected = 2 * a @ a - out
    assert gpuperf.linalg.matmul(a, a, out, alpha=2, beta=-1) is out
    np.testing.assert_array_equal(out, expected)
    with pytest.raises(gpuperf.UsageError, match="fp16x3 needs all arrays on the current GPU"):
        matmul(a, a, arithmetic="fp16x3")


def test_numpys_scalars_keep_the_dtype_and_out_may_be_a_tuple_but_no_list(xp):
    a = xp.ones((2, 2), "float32")
    assert matmul(a, a, alpha=1 / np.sqrt(4)).dtype == "float32"
    assert (matmul(a, a, (out := a.copy(),), beta=np.float64(1)) == 3).all() and (out == 3).all()
    with pytest.raises(TypeError, match="not a list"):
        matmul(a, a, [[0, 0], [0, 0]])


def test_what_has_no_kernel_is_as_in_the_arrays_own_library(xp):
    whole = xp.arange(12).reshape(3, 4)
    for a, b in [
        (whole, whole.T),
        (whole.astype("float32"), whole.T.astype("complex128")),
        (whole.astype("float16"), whole[0].astype("float16")),
        (whole[:, :0], whole[:0].astype(bool)),
    ]:
        found, expected = matmul(a, b), xp.matmul(a, b)
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert (found == expected).all()
    assert matmul(whole, whole.T, dtype="float32", casting="unsafe").dtype == "float32"
    with pytest.raises(TypeError, match="out must be float64, not int64"):
        matmul(whole, whole.T, whole[:, :3], alpha=0.5)


@pytest.mark.parametrize(
    ("keys", "kind", "message"),
    [
        ({"arithmetic": "fp16"}, ValueError, "did you mean 'fp16x3'"),
        ({"alpha": 1j}, TypeError, "alpha must be a real number on the host, not complex"),
        ({"beta": 2}, ValueError, "beta is 2, but there is no `out`"),
    ],
)
def test_bad_settings_are_named(keys, kind, message):
    with pytest.raises(kind, match=message):
        matmul(None, None, **keys)


@gpu
def test_bad_arrays_are_named_and_out_is_left_alone(cupy):
    a, b, out = (cupy.ones(shape, "float32") for shape in ((2, 3), (3, 4), (2, 4)))
    for arguments, kind, message in [
        ((a, b.astype("float64"), out), TypeError, "b must be float32, not float64"),
        ((a, b, out.get()), TypeError, "out must be on the GPU like the others"),
        ((a[0], b, out), ValueError, "out must have shape (4,), not (2, 4)"),
        ((a, a, out), ValueError, "a is (2, 3) and b is (2, 3)"),
        ((a, b, out.T), ValueError, "out must have shape (2, 4), not (4, 2)"),
        ((a, b, cupy.broadcast_to(out[0], (2, 4))), ValueError, "make its elements overlap"),
    ]:
        with pytest.raises(kind, match=re.escape(message)) as caught:
            matmul(*arguments, arithmetic="fp32")
        assert isinstance(caught.value, gpuperf.UsageError)
    assert (out.get() == 1).all()


@gpu
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (1, 70, 33), (67, 1, 1), (131, 77, 45), (260, 516, 200)]
)
def test_any_memory_order(cupy, arithmetic, shape):
    m, n, k = shape
    a, b, c = integers(m, k), integers(k, n, seed=1), integers(m, n, seed=2)
    for orders in itertools.product("CF", repeat=3):
        x, y, out = map(lambda host, order: cupy.asarray(host, order=order), (a, b, c), orders)
        assert matmul(x, y, out, alpha=0.5, beta=-2, arithmetic=arithmetic) is out
        np.testing.assert_array_equal(out.get(), 0.5 * a @ b - 2 * c, err_msg=str(orders))
        fresh = matmul(x, y, arithmetic=arithmetic)
        np.testing.assert_array_equal(fresh.get(), a @ b)
        if min(shape) > 1:
            assert fresh.flags.f_contiguous == (orders[:2] == ("F", "F"))


@gpu
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[4:68, 8:72],
        lambda x: x[1:65, 3:67].T,
        lambda x: x[:128:2, :128:2],
        lambda x: x[63::-1, :64],
        lambda x: x[:64, 63::-1],
    ],
)
def test_views_are_read_and_written_in_their_place_only(cupy, arithmetic, view):
    a, b, c = (integers(132, 132, seed=seed) for seed in range(3))
    x, y, out = map(cupy.asarray, (a, b, c))
    matmul(view(x), view(y), view(out), beta=1, arithmetic=arithmetic)
    view(c)[...] += view(a) @ view(b)
    np.testing.assert_array_equal(out.get(), c)


@gpu
def test_a_broadcast_factor_and_an_out_that_is_a_factor(cupy, arithmetic):
    a, row = integers(64, 64), integers(64)
    x = cupy.asarray(a)
    matmul(x, cupy.broadcast_to(cupy.asarray(row), (64, 64)), x, beta=1, arithmetic=arithmetic)
    np.testing.assert_array_equal(x.get(), a @ np.broadcast_to(row, (64, 64)) + a)


@gpu
def test_nothing_is_read_that_a_zero_multiplies(cupy, arithmetic):
    ones, nans = cupy.ones((64, 64), "float32"), cupy.full((64, 64), np.nan, "float32")
    assert (matmul(nans, nans, ones.copy(), alpha=0, beta=3, arithmetic=arithmetic) == 3).all()
    assert (matmul(ones, ones, nans.copy(), arithmetic=arithmetic) == 64).all()
    assert (matmul(ones[:, :0], ones[:0], nans, arithmetic=arithmetic) == 0).all()
    assert matmul(ones[:0], ones, arithmetic=arithmetic).shape == (0, 64)


@gpu
def test_it_runs_on_the_current_stream_and_in_a_graph(cupy, arithmetic):
    a, b = integers(256, 4096), integers(4096, 256)
    x, y, out = cupy.asarray(a), cupy.asarray(b), cupy.zeros((256, 256), "float32")
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        matmul(x[::-1, ::-1], y, arithmetic=arithmetic)
        with cupy.cuda.using_allocator((pool := cupy.cuda.MemoryPool()).malloc):
            stream.begin_capture()
            matmul(x, y, out, beta=1, arithmetic=arithmetic)
            matmul(x[::-1, ::-1], y, out, beta=1, arithmetic=arithmetic)
            graph = stream.end_capture()
        assert pool.total_bytes() == 0  # which the pool would give to somebody else
        assert not out.get().any()
        for _ in range(3):
            graph.launch()
        np.testing.assert_array_equal(out.get(), 3 * (a + a[::-1, ::-1]) @ b)


@gpu
def test_a_programs_first_call_of_cublas_can_be_captured():
    program = """
import cupy
from gpuperf.linalg import matmul
a, out = cupy.ones((2, 512, 512))
cupy.cuda.runtime.deviceSynchronize()
with cupy.cuda.Stream(non_blocking=True) as stream:
    stream.begin_capture()
    matmul(a, a, out)
    graph = stream.end_capture()
    graph.launch()
    print(out.min(), out.max())
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"512.0"] * 2


@gpu
def test_a_large_stack_times_a_matrix_needs_no_workspace_of_its_size(cupy, arithmetic):
    stack, b = cupy.ones((32, 2048, 2048), "float32"), cupy.ones((2048, 512), "float32")
    out = cupy.empty((32, 2048, 512), "float32")
    with cupy.cuda.using_allocator((pool := cupy.cuda.MemoryPool()).malloc):
        matmul(stack, b, out, arithmetic=arithmetic)
    assert pool.total_bytes() < stack.nbytes / 4
    assert (out == 2048).all()


@gpu
@pytest.mark.parametrize("is_measured", [True, False])
def test_an_overlap_is_seen_between_two_imports_of_one_buffer(cupy, card, monkeypatch, is_measured):
    monkeypatch.setattr(gains, "is_measured", lambda card: is_measured)
    a, b = integers(4096, 1024), integers(1024, 1024)
    owner = cupy.zeros((4096 + 512, 1024), "float32")
    owner[:4096] = cupy.asarray(a)

    def imported(rows):
        memory = cupy.cuda.UnownedMemory(rows.data.ptr, rows.nbytes, owner)
        return cupy.ndarray(rows.shape, "float32", cupy.cuda.MemoryPointer(memory, 0))

    out = matmul(imported(owner[:4096]), cupy.asarray(b), imported(owner[512:]))
    np.testing.assert_array_equal(out.get(), a @ b)


@gpu
def test_a_workspace_that_does_not_fit_is_named(cupy, hopper):
    long = cupy.broadcast_to(cupy.ones((1, 1), "float32"), (1, 2**29))
    with pytest.raises(MemoryError, match=r"workspace of 524,\d+ MiB; fp32 needs far less"):
        matmul(long, long.T, arithmetic="fp16x3")


@gpu
@pytest.mark.parametrize("order", "CF")
def test_arrays_of_more_elements_than_an_int_counts(cupy, arithmetic, order):
    if cupy.cuda.Device().mem_info[0] < 20 << 30:
        pytest.skip("needs 20 GiB on the GPU")
    tall, wide = integers(70000, 4), integers(4, 32000)
    huge = cupy.empty((70000, 32000), "float32", order)
    matmul(cupy.asarray(tall), cupy.asarray(wide), huge, arithmetic=arithmetic)
    signs = np.sign(integers(32000, 8))
    result = matmul(huge, cupy.asarray(signs), arithmetic=arithmetic).get()
    del huge
    cupy.get_default_memory_pool().free_all_blocks()
    np.testing.assert_array_equal(result, tall @ (wide @ signs))


@gpu
def test_threads_on_their_own_streams_do_not_disturb_each_other(cupy, arithmetic):
    a, b = integers(512, 8192), integers(8192, 512)
    x, y = cupy.asarray(a), cupy.asarray(b)
    cupy.cuda.runtime.deviceSynchronize()

    def work(alpha):
        with cupy.cuda.Stream(non_blocking=True):
            results = [matmul(x, y, alpha=alpha, arithmetic=arithmetic) for _ in range(20)]
            return np.stack([result.get() for result in results])

    with ThreadPoolExecutor(4) as pool:
        for alpha, results in enumerate(pool.map(work, range(1, 5)), 1):
            assert (results == alpha * a @ b).all()
        # This thread has made no CUDA call of its own.
        with ThreadPoolExecutor(1) as fresh:
            result = fresh.submit(matmul, x, y, cupy.empty((512, 512), "float32")).result()
        np.testing.assert_array_equal(result.get(), a @ b)


@gpu
@pytest.mark.parametrize("operation", ["sgemm", "gemm", "batched_gemm"])
def test_both_calls_from_python_are_eager_contenders_beside_an_eager_baseline(card, operation):
    entry = {"operation": operation, "sizes": "70x33x150", "contenders": ["cupy", "linalg"]}
    entry |= {"launch": "graph", "trans": ["NN", "CT"]}
    entry |= {} if operation == "sgemm" else {"dtype": ["float64", "complex64"]}
    for job in jobs_for("cuda", entry):
        found = measure_here(job)
        assert statuses(x for x in found if not x.partner) == {("ok", "")}
        eager = {x.entry.contender.name for x in found if x.entry.mode.launch == "eager"}
        assert (eager, len(found)) == ({job.baseline, "cupy", "linalg"}, 4)


@gpu
def test_a_program_may_still_set_cupys_stream_and_convert_the_result(card, cupy):
    torch = pytest.importorskip("torch")
    a, stream = torch.randn(512, 512, device="cuda"), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream), cupy.cuda.Stream.from_external(stream):
        assert cupy.cuda.get_current_stream().ptr == stream.cuda_stream
        torch.testing.assert_close(torch.from_dlpack(matmul(a, a)), a @ a, atol=1e-3, rtol=0)
