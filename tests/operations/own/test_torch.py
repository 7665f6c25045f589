"""Operations on tensors, and KernelBench's form of a problem."""

from dataclasses import replace

import pandas as pd
import pytest

import gpuperf as api
from tests.helpers import gpuperf, jobs_for, loaded, measure_here, write_config

pytest.importorskip("torch")

GATE = """\
import torch
from gpuperf import Operation

class Gate(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = torch.nn.Linear(width, width)
    def forward(self, x):
        return x * self.linear(x).sigmoid()

class Fused(Gate):
    def __init__(self, width):
        torch.rand(3)  # so that the seed alone would give it other weights
        super().__init__(width)
    def forward(self, x, out):
        torch.mul(x, torch.addmm(self.linear.bias, x, self.linear.weight.T).sigmoid(), out=out)

class NoBias(Gate):
    def forward(self, x):
        return x * (x @ self.linear.weight.T).sigmoid()

def inputs(xp, rng, point):
    return {"x": xp.randn(point.rows, point.width, generator=rng).to(getattr(xp, point.dtype))}

def in_place(x):
    x.mul_(x.sigmoid())

def to_fp8(x):
    return x.float().clamp(-8, 8).mul(1.5).to(torch.float8_e4m3fn)

def fp8_inputs(xp, rng, point):
    return {"x": torch.randn(point.rows, point.width).to(torch.float8_e4m3fn)}

def unscaled(x):
    return x.clone()

SIZE, DTYPES = ("rows", "width"), {"dtype": ["float32", "bfloat16"]}
gate = Operation("gate", SIZE, DTYPES, inputs, Gate, arrays="torch", init=lambda x: [x.width])
silu = Operation("silu", SIZE, {}, inputs, torch.nn.SiLU(), arrays="torch", mutates="x")
fp8 = Operation("fp8", SIZE, {}, fp8_inputs, lambda xp, x: to_fp8(x), arrays="torch")
"""
# Written for this test, in KernelBench's form.
PROBLEM = """\
import torch

class %(name)s(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.rand(width))
    def forward(self, x):
        return %(body)s * self.gain

def get_inputs():
    return [torch.rand(12, 40)]

def get_init_inputs():
    return [40]
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gate.py").write_text(GATE)
    bodies = {
        "1_Leaky": ("x.maximum(x / 8)", "x.where(x > 0, x / 8)"),
        "2_Relu": ("x.relu()", "x"),
        "3_Dropout": ("torch.dropout(x, 0.5, True)", "x"),
        "10_Tanh": ("x.tanh()", None),
    }
    for place, (name, model) in enumerate({"level": "Model", "mine": "ModelNew"}.items()):
        (tmp_path / name).mkdir()
        for stem, body in ((stem, pair[place]) for stem, pair in bodies.items() if pair[place]):
            (tmp_path / name / f"{stem}.py").write_text(PROBLEM % {"name": model, "body": body})
    return tmp_path


def verdicts(device, operation, names, compiles=False, **entry):
    declared = [{"name": x, "operation": operation, "python": f"gate.py:{x}"} for x in names]
    entry |= {"operation": operation, "sizes": "24x48"}
    (job,) = jobs_for(device, entry, operations="gate.py", contenders=declared)
    entries = [x for x in job.entries if compiles or x.contender.name != "torch_compile"]
    found = measure_here(replace(job, entries=(*entries,)))
    return {x.entry.contender.name: x.status for x in found}, [x.reason for x in found]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_contenders_module_has_the_references_weights(folder, device, dtype):
    found, reasons = verdicts(device, "gate", ["Fused", "NoBias"], dtype=dtype)
    assert found == {"reference": "ok", "Fused": "ok", "NoBias": "wrong"}, reasons


def test_an_input_that_is_overwritten_is_restored_for_each_call(folder, device):
    found, reasons = verdicts(device, "silu", ["in_place"], cache="hot")
    assert found == {"reference": "ok", "in_place": "ok"}, reasons


def test_an_operation_in_fp8(folder, device):
    found, reasons = verdicts(device, "fp8", ["to_fp8", "unscaled"])
    assert found == {"reference": "ok", "to_fp8": "ok", "unscaled": "wrong"}, reasons


@pytest.mark.gpu
def test_every_launch_mode(folder):
    found, reasons = verdicts("cuda", "gate", ["Fused"], True, launch=["queued", "graph", "eager"])
    assert {*found.values()} == {"ok"} and not any(reasons), reasons


def test_a_problem_runs_unedited_beside_eager_and_compiled_pytorch(folder, device):
    mine = "mine/1_Leaky.py:ModelNew"
    rows = api.measure("level/1_Leaky.py", contenders=mine, device=device).set_index("contender")
    assert rows["status"].to_dict() == dict.fromkeys(["reference", "torch_compile", mine], "ok")
    assert rows["elements"].tolist() == [480] * 3
    best_s = rows["time_s"][["reference", "torch_compile"]].min()
    assert rows["speedup_best"][mine] == pytest.approx(best_s / rows["time_s"][mine])


def test_a_folder_of_problems_gives_a_table_of_verdicts(folder):
    declared = {"name": "mine", "operation": "level", "python": "mine:ModelNew"}
    settings = {"operations": "level", "contenders": [declared]}
    jobs = jobs_for("cpu", {"operation": "level"}, **settings)
    assert [job.point.problem for job in jobs] == ["1_Leaky", "2_Relu", "3_Dropout", "10_Tanh"]
    assert jobs[3].entries[-1].refusal == ("unsupported", "there is no mine/10_Tanh.py")
    with pytest.raises(api.UsageError, match=r"3_Dropout\.py: `reference` gives two answers"):
        measure_here(jobs[2])

    write_config(folder, {"operation": "level", "problem": ["1_Leaky", "2_Relu"]}, **settings)
    done = gpuperf("sweep", cwd=folder, env={"TORCH_COMPILE_DISABLE": "1"})
    assert done.returncode == 1, done.stderr
    table = pd.read_csv(folder / "reports/cpu/tables/level_speedup_best.csv", index_col=1)["mine"]
    assert float(table["1_Leaky"]) > 0 and table["2_Relu"] == "wrong"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"operation": "level", "sizes": 8}, "level has its own size"),
        ({"operation": "level", "problem": "2_Relo"}, "did you mean '2_Relu'"),
        ({"operation": "gate"}, "sizes: this key is missing"),
    ],
)
def test_a_bad_entry_names_the_cause(folder, entry, message):
    with pytest.raises(api.UsageError, match=message):
        loaded(entry, operations=["level", "gate.py"])
