import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuperf.operations.gemm.cases import make_case
from gpuperf.operations.gemm.check import agrees_with_host, compare
from tests.helpers import opened, outcomes_of, own, point_at

FAULTS = [
    ("one_nan", "64", r"NaN in 1 of 4096 elements of C \(row 3; column 5\)"),
    ("one_inf", "64", r"Inf in 1 of"),
    ("nan_once", "64", r"NaN .* in one call of three"),
    ("one_wrong", "1024", r"wrong values in 1 of 1048576 elements of C \(row 17; column 11\)"),
    ("last_row_unwritten", "35x79x19", r"left unwritten 79 of 2765 .*row 34, the last"),
    ("returns_result", "64", r"left unwritten 4096 of 4096 .*written into C, not returned"),
    ("plain", "64", r"ignores alpha and beta .*`plain: true`"),
    ("no_alpha", "64", r"ignores alpha \(.*`plain: true`"),
    ("no_beta", "64", r"ignores beta \(.*`plain: true`"),
    ("no_beta", "8x8x65536", r"ignores beta \("),
    ("accumulates", "64", r"ignores beta and adds to C"),
    ("last_term_missing", "3x3x65536", r"^wrong values in"),
    ("nan_now_and_then", "64", r"a timed call did not: NaN in 1 of"),
    ("last_term_missing", "64x64x4096", r"wrong values in"),
    ("transposed", "64", r"wrong values in"),
    ("modifies_a", "64", r"modified its input A"),
    ("modifies_b", "64", r"modified its input B"),
    ("writes_past_end", "35x79x19", r"wrote past the end of C"),
    ("reads_past_end", "35x79x19", r"NaN in 2765 of 2765"),
    ("remembers_answer", "64", r"remembered from an earlier call"),
    ("remembers_operand", "64", r"remembered from an earlier call"),
    ("caches_by_last_element_of_b", "16", r"wrong values in"),
    ("works_once", "64", r"it left unwritten 4096 of 4096"),
    ("tires", "64", r"wrong values in 1 of 4096"),
    *(
        (function, size, r"less precise than fp32.*TF32, FP16.*`arithmetic:`")
        for function in ("tf32", "tf32_truncated", "fp16", "bf16")
        for size in ("1", "256", "4x4x65536")
    ),
]


@pytest.mark.parametrize(("function", "size", "reason"), FAULTS)
def test_a_fault_is_wrong_and_named_and_has_no_time(device, function, size, reason):
    (outcome,) = outcomes_of(device, own(function), size)
    assert outcome.status == "wrong"
    assert re.search(reason, outcome.reason), outcome.reason
    assert not outcome.samples


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        ("last_member_unwritten", r"left unwritten 64 of 3200 .*batch member 49, the last"),
        ("first_member_for_all", r"wrong values .*within batch members 1 to 49"),
        ("fp32", r"less precise than fp64.*FP32"),
    ],
)
def test_every_batch_member_is_checked(device, function, reason):
    declared = own(function, "batched_gemm")
    (outcome,) = outcomes_of(device, declared, 8, batch=50, launch="eager")
    assert outcome.status == "wrong"
    assert re.search(reason, outcome.reason), outcome.reason


def test_reading_c_when_beta_is_zero_is_a_flag(device):
    (flagged,), (clean,) = (outcomes_of(device, own(name), 64) for name in ("reads_c", "honest"))
    assert flagged.status == clean.status == "ok"
    assert "reads-c" in flagged.flags
    assert "reads-c" not in clean.flags


def test_a_plain_kernel_is_right_where_it_is_declared_and_unsupported_elsewhere(device):
    declared = own("plain", plain=True)
    assert outcomes_of(device, declared, 64)[0].status == "ok"
    assert outcomes_of(device, declared, 64, beta=1)[0].status == "unsupported"


@pytest.mark.parametrize("size", ["1", "256", "4x4x65536", "300x300x1"])
@pytest.mark.parametrize("function", ["tf32", "tf32_truncated", "fp16", "bf16"])
def test_declared_lower_precision_passes(device, function, size):
    (outcome,) = outcomes_of(device, own(function, arithmetic=function[:4]), size)
    assert (outcome.status, outcome.reason) == ("ok", "")


@pytest.mark.parametrize("function", ["bf16", "last_term_missing"])
def test_declared_lower_precision_is_still_checked(function):
    assert outcomes_of("cpu", own(function, arithmetic="tf32"), 256)[0].status == "wrong"


def test_a_reason_shows_two_numbers_that_differ_and_the_limit():
    (outcome,) = outcomes_of("cpu", own("last_digits", "gemm"), 64, dtype="float64")
    numbers = re.search(r"is (\S+) and should be (\S+), within (\S+)", outcome.reason).groups()
    found, right, limit = map(float, numbers)
    assert 0 < limit < abs(found - right) < 1e-9


def test_a_cache_cannot_shorten_a_sample():
    (outcome,) = outcomes_of("cpu", own("caches_by_content"), 16)
    assert min(sample.time_s for sample in outcome.samples) >= 0.02


@pytest.mark.parametrize("size", ["1", "1x1x2", "3x3x431", "64x64x64", "1x1x65536", "6x6x65536"])
@pytest.mark.parametrize("order", ["forward", "backward", "by_value", "largest_first"])
def test_honest_fp32_passes_in_any_order_of_summation(order, size):
    (outcome,) = outcomes_of("cpu", own(order), size)
    assert (outcome.status, outcome.reason) == ("ok", "")


points = st.builds(
    point_at,
    operation=st.just("batched_gemm"),
    dtype=st.sampled_from(["float32", "float64", "complex64", "complex128"]),
    m=st.integers(1, 24),
    n=st.integers(1, 24),
    k=st.one_of(st.integers(1, 40), st.integers(41, 3000)),
    batch=st.integers(1, 3),
    trans=st.text("NTC", min_size=2, max_size=2),
    alpha=st.sampled_from([1.0, -0.3, 1e6]),
    beta=st.sampled_from([0.0, 1.0, -2.7]),
)


def by_definition(case):
    """Term by term, in the dtype's own precision and without any BLAS."""
    a, b = (
        {"N": x.swapaxes(1, 2), "T": x, "C": x.conj()}[letter]
        for x, letter in zip((case.a, case.b), case.point.trans, strict=True)
    )
    product = np.cumsum(a[:, :, :, None] * b[:, None, :, :], axis=2)[:, :, -1]
    return case.alpha * product.swapaxes(1, 2) + case.beta * case.c


@settings(max_examples=150)
@given(points, st.integers(0, 1000), st.sampled_from(["main", "sparse", "scalars"]), st.data())
def test_the_definition_passes_and_any_one_disturbed_element_fails(point, seed, name, data):
    case = make_case(opened("cpu"), point, seed, name)
    output = by_definition(case)
    assert compare(case, output, point.arithmetic).passed
    assert agrees_with_host(case, output, point.arithmetic)

    where = tuple(data.draw(st.integers(0, side - 1)) for side in output.shape)
    output[where] += 300 * np.finfo(point.dtype).eps * case.expected[1][where]
    assert not compare(case, output, point.arithmetic).passed
    assert not agrees_with_host(case, output + case.expected[1], point.arithmetic)


@pytest.mark.parametrize("kind", ["normal", "uniform", "scaled"])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_fp64_reference_is_good_to_one_rounding(device, dtype, kind):
    point = point_at("batched_gemm", dtype, 8, 8, 4096, 2, "NN", 1.0, 0.0, kind)
    case = make_case(opened(device), point, 0, "main")
    a, b, reference = map(case.device.to_host, (case.a, case.b, case.expected[0]))
    scaling = 1 if case.scaling is None else case.device.to_host(case.scaling)
    exact = (b.astype(np.clongdouble)[..., None] * a[:, None]).swapaxes(2, 3).copy().sum(axis=3)
    error = np.linalg.norm((reference - exact) / scaling) / np.linalg.norm(exact / scaling)
    assert error < 2.0**-53
