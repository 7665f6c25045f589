import io
import json
import os
import signal
import subprocess
import sys
from itertools import takewhile

import pandas as pd
import pytest

from gpuperf.measuring.process import python_path
from tests.helpers import DATA, ROOT, gpuperf, heed_ctrl_c


def run(*arguments):
    return gpuperf("run", *arguments, "--device", "cpu")


def test_run_takes_every_axis_and_prints_csv():
    axes = "--dtype", "c64", "--trans", "CT", "--alpha", "-2", "--beta", "0.5", "--batch", "3"
    done = run("batched_gemm", "5x4x3", *axes, "--cache", "hot", "--format", "csv")
    assert done.returncode == 0, done.stderr
    row = pd.read_csv(io.StringIO(done.stdout)).iloc[1]
    expected = {"dtype": "complex64", "m": 5, "n": 4, "k": 3, "batch": 3, "trans": "CT"}
    expected |= {"alpha": -2, "beta": 0.5, "cache": "hot", "contender": "host_loop", "status": "ok"}
    assert row[list(expected)].to_dict() == expected
    assert row["gflops"] == pytest.approx(8 * 60 * 3 / row["time_s"] / 1e9)


def test_run_takes_kinds_of_input_and_names_other_arithmetic():
    split = "--contender", f"{DATA}/contenders.py:split", "--with", "arithmetic=fp16x3"
    done = run("sgemm", "16", "--input", "uniform,Scaled", *split)
    assert done.returncode == 0, done.stderr
    for kind in ("uniform", "scaled"):
        assert f"sgemm float32 16x16x16 input={kind} on CPU" in done.stdout
    assert done.stdout.count("split (FP16X3)") == 2


def test_run_takes_conditions():
    conditions = "--condition", "1e4,1E12,100", "--condition", "10"
    done = run("qr", "30x8", *conditions, "--config", "examples/config.yaml", "--format", "csv")
    assert done.returncode == 0, done.stderr
    rows = pd.read_csv(io.StringIO(done.stdout)).query("contender == 'linalg_qr'")
    assert sorted(rows["condition"]) == [10, 100, 1e4, 1e12]
    assert set(rows["input"]) == {"conditioned"}


def test_run_takes_a_file_as_a_contender_and_exits_1_if_it_is_wrong():
    plain = "--contender", f"{DATA}/contenders.py:plain"
    wrong = run("sgemm", "16", *plain, "--format", "json")
    assert wrong.returncode == 1
    assert json.loads(wrong.stdout)[1]["time_s"] is None
    assert "contenders.py:plain at sgemm" in wrong.stderr
    right = run("sgemm", "16", *plain, "--with", "plain=true", "--contender", "0")
    assert right.returncode == 0
    assert "cublas: it needs an NVIDIA GPU" in right.stdout


def test_run_takes_contenders_from_a_config():
    done = run("sgemm", "16", "--config", "examples/config.yaml", "--contender", "matmul")
    assert done.returncode == 0
    assert "matmul" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "sgem", "8"], "did you mean 'sgemm'"),
        (["run", "sgemm", "1,024"], "ambiguous"),
        (["run", "geqrf", "8", "--input", "scaled"], "input: geqrf does not take scaled"),
        (["run", "qr", "8", "--condition", "1,000"], "ambiguous"),
        (["run", "qr", "8", "--condition", "100,1e4"], "repeat --condition"),
        (["run", "sgemm", "8", "--contender", "12"], "unknown contender '12'"),
        (["run", "sgemm", "8", "--format", "xml"], "unknown format"),
        (["run", "sgemm", "8", "--with", "plain=true"], "name one with --contender"),
        (["run", "sgemm", "8", "--config", "nowhere.yaml"], "nowhere.yaml: No such file"),
        (["report", "nowhere", "--output", "x"], "nowhere is not a run"),
        (["sweep", "--configfile", "nowhere.yaml"], "nowhere.yaml: No such file"),
        (["init"], "exists already"),
        (["run"], "Missing argument"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(arguments, message):
    done = gpuperf(*arguments)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_init_writes_the_default_config(tmp_path):
    assert gpuperf("init", cwd=tmp_path).returncode == 0
    assert (tmp_path / "config.yaml").read_text() == (ROOT / "config.yaml").read_text()


def test_list_names_steps_and_own_contenders():
    listed = " ".join(gpuperf("list", "--config", "examples/config.yaml").stdout.split())
    assert "inputs: normal, uniform, scaled, graded 0 cublas" in listed
    assert "0 cublas vendor, GPU, baseline 1 naive" in listed
    assert "axes: batch, input, condition, streams inputs: normal, conditioned, helmholtz" in listed
    assert "strips user, examples/strips.cu" in listed


def test_doctor(device):
    done = gpuperf("doctor", "--device", device)
    assert done.returncode == 0, done.stdout
    assert "libraries: python" in done.stdout
    assert ("gate: a host sleep" in done.stdout) == (device == "cuda")


def test_doctor_names_a_missing_device():
    done = gpuperf("doctor", "--device", "cuda:99")
    assert done.returncode == 2
    assert "FAIL" in done.stdout


def test_watch_measures_each_save_and_outlives_a_mistake(tmp_path):
    text = "def f(a, b, c, alpha, beta): c[...] = {} * a @ b + beta * c"
    (file := tmp_path / "mine.py").write_text(text.format("alpha"))
    command = [sys.executable, "-m", "gpuperf", "run", "sgemm", "8", "--device", "cpu"]
    command += ["--contender", "mine.py:f", "--watch", "--format", "csv"]
    keys = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    keys |= {"env": os.environ | {"PYTHONPATH": python_path()}, "preexec_fn": heed_ctrl_c}
    with subprocess.Popen(command, cwd=tmp_path, **keys) as watching:

        def shown():
            return "".join(takewhile(lambda line: "Watching" not in line, watching.stdout))

        try:
            assert shown().count(",ok,") == 2
            file.write_text(text.format(2))
            assert "WRONG: mine.py:f" in shown()
            file.unlink()
            assert "mine.py is not a file" in shown()
            file.write_text("from helper import f")
            assert "No module named 'helper'" in shown()
            (tmp_path / "helper.py").write_text(text.format("alpha"))
            assert shown().count(",ok,") == 2
            (tmp_path / "sub").mkdir()
            (tmp_path / "sub/factor").write_text("alpha")
            (tmp_path / "helper.py").write_text(text.format("eval(open('sub/factor').read())"))
            assert shown().count(",ok,") == 2
            (tmp_path / "sub/factor").write_text("2")
            assert "WRONG: mine.py:f" in shown()
            watching.send_signal(signal.SIGINT)
            assert (watching.wait(30), watching.stdout.read()) == (0, "")
        finally:
            watching.kill()
