"""On synthetic times."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pypdf
import pytest

import gpuperf
from gpuperf.core.errors import UsageError
from gpuperf.history import drawing
from gpuperf.history.steps import find_shifts, find_steps, step_ratios
from gpuperf.history.trends import write_history
from gpuperf.store import manifest
from gpuperf.sweep.config.cluster import Compare
from tests.helpers import DATA, ROOT
from tests.helpers import gpuperf as command
from tests.history.cards import card_run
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


@pytest.mark.parametrize("size", [0.03, 0.1, -0.05])
@pytest.mark.parametrize("outlier", [-0.2, 0.2])
@pytest.mark.parametrize("night", [17, 18, 19, 21, 22])
def test_an_unusual_night_beside_a_step_does_not_move_it(size, outlier, night):
    logs = np.repeat([0, size], 20) + noise(40, night)
    logs[night] += outlier
    assert find_steps(logs, 0.01) == [20]
    assert step_ratios(logs, [20]) == pytest.approx([np.exp(size)], abs=0.008)


def test_a_drift_is_no_step_and_neither_hides_nor_enlarges_one():
    logs = 0.003 * np.arange(60) + noise(60)
    assert find_steps(logs, 0.01) == []
    logs[37:] += 0.03
    assert find_steps(logs, 0.01) == [37]
    assert step_ratios(logs, [37]) == pytest.approx([1.03], abs=0.005)


@pytest.fixture
def one_run(tmp_path):
    return [write_run(tmp_path / "run", {"operation": "sgemm", "sizes": 8, "contenders": 1})]


@pytest.mark.parametrize("name", ["index.html", "steps.csv"])
def test_a_file_of_the_user_is_never_replaced(tmp_path, one_run, name):
    (output := tmp_path / "thesis").mkdir()
    (output / name).write_text("mine")
    with pytest.raises(UsageError, match=f"thesis/{name}"):
        write_history(one_run, output, Compare())
    assert {file.name: file.read_text() for file in output.iterdir()} == {name: "mine"}


def test_the_history_of_a_release_that_kept_no_record_is_replaced(tmp_path, one_run):
    write_history(one_run, output := tmp_path / "trends", Compare())
    (output / ".written.json").unlink()
    write_history(one_run * 2, output, Compare())
    assert "time in 2 runs" in (output / "index.html").read_text()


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


def test_a_step_names_a_changed_source_or_declaration_and_is_drawn_in_both_forms(tmp_path):
    kernel, runs = tmp_path / "mine.py", []
    for day, (code, time_s) in enumerate([(1, 1e-3)] * 3 + [(2, 2e-3)] * 3 + [(2, 3e-3)] * 3):
        kernel.write_text(f"f = g = {code}")
        mine = {"name": "$mine$", "operation": "sgemm", "python": f"{kernel}:{'fg'[day > 5]}"}

        def fate(job, entry, time_s=time_s):
            return time_s if entry.contender.origin == "user" else 1e-3

        entry = {"operation": "sgemm", "sizes": 8, "contenders": "$mine$"}
        runs.append(
            write_run(tmp_path / f"n{day}", entry, name=f"n{day}", fate=fate, contenders=[mine])
        )
        listed = manifest.read(runs[-1])
        manifest.write(runs[-1], replace(listed, config={"contenders": [mine]}))
    assert write_history(runs, tmp_path, Compare(threshold=0.1)) == []
    source, declaration = pd.read_csv(tmp_path / "steps.csv")["cause"]
    assert re.fullmatch(r"its point's source \w{16} \u2192 \w{16}", source)
    assert declaration == f'sgemm $mine$ python "{kernel}:f" \u2192 "{kernel}:g"'

    first = pd.read_parquet(tmp_path / "times.parquet").iloc[0]
    assert list(first[["low_s", "time_s", "high_s"]]) == pytest.approx([0.996e-3, 1e-3, 1.004e-3])
    drawn = re.findall(r'<path class="(\w+)" d="(.*?)"', (tmp_path / "index.html").read_text())
    strokes = [(look, path.count("M")) for look, path in drawn[:4]]
    assert strokes == [("band", 3), ("step", 2), ("interval", 9), ("night", 9)]
    printed = pypdf.PdfReader(tmp_path / "trends.pdf").pages[0].extract_text()
    assert "$mine$ (queued, cold)" in printed and "n3: time +100.0%" in printed


def test_marks_bars_and_the_band_lie_where_their_times_do():
    logs = np.array([[0.0, 0.0], [-0.05, -0.1], [0.05, 0.1]])
    strokes = drawing.plot("row", np.array([0.25, 0.75]), logs, np.expm1(0.1), {}).strokes
    assert strokes["night"].tolist() == [[750, 120, 750, 120], [2250, 120, 2250, 120]]
    assert strokes["interval"].tolist() == [[750, 68, 750, 172], [2250, 16, 2250, 224]]
    assert strokes["band"].tolist() == [[0, 16, 3000, 224]]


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


def turns(cards, nights):
    """Synthetic nights on cards that spread by 2%, each card for some nights running."""
    random = np.random.default_rng(cards)
    order = np.repeat(random.integers(cards, size=120 // nights), nights)
    return random.normal(0, 0.02, cards)[order] + noise(120), order


@pytest.mark.parametrize(("cards", "nights"), [(2, 1), (2, 60), (4, 1), (8, 3), (256, 1), (256, 5)])
def test_a_change_of_card_is_no_step_and_hides_none(cards, nights):
    logs, order = turns(cards, nights)
    assert find_shifts(logs, order, order // 8, 0.01) == []
    size = 0.03 if cards < 256 else 0.2
    logs[73:] += size
    (shift,) = find_shifts(logs, order, order // 8, 0.01)
    assert 73 <= shift.edge <= 76
    assert shift.ratio == pytest.approx(np.exp(size), rel=size / 4)


def test_a_move_to_a_slower_node_is_no_step():
    cards = np.r_[np.arange(24) % 8, 8 + np.arange(24) % 8]
    assert find_shifts(0.08 * (cards // 8) + noise(48), cards, cards // 8, 0.01) == []


def test_a_step_names_its_card_node_and_run(tmp_path):
    factors = {"a": [1, 1, 1, 1.05, 1.05], "b": [1.2] * 5}
    runs = [
        card_run(tmp_path / f"{card}{day}", f"node-{card}", f"GPU-{card}", {"float64": factor})
        for card, own in factors.items()
        for day, factor in enumerate(own)
    ]
    write_history(runs, tmp_path, Compare())
    steps = pd.read_csv(tmp_path / "steps.csv")[["run", "host", "device_uuid"]]
    assert steps.to_numpy().tolist() == [["a3", "node-a", "GPU-a"]]
    assert "<b>GPU-b on node-b</b>: b0, b1" in (tmp_path / "index.html").read_text()
