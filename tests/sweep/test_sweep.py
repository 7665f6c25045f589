"""The workflow through Snakemake, on the CPU."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from tests.helpers import ROOT, gpuperf, own, write_config

SGEMM = {"operation": "sgemm", "sizes": 16}


def measurements(folder):
    files = (folder / "results").rglob("*.parquet")
    return {file.name: (file.stat().st_mtime_ns, file.read_bytes()) for file in files}


def summary(folder):
    return pd.read_csv(folder / "reports/cpu/tables/summary.csv")


def sweep(folder, *arguments, status=0):
    done = gpuperf("sweep", *arguments, cwd=folder)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_a_small_sweep_from_a_checkout_gives_every_file_of_the_contract(tmp_path):
    for name in ("Snakefile", "workflow", "profiles", "gpuperf"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    batched = {"operation": "batched_gemm", "sizes": 8, "batch": 4}
    others = {"operation": "geqrf", "sizes": "40x8"}, {"operation": "memory", "sizes": 8}
    write_config(tmp_path, SGEMM, batched, *others)
    snakemake = [sys.executable, "-m", "snakemake", "--cores", "2"]
    subprocess.run([*snakemake, "all"], cwd=tmp_path, check=True)

    rows = summary(tmp_path)
    assert rows.groupby("status")["contender"].agg(list).to_dict() == {
        "ok": ["host_blas", "host_stacked", "host_loop", "host_lapack", "host_cholesky_qr"],
        "unsupported": ["pageable", "pinned", "mapped"],
    }
    assert rows["device"].str.startswith("CPU").all()
    for figure in ("sgemm_gflops", "batched_gemm_time", "geqrf_gflops"):
        assert all(
            (tmp_path / f"reports/cpu/figures/{figure}.{x}").exists() for x in ("pdf", "png")
        )
        assert "**CPU" in (tmp_path / f"reports/cpu/tables/{figure}.md").read_text()
    (stored,) = pd.read_parquet(tmp_path / "results/cpu/sgemm").to_dict("records")
    assert (stored["format_version"], stored["seed"]) == (2, 0)
    assert len(stored["samples_s"]) >= 3
    assert "scipy" in json.loads(stored["libraries"])
    assert all(stored[key] for key in ("host", "source_hash", "created"))

    subprocess.run([*snakemake, "--report", "report.html"], cwd=tmp_path, check=True)
    assert "sgemm_gflops" in (tmp_path / "report.html").read_text()

    page = tmp_path / "reports/cpu/figures/sgemm_gflops.txt"
    figures = tmp_path / "gpuperf/operations/gemm/figures.py"
    figures.write_text(figures.read_text().replace("Throughput in FP32", "An edited caption"))
    before = measurements(tmp_path)
    subprocess.run([*snakemake, "all"], cwd=tmp_path, check=True)
    assert "An edited caption" in page.read_text() and measurements(tmp_path) == before

    # After the code has changed, and with a device that is not there, `paper` still works.
    with (tmp_path / "gpuperf/operations/qr/geqrf.py").open("a") as module:
        module.write("# edited\n")
    dry = subprocess.run([*snakemake, "-n"], cwd=tmp_path, capture_output=True, text=True)
    assert "measure 1" in " ".join((dry.stdout + dry.stderr).split())
    write_config(tmp_path, SGEMM, device="cuda:7", report={"style": "acm"})
    subprocess.run([*snakemake, "paper"], cwd=tmp_path, check=True)
    assert "textwidth=7.01in" in (tmp_path / "reports/cpu/paper/sample.tex").read_text()
    assert measurements(tmp_path) == before


def test_only_what_changed_is_measured_and_nothing_is_overwritten(tmp_path):
    write_config(tmp_path, SGEMM)
    sweep(tmp_path)
    first = measurements(tmp_path)
    assert "Nothing to be done" in sweep(tmp_path)

    write_config(tmp_path, SGEMM | {"sizes": [16, 24]})
    sweep(tmp_path)
    both = measurements(tmp_path)
    assert len(both) == 2
    assert first.items() <= both.items()
    assert list(summary(tmp_path)["m"]) == [16, 24]

    write_config(tmp_path, SGEMM)
    sweep(tmp_path)
    assert list(summary(tmp_path)["m"]) == [16]

    write_config(tmp_path, SGEMM, report={"figures": [{"name": "mine", "operation": "sgemm"}]})
    (theirs := tmp_path / "reports/cpu/figures/drawn_by_hand.pdf").touch()
    sweep(tmp_path, "--forceall")
    assert theirs.exists()
    assert (tmp_path / "reports/cpu/figures/mine.pdf").exists()
    assert measurements(tmp_path) == both

    (file,) = (tmp_path / "results").rglob("*-16x16x16-*")
    kept = shutil.copy2(file, tmp_path / "kept")
    shutil.copy2(*(tmp_path / "results").rglob("*-24x24x24-*"), file)  # with its old date
    assert f"{file.name} is another job's file" in sweep(tmp_path, status=1)
    kept.replace(file)
    sweep(tmp_path)


def test_a_failure_is_a_row_is_named_every_time_and_can_be_retried(tmp_path):
    entries = SGEMM, SGEMM | {"sizes": 8, "contenders": "host_blas"}
    write_config(tmp_path, *entries, contenders=[own("needs_a_file")])
    for _ in range(2):
        assert "FAILED: needs_a_file at sgemm float32 16x16x16" in sweep(tmp_path, status=1)
    assert list(summary(tmp_path)["status"]) == ["ok", "failed", "ok"]
    assert "FileNotFoundError" in (tmp_path / "reports/cpu/index.html").read_text()

    before = measurements(tmp_path)
    (tmp_path / "permission").touch()
    sweep(tmp_path, "--config", "retry=true")
    assert set(summary(tmp_path)["status"]) == {"ok"}
    assert len(measurements(tmp_path).items() - before.items()) == 1
    assert before.items() <= measurements(tmp_path).items()
    assert "Nothing to be done" in sweep(tmp_path)


@pytest.mark.parametrize("given", ["config.yaml", "other.yaml"])
def test_a_bad_config_stops_before_any_job_without_a_traceback(tmp_path, given):
    (tmp_path / given).write_text("sweep: [{operation: sgemm, sizes: 0}]")
    said = sweep(tmp_path, "--configfile", given, status=2)
    assert f"gpuperf: {given}, line 1: sweep[0].sizes: found 0" in said
    assert "Traceback" not in said
    assert not (tmp_path / "results").exists()


def test_a_run_holds_one_kind_of_device(tmp_path):
    write_config(tmp_path, SGEMM)
    (tmp_path / "results/cpu").mkdir(parents=True)
    manifest = {"format_version": 1, "run": "cpu", "device": "another", "config": {}, "files": []}
    (tmp_path / "results/cpu/manifest.json").write_text(json.dumps(manifest))
    assert "holds results of another" in sweep(tmp_path, status=2)


def test_names_stay_as_typed_and_a_configfile_is_read_as_config_yaml_is(tmp_path):
    write_config(tmp_path, SGEMM)
    pasted = "sweep:\u00a0[{operation:\u00a0sgemm, sizes: 24}]"
    (tmp_path / "pasted.yaml").write_text(pasted, encoding="utf-16")
    options = "--configfile", "pasted.yaml", "--config", "run=1.10", "--config", "seed=5"
    sweep(tmp_path, "measurements", *options)
    stored = pd.read_parquet(tmp_path / "results/1.10/sgemm")
    assert stored[["run", "m", "seed"]].to_numpy().tolist() == [["1.10", 24, 5]]


def report_files(folder):
    files = (folder / "reports/cpu").rglob("*")
    return {
        str(x.relative_to(folder / "reports/cpu")): x.read_bytes() for x in files if x.is_file()
    }


def test_a_failed_rebuild_leaves_the_earlier_report_whole_and_no_mark_of_a_pass(tmp_path):
    write_config(tmp_path, SGEMM)
    sweep(tmp_path)
    (mine := tmp_path / "reports/cpu/findings.md").write_text("in my own words")
    before = report_files(tmp_path)
    del before[".passed"]

    write_config(tmp_path, SGEMM | {"sizes": [16, 24]})
    assert "would replace reports/cpu/findings.md," in sweep(tmp_path, status=2)
    assert report_files(tmp_path) == before

    mine.unlink()
    sweep(tmp_path, (figure := "reports/cpu/figures/sgemm_gflops") + ".pdf")
    assert list(pd.read_csv(tmp_path / f"{figure}.csv")["x"]) == [16, 24]
    (tmp_path / "reports/cpu/paper/methods.tex").write_text("mine")
    assert "would replace reports/cpu/paper/methods.tex," in sweep(tmp_path, status=2)
    assert (tmp_path / "reports/cpu/paper/methods.tex").read_text() == "mine"
