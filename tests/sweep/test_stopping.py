"""Signals to a sweep and to a night, in the middle of a job that would take ten minutes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from gpuperf import load_runs
from tests.helpers import DATA, ROOT, device_info, gpuperf, heed_ctrl_c, write_config

SLEEPS_ONCE = """\
import os, pathlib, subprocess, time
def f(a, b, c, alpha, beta):
    if not os.path.exists('pid'):
        subprocess.Popen(['sleep', '600'], start_new_session=True)
        pathlib.Path('pid').write_text(str(os.getpid()))
        time.sleep(600)
    c[...] = alpha * a @ b + beta * c
"""
SWEEP, NIGHTLY = ["gpuperf", "sweep"], ["gpuperf", "nightly", "--config", "config.yaml"]
SNAKEMAKE = ["snakemake", "--cores", "1", "--snakefile", str(ROOT / "Snakefile")]


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    raise TimeoutError


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def measuring(tmp_path):
    """Starts a command, and gives it and all its processes once it is in that job."""
    (tmp_path / "mine.py").write_text(SLEEPS_ONCE)
    mine = {"name": "mine", "operation": "sgemm", "python": "mine.py:f"}
    entry = {"operation": "sgemm", "sizes": 16}
    write_config(tmp_path, entry, contenders=[mine], repeats=1, timeout_s=900)
    started = []

    def start(command):
        with (tmp_path / "said").open("w") as said:
            first = subprocess.Popen(
                [sys.executable, "-m", *command],
                cwd=tmp_path,
                env=os.environ | {"PYTHONPATH": str(ROOT)},
                stdout=said,
                stderr=said,
                start_new_session=True,
                preexec_fn=heed_ctrl_c,
            )
        started.append(first)
        wait_for((tmp_path / "pid").exists)
        return first, psutil.Process(first.pid).children(recursive=True)

    yield start
    for process in started:
        process.kill()


@pytest.mark.parametrize(
    ("command", "send", "number", "is_resumed"),
    [
        (SWEEP, os.kill, signal.SIGTERM, False),
        (SNAKEMAKE, os.killpg, signal.SIGINT, True),
        (NIGHTLY, os.kill, signal.SIGTERM, True),
    ],
    ids=["sweep", "Ctrl-C", "nightly"],
)
def test_a_signal_stops_everything_with_one_line(
    tmp_path, measuring, command, send, number, is_resumed
):
    first, family = measuring(command)
    before = (tmp_path / "said").read_text()
    send(first.pid, number)
    assert first.wait(120) == 128 + number
    wait_for(lambda: all(map(gone, family)))
    said = (tmp_path / "said").read_text().removeprefix(before)
    assert said == f"gpuperf: stopped by {number.name}. The same command resumes.\n"
    assert not list(tmp_path.rglob("*.parquet"))
    if is_resumed:
        again = NIGHTLY[1:] if command is NIGHTLY else ["sweep", "measurements"]
        done = gpuperf(*again, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        (file,) = (tmp_path / "results").rglob("*.parquet")
        assert list(pd.read_parquet(file)["status"]) == ["ok", "ok"]


def test_an_earlier_releases_run_is_readable_until_the_new_one_is_whole(tmp_path, measuring):
    run = shutil.copytree(DATA / "format_1", tmp_path / "results/cpu")
    listed = json.loads((run / "manifest.json").read_text()) | {"device": device_info("cpu").model}
    (run / "manifest.json").write_text(json.dumps(listed))
    before = load_runs(run)
    first, family = measuring(SWEEP)
    first.terminate()
    wait_for(lambda: first.poll() and all(map(gone, family)))
    pd.testing.assert_frame_equal(load_runs(run), before)
    assert gpuperf("sweep", "measurements", cwd=tmp_path).returncode == 0
    assert list(load_runs(run)["contender"]) == ["host_blas", "mine"]


def test_kill_9_of_a_sweep_leaves_no_orphan_and_no_lock(tmp_path, measuring):
    first, family = measuring(SWEEP)
    second = gpuperf("sweep", cwd=tmp_path)
    assert (second.returncode, "Another sweep is writing" in second.stderr) == (2, True)
    first.kill()
    wait_for(lambda: all(map(gone, family)))
    assert not list(tmp_path.rglob("*.parquet"))
    assert gpuperf("sweep", "measurements", cwd=tmp_path).returncode == 0
    assert len(list(tmp_path.rglob("*.parquet"))) == 1


def test_kill_9_of_a_night_stops_its_sweep(measuring):
    first, family = measuring(NIGHTLY)
    first.kill()
    wait_for(lambda: all(map(gone, family)))
    assert len(family) >= 4


def test_ctrl_c_during_the_imports_prints_nothing(tmp_path):
    for library in ("numpy", "pydantic", "typer"):
        (tmp_path / f"{library}.py").write_text("raise KeyboardInterrupt")
    done = subprocess.run(
        [sys.executable, "-m", *SWEEP],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (130, b"")
