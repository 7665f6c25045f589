"""A stored result counts only while what its workers loaded and opened is unchanged."""

import shutil
import subprocess
import sys
import sysconfig
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpuperf.core import fingerprints
from gpuperf.core.dependencies import Dependencies
from gpuperf.measuring import journal
from gpuperf.measuring.supervisor import Supervisor
from gpuperf.store import dependencies, manifest
from gpuperf.sweep.changes import Changes
from gpuperf.sweep.config import load
from gpuperf.sweep.measure import measure
from gpuperf.sweep.runs import plan_runs
from tests.helpers import write_config
from tests.sweep.test_sweep import measurements, summary, sweep

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="cc is not on PATH")

SGEMM = {"operation": "sgemm", "sizes": 8}
MINE = {"name": "mine", "operation": "sgemm", "python": "mine.py:f"}
HONEST = "def f(a, b, c, alpha, beta):\n    c[...] = alpha * a @ b + beta * c\n"
USES_EVERYTHING = """\
import ctypes, importlib, os, subprocess, sys, tempfile, time
from pathlib import Path
import numpy as np
here = Path(__file__).parent
sys.path.append(str(here / "../lib"))
import beside, linked, outside, extension, shipped, rebuilt
importlib.import_module("by" + "_name")
try:
    import optional
except ImportError:
    pass
ctypes.CDLL(str(here / "libfirst.so"))
Path("data.txt").read_text()
(here / "current").resolve().joinpath("table.txt").read_text()
np.memmap("mapped.bin")

subprocess.run(f"cc -shared -DNOW={time.time_ns()} -o built.so built.c", shell=True, check=True)
ctypes.CDLL("./built.so")
with open("calls.log", "a") as log:
    print(time.time(), file=log)
Path("calls.log").read_text()
if not os.path.exists("tuned.json"):
    Path("tuned.new").write_text("1")
    os.replace("tuned.new", "tuned.json")
Path("tuned.json").read_text()
os.environ["TRITON_CACHE_DIR"] = str(here / "kernels")
Path("kernels/a.cubin").read_text(), Path("../.cache/torch_extensions/a.cpp").read_text()
with tempfile.TemporaryDirectory() as scratch:
    os.system(f"echo 1 > {scratch}/x")
    Path(scratch, "x").read_text()
Path("/proc/self/stat").read_text()
"""
FILES = {
    "mine.py": USES_EVERYTHING + HONEST,
    **dict.fromkeys(("beside.py", "by_name.py", "../lib/outside.py", "unused.py"), ""),
    **dict.fromkeys(("data.txt", "mapped.bin", "v1/table.txt", "built.h", "v1/linked.py"), " "),
    **dict.fromkeys(("v2/table.txt", "v2/linked.py"), "2"),
    **dict.fromkeys(("kernels/a.cubin", "../.cache/torch_extensions/a.cpp"), ""),
    "built.c": '#include "built.h"\nlong now = NOW;',
    "first.c": "int second(void); int first(void) { return second(); }",
    "second.c": "int second(void) { return N; }",
    "extension.c": '#include <Python.h>\nstatic PyModuleDef d = {PyModuleDef_HEAD_INIT, "x"};\n'
    "PyMODINIT_FUNC PyInit_extension(void) { return PyModule_Create(&d); }",
    "../.cache/site/rebuilt-1.0.dist-info/direct_url.json": '{"dir_info": {}}',
}
for name in ("shipped", "rebuilt", "idle"):
    FILES[f"../.cache/site/{name}.py"] = ""
    FILES[f"../.cache/site/{name}-1.0.dist-info/METADATA"] = f"Name: {name}\nVersion: 1.0\n"
    FILES[f"../.cache/site/{name}-1.0.dist-info/RECORD"] = f"{name}.py,sha256=1,0\n"
BUILD = f"""
ln -s v1 current && ln -s v1/linked.py linked.py && ln -s libsecond.1.so libsecond.so
for n in 1 2; do cc -shared -fPIC -DN=$n -o libsecond.$n.so second.c; done
cc -shared -fPIC -o libfirst.so first.c -L. -lsecond '-Wl,-rpath,$ORIGIN'
cc -shared -fPIC -I{sysconfig.get_path("include")} -o extension.so extension.c
"""


def shell(commands):
    subprocess.run(["sh", "-ec", commands], check=True)


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def planned():
    (found,) = plan_runs(load.load(load.layers([], [])), False, {})
    return found


def measure_pending():
    """As a sweep does, without Snakemake's seconds."""
    found = planned()
    with Supervisor() as supervisor:
        for name in filter(found.pending.__contains__, found.jobs):
            measure(supervisor, found.jobs[name], found.run, name)
    manifest.write(found.results, found.manifest)
    return {x: pd.read_parquet(found.results / x)["status"].iloc[-1] for x in found.jobs}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("first") / "project").mkdir()
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        write_files(FILES)
        shell(BUILD)
        entries = SGEMM | {"sizes": [8, 9]}, {"operation": "geqrf", "sizes": 8}
        write_config(folder, *entries, contenders=[MINE])
        patch.setenv("PYTHONPATH", str(folder.parent / ".cache/site"))
        patch.syspath_prepend(folder.parent / ".cache/site")
        journal._owners.cache_clear()
        assert {*measure_pending().values()} == {"ok"}
        assert not planned().pending
    return folder.parent.rename(tmp_path_factory.mktemp("moved") / "away")


@pytest.fixture
def project(measured, tmp_path, monkeypatch):
    """A copy of it in another place, with other dates."""
    shutil.copytree(measured, tmp_path / "x", symlinks=True, copy_function=shutil.copy)
    monkeypatch.chdir(tmp_path / "x/project")
    monkeypatch.syspath_prepend(tmp_path / "x/.cache/site")


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        *(
            (f"echo >> {name}", f"{name} has changed")
            for name in (
                *("mine.py", "beside.py", "by_name.py", "../lib/outside.py", "data.txt"),
                *("mapped.bin", "extension.so", "libfirst.so", "built.c", "built.h"),
            )
        ),
        ("echo >> v1/linked.py", "linked.py has changed"),
        ("echo >> libsecond.1.so", "libsecond.so has changed"),
        ("ln -sf libsecond.2.so libsecond.so", "libsecond.so has changed"),
        ("ln -sf v2/linked.py linked.py", "linked.py has changed"),
        ("ln -sfn v2 current", "current has changed"),
        ("rm data.txt", "data.txt is gone"),
        ("touch optional.py", "the module optional has appeared"),
        ("touch ../.cache/site/optional.py", "the module ../.cache/site/optional has appeared"),
        ("touch outside.py", "the module outside has appeared"),
        ("sed -i s/1.0/2.0/ ../.cache/site/shipped*/METADATA", "shipped was 1.0, and is 2.0"),
        ("sed -i s/=1/=2/ ../.cache/site/rebuilt*/RECORD", "rebuilt was 1.0 ("),
    ],
)
def test_a_change_measures_the_points_that_used_it_again_and_says_why(project, edit, why):
    shell(edit)
    found = planned()
    assert sorted(found.jobs[x].point.shape for x in found.pending) == ["8x8x8", "9x9x9"]
    (said,) = found.reasons
    assert said.startswith(f"Out of date: sgemm float32 8x8x8 and 1 more point: {why}")


@pytest.mark.parametrize(
    "edit",
    [
        "true",
        "echo >> unused.py; touch data.txt; sed -i s/1.0/2.0/ ../.cache/site/idle*/METADATA",
        "for x in built.so calls.log tuned.json kernels/* ../.cache/torch*/*; do echo >> $x; done",
        "rm -r built.so calls.log tuned.json kernels ../.cache/torch*",
    ],
)
def test_a_move_an_unused_file_and_the_codes_own_caches_measure_nothing(project, edit):
    shell(edit)
    assert planned().pending == set()


def test_a_package_is_kept_as_its_version_and_not_as_its_files(project):
    used = dependencies.read(next(Path("results/cpu/sgemm").iterdir()))
    assert (used.packages["shipped"], used.packages["numpy"]) == ("1.0", np.__version__)
    assert not [x for paths in used.paths.values() for x in paths if "numpy" in x or "site/sh" in x]


def test_a_new_plan_says_which_part_is_new_and_a_new_point_needs_no_reason(project):
    write_config(Path(), SGEMM | {"beta": [0, 1]}, contenders=[MINE], seed=1)
    assert planned().reasons == ["Out of date: sgemm float32 8x8x8: `seed` changed."]


def test_a_result_that_has_lost_its_dependencies_is_measured_again(project):
    (file,) = Path("results/cpu/geqrf").iterdir()
    pd.read_parquet(file).to_parquet(file)
    assert planned().pending == {f"geqrf/{file.stem}-try2.parquet"}


def test_a_crash_and_an_edit_in_flight_are_not_final(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The edit is by another process, as an editor's is.
    edit = "import os; os.system('X=helper; echo pass > $X.py')"
    write_files({"mine.py": f"import helper\n{HONEST}", "helper.py": "import os; os.abort()"})
    write_config(tmp_path, SGEMM, contenders=[MINE])
    assert [*measure_pending().values()] == ["failed"]
    write_files({"helper.py": edit})
    assert [*measure_pending().values()] == ["ok"]
    assert planned().reasons[0].endswith("helper.py changed during the measurement.")


OPERATION = """\
import sys
sys.path.append("lib")
from settings import SCALE
from gpuperf import Operation
op = Operation("scale", ["n"], {"dtype": ["float32"]},
    lambda xp, rng, p: {"x": rng.standard_normal(p.n).astype(p.dtype)}, lambda xp, x: SCALE * x)
def twice(x):
    return 2 * x
"""


def test_a_sweep_finds_a_contender_wrong_once_its_operations_data_has_changed(tmp_path):
    with chdir(tmp_path):
        settings = "SCALE = float(open('scale.txt').read())"
        write_files({"op.py": OPERATION, "lib/settings.py": settings, "scale.txt": "2"})
    mine = {"name": "mine", "operation": "scale", "python": "op.py:twice"}
    entry = {"operation": "scale", "sizes": [8, 9]}
    write_config(tmp_path, entry, operations=["op.py"], contenders=[mine])
    sweep(tmp_path, "measurements")
    first = measurements(tmp_path)
    assert "Nothing to be done" in sweep(tmp_path, "measurements")
    (tmp_path / "scale.txt").write_text("3")
    assert "and 1 more point: scale.txt has changed" in sweep(tmp_path, status=1)
    assert list(summary(tmp_path)["status"]) == ["ok", "wrong"] * 2
    assert first.items() < measurements(tmp_path).items()


def test_a_warm_worker_answers_for_what_it_loaded_earlier_and_leaves_once_that_changes(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    write_files({"op.py": OPERATION, "lib/settings.py": "SCALE = 2"})
    write_config(tmp_path, {"operation": "scale", "sizes": [8, 9, 10]}, operations=["op.py"])
    seen = []
    with Supervisor() as supervisor:
        for job in planned().jobs.values():
            seen.append(supervisor.measure(job).used.paths["file"]["lib/settings.py"])
            if len(seen) == 2:
                write_files({"lib/settings.py": "SCALE = 30"})
    assert seen[0] == seen[1] != seen[2] == fingerprints.of_file(f"{tmp_path}/lib/settings.py")


def test_a_login_node_judges_only_the_files_that_it_shares(project):
    used = dependencies.read(next(Path("results/cpu/sgemm").iterdir()))
    for path in ("/usr/lib/libcuda.so.1", shutil.which("sh"), "/local-disk/job-7/weights.bin"):
        nodes = Dependencies(paths={"file": {path: "0123"}})
        assert Changes([nodes]).first(nodes).endswith((" is gone", " has changed"))
        assert Changes([nodes], is_remote=True).first(nodes) is None
    shell("echo >> ../lib/outside.py")
    assert Changes([used], is_remote=True).first(used) == "../lib/outside.py has changed"
