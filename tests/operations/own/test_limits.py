"""The derived limits from both sides: honest variants pass, and faults do not."""

import re

import pytest

from tests.helpers import DATA, jobs_for, measure_here, own

FILE = DATA / "operations.py"
WIDE = ["softmax", "layer_norm", "product", "row_sum", "gelu", "attention", "total"]
EVERY = [*WIDE, "solve", "cholesky"]
COMMON_FAULTS = {
    "one_wrong": "wrong values in 1 of|its residual",
    "zeros": "wrong values|its residual",
    "nan": "NaN",
    "changes_input": "modified its input",
    "remembers": "",
}


def verdicts(device, operation, variants, size="48x1024", keys=None, **entry):
    """By variant, and for the baseline."""
    declared = [
        own(f"{operation}_{x}", operation, FILE.name, **keys or {}) | {"name": x} for x in variants
    ]
    entry |= {"operation": operation, "sizes": size, "launch": "eager"}
    (job,) = jobs_for(device, entry, operations=[str(FILE)], contenders=declared)
    found = {one.entry.contender.name: (one.status, one.reason) for one in measure_here(job)}
    return found.pop(job.baseline), found


def assert_wrong(found, reasons):
    for name, reason in reasons.items():
        status, said = found[name]
        assert status == "wrong" and re.search(reason, said), (name, status, said)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("operation", EVERY)
def test_another_order_or_a_fused_form_passes_and_each_fault_is_named(device, operation, dtype):
    less_precise = ["tf32", "bf16", "short_output"] if dtype == "float32" else ["single", "tf32"]
    faults = COMMON_FAULTS | dict.fromkeys(less_precise, "`arithmetic:`|wrong values")
    baseline, found = verdicts(device, operation, ["honest", *faults], dtype=dtype)
    assert baseline == found["honest"] == ("ok", "")
    assert_wrong(found, faults)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("operation", WIDE[:-1])
def test_in_16_bits_sums_in_fp32_pass_and_faults_do_not(device, operation, dtype):
    baseline, found = verdicts(device, operation, ["honest", *COMMON_FAULTS], dtype=dtype)
    assert baseline == found["honest"] == ("ok", "")
    assert_wrong(found, COMMON_FAULTS)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("operation", "size"),
    [
        ("row_sum", "64x16384"),
        ("row_sum", "8x262144"),
        ("product", "4x65536"),
        ("softmax", "2x65536"),
        ("gelu", "512x1024"),
    ],
)
def test_long_naive_sums_pass_and_still_hide_no_short_input(operation, size, dtype):
    short = ["tf32", "bf16"] if dtype == "float32" else ["single"]
    _, found = verdicts("cpu", operation, ["honest", *short], size, dtype=dtype)
    assert found["honest"] == ("ok", "")
    assert_wrong(found, dict.fromkeys(short, "less precise than"))


def test_one_intermediate_in_fp16_is_found(device):
    _, found = verdicts(device, "attention", ["half_weights"])
    assert_wrong(found, {"half_weights": "less precise than fp32"})


@pytest.mark.parametrize("operation", EVERY)
def test_a_declared_arithmetic_passes_and_is_still_checked(operation):
    variants = ["tf32", "zeros", "nan"]
    _, found = verdicts("cpu", operation, variants, keys={"arithmetic": "tf32"})
    assert [found[name][0] for name in variants] == ["ok", "wrong", "wrong"]


@pytest.mark.parametrize("operation", ["softmax", "product", "gelu"])
def test_a_declared_arithmetic_lets_no_coarser_one_through(operation):
    _, found = verdicts("cpu", operation, ["bf16"], keys={"arithmetic": "tf32"})
    assert_wrong(found, {"bf16": ""})
    keys = {"arithmetic": "fp32"}
    _, found = verdicts("cpu", operation, ["single", "tf32"], keys=keys, dtype="float64")
    assert [status for status, _ in found.values()] == ["ok", "wrong"]


def test_the_limit_follows_the_condition():
    _, found = verdicts("cpu", "solve", ["honest", "single"], dtype="float64", condition=1e10)
    assert [status for status, _ in sorted(found.values())] == ["ok", "wrong"]


def test_whole_numbers_must_be_exact(device):
    baseline, found = verdicts(device, "largest", ["honest", "off_by_one"])
    assert baseline == found["honest"] == ("ok", "")
    assert_wrong(found, {"off_by_one": r"wrong values in 1 of 48 .* at \[3\]"})


def test_a_wrong_baseline_is_wrong_and_widens_nothing():
    baseline, found = verdicts("cpu", "sloppy", ["bf16"])
    assert baseline[0] == found["bf16"][0] == "wrong"


def test_a_wrong_shape_or_dtype_costs_that_row_alone(device):
    baseline, found = verdicts(device, "softmax", ["flat", "complex", "honest"])
    assert baseline == found["honest"] == ("ok", "")
    assert_wrong(found, {"flat": r"it must be \(48, 1024\)", "complex": "must be float32"})


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_reference_whose_sums_stall_in_16_bits_widens_nothing(dtype):
    baseline, found = verdicts("cpu", "rms", ["honest", "scaled"], "8192x8", dtype=dtype)
    assert baseline == found["honest"] == ("ok", "")
    assert_wrong(found, {"scaled": ""})


def test_near_a_tie_a_whole_number_must_still_be_one_of_the_candidates():
    baseline, found = verdicts("cpu", "ranks", ["unfinished"], "16x4096", dtype="bfloat16")
    assert baseline == ("ok", "")
    assert_wrong(found, {"unfinished": "wrong values in 128 of"})


def test_a_naive_sum_passes_in_the_small_elements_too():
    assert verdicts("cpu", "centred", ["honest"], "512x2048")[1] == {"honest": ("ok", "")}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_array_code_that_rounds_each_step_to_16_bits_passes(device, dtype):
    baseline, found = verdicts(device, "short_softmax", ["honest"], "2048x64", dtype=dtype)
    assert baseline == found["honest"] == ("ok", "")
