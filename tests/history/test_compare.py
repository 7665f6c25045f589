"""On synthetic runs."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from gpuperf.history import render
from gpuperf.history.comparison import compare_runs
from gpuperf.history.medians import load_medians
from gpuperf.sweep.config.cluster import Compare
from tests.helpers import gpuperf
from tests.history.cards import card_run
from tests.history.runs import ENTRY, by_step, run
from tests.report.synthetic import GPU


def compared(tmp_path, *arguments, **keys):
    base = run(tmp_path / "base", entry=keys.get("entry", ENTRY))
    new = run(tmp_path / "new", *arguments, **keys)
    return compare_runs([load_medians(base)], load_medians(new), Compare())


def verdicts(comparison):
    rows = comparison.rows[comparison.rows["row"].str.contains("256x")]
    return {
        row.split()[3]: verdict for row, verdict in zip(rows["row"], rows["verdict"], strict=True)
    }


def test_each_condition_is_a_row_of_its_own(tmp_path):
    entry = {"operation": "qr", "sizes": 64, "condition": [1e4, 1e12], "contenders": "cusolver"}
    rows = compared(tmp_path, lambda job, _: 1 + (job.point.condition > 1e4), entry=entry).rows
    found = {point.split()[-1]: verdict for point, verdict in rows[["point", "verdict"]].to_numpy()}
    assert found == {"condition=10000": "same", "condition=1e+12": "slower"}


def test_each_row_gets_its_verdict_and_ratio(tmp_path):
    comparison = compared(tmp_path, by_step({1: 1.03, 2: 0.9, 3: 1.01}))
    expected = {"cublas": "same", "naive": "slower", "shared_tiles": "faster"}
    assert verdicts(comparison) == expected | {"flat_index": "inconclusive"}
    slower = comparison.alarms.iloc[0]
    assert slower["low"] < 1.03 < slower["high"] < 1.04
    assert set(comparison.alarms["scope"]) == {"contender"}


def test_a_slow_node_is_told_from_a_slow_kernel(tmp_path):
    comparison = compared(tmp_path, lambda job, e: 1.3 if e.contender.step == 1 else 1.05)
    scopes = comparison.alarms.groupby("scope").size().to_dict()
    assert scopes == {"everything": 6, "contender": 2}
    assert "Nearly everything is slower" in render.markdown(comparison)


def test_a_slow_point_is_told_from_both(tmp_path):
    comparison = compared(tmp_path, lambda job, entry: 1.05 if job.point.m == 256 else 1)
    assert list(comparison.alarms["scope"]) == ["point"] * 4


def test_host_timed_rows_have_a_wider_threshold(tmp_path):
    entry = ENTRY | {"launch": "eager"}
    found = verdicts(compared(tmp_path, by_step({1: 1.05, 2: 1.2}), entry=entry))
    assert (found["naive"], found["shared_tiles"]) == ("same", "slower")


def test_single_jobs_do_not_pass_for_certain(tmp_path):
    base = run(tmp_path / "base", repeats=1)
    new = run(tmp_path / "new", by_step({1: 1.02, 2: 1.1}), repeats=1)
    found = verdicts(compare_runs([load_medians(base)], load_medians(new), Compare()))
    assert (found["naive"], found["shared_tiles"]) == ("inconclusive", "slower")


def test_the_command_lists_changed_rows_and_the_environment(tmp_path):
    base = run(tmp_path / "base", by_step({3: ("failed", "")}))
    changed = ENTRY | {"contenders": [2, 3, 4]}
    new = run(tmp_path / "new", by_step({2: ("wrong", "NaN")}), changed, cublas="3.5")
    done = gpuperf("compare", base, new, "--format", "json")
    said = json.loads(done.stdout)
    assert (done.returncode, said["regression"]) == (1, True)
    assert said["environment"] == {"cuBLAS": ["3.4", "3.5"]}
    assert {row["row"].split()[3]: row["verdict"] for row in said["rows"]} == {
        "cublas": "same",
        "naive": "vanished",
        "shared_tiles": "no longer ok",
        "flat_index": "now ok",
        "conflict_free": "appeared",
    }
    assert "wrong: NaN" in gpuperf("compare", base, new).stdout
    assert gpuperf("compare", base, base).returncode == 0


def test_the_threshold_is_a_setting(tmp_path):
    folders = run(tmp_path / "base"), run(tmp_path / "new", by_step({1: 1.03}))
    assert gpuperf("compare", *folders).returncode == 1
    assert gpuperf("compare", *folders, "--threshold", "0.05").returncode == 0
    assert gpuperf("compare", *folders, "--threshold", "5").returncode == 2


@pytest.mark.parametrize(("options", "status"), [([], 2), (["--across-devices"], 0)])
def test_unlike_devices_are_compared_only_when_asked_and_never_alarm(tmp_path, options, status):
    other = run(tmp_path / "new", lambda job, entry: 2, device=replace(GPU, name="Other"))
    done = gpuperf("compare", run(tmp_path / "base"), other, *options)
    assert done.returncode == status
    assert "Other" in done.stdout + done.stderr


def test_all_our_kernels_slowing_is_not_blamed_on_the_node(tmp_path):
    comparison = compared(tmp_path, by_step({1: 1.2, 2: 1.2, 3: 1.2}))
    assert list(comparison.alarms["scope"]) == ["contender"] * 6


@pytest.mark.parametrize(
    ("base", "new", "verdict"),
    [("good", "bad", "no longer ok"), ("bad", "good", "now ok"), ("bad", "bad", "not measured")],
)
def test_runs_that_share_no_measured_row(tmp_path, base, new, verdict):
    runs = {
        "good": run(tmp_path / "good"),
        "bad": run(tmp_path / "bad", lambda *_: ("failed", "x")),
    }
    comparison = compare_runs([load_medians(runs[base])], load_medians(runs[new]), Compare())
    assert set(comparison.rows["verdict"]) == {verdict}
    assert all(
        verdict in show(comparison)
        for show in (render.table, render.markdown, render.as_json, render.junit)
    )


def test_a_standing_alarm_keeps_showing_what_changed(tmp_path):
    nights = [load_medians(run(tmp_path / "a"))]
    nights += [load_medians(run(tmp_path / x, lambda *_: 1.05, cublas="9.9")) for x in "bc"]
    comparison = compare_runs(nights[:2], nights[2], Compare(), {"b": set(nights[1].jobs["row"])})
    assert comparison.environment == {"cuBLAS": ("3.4", "9.9")}


def test_a_row_names_its_input_and_keeps_the_name_that_programs_know(tmp_path):
    entry = ENTRY | {"sizes": 256, "input": ["normal", "scaled"], "contenders": "cublas_tf32"}
    assert list(compared(tmp_path, entry=entry).rows["row"].sort_values()) == [
        f"sgemm float32 256x256x256{kind}: {name} (queued, cold)"
        for kind in (" input=scaled", "")
        for name in ("cublas", "cublas_tf32")
    ]


@pytest.mark.parametrize("fault", ["a flipped bit", "a passing read error", "its own flipped bit"])
def test_kept_medians_never_outlive_what_they_are_of(tmp_path, monkeypatch, fault):
    folder = run(tmp_path / "run", repeats=1)
    file = next((folder / "sgemm").iterdir())
    if fault == "its own flipped bit":
        expected, file = load_medians(folder).jobs, folder / ".medians"
        time = expected["time_s"].to_numpy()[:1].tobytes()
        whole = file.read_bytes()
        assert time in whole
        file.write_bytes(whole.replace(time, bytes([time[0] ^ 1]) + time[1:]))
        assert load_medians(folder).jobs.equals(expected)
        return
    whole, read = file.read_bytes(), Path.read_bytes
    with monkeypatch.context() as patch:
        if fault == "a flipped bit":
            load_medians(folder)
            file.write_bytes(whole[:99] + bytes([whole[99] ^ 1]) + whole[100:])
        else:
            patch.setattr(Path, "read_bytes", lambda path: read(folder if path == file else path))
        assert len(load_medians(folder).left_out) == 1
    if fault == "a flipped bit":
        file.write_bytes(whole)
    fixed = load_medians(folder)
    assert (len(fixed.left_out), len(fixed.jobs)) == (0, 8)


def test_a_comparison_names_each_runs_card_and_node(tmp_path):
    base, new = (load_medians(card_run(tmp_path / x, "node", f"GPU-{x}")) for x in "ab")
    comparison = compare_runs([base], new, Compare())
    for show in (render.table, render.markdown, render.junit):
        said = show(comparison)
        assert "a (GPU-a on node)" in said and "b (GPU-b on node)" in said
        assert "different cards" in said and "environment is the same" not in said
    said = json.loads(render.as_json(comparison))
    assert said["environment"] == {"card": ["GPU-a", "GPU-b"]}
    assert {(row["host"], row["device_uuid"]) for row in said["rows"]} == {("node", "GPU-b")}


@pytest.mark.parametrize(
    ("card", "change", "alarms"),
    [
        ("slow", 1.05, 0),
        ("fast", 1.03, 3),
        ("new", 1.04, 0),
        ("new", {"float32": 1.02, "float64": 1.02, "complex64": 1.1}, 1),
        ("new", 1.3, 3),
    ],
)
def test_a_night_on_another_card_alarms_only_beyond_that_change(tmp_path, card, change, alarms):
    earlier = [("fast", 1), ("slow", 1.05), ("fast", 1), (card, change)]
    *nights, last = (
        load_medians(card_run(tmp_path / str(day), "node", *night, repeats=2))
        for day, night in enumerate(earlier)
    )
    assert len(compare_runs(nights, last, Compare(), {}).alarms) == alarms
