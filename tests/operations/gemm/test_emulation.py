"""The check of FP64 that is emulated in fixed point, and what a report says of it."""

import pytest

from gpuperf.cli import terminal
from tests.helpers import jobs_for, outcomes_of, own, statuses
from tests.report import looking
from tests.report.synthetic import GPU

FP64, KINDS = ["float64", "complex128"], ["normal", "uniform"]


def outcomes(function, dtype, size="48x48x1024", **keys):
    return outcomes_of("cpu", own(function, "gemm", **keys), size, dtype=dtype)


@pytest.mark.parametrize("dtype", FP64)
@pytest.mark.parametrize("function", ["honest", "fixed_point_of_62_bits"])
def test_enough_bits_pass(function, dtype):
    assert statuses(outcomes(function, dtype, arithmetic="fp64_int8")) == {("ok", "")}


@pytest.mark.parametrize("dtype", FP64)
@pytest.mark.parametrize(
    ("function", "kind"),
    [("fixed_point_of_50_bits", "normal"), *(("fixed_point_of_55_bits", x) for x in KINDS)],
)
@pytest.mark.parametrize("arithmetic", ["fp64", "fp64_int8"])
def test_too_few_bits_are_wrong_although_sparse_rows_are_done_natively(
    function, kind, arithmetic, dtype
):
    declared = own(function, "gemm", arithmetic=arithmetic)
    (outcome,) = outcomes_of("cpu", declared, "24x24x4096", dtype=dtype, input=kind)
    assert outcome.status == "wrong"
    assert "less precise than FP64" in outcome.reason and "too few moduli" in outcome.reason


@pytest.mark.parametrize("order", ["forward", "by_value", "largest_first"])
def test_floating_point_passes_the_dense_probe_in_any_order(order):
    assert statuses(outcomes(order, "float64", "16x16x431")) == {("ok", "")}


def test_a_batch_gets_it_from_size_1024_or_by_name():
    def sizes_with_it(**keys):
        entry = {"operation": "batched_gemm", "sizes": [512, 1024, "2048x2048x64"], **keys}
        jobs = jobs_for(GPU, entry)
        return {
            job.point.m for job in jobs for x in job.entries if x.contender.name == "split_int8"
        }

    assert sizes_with_it() == {1024}
    assert sizes_with_it(contenders="split_int8") == {512, 1024, 2048}


def test_a_row_says_which_path_was_timed(tmp_path):
    recorded = {"normal": (14, 1), "scaled": (16, 0.5), "graded": (0, 0)}

    def fate(job, entry):
        moduli, share = recorded[job.point.input]
        details = {"moduli": [moduli] * 11, "int8_share": [share] * 11}
        return {"time_s": 1e-3, "details": details if entry.contender.origin == "gpuperf" else {}}

    entry = {"operation": "gemm", "dtype": "float64", "sizes": 4096, "input": [*recorded]}
    entry |= {"study": "gemm_error_inputs", "contenders": "split_int8"}
    contents = looking.contents_of(tmp_path, entry, fate=fate)
    blocks = terminal.blocks(contents.operation_table("gemm"), contents.shown["gemm"])
    assert sorted((x["path"], x["moduli"]) for _, shown, _ in blocks for x in shown) == [
        *[("", "")] * 3,
        *[("int8", "14"), ("mixed", "16"), ("native", "")],
    ]
    assert not looking.flaws(looking.plot_of(contents, "gemm_error_inputs").draw())
