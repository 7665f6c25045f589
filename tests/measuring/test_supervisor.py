import os
import subprocess
import sys

import pytest

from gpuperf.measuring.process import Worker, worker_environment
from gpuperf.store import rows
from tests.helpers import DATA, jobs_for, own, supervise

FAULTS = {
    "raises": "ValueError: planted",
    "exits": "exit status 0",
    "segfaults": "SIGSEGV",
    "exhausts_memory": "MemoryError",
    "hangs": "timeout_s: 2",
    "blocks_signals": "timeout_s: 2",
    "stops_itself": "timeout_s: 2",
}


def by_name(device, declarations, size=32, **settings):
    entry = {"operation": "sgemm", "sizes": size, "contenders": [d["name"] for d in declarations]}
    (job,) = jobs_for(device, entry, contenders=declarations, **settings)
    return {outcome.entry.contender.name: outcome for outcome in supervise(job).outcomes}


def test_each_fault_costs_one_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    others = {"writes_past_end": "wrong", "only_even_sizes": "unsupported", "honest": "ok"}
    outcomes = by_name("cpu", [own(name) for name in [*FAULTS, *others]], timeout_s=2)
    for name, reason in FAULTS.items():
        assert outcomes[name].status == "failed"
        assert reason in outcomes[name].reason
    assert {name: outcomes[name].status for name in others} == others
    assert outcomes["host_blas"].samples


def test_a_worker_that_is_stopped_outside_any_call_is_ended():
    worker = Worker("cpu", 1)
    try:
        assert [*worker.ask("anything", 0.2, on_poll=worker.pause)] == []
    finally:
        worker.end()
    assert "timeout_s: 0.2" in worker.cause_of_death(0.2)


def test_a_file_that_does_not_import_fails_alone(tmp_path):
    (tmp_path / "bad.py").write_text("def multiply(:")
    declarations = [own("multiply", file=tmp_path / "bad.py"), own("honestt"), own("honest")]
    outcomes = by_name("cpu", declarations)
    assert "SyntaxError" in outcomes["multiply"].reason
    assert "did you mean 'honest'" in outcomes["honestt"].reason
    assert outcomes["honest"].status == "ok"


@pytest.mark.gpu
def test_faults_on_the_gpu_cost_one_row_each():
    shared = {"operation": "sgemm", "cuda": str(DATA / "kernels.cuh"), "plain": True}
    shared |= {"include_dirs": str(DATA / "include"), "defines": "EXPECTED=7"}
    shared |= {"arguments": "A, B, C, M, K", "block": "m", "grid": "n"}
    kernels = [{"name": name, "entry": name, **shared} for name in ("illegal_address", "unguarded")]
    outcomes = by_name("cuda", [*kernels, own("exhausts_memory")])
    assert "illegal" in outcomes["illegal_address"].reason.lower()
    assert "OutOfMemory" in outcomes["exhausts_memory"].reason
    assert outcomes["unguarded"].status == outcomes["cublas"].status == "ok"


@pytest.mark.gpu
def test_a_kernel_that_outlasts_the_timeout_is_ended():
    slow = {"name": "slow", "operation": "sgemm", "cuda": str(DATA / "kernels.cuh"), "plain": True}
    slow |= {"include_dirs": str(DATA / "include"), "defines": "EXPECTED=7", "entry": "slow"}
    slow |= {"arguments": "A, B, C, M, K", "block": 1, "grid": 1}
    outcomes = by_name("cuda", [slow], timeout_s=1)
    assert "timeout_s: 1" in outcomes["slow"].reason
    assert outcomes["cublas"].status == "ok"


def test_the_vendors_switches_do_not_reach_a_job(monkeypatch):
    switches = {"CUBLAS_BATCH_INVARIANCE_FLAGS", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUPY_TF32"}
    switches |= {
        "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT",
        "CUBLASLT_HEURISTICS_CACHE_CAPACITY",
    }
    harmless = {"CUBLASLT_LOG_LEVEL", "CUBLAS_WORKSPACE_CONFIG", "CUDA_VISIBLE_DEVICES"}
    for name in switches | harmless:
        monkeypatch.setenv(name, "1")
    assert worker_environment(1).keys() & (switches | harmless) == harmless


@pytest.mark.gpu
def test_the_environment_cannot_turn_cublas_into_tf32(monkeypatch):
    monkeypatch.setenv("CUPY_TF32", "1")
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    (job,) = jobs_for("cuda", {"operation": "sgemm", "sizes": 512, "contenders": "cublas_tf32"})
    fp32, tf32 = supervise(job).outcomes
    assert fp32.error < 1e-6 < 1e-4 < tf32.error


def test_two_processes_never_use_one_device_at_once(tmp_path):
    log = tmp_path / "calls"
    command = [sys.executable, "-m", "gpuperf", "run", "sgemm", "8", "--device", "cpu"]
    command += ["--contender", f"{DATA}/contenders.py:logs_its_calls"]
    environment = os.environ | {"CALL_LOG": str(log)}
    both = [subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    callers = log.read_text().split()
    assert len(set(callers)) == 2
    assert callers == sorted(callers, key=callers.index)


@pytest.mark.parametrize("imports", ["import kernel\ndef f(*x):", "def f(*x):\n    import kernel"])
def test_two_folders_keep_their_own_modules(tmp_path, imports):
    declarations = []
    for name, result in {"old": "alpha * a @ b + beta * c", "new": "42"}.items():
        (folder := tmp_path / name).mkdir()
        (folder / "mine.py").write_text(f"{imports}\n    kernel.mm(*x)")
        (folder / "kernel.py").write_text(f"def mm(a, b, c, alpha, beta):\n    c[...] = {result}")
        declarations.append(own("f", file=folder / "mine.py") | {"name": name})
    outcomes = by_name("cpu", declarations)
    assert (outcomes["old"].status, outcomes["new"].status) == ("ok", "wrong")


def test_a_point_that_ran_out_of_memory_while_it_was_built_is_retried(tmp_path):
    (file := tmp_path / "op.py").write_text(
        "from gpuperf import Operation\n"
        "op = Operation('op', ['n'], {'dtype': ['float32']},\n"
        "    lambda xp, rng, p: {'x': xp.ones((p.n, p.n), p.dtype)}, lambda xp, x: x)"
    )
    (job,) = jobs_for("cpu", {"operation": "op", "sizes": 10**7}, operations=[str(file)])
    (row,) = rows.to_table("r", job, supervise(job)).to_pylist()
    assert (row["status"], row["retriable"]) == ("skipped", True)
