import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuperf.core.device import DeviceInfo
from gpuperf.sweep import batches
from gpuperf.sweep.config import load
from gpuperf.sweep.planning import file_stem, plan_jobs
from tests.helpers import ROOT, jobs_for, loaded, own

GPU = DeviceInfo("cuda", "stand-in", driver_version="1")
CPU = DeviceInfo("cpu", "CPU (stand-in)")


def shipped(file, device=GPU):
    return plan_jobs(load.load([*map(load.read_layer, (ROOT / "config.yaml", file))]), device)


def names(job):
    return list(dict.fromkeys(e.contender.name for e in job.entries if not e.refusal))


def test_the_default_sweep():
    by_label = {job.point.label: job for job in shipped(ROOT / "config.yaml")}
    operations = [job.point.operation for job in by_label.values()]
    counts = {"ceilings": 1, "sgemm": 29, "batched_gemm": 32, "qr": 20, "geqrf": 14, "memory": 3}
    counts |= {"gemm": 21, "lstsq": 2}
    assert {name: operations.count(name) for name in operations} == counts
    assert len(names(by_label["sgemm float32 2048x2048x2048"])) == 18
    assert len(names(by_label["sgemm float32 2304x2304x2304"])) == 12
    for point, count in {
        "float64 8x8x8 batch=1024": 2 * (2 + 4),
        "complex128 16x16x16 batch=100": 2 * (2 + 8),
        "complex128 256x256x256 batch=2": 2 * (2 + 6),
    }.items():
        entries = by_label[f"batched_gemm {point}"].entries
        assert sum(entry.contender.origin == "vendor" for entry in entries) == count


def test_the_preset_full_has_every_row_of_the_default_sweep():
    def rows(file):
        return {
            (job.point, x.contender_id, x.mode, x.refusal)
            for job in shipped(file)
            for x in job.entries
        }

    assert rows(ROOT / "config.yaml") < rows(load.PRESETS / "full.yaml")


def test_a_call_from_python_is_eager_and_runs_only_when_named():
    entry = {"operation": "sgemm", "sizes": 64, "launch": ["queued", "graph"]}
    (job,) = jobs_for(GPU, entry | {"contenders": "linalg"})
    modes = [(x.contender.name, x.mode.launch) for x in job.entries]
    assert modes == [("cublas", "queued"), ("cublas", "graph"), ("linalg", "eager")]
    assert not {"cupy", "linalg"} & {*names(*jobs_for(GPU, entry))}


@pytest.mark.parametrize("operation", ["qr", "geqrf"])
def test_the_default_qr_sweep_has_hard_inputs(operation):
    jobs = [job for job in shipped(ROOT / "config.yaml") if job.point.operation == operation]
    jobs = [job for job in jobs if job.point.dtype == "complex128"]
    entries = [entry for job in jobs for entry in job.entries if not entry.contender.from_python]
    assert {entry.mode.launch for entry in entries} == {"queued"}
    assert sum(job.point.input == "normal" and job.point.m > job.point.n for job in jobs) == 8
    inputs = {(j.point.input, j.point.condition) for j in jobs if j.point.shape == "8192x128"}
    assert {("normal", None), ("conditioned", 1e12), ("helmholtz", None)} <= inputs


@pytest.mark.parametrize("file", [ROOT / "config.yaml", *sorted(load.PRESETS.iterdir())])
def test_only_the_preset_managed_names_managed_memory(file):
    planned = {name for job in shipped(file) for name in names(job)}
    assert ("managed" in planned or "managed_prefetch" in planned) == (file.stem == "managed")


def test_the_cpu_measures_host_contenders_under_the_cap():
    measured = {name for job in shipped(ROOT / "config.yaml", CPU) for name in names(job)}
    assert {"host_blas", "host_stacked", "host_loop", "host_lapack"} <= measured
    assert all(name.startswith("host_") for name in measured)
    large = plan_jobs(loaded({"operation": "sgemm", "sizes": 4096, "contenders": 11}), CPU)[0]
    assert [entry.refusal[0] for entry in large.entries] == ["skipped", "unsupported"]


def test_a_step_can_be_named_by_number_and_the_baseline_always_runs():
    (job,) = jobs_for(GPU, {"operation": "sgemm", "sizes": 4096, "contenders": [11, "1"]})
    assert names(job) == ["cublas", "naive", "double_buffer"]


def test_two_entries_with_one_point_are_one_job():
    entry = {"operation": "sgemm", "sizes": 4096}
    (job,) = jobs_for(GPU, entry, entry | {"contenders": 1, "launch": "eager"})
    assert "naive" in names(job)
    assert [e.mode.launch for e in job.entries if e.contender.step == 0] == ["queued", "eager"]


ENTRY = {"operation": "sgemm", "sizes": 64}


@pytest.mark.parametrize(
    ("entry", "keys", "device", "same"),
    [
        ({}, {"report": {"style": "acm"}, "run": "other", "repeats": 2}, GPU, True),
        ({"alpha": "1.0", "launch": "queued"}, {"timeout_s": "120"}, replace(GPU, uuid="x"), True),
        ({"cache": "hot"}, {}, GPU, False),
        ({"alpha": 2}, {}, GPU, False),
        ({"contenders": 1}, {}, GPU, False),
        ({}, {"seed": 1}, GPU, False),
        ({}, {"timing": {"precision": 0.1}}, GPU, False),
        ({}, {}, replace(GPU, driver_version="2"), False),
    ],
)
def test_a_files_name_follows_what_the_measurement_depends_on(entry, keys, device, same):
    changed = jobs_for(device, ENTRY | entry, **keys)[0]
    assert (file_stem(changed) == file_stem(jobs_for(GPU, ENTRY)[0])) == same


@pytest.mark.parametrize("name", ["stream_k", "Split-FP16", "cublaslt"])
def test_a_users_contender_keeps_a_name_that_gpuperf_took_later(name):
    (job,) = jobs_for(
        GPU, {"operation": "sgemm", "sizes": 64}, contenders=[own("honest") | {"name": name}]
    )
    assert len(job.entries) == 16
    assert (job.entries[-1].contender.name, job.entries[-1].contender.origin) == (name, "user")


def test_a_kernel_is_a_source_of_its_own_jobs_only_and_the_report_of_none():
    for job in shipped(ROOT / "config.yaml"):
        files = {path.name for path in job.sources}
        assert ("register_tiles.cuh" in files) == ("tile_8x8" in names(job))
        is_qr = job.point.operation in ("qr", "geqrf", "lstsq")
        splits = not is_qr and bool({"split_fp16", "linalg"} & {*names(job)})
        assert ("split_format.cuh" in files) == splits
        assert ("panel.cu" in files) == is_qr
        assert ("01_naive.cu" in files) == ("naive" in names(job))
        assert {"point.py", "gate.cu", job.operation.sources[0].name} <= files
        folders = {part for path in job.sources for part in path.relative_to(ROOT).parts[:-1]}
        assert not folders & {"report", "own"} and "figures.py" not in files
        assert ("qr" in folders) == is_qr


@pytest.mark.parametrize("edited", ["k.cu", "inc/deep.h", "mine.py", "lib.so", "data"])
def test_editing_a_users_file_renames_the_jobs_that_use_it(tmp_path, monkeypatch, edited):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inc").mkdir()
    files = {"k.cu": '#include "near.h"\n__global__ void k() {}', "near.h": "#include <deep.h>"}
    for name in ("inc/deep.h", "mine.py", "lib.so", "data", *files):
        (tmp_path / name).write_text(files.get(name, ""))
    declared = [
        {"name": "k", "cuda": "k.cu", "include_dirs": "inc", "block": 1, "grid": 1},
        {"name": "p", "python": "mine.py:f"},
        {"name": "l", "library": "lib.so", "depends": "data"},
    ]
    declared = [{"operation": "sgemm", **keys} for keys in declared]

    def stems():
        entries = ENTRY, {"operation": "geqrf", "sizes": 8}
        return [file_stem(job) for job in jobs_for(GPU, *entries, contenders=declared)]

    before = stems()
    (tmp_path / edited).write_text(files.get(edited, "") + "\n")
    assert [old == new for old, new in zip(before, stems(), strict=True)] == [False, True]


def several(strategy):
    return st.lists(strategy, min_size=1, max_size=3)


@settings(max_examples=25)
@given(
    several(st.integers(1, 5)),
    several(st.sampled_from(["float32", "complex128"])),
    several(st.sampled_from([0, 0.5, 1])),
    several(st.integers(1, 4)),
    st.integers(1, 3),
)
def test_each_point_and_repeat_has_one_file_whatever_the_order(
    sizes, dtype, beta, streams, repeats
):
    axes = {"sizes": sizes, "dtype": dtype, "beta": beta, "streams": streams}
    forward, backward = (
        jobs_for(
            GPU,
            {"operation": "batched_gemm", **{key: value[::step] for key, value in axes.items()}},
            repeats=repeats,
        )
        for step in (1, -1)
    )
    stems = set(map(file_stem, forward))
    assert len(forward) == len(stems) == len({*sizes}) * len({*dtype}) * len({*beta}) * repeats
    assert stems == set(map(file_stem, backward))
    assert all(job.entries[0].contender.name == "cublas_batched" for job in forward)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "from gpuperf.sweep.project import *;"
            "plan_runs(load.load(load.layers([], ['device=cpu'])), False, {})",
            "pandas",
        ),
        (
            "from tests.helpers import *; from gpuperf.sweep.measure import *;"
            "job = jobs_for('cpu', {'operation': 'sgemm', 'sizes': 8})[0];"
            "os.chdir(sys.argv[1]); measure(Supervisor(), job, 'r', 'x.parquet')",
            "pandas matplotlib",
        ),
        (
            "from tests.helpers import *;"
            "measure_here(*jobs_for('cpu', {'operation': 'sgemm', 'sizes': 8}))",
            "ml_dtypes",
        ),
        ("import gpuperf.report.build", ""),
    ],
    ids=["planning", "job", "worker", "report"],
)
def test_each_stage_imports_only_what_it_needs(tmp_path, code, absent):
    script = f"import sys; {code}; print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert not {"cupy", *absent.split()} & set(loaded_modules.split())


@pytest.mark.parametrize("files", [("a.py", "b.py"), ("old/k.py", "new/k.py")])
def test_swapping_two_files_contents_measures_again(tmp_path, files):
    paths = [tmp_path / name for name in files]
    declared = [own("f", file=path) | {"name": f"c{i}"} for i, path in enumerate(paths)]
    stems = []
    for contents in ("12", "21"):
        for path, content in zip(paths, contents, strict=True):
            path.parent.mkdir(exist_ok=True)
            path.write_text(content)
        stems.append(file_stem(jobs_for(CPU, ENTRY, contenders=declared)[0]))
    assert stems[0] != stems[1]


def test_a_batch_is_minutes_of_one_repeat_and_every_device_gets_some():
    planned = jobs_for(GPU, ENTRY | {"sizes": {"start": 64, "stop": 6400, "step": 16}}, repeats=2)
    jobs = {file_stem(job): job for job in planned}
    found = list(batches.split(jobs, devices=2))
    assert [name for batch in found for name in batch] == [*jobs]
    assert len(found) % 4 == 0
    for batch in found:
        assert len({jobs[name].repeat for name in batch}) == 1
        assert 300 < sum(batches.estimate_s(jobs[name]) for name in batch) < 630


def test_code_and_declarations_that_a_point_does_not_run_are_no_part_of_its_name():
    (job,) = jobs_for(CPU, ENTRY)
    assert {path.parent.name for path in job.sources} & {"cpu", "cuda"} == {"cpu"}
    stems = {
        file_stem(jobs_for(CPU, ENTRY, contenders=[own("honest", dtype="float64", plain=x)])[0])
        for x in (True, False)
    }
    assert len(stems) == 1


def test_swapping_two_links_measures_again(tmp_path):
    links, stems = [tmp_path / "a.py", tmp_path / "b.py"], set()
    declared = [own("f", file=link) | {"name": link.stem} for link in links]
    for targets in ("12", "21"):
        for link, target in zip(links, targets, strict=True):
            (tmp_path / f"v{target}.py").write_text(target)
            link.unlink(missing_ok=True)
            link.symlink_to(f"v{target}.py")
        stems.add(file_stem(jobs_for(CPU, ENTRY, contenders=declared)[0]))
    assert len(stems) == 2
