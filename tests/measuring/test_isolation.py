"""Whatever a contender does to its process, the other rows and points stay as they are."""

import json
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from gpuperf.backends import lock
from gpuperf.measuring import supervisor
from gpuperf.measuring.supervisor import Supervisor
from gpuperf.store import rows
from gpuperf.sweep.planning import file_stem
from tests.helpers import jobs_for, own, supervise

HONEST = "def f(a, b, c, alpha, beta):\n    c[...] = alpha * a @ b + (beta * c if beta else 0)\n"
LIBRARY = """
inline int &first_tile() { static int tile = TILE; return tile; }
extern "C" int gpuperf_sgemm(int m, int n, int k, float alpha, const float *a, int lda,
                             const float *b, int ldb, float beta, float *c, int ldc, void *) {
  if (first_tile() != TILE) return 1;
  for (int at = 0; at < m * n; ++at) {
    float sum = 0, &out = c[at % m + at / m * ldc];
    for (int p = 0; p < k; ++p) sum += a[at % m + p * lda] * b[p + at / m * ldb];
    out = alpha * sum + (beta ? beta * out : 0);
  }
  return 0;
}"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job_of(*declared, device="cpu", sizes=16):
    declared = [{"operation": "sgemm", **keys} for keys in declared]
    entry = {"operation": "sgemm", "sizes": sizes, "contenders": [x["name"] for x in declared]}
    return jobs_for(device, entry, contenders=declared)[0]


def written(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(f"{name}.py").write_text(text)
    return {"name": name, "python": f"{name}.py:f"}


def statuses(measurement):
    return {one.entry.contender.name: one.status for one in measurement.outcomes}


def test_settings_patches_and_the_working_directory_stay_with_their_contender(tmp_path):
    rude = (
        "import os, numpy, scipy.linalg.blas, threadpoolctl\n"
        "threadpoolctl.threadpool_limits(2); numpy.marked = os.environ['MARK'] = 'x'\n"
        "scipy.linalg.blas.get_blas_funcs = None; os.chdir('elsewhere')\n"
    )
    polite = (
        "import os, numpy, threadpoolctl\n"
        "assert not hasattr(numpy, 'marked') and 'MARK' not in os.environ\n"
        "assert {x['num_threads'] for x in threadpoolctl.threadpool_info()} == {1}\n"
    )
    written("elsewhere/k", HONEST)
    declared = written("rude", rude + HONEST), written("polite", polite + HONEST)
    found = statuses(supervise(job_of(*declared, written("k", "def f(*x): x[2][...] = 1"))))
    assert found == {"host_blas": "ok", "rude": "ok", "polite": "ok", "k": "wrong"}


@pytest.mark.parametrize(
    "start",
    ["threading.Thread(target=count).start()", "__import__('os').fork() or (setsid(), count())"],
)
def test_no_thread_or_child_of_a_contender_runs_in_anothers_turn(start):
    counting = (
        "import threading, time\nfrom os import setsid\n"
        "def count():\n"
        "    while True:\n"
        "        open('count', 'a').write('x'); time.sleep(0.001)\n"
        f"{start}\ntime.sleep(0.1)\n"
    )
    watching = (
        "import os, time\n" + HONEST + "    time.sleep(0.02); size = os.stat('count').st_size\n"
        "    time.sleep(0.02); assert 0 < size == os.stat('count').st_size\n"
    )
    job = job_of(written("busy", counting + HONEST), written("watching", watching))
    assert set(statuses(supervise(job)).values()) == {"ok"}


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not on PATH")
def test_two_builds_share_no_static_and_one_that_is_missing_costs_its_own_row(tmp_path):
    (tmp_path / "lib.cpp").write_text(LIBRARY)
    declared = [{"name": f"t{tile}", "library": f"{tile}.so"} for tile in (16, 32, 64)]

    def build(tile):
        command = ["g++", "-shared", "-fPIC", f"-DTILE={tile}", "lib.cpp", "-o", f"{tile}.so"]
        subprocess.run(command, check=True)

    build(16), build(64)
    found = supervise(before := job_of(*declared))
    assert statuses(found) == {"host_blas": "ok", "t16": "ok", "t32": "failed", "t64": "ok"}
    assert "32.so does not exist; build it" in found.outcomes[2].reason
    build(32)
    assert file_stem(job_of(*declared)) != file_stem(before)


def test_a_long_message_and_a_print_loop_are_cut_and_cleaned():
    shouting = "def f(*x): raise ValueError('\\x1b[31mred\\0\\udc80' + 'x' * 10**6 + 'end')"
    printing = "print('first')\nfor _ in range(20000): print('\\a' + 'y' * 999)\nprint('last')\n"
    found = supervise(job_of(written("shouts", shouting), written("prints", printing + HONEST)))
    assert statuses(found) == {"host_blas": "ok", "shouts": "failed", "prints": "ok"}
    reason = found.outcomes[1].reason
    assert reason.startswith("ValueError: redxx") and reason.endswith("xend") and len(reason) < 4100
    assert len(found.log) < 2.2e6 and not {"\a", "\x1b", "\0"} & set(found.log)
    assert all(text in found.log for text in ("first\n", "bytes left out", "last\n"))


@pytest.mark.parametrize(
    ("ending", "status"), [("", "ok"), ("os.kill(os.getpid(), 36)\n", "failed")]
)
def test_a_detached_child_is_ended_and_keeps_no_lock(tmp_path, monkeypatch, ending, status):
    monkeypatch.setattr(lock, "_LOCK_FOLDER", tmp_path)
    detaching = (
        "import os, time\n"
        "if not (child := os.fork()):\n"
        "    os.setsid()\n"
        "    if pid := os.fork():\n"
        "        open('pid', 'w').write(str(pid)); os._exit(0)\n"
        "    time.sleep(60); os._exit(0)\n"
        "os.waitpid(child, 0)\n"
    )
    job = job_of(written("detaches", detaching + ending + HONEST))
    assert statuses(supervise(job)) == {"host_blas": "ok", "detaches": status}
    assert lock.try_lock(lock.open_lock(tmp_path / "gpuperf-cpu.lock"))
    pid = int((tmp_path / "pid").read_text())
    for _ in range(100):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    pytest.fail("the child lives")


def workers():
    children = psutil.Process().children()
    return {child.pid for child in children if "gpuperf.measuring.worker" in child.cmdline()}


def test_a_worker_stays_warm_through_a_crash_beside_it_and_not_into_another_repeat(device):
    crashing = job_of(own("segfaults"), device=device)
    plain = replace(crashing, entries=crashing.entries[:1])
    seen = []
    with Supervisor() as warm:
        for job in (plain, crashing, plain, replace(plain, repeat=2)):
            found = warm.measure(job).outcomes
            assert [one.status for one in found] == ["ok", "failed"][: len(job.entries)]
            seen += workers()
    assert seen[0] == seen[1] == seen[2] != seen[3] and len(seen) == 4
    assert not workers()


def test_a_device_that_takes_one_process_still_measures_every_contender(monkeypatch):
    class OnlyOne(supervisor.Worker):
        def ask(self, request, *more):
            if request[0] == "begin" and len(workers()) > 1 and self is not made[0]:
                return iter([("unusable", "busy")])
            return super().ask(request, *more)

    made = []
    monkeypatch.setattr(supervisor, "Worker", lambda *x: made.append(OnlyOne(*x)) or made[-1])
    found = supervise(job_of(own("honest")))
    assert statuses(found) == {"host_blas": "ok", "honest": "ok"}
    assert "share one process" in found.log


def test_each_row_records_the_libraries_of_its_own_worker():
    stand_in = (
        "import sys, types\nsys.modules['triton'] = types.SimpleNamespace(__version__='{}')\n"
    )
    wrong = "def f(a, b, c, alpha, beta):\n    c[...] = 0\n"
    job = job_of(
        written("right", stand_in.format("1.5") + HONEST),
        written("wrong", stand_in.format("2.5") + wrong),
    )
    stored = rows.to_table("run", job, supervise(job)).to_pylist()
    found = {row["contender"]: json.loads(row["libraries"]).get("triton") for row in stored}
    assert found == {"host_blas": None, "right": "1.5", "wrong": "2.5"}


@pytest.mark.gpu
def test_tf32_stays_with_the_pytorch_contender_that_allowed_it():
    pytest.importorskip("torch")
    text = (
        "import torch\ntorch.backends.cuda.matmul.allow_tf32 |= {}\n"
        "def f(a, b, c, alpha, beta):\n"
        "    a, b, c = (torch.as_tensor(x, device='cuda') for x in (a, b, c))\n"
        "    c.addmm_(a, b, alpha=alpha, beta=beta)\n"
    )
    fast = written("fast", text.format(True)) | {"arithmetic": "tf32"}
    found = supervise(job_of(fast, written("exact", text.format(False)), device="cuda", sizes=512))
    errors = {one.entry.contender.name: one.error for one in found.outcomes}
    assert errors["exact"] < 1e-6 < 1e-4 < errors["fast"]
    has_torch = {x.entry.contender.name: "torch" in found.libraries_of(x) for x in found.outcomes}
    assert has_torch == {"cublas": False, "fast": True, "exact": True}
