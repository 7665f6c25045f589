"""On synthetic times."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gpuperf
from gpuperf.history.trends import find_steps
from tests.helpers import DATA, ROOT
from tests.helpers import gpuperf as command
from tests.report.synthetic import GPU, usual, write_run


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(0, 0.003, count)


def test_steps_are_found_where_they_are():
    levels = np.repeat([0, 0.03, -0.05, 0], [100, 3, 200, 62])
    assert find_steps(levels + noise(365), 0.01) == [100, 103, 303]


def test_noise_and_single_bad_nights_are_no_steps():
    for seed in range(200):
        logs = noise(365, seed)
        logs[[0, 50, 364]] += 0.2
        assert find_steps(logs, 0.01) == []


def test_a_step_is_marked_with_what_changed_and_a_bad_file_is_named(tmp_path):
    entry = {"operation": "sgemm", "sizes": [256, 512], "contenders": 1}
    for day in range(1, 9):
        new = day > 5

        def fate(job, entry, new=new):
            return usual(job, entry) * (1.05 if new and entry.contender.step == 0 else 1)

        device = replace(GPU, driver_version="1.3") if new else GPU
        write_run(tmp_path / f"night{day}", entry, name=f"night{day}", fate=fate, device=device)
    arguments = "history", *sorted(tmp_path.iterdir()), "--output", tmp_path / "trends"
    assert command(*arguments).returncode == 0
    steps = pd.read_csv(tmp_path / "trends/steps.csv")
    assert steps["row"].str.contains("cublas").tolist() == [True, True]
    assert set(steps["run"] + " " + steps["cause"]) == {"night6 driver 1.2 \u2192 1.3"}
    assert list(steps["ratio"]) == pytest.approx([1.05, 1.05])
    page = (tmp_path / "trends/index.html").read_text()
    assert (page.count("<svg"), page.count('class="step"')) == (4, 2)

    assert command("history", *[tmp_path / "night1"] * 2, "-o", tmp_path / "trends").returncode == 0

    (truncated := next((tmp_path / "night2/sgemm").iterdir())).write_bytes(b"PAR1")
    done = command(*arguments)
    assert done.returncode == 1
    assert f"{truncated} is not a whole Parquet file" in done.stderr


def test_the_documented_queries_see_every_run_as_one_dataset(tmp_path, monkeypatch):
    for name in ("2030-01-01-h100", "2030-01-02-h100"):
        write_run(tmp_path / "results" / name, {"operation": "sgemm", "sizes": 4096}, name=name)
    command("compare", *(tmp_path / "results").iterdir())
    monkeypatch.chdir(tmp_path)
    for code in re.findall(
        "```python\n(.*?)```", (ROOT / "docs/history.md").read_text(), re.DOTALL
    ):
        exec(code, scope := {})
        assert sorted(scope["times"]["time_s"]) == pytest.approx([1e-3, 1e-3])


def test_a_run_of_format_1_opens_whole():
    summary = gpuperf.load_runs(DATA / "format_1")
    assert len(gpuperf.load_samples(DATA / "format_1")) == 43
    assert summary.groupby("operation").size().to_dict() == {
        "batched_gemm": 8,
        "geqrf": 1,
        "memory": 3,
        "sgemm": 26,
    }
    cublas = summary.query("contender == 'cublas' and m == 1024").iloc[0]
    assert cublas["time_s"] == pytest.approx(62.8e-6, abs=0.05e-6)
    assert 0.4 < cublas["roofline_share"] < 0.6
