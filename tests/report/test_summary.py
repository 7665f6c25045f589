import io
import json
import math

import pandas as pd
import pytest

import gpuperf
from gpuperf.cli import terminal
from gpuperf.core.presentation import Presentation
from gpuperf.report import html, ratios, text
from gpuperf.report.rows import records
from gpuperf.store.runs import load_results
from tests.helpers import ROOT
from tests.helpers import gpuperf as command
from tests.report.synthetic import write_run

ENTRY = {"operation": "sgemm", "sizes": 100, "contenders": [1, 3]}
CONTRACT = """run device operation dtype m n k batch trans alpha beta input condition contender
origin arithmetic streams launch cache status reason flags time_s time_low_s time_high_s gflops
baseline speedup error"""


def test_rates_and_ratios_derive_from_median_times(tmp_path):
    summary = gpuperf.load_runs(write_run(tmp_path, ENTRY))
    assert set(CONTRACT.split()) <= set(summary)
    assert list(summary["time_s"]) == pytest.approx([1e-3, 2e-3, 4e-3])
    assert list(summary["gflops"]) == pytest.approx([2, 1, 0.5])
    assert list(summary["speedup"]) == pytest.approx([1, 0.5, 0.25])
    naive = summary.iloc[1]
    assert (naive["time_low_s"], naive["time_high_s"]) == pytest.approx((1.992e-3, 2.008e-3))
    assert naive["speedup_high"] == pytest.approx(0.5 * (1 + 0.004 * math.sqrt(2)), rel=1e-4)


def test_a_ratio_stays_within_its_mode(tmp_path):
    def fate(job, entry):
        return {"queued": 1.0, "eager": 3.0}[entry.mode.launch] + entry.contender.step

    entry = ENTRY | {"contenders": 1, "launch": ["queued", "eager"]}
    summary = gpuperf.load_runs(write_run(tmp_path, entry, fate=fate))
    assert list(summary["speedup"]) == pytest.approx([1, 1, 1 / 2, 3 / 4])


def test_with_repeats_the_interval_comes_from_the_spread_between_jobs(tmp_path):
    def fate(job, entry):
        return 2.0 ** (job.repeat - 2) * (1 + entry.contender.step)

    baseline, naive, _ = gpuperf.load_runs(write_run(tmp_path, ENTRY, fate=fate, repeats=3)).iloc
    assert (baseline["time_s"], baseline["repeats"], baseline["samples"]) == (1, 3, 33)
    assert baseline["time_high_s"] == pytest.approx(2 ** (4.302653 / math.sqrt(3)))
    assert (naive["speedup_low"], naive["speedup_high"]) == pytest.approx((0.5, 0.5))


def test_one_wrong_repeat_takes_the_time_and_a_wrong_baseline_the_ratios(tmp_path):
    def fate(job, entry):
        return ("wrong", "planted") if entry.contender.step == 0 and job.repeat == 2 else 1.0

    pooled = gpuperf.load_runs(write_run(tmp_path / "a", ENTRY, fate=fate, repeats=2)).iloc[0]
    assert (pooled["status"], pooled["reason"]) == ("wrong", "planted")
    assert pd.isna(pooled["time_s"])

    def always(job, entry):
        return ("wrong", "planted") if entry.contender.step == 0 else 1.0

    assert gpuperf.load_runs(write_run(tmp_path / "b", ENTRY, fate=always))["speedup"].isna().all()


@pytest.mark.parametrize(
    ("operation", "dtype", "fastest", "best"),
    [
        ("gemm", "complex128", "cublas_emulated", "cublas_emulated"),
        ("gemm", "float64", "cublas_emulated", "cublas_emulated"),
        ("gemm", "complex64", "cublas_3m", "cublas_3m"),
        ("sgemm", "float32", "cublas_tf32", "cublaslt"),
    ],
)
def test_the_best_is_the_fastest_vendor_row_of_full_accuracy(
    tmp_path, operation, dtype, fastest, best
):
    times_s = {fastest: 1.0, "cublaslt": 2.0}
    entry = {"operation": operation, "dtype": dtype, "sizes": 64}
    run = write_run(tmp_path, entry, fate=lambda job, x: times_s.get(x.contender.name, 4.0))
    baseline = gpuperf.load_runs(run).iloc[0]
    assert baseline["best_vendor"] == best
    assert baseline["speedup_best"] == pytest.approx(times_s[best] / 4)


def test_the_emulation_stands_in_for_a_best_that_is_wrong_elsewhere(tmp_path):
    def fate(job, entry):
        if entry.contender.name == "cublas_3m":
            return 1.0 if job.point.m == 64 else ("wrong", "planted")
        return 2.0 if entry.contender.name == "cublas_emulated" else 4.0

    entry = {"operation": "gemm", "dtype": "complex128", "sizes": [64, 128]}
    sound = ratios.trusted(records(gpuperf.load_runs(write_run(tmp_path, entry, fate=fate))))
    assert {row["best_vendor"] for row in sound} == {"cublas_emulated"}


def test_two_runs_of_one_name_are_not_pooled(tmp_path):
    folders = [write_run(tmp_path / name, ENTRY) for name in "ab"]
    assert list(gpuperf.load_runs(*folders)["run"].unique()) == ["synthetic", "synthetic (2)"]


def test_bad_files_are_named_and_left_out(tmp_path):
    folder = write_run(tmp_path / "run", ENTRY | {"sizes": [1, 2, 3, 4, 5]})
    good, missing, truncated, foreign, newer = sorted(folder.rglob("*.parquet"))
    missing.unlink()
    truncated.write_bytes(truncated.read_bytes()[:-9])
    pd.DataFrame({"x": [1]}).to_parquet(foreign)
    pd.read_parquet(good).assign(format_version=99).to_parquet(newer)
    done = command("report", folder, "--output", tmp_path / "report")
    assert done.returncode == 1
    causes = (
        "is missing",
        "does not match its checksum",
        "is not a gpuperf result",
        "has format version 99",
    )
    for file, cause in zip((missing, truncated, foreign, newer), causes, strict=True):
        assert f"{file} {cause}" in done.stderr
    assert set(pd.read_csv(tmp_path / "report/tables/summary.csv")["m"]) == {1}


def test_a_newer_manifest_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(gpuperf.UsageError, match="upgrade gpuperf"):
        load_results([tmp_path])


def test_the_reference_run_opens_whole_and_gives_its_published_summary():
    reference = ROOT / "reports/reference"
    assert load_results([reference / "results"]).left_out == ()
    summary = gpuperf.load_runs(reference / "results")
    found = pd.read_csv(io.StringIO(text.csv(summary)))
    pd.testing.assert_frame_equal(found, pd.read_csv(reference / "tables/summary.csv"))
    measured = summary[summary["status"] == "ok"]
    # No ceiling is measured for integer tensor cores.
    assert set(measured.loc[measured["roofline_share"].isna(), "arithmetic"]) == {"fp64_int8"}
    measured = measured.dropna(subset="roofline_share")
    assert list(measured["roofline_share"]) == pytest.approx(
        list(measured["gflops"] / measured["ceiling_gflops"])
    )


@pytest.mark.parametrize(
    ("flops", "share", "printed", "on_the_page"),
    [
        (2e6, 0.25, "25%", "0.250"),
        (None, 0.25, "25% of bandwidth", "0.250 of bandwidth"),
        (None, None, "", ""),
    ],
)
def test_a_share_of_the_bandwidth_alone_says_so(tmp_path, flops, share, printed, on_the_page):
    summary = gpuperf.load_runs(write_run(tmp_path, ENTRY))
    summary = summary.assign(flops=flops, roofline_share=share, shape="100")
    ((_, lines, _),) = terminal.blocks(summary, Presentation())
    assert lines[0]["roofline"] == printed
    assert html._line(records(summary)[0], with_run=False)["Roofline"][0] == on_the_page
