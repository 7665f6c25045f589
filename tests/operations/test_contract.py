"""What holds for every operation and each of its contenders, built in or from an example."""

import gc
import json
import pickle
import re
from dataclasses import replace
from importlib.util import find_spec

import pytest
import yaml

from gpuperf.cli import terminal
from gpuperf.core.columns import SUMMARY
from gpuperf.core.job import Measurement
from gpuperf.core.points import Point
from gpuperf.operations.registry import BUILT_IN, presentation_of, with_files
from gpuperf.report.contents import Contents
from gpuperf.report.rows import records
from gpuperf.report.settings import ReportSettings
from gpuperf.store import rows
from gpuperf.store.runs import Results, to_frame
from tests.helpers import ROOT, jobs_for, measure_here, opened
from tests.report.looking import plots_of, tables_of

EXAMPLES = yaml.safe_load((ROOT / "examples/config.yaml").read_text())
if not (find_spec("torch") and find_spec("triton")):
    EXAMPLES["contenders"] = [x for x in EXAMPLES["contenders"] if x.get("arrays") != "torch"]
OPERATIONS = with_files(ROOT / file for file in EXAMPLES["operations"])
EACH = [(name, dtype) for name, one in OPERATIONS.items() for dtype in one.axes["dtype"].choices]
# Where a batch has other contenders than one matrix, both kinds of point.
KINDS = [(*pair, False) for pair in EACH]
KINDS += [(name, "float32", True) for name, one in OPERATIONS.items() if one.batch_baselines]


@pytest.fixture(autouse=True)
def _from_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture(autouse=True)
def _memory_given_back(request):
    """As a worker does between points. `bandwidth` takes most of what is free."""
    yield
    if request.node.get_closest_marker("gpu"):
        gc.collect()
        opened("cuda").clear()


def job_at(device, name, dtype, is_batch=False):
    """With every contender that runs unasked, at a size that all take."""
    entry = {"operation": name, "dtype": dtype, "sizes": 128}
    entry |= {"trans": "TN"} if dtype == "float8_e4m3" else {}
    entry |= {"batch": 3, "streams": 2} if is_batch or name == "batched_gemm" else {}
    (job,) = jobs_for(device, entry, **{key: EXAMPLES[key] for key in ("operations", "contenders")})
    return pickle.loads(pickle.dumps(job))


@pytest.mark.parametrize(("name", "dtype", "is_batch"), KINDS)
def test_each_contender_is_checked_timed_stored_and_reported(device, name, dtype, is_batch):
    job = job_at(device, name, dtype, is_batch)
    outcomes = measure_here(job)
    assert {one.entry.contender_id for one in outcomes} == {
        entry.contender_id for entry in job.entries
    }
    for one in outcomes:
        if one.entry.refusal or re.search("compute capability", one.reason):
            assert (one.status, one.samples) == ("unsupported", []) and one.reason
        else:
            assert one.status == "ok", (one.entry.contender.name, one.reason)
            assert len(one.samples) >= 3 and 0 <= one.error < 0.01
    if job.baseline is None:
        assert {one.status for one in outcomes} == {"unsupported"}
        return

    measurement = Measurement(job.device, outcomes, traffic_bytes=1.0)
    raw = to_frame([rows.to_table("run", job, measurement)])
    contents = Contents(Results(raw), ReportSettings())
    assert list(contents.summary)[: len(SUMMARY)] == SUMMARY
    assert {Point.of_row(row) for row in records(contents.summary)} == {job.point}
    timed = contents.summary[contents.summary["status"] == "ok"]
    assert job.baseline in set(timed["contender"])
    rates = ["gflops"] * bool(job.operation.flops)
    assert (timed[["time_s", *rates, "speedup", "speedup_best"]] > 0).all().all()
    assert len(plots_of(contents)) > 1 and tables_of(contents)
    ((title, lines, _),) = terminal.blocks(contents.operation_table(name), contents.shown[name])
    assert title.startswith(job.point.label) and len(lines) == len(outcomes)


@pytest.mark.parametrize(("name", "dtype"), [pair for pair in EACH if pair[0] != "memory"])
def test_a_contender_that_does_nothing_is_wrong(device, name, dtype):
    job = job_at(device, name, dtype)
    idle = replace(job.entries[0].contender, prepare=lambda device, operands: lambda: None)
    (outcome,) = measure_here(replace(job, entries=(replace(job.entries[0], contender=idle),)))
    assert (outcome.status, outcome.samples) == ("wrong", [])


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_each_definition_is_whole(operation):
    names = [contender.name for contender in operation.contenders]
    assert len(set(names)) == len(names) and operation.baseline_names <= set(names)
    assert "cuda" in operation.baselines and operation.summary
    assert all(file.is_file() for one in (operation, *operation.contenders) for file in one.sources)
    described = json.loads(json.dumps(operation.description()))
    assert [*described["size"], *described["axes"]] == operation.columns
    if operation.name in BUILT_IN and "input" in operation.axes:
        shown = presentation_of(operation.name, operation.origin)
        assert set(operation.axes["input"].choices) <= set(shown.inputs)


def test_no_general_code_names_an_operation():
    general = "core", "store", "measuring", "report", "sweep", "history"
    quoted = re.compile(f"[\"']({'|'.join(BUILT_IN)})[\"']")
    files = [file for folder in general for file in (ROOT / "gpuperf" / folder).rglob("*.py")]
    assert len(files) > 50
    assert [file.name for file in files if quoted.search(file.read_text())] == []
