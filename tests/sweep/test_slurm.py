"""Against a real Slurm, with `device: cpu` or stand-in cards wherever a job is meant to succeed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pandas as pd
import pytest

from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError
from gpuperf.store import manifest
from gpuperf.sweep import cluster, slurm
from gpuperf.sweep.launch import Arguments
from gpuperf.sweep.machines import plan_machines
from tests.helpers import DATA, ROOT, gpuperf, jobs_for, loaded, write_config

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

    def run(script, **variables):
        return subprocess.run(
            [DATA / "slurm-sandbox", "bash", "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": f"{ROOT}:{PLUGIN}"} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            check=False,
        )

    return run


def sleeper(tmp_path):
    """A contender that sleeps the first time that it runs for each of a cluster's targets."""
    (tmp_path / "mine.py").write_text(
        "import os, pathlib, psutil, re, time\n"
        "def f(a, b, c, alpha, beta):\n"
        "    commands = str([one.cmdline() for one in psutil.Process().parents()])\n"
        "    run = pathlib.Path(re.search('run=([a-z]+)', commands)[1])\n"
        "    if not run.exists():\n"
        "        run.write_text(os.environ['SLURM_JOB_ID'])\n"
        "        time.sleep(600)\n"
        "    c[...] = alpha * a @ b + beta * c\n"
    )
    return [{"name": "mine", "operation": "sgemm", "python": "mine.py:f"}]


def test_pre_empted_and_cancelled_jobs_are_retried_despite_an_edit(tmp_path, beside_slurm):
    targets = [{"name": "first", "gpu": "dummy-80"}, "second"]
    settings = {"targets": targets, "slurm": {"partition": "gpu"}}
    write_config(tmp_path, SGEMM, contenders=sleeper(tmp_path), **settings)
    done = beside_slurm(
        f"""{GPUPERF} sweep {OPTIONS} & sweep=$!
        asleep() {{ until [ -s $1 ] || ! kill -0 $sweep; do sleep 0.2; done; }}
        (asleep second; scancel $(cat second)) &
        asleep first
        echo 'sweep: [not, valid' > config.yaml
        sbatch --partition urgent --gres gpu:dummy-80:1 --wrap true
        wait $sweep && squeue -h -t all -p gpu -o '%T %b %m' > jobs"""
    )
    assert done.returncode == 0, done.stdout
    for run in ("first", "second"):
        summary = pd.read_csv(tmp_path / f"reports/{run}/tables/summary.csv")
        assert summary[["run", "m", "status"]].to_numpy().tolist() == [[run, 16, "ok"]] * 2
        assert summary["device"].str.startswith("CPU (").all()
    jobs = [line.split() for line in (tmp_path / "jobs").read_text().splitlines()]
    assert sorted((job[0], job[1].removeprefix("gres").lstrip(":/")) for job in jobs) == [
        ("CANCELLED", "N/A"),
        ("COMPLETED", "N/A"),
        ("COMPLETED", "gpu:dummy-80:1"),
        ("PREEMPTED", "gpu:dummy-80:1"),
    ]
    assert all(3000 <= int(job[2].rstrip("M")) < 3700 for job in jobs)


def test_a_stopped_night_cancels_its_jobs(tmp_path, beside_slurm):
    write_config(tmp_path, SGEMM, targets="waits")
    done = beside_slurm(
        f"""scontrol update PartitionName=gpu State=DOWN
        {GPUPERF} nightly {OPTIONS} & night=$!
        until [ "$(squeue -h | wc -l)" = 3 ] || ! kill -0 $night; do sleep 0.2; done
        kill $night; wait $night; echo $? $(squeue -h -t all -o %T)"""
    )
    assert done.stdout.splitlines() == [
        "gpuperf: stopped by SIGTERM. The same command resumes.",
        "143 CANCELLED CANCELLED CANCELLED",
    ]


def test_every_state_of_a_job_is_waited_for_or_reported(tmp_path, monkeypatch):
    """With stand-ins for Slurm's commands. The states are those of squeue's manual."""
    failed = "BOOT_FAIL CANCELLED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED REVOKED"
    failed += " SPECIAL_EXIT TIMEOUT"
    alive = "CONFIGURING COMPLETING PENDING RUNNING RESV_DEL_HOLD REQUEUE_FED REQUEUE_HOLD"
    alive += " REQUEUED RESIZING SIGNALING STAGE_OUT STOPPED SUSPENDED"
    states = [*failed.split(), *alive.split(), "COMPLETED"]
    listing = "".join(f"{state}|{state}\n" for state in states)
    for name, body in {"squeue": f"printf '{listing}'; exit $BROKEN", "scancel": ":"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    jobs = [SimpleNamespace(external_jobid=state) for state in (*states, "forgotten")]
    executor = Mock(run_uuid="name", _submitted_job_clusters=set())

    def names(found):
        return " ".join(job.external_jobid for job in found)

    monkeypatch.setenv("BROKEN", "1")
    assert (slurm.still_active(executor, jobs), executor.mock_calls) == (jobs, [])
    monkeypatch.setenv("BROKEN", "0")
    assert names(slurm.still_active(executor, jobs)) == alive
    assert names(call.args[0] for call in executor.report_job_error.mock_calls) == failed
    ended = executor.report_job_success.mock_calls
    assert names(call.args[0] for call in ended) == "COMPLETED forgotten"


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


def test_a_night_measures_each_card_of_each_node_and_waits_for_none(tmp_path, beside_slurm):
    targets = [{"name": "a", "nodes": "n[1-3]"}, {"name": "b", "nodes": "busy", "wait_s": 0.001}]
    write_config(tmp_path, SGEMM, device="auto", targets=targets, compare={"host_threshold": 0.99})
    (tmp_path / "once.yaml").write_text("repeats: 1")
    done = beside_slurm(
        f"""sbatch --nodelist busy --gres gpu:1 --wrap 'sleep 900'
        export STAND_IN_CARDS=ok,ok PYTHONPATH=$PYTHONPATH:{DATA / "stand_in_cards"}
        {GPUPERF} nightly --date 2030-01-01 --config once.yaml {OPTIONS}
        status=$?; squeue -h -t all -o '%T %n %b' > jobs; exit $status""",
        NODES="n1 n2 busy",
        DOWN="n3",
    )
    assert done.returncode == 1, done.stdout
    assert re.search(r"6 card\(s\) on 4 node\(s\): .*2 missing", done.stdout), done.stdout
    runs = {run: manifest.read(run) for run in (tmp_path / "results").glob("2030-01-01-*")}
    assert sorted((x.card.host, x.missing) for x in runs.values()) == [
        ("busy", "its job was still pending after 0.001 s"),
        *[("n1", "")] * 2,
        *[("n2", "")] * 2,
        ("n3", "the node is down (no power)"),
    ]
    rows = pd.concat(pd.read_parquet(run / x) for run in runs for x in runs[run].files)
    measured = {(x.card.host, x.card.uuid, "ok") for x in runs.values() if not x.missing}
    assert len(measured) == 4
    assert {*map(tuple, rows[["host", "device_uuid", "status"]].to_numpy())} == measured
    jobs = re.sub("gres[:/]", "", (tmp_path / "jobs").read_text()).splitlines()
    assert {*jobs} == {
        *("RUNNING busy gpu:1", "CANCELLED busy gpu:2"),
        *("COMPLETED n1 gpu:2", "COMPLETED n2 gpu:2"),
    }


def test_a_node_is_given_up_when_it_drains_or_its_job_keeps_failing(tmp_path, monkeypatch):
    """With stand-ins for Slurm's commands."""
    monkeypatch.chdir(tmp_path)
    for name, body in {"sinfo": "/bin/cat nodes", "scancel": "echo $1 >> cancelled"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (listing := tmp_path / "nodes").write_text(
        "a|off*|down|idle|64|500000|gpu:h100:6(S:0,1),gpu:t4:2,shard:16|none\n"
        "a|on|up|idle|64|500000|gpu:h100:6(S:0,1),gpu:t4:2,shard:16|none\n"
        "b|on|up|mixed~|4|8000|gpu:8(S:0-1)|none\n"
        "c|on|up|idle*|4|8000|gpu:8|none\n"
        "d|on|up|idle|4|8000|(null)|none\n"
    )
    config = loaded(SGEMM, targets={"name": "x", "nodes": "a,b,c,d,e"})
    a, b, *others = machines = plan_machines(config, True, None)
    asked = [(x.placement.partition, x.placement.gres, x.cpus) for x in (a.request, b.request)]
    assert (asked, b.request.memory_mb) == ([("on", "gpu:8", 16), ("on", "gpu:8", 4)], 7200)
    for machine in machines:
        machine.begin()
    assert [why for machine in others for why in machine.faults().values()] == [
        "missing: the node is idle and not responding",
        "missing: Slurm lists no GPU on the node",
        "missing: Slurm knows no such node",
    ]

    executor = Mock()
    watch = slurm.NodeJobs(executor, {x.name: x for x in machines})
    first, second = jobs = [
        Mock(external_jobid=x.host, job=Mock(wildcards={"machine": x.name}, restart_times=1))
        for x in (a, b)
    ]
    states = {"a": "PENDING", "b": "RUNNING"}
    assert watch.waited_for(jobs, states) == jobs
    listing.write_text("a|on|up|drained|4|8|gpu:8|fan\nb|on|up|draining|4|8|gpu:8|fan\n")
    assert watch.waited_for(jobs, states) == [second]
    assert (tmp_path / "cancelled").read_text() == "a\n"
    for second.job.attempt in (1, 2):
        watch.report_error(second, f"failure {second.job.attempt}")
    assert a.faults() | b.faults() == {
        "x-a": "missing: the node is drained (fan)",
        "x-b": "missing: failure 2",
    }
    assert [call.args[0] for call in executor.report_job_success.mock_calls] == [first, second]
    assert executor.report_job_error.call_count == 1


def test_targets_without_a_cluster_are_refused(tmp_path):
    write_config(tmp_path, SGEMM, targets=[{"name": "new", "gpu": "h100"}])
    done = gpuperf("sweep", cwd=tmp_path)
    assert done.returncode == 2
    assert "add --profile" in done.stderr


def test_the_profile_without_its_plugin_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slurm, "PLUGIN", "a_plugin_that_is_not_installed")
    with pytest.raises(UsageError, match="extra `slurm`"):
        Arguments.parse(["--profile", "slurm"]).command()
    (tmp_path / "slurm").mkdir()  # a profile of the user's own, with any executor
    assert "slurm" in Arguments.parse(["--profile", "slurm"]).command()[0]


def test_estimates_follow_the_point():
    entries = (
        {"operation": "memory", "sizes": [1000, 20000]},
        {"operation": "sgemm", "sizes": 20000},
    )
    small, large, on_device = jobs_for(DeviceInfo("cuda", "target", remote=True), *entries)
    assert [cluster.memory_mb([job]) for job in (small, large, on_device)] == [3024, 12600, 3000]
    assert cluster.runtime_minutes([small], 1) < 10 < cluster.runtime_minutes([large], 1)
    assert cluster.runtime_minutes([small], 3) == 3 * cluster.runtime_minutes([small], 1)
