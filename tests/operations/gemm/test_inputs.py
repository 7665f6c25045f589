"""The `input` axis of the GEMMs: its data, and that the checks hold on each kind."""

import re

import numpy as np
import pytest

import gpuperf
from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.operations.gemm.cases import make_case
from gpuperf.operations.gemm.check import compare
from gpuperf.operations.gemm.faults import diagnose, head
from gpuperf.operations.gemm.inputs import KINDS as DESCRIBED
from tests.data import contenders
from tests.helpers import (
    jobs_for,
    loaded,
    measure_here,
    opened,
    outcomes_of,
    own,
    point_at,
    statuses,
)

OK = {("ok", "")}
KINDS = [*DESCRIBED]
OTHER_KINDS = ["uniform", "scaled", "graded"]


def case_of(kind, name="main", device="cpu", dtype="float32", shape=(9, 7, 5, 3), trans="NN"):
    return make_case(
        opened(device), point_at("batched_gemm", dtype, *shape, trans, 1, 0, kind), 2, name
    )


def arrays(case):
    return [case.device.to_host(x) for x in (case.a, case.b, case.c)]


@pytest.mark.parametrize(("name", "first_seed"), [("main", 24), ("scalars", 30), ("fresh", 33)])
def test_normal_input_keeps_its_seeds(name, first_seed):
    for seed, array in enumerate(arrays(case_of("normal", name)), first_seed):
        drawn = np.random.default_rng(seed).standard_normal(array.shape, np.float32)
        assert np.array_equal(array, drawn)


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_probes_are_normal_and_the_timed_cases_are_not(kind):
    def same(name, normal_name):
        pairs = arrays(case_of(kind, name)), arrays(case_of("normal", normal_name))
        return all(map(np.array_equal, *pairs))

    assert same("sparse", "sparse") and same("scalars", "scalars") and same("dense", "main")
    assert not same("main", "main") and not same("fresh", "fresh")


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_uniform_input_fills_the_unit_interval_evenly(device, dtype):
    for array in arrays(case_of("uniform", device=device, dtype=dtype, shape=(200, 200, 200, 1))):
        assert array.dtype == dtype
        parts = np.sort(array.view(np.finfo(dtype).dtype), axis=None)
        assert parts[0] >= 0 and parts[-1] < 1
        assert abs(parts - np.linspace(0, 1, parts.size)).max() < 0.012


@pytest.mark.parametrize("trans", ["NN", "TC"])
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_scaled_input_is_normal_times_a_power_of_two_for_each_line(device, dtype, trans):
    scaled, normal = (case_of(x, "main", device, dtype, trans=trans) for x in ("scaled", "normal"))
    a, b, c = (
        np.log2(abs(x.astype(complex)) / abs(y.astype(complex)))
        for x, y in zip(arrays(scaled), arrays(normal), strict=True)
    )
    a, b = (a, b) if trans == "NN" else (a.swapaxes(1, 2), b.swapaxes(1, 2))
    rows, columns = a[:, :1, :].round(), b[:, :, :1].round()
    assert np.allclose(a, rows) and np.allclose(b, columns) and np.allclose(c, rows + columns)
    assert np.array_equal(scaled.device.to_host(scaled.scaling), 2 ** (rows + columns))
    for member in (*rows, *columns):
        assert (member.min(), member.max()) == (-50, 50)


@pytest.mark.parametrize("trans", ["NN", "TC"])
@pytest.mark.parametrize(
    ("kind", "name", "widest"), [("graded", "main", 8), ("normal", "uneven", 3)]
)
def test_graded_factors_have_the_normal_ones_answer_to_the_bit(device, trans, kind, name, widest):
    keys = {"device": device, "dtype": "complex128", "shape": (9, 7, 200, 3), "trans": trans}
    graded, normal = case_of(kind, name, **keys), case_of("normal", **keys)
    exponents = np.log2(abs(arrays(graded)[0] / arrays(normal)[0]))
    assert (exponents.min(), exponents.max()) == pytest.approx((-widest, widest))
    assert (graded.expected[0] == normal.expected[0]).all()


def test_a_batch_of_single_rows_has_both_ends_too():
    scaled, normal = (case_of(kind, shape=(1, 1, 1, 2)) for kind in ("scaled", "normal"))
    assert sorted(np.log2(scaled.a / normal.a).ravel()) == [-50, 50]


def test_the_error_on_scaled_input_is_that_on_normal_input():
    normal, scaled = (
        outcomes_of("cpu", own("forward"), "20x30x99", input=kind, beta=0.5)[0].error
        for kind in ("normal", "scaled")
    )
    assert scaled == pytest.approx(normal) and 1e-8 < normal < 1e-6


@pytest.mark.parametrize("kind", OTHER_KINDS)
@pytest.mark.parametrize("size", ["1", "35x79x19", "300x300x1", "1024", "64x64x32768"])
def test_every_sgemm_contender_is_right_on_every_kind(device, size, kind):
    (job,) = jobs_for(device, {"operation": "sgemm", "sizes": size, "input": kind})
    outcomes = measure_here(job)
    # Only the split needs a card of one generation.
    measured = [
        one
        for one in outcomes
        if (one.status, one.entry.contender.arithmetic) != ("unsupported", "fp16x3")
    ]
    assert statuses(measured) == OK


@pytest.mark.gpu
@pytest.mark.parametrize("size", ["4096", "1024x1024x32768", "16x16x1048576"])
def test_cublas_and_its_tf32_pass_on_long_sums_of_every_kind(size):
    entry = {"operation": "sgemm", "sizes": size, "input": KINDS, "contenders": "cublas_tf32"}
    for job in jobs_for("cuda", entry):
        assert statuses(measure_here(job)) == OK, job.point.label


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_every_batched_contender_is_right_on_every_kind(device, dtype):
    entry = {"operation": "batched_gemm", "sizes": ["9x5x7", "6x4x3000"], "dtype": dtype}
    entry |= {"batch": 5, "trans": ["NN", "TC", "CN"], "streams": 2, "beta": 0.5}
    for job in jobs_for(device, entry | {"input": OTHER_KINDS, "launch": "eager"}):
        assert statuses(measure_here(job)) == OK, job.point.label


@pytest.mark.parametrize("kind", OTHER_KINDS)
@pytest.mark.parametrize(
    ("function", "keys", "size"),
    [
        *((order, {}, "6x6x65536") for order in ("forward", "by_value", "largest_first")),
        ("forward", {}, "64x64x300"),
        ("honest", {"layout": "row"}, "35x79x19"),
        ("plain", {"plain": True}, "64"),
        *(("tf32_truncated", {"arithmetic": "tf32"}, size) for size in ("1", "16", "4x4x65536")),
        ("bf16", {"arithmetic": "bf16"}, "256"),
        *(("split", {"arithmetic": "fp16x3"}, size) for size in ("1", "300x300x1", "40x40x4096")),
    ],
)
def test_honest_arithmetic_passes(function, keys, size, kind):
    assert statuses(outcomes_of("cpu", own(function, **keys), size, input=kind)) == OK


@pytest.mark.parametrize(
    ("function", "arithmetic", "k", "least_roundings"),
    [
        ("forward", "fp32", 1_400_000, 4000),
        ("largest_first", "fp32", 1_400_000, 10_000),
        ("tensor_tf32", "tf32", 44_000, 15_000),
        ("tensor_tf32_without_guard_bits", "tf32", 44_000, 25_000),
        ("split_drifting", "fp16x3", 5500, 1000),
    ],
)
def test_same_sign_sums_may_drift_as_their_hardware_does(function, arithmetic, k, least_roundings):
    case = case_of("uniform", shape=(2, 2, k, 1))
    output = np.empty_like(case.c)
    getattr(contenders, function)(case.a[0].T, case.b[0].T, output[0].T, 1.0, 0.0)
    found = compare(case, output, arithmetic)
    assert found.passed and found.error > least_roundings * 2.0**-24
    assert not compare(case, output * np.float32(1 - 20 * found.error), arithmetic).passed
    assert compare(case, output, "fp32").passed == (arithmetic == "fp32")


def test_the_smallest_scaled_results_may_be_flushed_to_zero():
    outcomes = outcomes_of(
        "cpu", own("flushes_subnormals"), "900x900x1", input="scaled", alpha=1e-3
    )
    assert statuses(outcomes) == OK
    assert outcomes[0].error > 0


FAULTS = [
    ("one_nan", {}, "64", r"NaN in 1 of 4096 elements of C \(row 3; column 5\)"),
    ("one_wrong", {}, "256", r"wrong values in 1 of 65536 elements of C \(row 17; column 11\)"),
    ("last_row_unwritten", {}, "35x79x19", r"left unwritten 79 of 2765 .*row 34, the last"),
    ("last_term_missing", {}, "64x64x4096", r"wrong values in"),
    ("last_term_missing", {}, "3x3x65536", r"wrong values in"),
    ("last_term_missing_once_timed", {}, "8x8x16384", r"a timed call did not: wrong values"),
    ("no_alpha", {}, "64", r"ignores alpha \("),
    ("accumulates", {}, "64", r"ignores beta and adds to C"),
    ("transposed", {}, "64", r"wrong values in"),
    ("modifies_a", {}, "64", r"modified its input A"),
    ("remembers_answer", {}, "64", r"remembered from an earlier call"),
    ("tf32", {}, "256", r"less precise than fp32.*TF32"),
    ("tf32", {}, "4x4x65536", r"less precise than fp32.*TF32"),
    ("bf16", {"arithmetic": "tf32"}, "256", r"less precise than tf32|wrong values"),
    ("split_two_products", {"arithmetic": "fp16x3"}, "64x64x4096", r"less precise than fp16x3"),
]


@pytest.mark.parametrize("kind", OTHER_KINDS)
@pytest.mark.parametrize(("function", "keys", "size", "reason"), FAULTS)
def test_a_fault_is_named_on_every_kind(function, keys, size, reason, kind):
    (outcome,) = outcomes_of("cpu", own(function, **keys), size, input=kind)
    assert outcome.status == "wrong"
    assert re.search(reason, outcome.reason), outcome.reason


@pytest.mark.parametrize("kind", KINDS)
def test_ignored_scalars_are_named_on_the_points_own_input(device, kind):
    (outcome,) = outcomes_of(device, own("no_beta"), 64, input=kind, beta=2)
    assert outcome.reason.startswith("it ignores beta (checked with alpha=1, beta=2)")


def test_a_wrong_same_sign_answer_is_not_taken_for_a_remembered_one():
    earlier, case = (case_of("uniform", name, shape=(8, 8, 65536, 1)) for name in ("main", "fresh"))
    remembered = [head(earlier, earlier.expected[0])]

    def fault(output):
        return diagnose(case, output, compare(case, output, "fp32"), None, remembered)

    assert fault(case.expected[0] * 0.999).startswith("wrong values")
    assert fault(earlier.expected[0]).startswith("it returned an answer remembered")


@pytest.mark.parametrize(
    ("function", "keys", "reason"),
    [
        ("smallest_row_zero", {}, r"^wrong values in"),
        ("split_one_scale", {"arithmetic": "fp16x3"}, r"^wrong values in"),
        ("fp16", {"arithmetic": "fp16"}, r"^NaN in .*gets its own scale"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_scaled_input_finds_what_normal_input_cannot(function, keys, reason):
    normal, scaled = (
        outcomes_of("cpu", own(function, **keys), 64, input=kind)[0] for kind in KINDS[::2]
    )
    assert (normal.status, scaled.status) == ("ok", "wrong")
    assert re.search(reason, scaled.reason), scaled.reason


def test_the_wider_limit_on_same_sign_input_lets_nothing_new_through():
    declared = own("dense_sums_slightly_off", plain=True)
    (outcome,) = outcomes_of("cpu", declared, "16x16x4096", input="uniform")
    assert outcome.reason.startswith("on a probe with normal input, wrong values in")
    assert "remembered" not in outcome.reason


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"operation": "geqrf", "input": "uniform"}, "geqrf does not take uniform; use normal"),
        ({"operation": "memory", "input": "scaled"}, "memory does not take scaled; use normal"),
        (
            {"operation": "sgemm", "input": "unifrom"},
            "does not take unifrom; .*did you mean 'uniform'",
        ),
        ({"operation": "sgemm", "input": "scaled", "alpha": 1e9}, "alpha: .* range of float32"),
        ({"operation": "sgemm", "input": KINDS, "beta": [0, 1e-9]}, "beta: found 1e-09"),
    ],
)
def test_an_input_that_cannot_be_measured_is_refused(entry, message):
    with pytest.raises(UsageError, match=message):
        loaded({"sizes": 8, **entry})


@pytest.mark.parametrize(
    ("dtype", "scalars"), [("float32", (1e3, -1e-3)), ("complex128", (1e20, -1e-20))]
)
def test_scaled_input_has_room_for_every_scalar_that_is_allowed(device, dtype, scalars):
    entry = {"operation": "batched_gemm", "sizes": "8x8x4096", "dtype": dtype, "batch": 2}
    entry |= {"input": "scaled", "alpha": scalars, "beta": scalars, "streams": 1, "launch": "eager"}
    for job in jobs_for(device, entry):
        assert statuses(measure_here(job)) == OK, job.point.label


def test_the_python_api_takes_kinds_of_input():
    rows = gpuperf.measure("sgemm", 8, input=OTHER_KINDS, device="cpu")
    assert list(zip(rows["input"], rows["status"], strict=True)) == [(x, "ok") for x in OTHER_KINDS]


def test_a_point_that_two_entries_name_is_one_job_with_each_row_once():
    card, by_size = DeviceInfo("cuda", "stand-in"), {"operation": "sgemm", "sizes": 4096}
    by_input = by_size | {"input": KINDS, "contenders": ["double_buffer", "cublas_tf32"]}
    normal, *others = jobs_for(card, by_size, by_input)
    assert normal.entries == jobs_for(card, by_size)[0].entries
    assert {job.point.input: [e.contender.name for e in job.entries] for job in others} == {
        kind: ["cublas", "double_buffer", "cublas_tf32"] for kind in OTHER_KINDS
    }
