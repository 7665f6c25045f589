"""Against a real Slurm, with `device: cpu` wherever a job is meant to succeed."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from gpuperf.core.device import DeviceInfo
from gpuperf.sweep import cluster
from tests.helpers import DATA, ROOT, gpuperf, jobs_for, write_config

PLUGIN = Path(sys.prefix, "slurm-plugin")
SGEMM = {"operation": "sgemm", "sizes": 16}
GPUPERF = f"{shlex.quote(sys.executable)} -m gpuperf"
OPTIONS = "--profile slurm --slurm-no-account --latency-wait 3 --seconds-between-status-checks 1"
OPTIONS += " --slurm-init-seconds-before-status-checks 1"


@pytest.fixture
def beside_slurm(tmp_path):
    if not (shutil.which("slurmctld") and PLUGIN.exists()):
        pytest.skip("needs Slurm and its Snakemake plugin, which .ci/run installs")
    if os.geteuid():
        pytest.skip("starting Slurm needs root")

    def run(script):
        return subprocess.run(
            [DATA / "slurm-sandbox", "bash", "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": f"{ROOT}:{PLUGIN}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            check=False,
        )

    return run


def test_a_cancelled_job_is_retried_and_an_edit_in_flight_changes_nothing(tmp_path, beside_slurm):
    (tmp_path / "mine.py").write_text(
        "import os, pathlib, time\n"
        "def f(a, b, c, alpha, beta):\n"
        "    if not os.path.exists('job'):\n"
        "        pathlib.Path('job').write_text(os.environ['SLURM_JOB_ID'])\n"
        "        time.sleep(600)\n"
        "    c[...] = alpha * a @ b + beta * c\n"
    )
    mine = {"name": "mine", "operation": "sgemm", "python": "mine.py:f"}
    targets = [{"name": "first", "gpu": "dummy"}, "second"]
    write_config(tmp_path, SGEMM, contenders=[mine], targets=targets, slurm={"partition": "gpu"})
    done = beside_slurm(
        f"""{GPUPERF} sweep {OPTIONS} & sweep=$!
        until [ -s job ] || ! kill -0 $sweep; do sleep 0.2; done
        echo 'sweep: [not, valid' > config.yaml
        scancel $(cat job)
        wait $sweep && squeue -h -t all -o '%T %P %b %m %l' > jobs"""
    )
    assert done.returncode == 0, done.stdout
    for run in ("first", "second"):
        summary = pd.read_csv(tmp_path / f"reports/{run}/tables/summary.csv")
        assert summary[["run", "m", "status"]].to_numpy().tolist() == [[run, 16, "ok"]] * 2
        assert summary["device"].str.startswith("CPU (").all()
    jobs = [line.split() for line in (tmp_path / "jobs").read_text().splitlines()]
    assert sorted(job[0] for job in jobs) == ["CANCELLED", "COMPLETED", "COMPLETED"]
    assert {job[2].removeprefix("gres").lstrip(":/") for job in jobs} == {"gpu:dummy:1", "N/A"}
    assert all(job[1] == "gpu" and 3000 <= int(job[3].rstrip("M")) < 3700 for job in jobs)


def test_a_job_without_its_gpu_fails_and_the_night_is_still_reported(tmp_path, beside_slurm):
    if gpuperf("doctor", "--device", "cuda").returncode == 0:
        pytest.skip("this node has a GPU")
    write_config(tmp_path, SGEMM, device="auto", targets="dummy")
    (tmp_path / "once.yaml").write_text("repeats: 1")
    done = beside_slurm(
        f"{GPUPERF} nightly --date 2030-01-01 --config once.yaml {OPTIONS} --retries 0"
    )
    assert done.returncode == 1, done.stdout
    assert "2030-01-01-dummy: every job was lost" in done.stdout
    assert not list((tmp_path / "results").rglob("*.parquet"))
    logs = "".join(log.read_text() for log in (tmp_path / ".snakemake/slurm_logs").rglob("*.log"))
    assert "needs an NVIDIA GPU" in logs


def test_a_cluster_must_name_its_device(tmp_path, beside_slurm):
    write_config(tmp_path, SGEMM, device="auto")
    done = beside_slurm(f"{GPUPERF} sweep {OPTIONS}")
    assert done.returncode == 2
    assert "cannot be told from a login node" in done.stdout


def test_targets_without_a_cluster_are_refused(tmp_path):
    write_config(tmp_path, SGEMM, targets="h100")
    done = gpuperf("sweep", cwd=tmp_path)
    assert done.returncode == 2
    assert "add --profile" in done.stderr


def test_estimates_follow_the_point():
    entries = (
        {"operation": "memory", "sizes": [1000, 20000]},
        {"operation": "sgemm", "sizes": 20000},
    )
    small, large, on_device = jobs_for(DeviceInfo("cuda", "target", remote=True), *entries)
    assert [cluster.memory_mb([job]) for job in (small, large, on_device)] == [3024, 12600, 3000]
    assert cluster.runtime_minutes([small], 1) < 10 < cluster.runtime_minutes([large], 1)
    assert cluster.runtime_minutes([small], 3) == 3 * cluster.runtime_minutes([small], 1)
