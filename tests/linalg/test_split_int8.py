"""FP64 on INT8 tensor cores: its answers, its guard, and `matmul`'s use of it.

The data is synthetic.
"""

from dataclasses import replace
from functools import partial
from math import inf

import numpy as np
import pytest

from gpuperf.linalg import matmul
from gpuperf.linalg.gemm import split_int8
from gpuperf.linalg.gemm.modular import scheme
from gpuperf.linalg.gemm.modular.scheme import SCHEMES, roundings_allowed
from gpuperf.operations.gemm.common import EVERY_TRANS
from tests.helpers import jobs_for, measure_here, sanitized, statuses
from tests.linalg.test_accuracy import only_the_tiny_count, put, triangular

pytestmark = pytest.mark.gpu
both_dtypes = pytest.mark.parametrize("dtype", SCHEMES)
U, M, N, K = 2.0**-53, 70, 90, 700


@pytest.fixture
def exact(hopper):
    from tests.data import exact_residues

    return exact_residues


def normal(dtype, *shape, seed=0):
    real, imaginary = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return real + 1j * imaginary if dtype == "complex128" else real


def roundings(found, a, b):
    """Each element's error over u|A||B|, against sums of 64 bits."""
    a, b = (x.astype(np.promote_types(x.dtype, np.longdouble)) for x in (a, b))
    return (abs(found - a @ b) / (U * (abs(a) @ abs(b)) + 2.0**-1074 * len(b))).astype(float)


def rms(x):
    return np.sqrt((x**2).mean())


@both_dtypes
@pytest.mark.parametrize("trans", EVERY_TRANS)
def test_whole_numbers_multiply_exactly_in_any_layout(exact, dtype, trans):
    alpha, beta = (0.5 - 1j, 2j) if dtype == "complex128" else (0.5, 2)
    for shape, count in [((1, 1, 100), 3), ((257, 513, 130), 2), ((129, 67, 1025), 1)]:
        assert exact.check(dtype, shape, count, trans, alpha, beta)["int8_share"] == 1


@both_dtypes
@pytest.mark.parametrize(("grade", "more"), [(1, 0), (4, 1), (16, 2), (2**8, None)])
def test_the_guard_adds_moduli_and_then_falls_back(exact, dtype, grade, more):
    moduli = exact.check(dtype, (2300, 600, 1100), grade=grade)["moduli"]
    assert moduli == (0 if more is None else SCHEMES[dtype].fewest + more)


@both_dtypes
@pytest.mark.parametrize("grade", [1, 2**20])
@pytest.mark.parametrize("trans", ["NN", "TC"])
def test_a_product_too_large_for_the_workspace_is_done_in_pieces(exact, dtype, trans, grade):
    most_bytes = 8 << 20
    details = exact.check(dtype, (700, 600, 900), 3, trans, -2, 3, grade, most_bytes=most_bytes)
    assert details["int8_share"] == (grade == 1)


def test_a_piece_that_falls_back_leaves_the_others_alone(exact):
    a, b = exact.whole_numbers("float64", 2, 200, 200), exact.whole_numbers("float64", 2, 200, 200)
    a[1] = np.eye(200)
    found, details = exact.multiply(a, b, most_bytes=4 << 20)
    np.testing.assert_array_equal(found, a @ b)
    assert details == {"moduli": 14, "int8_share": 0.5}


@both_dtypes
@pytest.mark.parametrize("k", [65536, 65537, 300_000])
def test_long_sums_of_the_largest_residues_do_not_overflow(exact, dtype, k):
    """Each row is one number throughout, so some have the largest residue in every term."""
    values = exact.whole_numbers("float64", 2, 40) * (2 + 1j if dtype == "complex128" else 1)
    a, b = np.repeat(values[0][:, None], k, 1), np.repeat(values[1][None], k, 0)
    found, details = exact.multiply(a, b)
    assert details["int8_share"] == 1
    np.testing.assert_array_equal(found, k * np.outer(*values))


def scale_lines(exponent_a, exponent_b):
    def change(a, b):
        a[::2] *= 2.0**exponent_a
        b[:, ::2] *= 2.0**exponent_b

    return change


def spread(sigma):
    def change(a, b):
        for seed, x in enumerate((a, b)):
            x *= np.exp(sigma * normal("float64", *x.shape, seed=seed + 7))

    return change


def with_zeros(share):
    def change(a, b):
        for seed, x in enumerate((a, b)):
            x[np.random.default_rng(seed).random(x.shape) < share] = 0

    return change


def same_sign(a, b):
    a[...], b[...] = abs(a), -abs(b)


def cancelling(a, b):
    a[:, K // 2 :], b[K // 2 :] = a[:, : K // 2], -b[: K // 2]


def identity(a, b):
    a[...] = np.eye(*a.shape)


def disjoint_halves(a, b):
    """The large half of one row meets the small half of one column."""
    a[3, ::2] *= 1e-6
    b[1::2, 4] *= 1e-6


ON_INT8 = {
    "normal": put(),
    "same sign": same_sign,
    "sums that cancel": cancelling,
    "lines far apart": scale_lines(400, -400),
    "tiny lines in both": scale_lines(-430, -430),
    "zero lines": put((0, 3, 0), (1, (slice(None), 5), 0)),
    "a factor of zeros": put((0, ..., 0)),
    "a few subnormals": put((0, (1, 1), 1e-310), (1, (7, 2), -5e-324)),
    "one tiny element": put((0, (1, 1), 1e-100)),
    "a tenth zeros": with_zeros(0.1),
    "mildly spread": spread(0.5),
}
NATIVE = {
    "identity": identity,
    "one sparse row": put((0, (2, slice(4, None)), 0)),
    "mostly zeros": with_zeros(0.7),
    "triangular": triangular,
    "widely spread": spread(4),
    "one huge element": put((0, (2, 0), 1e30), (1, 0, 0)),
    "only the tiny elements count": only_the_tiny_count,
    "disjoint halves": disjoint_halves,
    "rows of subnormals": scale_lines(-1040, 900),
    "rows near overflow": scale_lines(1015, -1000),
    "a subnormal result": scale_lines(-530, -530),
}


@both_dtypes
@pytest.mark.parametrize("trans", ["NN", "TT"])
@pytest.mark.parametrize("name", ON_INT8 | NATIVE)
def test_it_is_as_accurate_as_fp64_on_either_path(cupy, exact, dtype, name, trans):
    a, b = normal(dtype, M, K), normal(dtype, K, N)
    (ON_INT8 | NATIVE)[name](a, b)
    found, details = exact.multiply(a, b, trans=trans)
    assert details["int8_share"] == (name in ON_INT8)
    ours, native = (roundings(x, a, b) for x in (found, (cupy.asarray(a) @ cupy.asarray(b)).get()))
    if name in ON_INT8:
        assert rms(ours) <= max(rms(native), 0.7) and ours.max() <= max(native.max(), 4)
    else:
        assert rms(ours) <= max(4 * rms(native), 0.7) and ours.max() <= K


@both_dtypes
@pytest.mark.parametrize("k", [16, 64, 1000])
def test_the_bound_holds_where_all_roundings_point_one_way(exact, dtype, k):
    """Up to the guard's limit, on lines of two magnitudes, for which its estimate is exact."""
    worst, one = 0, 1 + 1j if dtype == "complex128" else 1
    rows, columns = 1 + np.random.default_rng(k).random((2, 64))
    for grade in 2 ** np.arange(0, 9, 0.25):
        grading = grade ** (-1) ** np.arange(k)
        a, b = np.outer(rows * one, grading), np.outer(1 / grading, columns * one)
        found, details = exact.multiply(a, b)
        if details["moduli"]:
            worst = max(worst, roundings(found, a, b).max())
    assert roundings_allowed(k) / 8 < worst <= roundings_allowed(k) + 1


def test_where_partial_sums_stay_small_fp64_does_better_by_what_the_docs_say(cupy, exact):
    k = 4096
    a = 1 + 1e-6 * normal("complex128", 32, k)
    b = np.exp(2j * np.pi / k * (np.outer(np.arange(k), np.arange(100, 2020, 60)) % k))
    found, details = exact.multiply(a, b)
    ours, native = (roundings(x, a, b) for x in (found, (cupy.asarray(a) @ cupy.asarray(b)).get()))
    assert details["moduli"] and 10 * rms(native) < rms(ours) < 0.5


@both_dtypes
@pytest.mark.parametrize("value", [inf, -inf, np.nan])
@pytest.mark.parametrize("beside", [1, 0])
@pytest.mark.parametrize("factor", [0, 1])
def test_inf_and_nan_reach_just_the_elements_that_they_should(exact, dtype, value, beside, factor):
    a, b = exact.whole_numbers(dtype, M, K), exact.whole_numbers(dtype, K, N)
    (a, b)[factor][-1, -1] = value
    (b[-1], a[:, -1])[factor][::2] = beside
    found, details = exact.multiply(a, b)
    with np.errstate(invalid="ignore"):
        answer = (a[:, :, None] * b).sum(axis=1)
    compared = np.isfinite(answer) | (dtype == "float64")
    assert not details["moduli"]
    np.testing.assert_array_equal(np.isfinite(found), np.isfinite(answer))
    np.testing.assert_array_equal(found[compared], answer[compared])


@pytest.mark.parametrize(
    ("of_a", "of_b", "is_split"),
    [(1e-20, 1e-20, False), (1e-4, 0, False), (1e-20, 1, True), (0, 0, True), (0.3, 0.3, True)],
)
def test_a_part_that_the_other_dwarfs_keeps_its_digits(exact, of_a, of_b, is_split):
    a, b = (
        normal("float64", *sides) + 1j * share * normal("float64", *sides, seed=1)
        for sides, share in (((M, K), of_a), ((K, N), of_b))
    )
    left, right = np.hstack([a.real, a.imag]), np.vstack([b.imag, b.real])
    found, details = exact.multiply(a, b)
    assert details["int8_share"] == is_split
    turns = np.resize([1, 1j], K)  # These leave each term as it is.
    for one in (found, exact.multiply(a * turns, b * turns.conj()[:, None])[0]):
        assert rms(roundings(one.imag, left, right)) < 1


@both_dtypes
def test_the_contender_passes_its_checks_in_every_mode_and_says_what_was_timed(hopper, dtype):
    entry = {"dtype": dtype, "contenders": "split_int8", "launch": ["queued", "graph", "eager"]}
    entry |= {"sizes": "300x79x519", "trans": "CT", "beta": 0.5}
    entry |= {"input": ["normal", "uniform", "scaled", "graded"]}
    sweep = entry | {"operation": "gemm"}, entry | {"operation": "batched_gemm", "batch": 5}
    for job in jobs_for("cuda", *sweep):
        ours = [one for one in measure_here(job) if one.entry.contender.name == "split_int8"]
        assert (len(ours), statuses(ours)) == (3, {("ok", "")})
        moduli = 0 if job.point.input == "graded" else SCHEMES[dtype].fewest
        assert all(one.details["moduli"] == [moduli] * len(one.samples) for one in ours)
        assert all("not-queued" not in one.flags for one in ours)


@both_dtypes
@pytest.mark.parametrize("size", ["1", "5x3x15", "5x3x16", "1x700x40", "20x20x70000"])
def test_it_takes_any_shape(hopper, dtype, size):
    entry = {"operation": "gemm", "dtype": dtype, "contenders": "split_int8", "sizes": size}
    found = measure_here(*jobs_for("cuda", entry))
    assert statuses(found) == {("ok", "")} and found[-1].details["int8_share"]


@both_dtypes
@pytest.mark.parametrize("size", [512, "256x256x8192"])
@pytest.mark.parametrize(("fewer", "slack"), [(0, 1e6), (1, 14)])
def test_a_build_with_too_few_moduli_is_wrong(hopper, monkeypatch, dtype, size, fewer, slack):
    """One never adds moduli, and the other always has one too few. Sparse rows still fall back."""
    right = SCHEMES[dtype]
    short = replace(right, moduli=right.moduli[: len(right.moduli) - fewer])
    monkeypatch.setitem(SCHEMES, dtype, short)
    monkeypatch.setattr(scheme, "roundings_allowed", lambda k: slack * roundings_allowed(k))
    entry = {"operation": "gemm", "dtype": dtype, "contenders": "split_int8", "sizes": size}
    (ours,) = (x for x in measure_here(*jobs_for("cuda", entry)) if x.status != "ok")
    assert (ours.entry.contender.name, ours.status) == ("split_int8", "wrong")
    assert "too few moduli" in ours.reason


@pytest.fixture
def split_calls(hopper, monkeypatch):
    """Each plan that `matmul` makes of it, on a thread that has met no shape."""
    from gpuperf.linalg.gemm import calls

    plans, choose = [], split_int8.plan_if_faster

    def recorded(hardware, product):
        plans.extend(filter(None, [found := choose(hardware, product)]))
        return found

    monkeypatch.setattr(calls._met, "calls", {})
    monkeypatch.setattr(split_int8, "plan_if_faster", recorded)
    return plans


def large_factors(cupy, exact, dtype="complex128", side=1536):
    return [cupy.asarray(exact.whole_numbers(dtype, side, side, seed=x)) for x in range(3)]


@pytest.mark.parametrize(("dtype", "side"), [("float64", 3580), ("complex128", 1536)])
def test_matmul_uses_it_only_where_it_is_faster_and_asked_for(
    cupy, exact, split_calls, dtype, side
):
    a, b, c = large_factors(cupy, exact, dtype, side)
    split = partial(matmul, arithmetic="fp64_int8")
    assert (split(a[:500], b[:, :500]) == a[:500] @ b[:, :500]).all()
    assert (matmul(a, b) == a @ b).all() and not split_calls
    alpha = 2j if dtype == "complex128" else 2
    for left, right in [(a, b), (a.T, b[::-1]), (cupy.stack([a, b]), cupy.stack([c, a]))]:
        assert (split(left, right) == left @ right).all()
    for beta in (-1, 3):
        assert (split(a, b, c.copy(), alpha=alpha, beta=beta) == alpha * (a @ b) + beta * c).all()
    assert len(split_calls) == 4


def test_the_bits_are_the_same_every_time(cupy, split_calls):
    a, b = (cupy.asarray(normal("complex128", 1600, 1600, seed=x)) for x in range(2))
    first, *others = (matmul(a, b, arithmetic="fp64_int8") for _ in range(20))
    assert all(bool((other == first).all()) for other in others)
    assert 0 < abs(first - a @ b).max() < 1e-11


def test_a_graph_decides_anew_at_each_replay(cupy, exact, split_calls):
    a, b, out = large_factors(cupy, exact)
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        matmul(a, b, out, arithmetic="fp64_int8")
        graph = stream.end_capture()
        for left in (a.copy(), cupy.diag(1 / cupy.arange(1, len(a) + 1) ** 9.0), a.copy()):
            a[...] = left
            graph.launch()
            assert (out == a @ b).all()
        stream.synchronize()
    assert split_calls


def test_with_too_little_memory_matmul_uses_the_native_call(cupy, exact, split_calls):
    a, b, out = large_factors(cupy, exact)
    answer, pool = a @ b, cupy.cuda.MemoryPool()
    pool.set_limit(size=64 << 20)
    with cupy.cuda.using_allocator(pool.malloc):
        matmul(a, b, out, arithmetic="fp64_int8")
    assert split_calls[0].scratch_bytes > pool.get_limit()
    assert (out == answer).all()


def test_tensors_get_it_with_gradients_and_the_native_call_without_memory(split_calls):
    torch = pytest.importorskip("torch")
    a, b, c = (torch.tensor(normal("complex128", 1536, 1536, seed=x)).cuda() for x in range(3))
    found = matmul(a.requires_grad_(), b, arithmetic="fp64_int8")
    found.backward(c)
    for ours, native in ((found, a @ b), (a.grad, c @ b.mH)):
        assert 0 < (ours - native).abs().max() < 1e-11

    native = matmul(a := a.detach(), b, arithmetic="fp64")
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + (100 << 20)
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        matmul(a, b, c, arithmetic="fp64_int8")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.equal(c, native) and not torch.equal(c, found)


def test_a_compiled_function_and_pytorchs_graphs_take_it(split_calls):
    torch = pytest.importorskip("torch")
    a, b = (torch.tensor(normal("float64", 3200, 3200, seed=x)).cuda() for x in range(2))
    split = partial(matmul, arithmetic="fp64_int8")
    answer, graph = split(a, b), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = split(a, b)
    graph.replay()
    compiled = torch.compile(lambda x, y: split(x, y), backend="aot_eager", fullgraph=True)(a, b)
    assert split_calls and torch.equal(replayed, answer) and torch.equal(compiled, answer)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_compute_sanitizer_finds_nothing(hopper, tool):
    assert "every product was right" in sanitized(tool, "tests.data.exact_residues")
