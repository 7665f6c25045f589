"""A user's file, from the command line to its report."""

import io
import json
import re
import shutil

import pandas as pd
import pytest

import gpuperf as api
from tests.helpers import ROOT, gpuperf, jobs_for, loaded, measure_here, statuses, write_config
from tests.report.synthetic import write_run

SOFTMAX = (ROOT / "examples/softmax.py").read_text()
MINE = """\
import numpy as np
def softmax(x, t):
    e = np.exp((x - x.max(1, keepdims=True)) / t)
    return e / e.sum(1, keepdims=True)
"""
DECLARED = {"name": "mine", "operation": "softmax", "python": "mine.py:softmax"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "softmax.py").write_text(SOFTMAX)
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path


def run(folder, *arguments):
    return gpuperf("run", "softmax.py", *arguments, "--device", "cpu", cwd=folder)


def edit(folder, old, new):
    assert old in SOFTMAX
    (folder / "softmax.py").write_text(SOFTMAX.replace(old, new))


def line_of(text):
    return SOFTMAX[: SOFTMAX.index(text)].count("\n") + 1


def test_the_example_is_under_30_lines_and_runs_from_the_command_line(folder):
    assert len(SOFTMAX.splitlines()) < 30
    options = "--temperature", "0.5", "--contender", "mine.py:softmax", "--format", "csv"
    done = run(folder, "64x32", *options)
    assert done.returncode == 0, done.stderr
    rows = pd.read_csv(io.StringIO(done.stdout))
    assert list(rows["contender"]) == ["reference", "mine.py:softmax"]
    expected = {"rows": 64, "columns": 32, "temperature": 0.5, "flops": 5 * 2048}
    expected |= {"traffic_bytes": 2 * 4 * 2048, "baseline": "reference", "best_vendor": "reference"}
    assert rows.iloc[1][[*expected]].to_dict() == expected


def test_a_sweep_reports_measures_an_edit_again_and_needs_no_file_afterwards(folder):
    entry = {"operation": "softmax", "sizes": ["16x8", "16x32"]}
    view = {"name": "mine", "operation": "softmax", "x": "Columns", "filter": {"temperature": 1}}
    settings = {"operations": "softmax.py", "contenders": [DECLARED], "report": {"figures": view}}
    write_config(folder, entry, {"operation": "sgemm", "sizes": 8}, **settings)
    assert (done := gpuperf("sweep", cwd=folder)).returncode == 0, done.stderr
    report = folder / "reports/cpu"
    for name in ("softmax_time", "softmax_gflops", "softmax_speedup", "mine"):
        assert set(pd.read_csv(report / f"figures/{name}.csv")["x"]) == {8, 32}
    assert "softmax/mine/speedup/mean" in (report / "paper/macros.tex").read_text()
    manifest = json.loads((folder / "results/cpu/manifest.json").read_text())
    assert manifest["operations"]["softmax"]["axes"]["temperature"] == 1

    edit(folder, "5 * point.rows", "6 * point.rows")
    assert "2 of 3 jobs to measure" in gpuperf("sweep", cwd=folder).stderr
    before = (report / "index.html").read_bytes()
    (folder / "softmax.py").unlink()
    shutil.rmtree(folder / "reports")
    assert gpuperf("report", "results/cpu", "--output", "again", cwd=folder).returncode == 0
    assert (folder / "again/index.html").read_bytes() == before
    assert (done := gpuperf("sweep", "paper", cwd=folder)).returncode == 0, done.stderr
    assert (report / "index.html").read_bytes() == before


def test_comparisons_tell_each_value_of_an_axis_apart(folder):
    entry = {"operation": "softmax", "sizes": 8, "temperature": [1, 0.5]}
    for name, factor in {"old": 1, "new": 2}.items():

        def fate(job, entry, factor=factor):
            return 1e-3 * (factor if job.point.temperature == 0.5 else 1)

        write_run(folder / name, entry, name=name, fate=fate, operations="softmax.py", repeats=3)
    done = gpuperf("compare", "old", "new", "--format", "json", cwd=folder)
    assert done.returncode == 1
    assert {row["row"]: row["verdict"] for row in json.loads(done.stdout)["rows"]} == {
        "softmax float32 8x8 temperature=0.5: reference (queued, cold)": "slower",
        "softmax float32 8x8 temperature=1.0: reference (queued, cold)": "same",
    }


def test_a_night_alarms_on_a_wrong_contender(folder):
    (folder / "mine.py").write_text(MINE.replace(" / t", " * 2"))
    entry = {"operation": "softmax", "sizes": 8}
    write_config(folder, entry, operations=["softmax.py"], contenders=[DECLARED])
    (folder / "once.yaml").write_text("repeats: 1")
    done = gpuperf("nightly", "--date", "2030-01-01", "--config", "once.yaml", cwd=folder)
    assert done.returncode == 1, done.stderr
    assert "softmax float32 8x8 temperature=1.0: mine" in done.stdout


@pytest.mark.parametrize(
    ("old", "new", "at", "message"),
    [
        ("def inputs(xp, rng, point):", "def inputs(:", None, "SyntaxError"),
        ("from gpuperf import", "import nowhere; from gpuperf import", None, "No module named"),
        ('"temperature": 1.0', '"error": 1.0', "softmax = Op", "'error' collides with the column"),
        ('"temperature": 1.0', '"alpha": "x"', "softmax = Op", "'alpha' collides with a column"),
        ('("rows", "columns")', '("rows", "Rows")', "softmax = Op", "two sizes or axes"),
        ("    reference=reference,\n", "", "softmax = Op", "either `reference`, or `residual`"),
        ("e / e.sum(1,", "e / e.sum(7,", None, "`reference` raised AxisError"),
        ("e / e.sum(1, keepdims=True)", "xp.log(-e)", "def reference", "gives NaN"),
        ("point.temperature", "point.heat", None, "no 'heat'; it has rows, columns, dtype, temp"),
        (".astype(point.dtype)", "", "def inputs", "made float64 arrays at a float32 point"),
        ("5 * point.rows", "5 * point.height", None, "`flops` raised AttributeError"),
    ],
)
def test_a_fault_in_the_file_is_one_message_with_its_line(folder, old, new, at, message):
    edit(folder, old, new)
    done = run(folder, "8", "16", "--contender", "mine.py:softmax")
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    (line,) = [line for line in done.stderr.splitlines() if "softmax.py" in line]
    assert line.startswith(f"gpuperf: softmax.py, line {line_of(at or old)}: ") and message in line


def test_in_a_sweep_a_reference_that_raises_is_one_line_and_costs_no_other_operation(folder):
    edit(folder, "e / e.sum(1,", "e / e.sum(7,")
    entries = {"operation": "softmax", "sizes": [8, 16]}, {"operation": "sgemm", "sizes": 8}
    write_config(folder, *entries, operations=["softmax.py"], contenders=[DECLARED])
    assert gpuperf("sweep", cwd=folder).returncode == 1
    (line,) = (folder / "reports/cpu/faults.txt").read_text().splitlines()
    assert re.match(r"FAILED: reference and mine at .* and 1 more point: softmax.py, line", line)
    summary = pd.read_csv(folder / "reports/cpu/tables/summary.csv")
    assert list(summary["status"]) == ["failed"] * 4 + ["ok"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"temprature": 1}, "did you mean 'temperature'"),
        ({"temperature": "warm"}, "temperature: found 'warm' where a number belongs"),
        ({"dtype": "double"}, "softmax does not take float64; use float32, float16"),
        ({"sizes": "2x3x4"}, "takes N or ROWSxCOLUMNS"),
        ({"rows": 4}, "`rows` is a size of softmax"),
        ({"beta": 1}, "softmax has no axis `beta`"),
    ],
)
def test_a_bad_entry_names_the_cause(folder, entry, message):
    with pytest.raises(api.UsageError, match=message):
        loaded({"operation": "softmax", "sizes": 8} | entry, operations="softmax.py")


MINIMAL = """\
from gpuperf import Operation
def inputs(xp, rng, point):
    x = rng.standard_normal((2 * point.n, point.n))
    return {"strided": x[::-2], "columns": xp.asfortranarray(x), "scale": point.%(axis)s}
def reference(xp, strided, columns, scale):
    return strided + columns[: len(strided)]
def checks_layouts(strided, columns, scale):
    assert strided.strides == (-16 * len(strided), 8) and columns.flags.f_contiguous
    return reference(None, strided, columns, scale)
operation = Operation("%(name)s", "n", {"%(axis)s": %(default)r}, inputs, reference)
"""


def minimal(folder, name="add", axis="mode", default=True):
    (folder / f"{name}.py").write_text(MINIMAL % {"name": name, "axis": axis, "default": default})
    return f"{name}.py"


def test_arrays_keep_their_layouts_and_the_dtype_follows_them(folder, device):
    declared = {"name": "mine", "operation": "add", "python": "add.py:checks_layouts"}
    entry = {"operation": "add", "sizes": 6}
    (job,) = jobs_for(device, entry, operations=minimal(folder), contenders=declared)
    assert job.point.label == "add float64 6 mode=True"
    assert statuses(measure_here(job)) == {("ok", "")}


def test_operations_without_flops_and_with_unlike_axes_of_one_name_share_a_report(folder):
    defaults = {"gemm": ["=a", "b"], "add": 1, "flag": True}
    files = [minimal(folder, name, default=default) for name, default in defaults.items()]
    values = {"gemm": ["=a", "B"], "add": [1, 2], "flag": ["yes", False]}
    entries = [{"operation": name, "sizes": 8, "mode": mode} for name, mode in values.items()]
    run = write_run(folder / "run", *entries, operations=files)
    summary = api.load_runs(run)
    assert list(summary["mode"]) == ["=a", "b", 1, 2, True, False]
    assert summary["gflops"].isna().all()
    (axes,) = api.figure(summary, "add", x="mode", y="time_s").axes
    assert list(axes.lines[0].get_xdata()) == [1, 2]
    assert (done := gpuperf("report", run, "--output", "out", cwd=folder)).returncode == 0, (
        done.stderr
    )
    figures = {path.stem for path in (folder / "out/figures").glob("*.pdf")}
    assert figures == {"overview", "gemm_time", "add_time", "flag_time"}


def test_the_python_api_takes_a_file(folder):
    summary = api.measure(
        "softmax.py", (8, 4), contenders="mine.py:softmax", temperature=2, device="cpu"
    )
    assert summary[["columns", "temperature", "status"]].to_numpy().tolist() == [[4, 2, "ok"]] * 2
    assert api.figure(summary, "softmax", x="temperature", y="speedup_best").axes


FORMS = """\
import numpy as np
from gpuperf import Operation
def rows_of_100(xp, rng, point):
    assert point.n in (300, 500), "a size that nobody asked for"
    return {"x": rng.standard_normal(point.n).astype("float16").reshape(-1, 100)}
def drawn(xp, rng, point):
    return {name: rng.standard_normal(point.n).astype(point.dtype) for name in "xy"}
def accumulate(x, y):
    y += x
def forgets(x, y):
    y[1:] += x[1:]
def into(x, y, out):
    out[0][...], out[1][...] = x + y, x - y
def added(x, y):
    return (x.astype("float32") + y.astype("float32")).astype(x.dtype)
def masks(xp, rng, point):
    return {"x": rng.random(point.n) < 0.5}
rows = Operation("rows", "n", {}, rows_of_100, lambda xp, x: x.sum(1))
empty = Operation("empty", "n", {}, drawn, lambda xp, x, y: x[x > 100])
ragged = Operation("ragged", "n", {}, drawn, lambda xp, x, y: x[x > y])
add = Operation("add", "n", {}, drawn, lambda xp, x, y: x + y, mutates="y")
both = Operation("both", "n", {}, drawn, lambda xp, x, y: (x + y, x - y), stress=False)
fp8 = Operation("fp8", "n", {"dtype": "fp8"}, drawn, lambda xp, x, y: x + y)
named = Operation("named", "n", {}, drawn, lambda xp, **inputs: inputs["x"] - inputs["y"])
def by_name(**inputs):
    return -inputs["y"] + inputs["x"]
flip = Operation("flip", "n", {}, masks, lambda xp, x: ~x)
"""


def forms(folder, device, operation, *functions, sizes=300):
    (folder / "forms.py").write_text(FORMS)
    declared = [{"name": x, "operation": operation, "python": f"forms.py:{x}"} for x in functions]
    entry = {"operation": operation, "sizes": sizes}
    return jobs_for(device, entry, operations="forms.py", contenders=declared)


@pytest.mark.parametrize(("operation", "dtype"), [("rows", "float16"), ("flip", "bool")])
def test_the_dtype_is_found_at_a_size_that_the_user_gave(folder, device, operation, dtype):
    jobs = forms(folder, device, operation, sizes=[500, 300])
    assert [job.point.dtype for job in jobs] == [dtype] * 2
    assert statuses(measure_here(jobs[0])) == {("ok", "")}


@pytest.mark.parametrize(
    ("operation", "message"), [("empty", "returned an empty array"), ("ragged", "depends on the v")]
)
def test_an_answer_without_a_fixed_shape_is_one_message(folder, operation, message):
    with pytest.raises(api.UsageError, match=rf"forms.py, line \d+: `reference` .*{message}"):
        measure_here(*forms(folder, "cpu", operation))


def test_a_function_may_take_all_inputs_as_keywords(folder):
    assert statuses(measure_here(*forms(folder, "cpu", "named", "by_name"))) == {("ok", "")}


def test_mutates_out_and_stress(folder, device):
    found = measure_here(*forms(folder, device, "add", "accumulate", "forgets"))
    assert [x.status for x in found] == ["ok", "ok", "wrong"]
    found = measure_here(*forms(folder, device, "both", "into"))
    assert [(x.status, "no-stress" in x.flags) for x in found] == [("ok", True)] * 2


def test_fp8_on_the_devices_own_arrays(folder, device):
    found = measure_here(*forms(folder, device, "fp8", *["added"] * (device == "cpu")))
    assert statuses(found) == {("ok", "")}


def test_the_seed_in_a_reason_replays_a_timed_call(folder):
    (folder / "mine.py").write_text(
        "calls = []\ndef softmax(x, t):\n    e = 2.718281828459045 ** (x - x.max(1)[:, None])\n"
        "    calls.append(1)\n    return e / e.sum(1)[:, None] + (len(calls) > LAST)"
    )
    settings = {"operations": "softmax.py", "contenders": [DECLARED]}
    edit(folder, "    inputs=inputs,\n", "    inputs=inputs,\n    stress=False,\n")

    def reason(last, seed):
        (folder / f"{last}.py").write_text(f"LAST = {last}\n{(folder / 'mine.py').read_text()}")
        settings["contenders"] = [DECLARED | {"python": f"{last}.py:softmax"}]
        (job,) = jobs_for("cpu", {"operation": "softmax", "sizes": 8}, seed=seed, **settings)
        return measure_here(job)[-1].reason

    timed = reason(1, 0)
    replayed = reason(0, int(re.search(r"seed (\d+)", timed)[1]))
    assert timed == f"it passed its checks, but a timed call did not: {replayed}"
