"""On synthetic runs."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from benchmarks.fleet import Synthetic
from gpuperf.cli.commands import app
from gpuperf.core.errors import UsageError
from gpuperf.history import trends
from gpuperf.history.fleet import render
from gpuperf.history.fleet.judging import judge_runs
from gpuperf.history.fleet.roster import runs_in
from gpuperf.sweep.config.cluster import Compare
from gpuperf.sweep.night import Record
from tests.helpers import DATA, gpuperf
from tests.history.cards import card_run

WRONG, HUNG = ("wrong", "one bit differs"), ("failed", "it hung")


@pytest.fixture
def night(tmp_path):
    def write(day, cards="abcd", **changes):
        """Two cards to a node. `changes` has, by card, the keys of its run."""
        date = f"2030-01-{day:02}"
        for card in cards:
            keys = {"host": f"node{'abcdefgh'.index(card) // 2}", "uuid": card, "sweep": date}
            card_run(tmp_path / f"{date}-{card}", **keys | changes.get(card, {}))

    return write


def judged(folder):
    fleet = judge_runs(runs_in([folder]), Compare())
    return {one.card.key or one.run: one for one in fleet.cards}, render.as_text(fleet)


def amiss(folder):
    return {key: one.verdict for key, one in judged(folder)[0].items() if one.verdict != "ok"}


def test_a_healthy_fleet_is_ok_against_peers_and_history(tmp_path, night):
    night(1), night(2)
    cards, said = judged(tmp_path)
    assert said == "4 card(s) on 2 node(s): 4 ok.\n"
    assert cards["a"].counts == {"peers": 3, "history": 1}


@pytest.mark.parametrize(
    ("state", "causes"),
    [
        ({}, {}),
        ({"sm_clock_mhz": 1700}, {"clock": "SM clock 1700 MHz, not 1980"}),
        ({"power_limit_w": 500}, {"power cap": "power limit 500 W, not 700"}),
        ({"temperature_c": 88}, {"temperature": "88 \u00b0C, not 60"}),
        ({"pcie_width": 4}, {"link": "PCIe x4, not 16"}),
    ],
)
def test_a_slow_card_is_named_with_its_cause(tmp_path, night, state, causes):
    night(1, b={"change": 1.03, "state": state})
    cards, said = judged(tmp_path)
    assert amiss(tmp_path) == {"b": "slow"}
    assert cards["b"].ratios["peers"] == pytest.approx(1.03, abs=0.005)
    assert cards["b"].causes == causes
    assert ("shows no cause" in said) == (not causes)


def test_a_card_that_is_slow_in_one_dtype_or_only_under_load_is_named(tmp_path, night):
    def loaded(time_s, share):
        details = {"sustained_time_s": [time_s], "sustained_thermal_share": [share]}
        return {"change": {"float32": {"details": details}}}

    cool = dict.fromkeys("bc", loaded(1e-3, 0))
    night(1, a={"change": {"float64": 1.1}}, d=loaded(1.2e-3, 0.8), **cool)
    cards, _ = judged(tmp_path)
    assert {key: [x.row for x in one.findings] for key, one in cards.items() if one.findings} == {
        "a": ["gemm float64 256x256x256 out_dtype=float64: cublas (queued, cold)"],
        "d": ["gemm float32 256x256x256 out_dtype=float32: cublas (queued, cold), sustained"],
    }
    assert cards["d"].causes == {"temperature": "too hot 80% of the time, not 0%"}


@pytest.mark.parametrize(("change", "verdict"), [(1.03, "ok"), (1.1, "slow")])
def test_a_load_at_the_power_cap_may_vary_more(tmp_path, night, change, verdict):
    for day, time_s in enumerate([1e-3, 1e-3 * change], 1):
        details = {"sustained_time_s": [time_s], "sustained_power_cap_share": [1.0]}
        night(day, "a", a={"change": {"float32": {"details": details}}})
    assert judged(tmp_path)[0]["a"].verdict == verdict


def test_a_node_is_named_even_if_it_is_half_of_the_fleet(tmp_path, night):
    night(1, c={"change": 1.03}, d={"change": 1.03})
    assert amiss(tmp_path) == {"c": "slow", "d": "slow"}
    assert "Every card of node1 is slow" in judged(tmp_path)[1]


@pytest.mark.parametrize(("cards", "slow"), [("abc", "ab"), ("abcdefgh", "abcdef")])
def test_a_slow_majority_is_held_against_the_fast_cards(tmp_path, night, cards, slow):
    state = {"power_limit_w": 350}
    night(1, cards, **{x: {"change": 1.2 + n / 20, "state": state} for n, x in enumerate(slow)})
    found, said = judged(tmp_path)
    assert amiss(tmp_path) == dict.fromkeys(slow, "slow")
    assert found["a"].ratios["peers"] == pytest.approx(1.2, abs=0.01)
    assert (found["a"].counts["peers"], [*found["a"].causes]) == (
        len(cards) - len(slow),
        ["power cap"],
    )
    assert "Every card of node0 is slow" in said


def test_a_fast_card_makes_no_other_slow(tmp_path, night):
    night(1, a={"change": 0.8})
    assert amiss(tmp_path) == {}
    assert judged(tmp_path)[1].count("less time than its peers") == 1


@pytest.mark.parametrize("earlier", [1, 2, 3])
@pytest.mark.parametrize("change", [1.03, {"float64": 1.05}])
def test_a_lone_card_is_judged_by_its_history(tmp_path, night, earlier, change):
    for day in range(1, earlier + 1):
        night(day, "a")
    assert amiss(tmp_path) == {}
    night(9, "a", a={"change": change, "state": {"sm_clock_mhz": 1900}})
    cards, said = judged(tmp_path)
    assert (cards["a"].verdict, [*cards["a"].causes]) == ("slow", ["clock"])
    assert f"slower than its {earlier} earlier run(s)" in said


def test_a_slowdown_that_lasts_is_not_learnt_until_it_is_accepted(tmp_path, night):
    for day in range(1, 13):
        night(day, "a", a={"change": 1.05 if day > 3 else 1})
    assert amiss(tmp_path) == {"a": "slow"}
    Record(accepted="meant").save(tmp_path / "2030-01-11-a")
    assert amiss(tmp_path) == {}


def test_a_card_that_is_accepted_as_slow_alarms_only_if_it_gets_slower(tmp_path, night):
    night(1, b={"change": 1.05})
    Record(accepted="known").save(tmp_path / "2030-01-01-b")
    night(2, b={"change": 1.05})
    assert amiss(tmp_path) == {}
    night(3, b={"change": 1.1})
    assert amiss(tmp_path) == {"b": "slow"}


def test_accepting_excuses_no_row_that_the_run_did_not_time(tmp_path, night):
    night(1, b={"change": {"float32": 1.2, "float64": WRONG}})
    Record(accepted="known").save(tmp_path / "2030-01-01-b")
    night(2, b={"change": {"float32": 1.2, "float64": 1.5}})
    (finding,) = judged(tmp_path)[0]["b"].findings
    assert (finding.verdict, finding.row.split()[1]) == ("slow", "float64")


def test_a_wrong_answer_counts_until_a_later_run_is_accepted(tmp_path, night):
    night(1, c={"change": {"float64": WRONG, "float32": 2}})
    assert amiss(tmp_path) == {"c": "wrong"}
    night(2)
    assert "wrong in the earlier run 2030-01-01-c: one bit differs" in judged(tmp_path)[1]
    Record(accepted="repaired").save(tmp_path / "2030-01-02-c")
    assert amiss(tmp_path) == {}


def test_an_answer_that_is_wrong_everywhere_is_blamed_on_the_contender_too(tmp_path, night):
    night(1, "ab", a={"change": WRONG}, b={"change": WRONG})
    assert amiss(tmp_path) == {"a": "wrong", "b": "wrong"}
    assert "on all 2 cards, so look at the contender" in judged(tmp_path)[1]


def test_no_card_is_ok_without_all_its_answers(tmp_path, night):
    short, down = ("skipped", "out of memory"), {"missing": "its node is drained"}
    night(1, "abcdefgh", a={"change": {"float32": HUNG}}, b={"change": {"float32": short}}, c=down)
    next((tmp_path / "2030-01-01-d/gemm").iterdir()).unlink()
    next((tmp_path / "2030-01-01-e/gemm").iterdir()).write_bytes(b"PAR1")
    for file in (tmp_path / "2030-01-01-f/gemm").iterdir():
        file.write_bytes(b"")
    (tmp_path / "2030-01-01-g/manifest.json").write_text("{")
    assert amiss(tmp_path) == dict.fromkeys([*"abcdef", "2030-01-01-g"], "missing")
    said = judged(tmp_path)[1]
    assert all(x in said for x in ("it hung", "out of memory", "drained", "has not finished"))
    night(2, "abcdefgh")
    assert amiss(tmp_path) == {}


def test_a_row_that_is_skipped_everywhere_or_unsupported_on_one_card_is_missing(tmp_path, night):
    full, refused = ("skipped", "0.4 GiB is free"), ("unsupported", "no such type")
    night(1, "ab", **{card: {"change": {"float64": full}} for card in "ab"})
    assert amiss(tmp_path) == dict.fromkeys("ab", "missing")
    night(2, "ab", a={"change": {"float64": refused}})
    assert amiss(tmp_path) == {"a": "missing"}
    night(3, "ab", **{card: {"change": {"float64": refused}} for card in "ab"})
    assert amiss(tmp_path) == {}


def test_a_known_card_that_the_latest_night_lacks_is_missing_until_it_is_retired(tmp_path, night):
    night(1), night(2, "a")
    assert amiss(tmp_path) == dict.fromkeys("bcd", "missing")
    Record(retired="sold").save(tmp_path / "2030-01-01-b")
    assert [*judged(tmp_path)[0]] == ["c", "d", "a"]


def test_a_node_that_is_down_stands_for_its_cards(tmp_path, night):
    def down(day):
        date = f"2030-01-0{day}"
        card_run(tmp_path / f"{date}-node1", "node1", None, sweep=date, missing="it is down")

    night(1, "ab"), down(1)
    assert amiss(tmp_path) == {"node1": "missing"}
    night(2)
    assert amiss(tmp_path) == {}
    night(3, "ab"), down(3)
    assert amiss(tmp_path) == {"c": "missing", "d": "missing"}
    assert judged(tmp_path)[1].count("it is down") == 2


def test_a_card_keeps_its_history_on_another_node(tmp_path, night):
    night(1, "a"), night(2, "a", a={"host": "other", "change": 1.05})
    cards, said = judged(tmp_path)
    assert [(one.card.host, one.verdict) for one in cards.values()] == [("other", "slow")]
    assert "It was on node0 in 2030-01-01-a." in said


def test_ordinary_runs_that_took_any_card_miss_none(tmp_path):
    for day, card in enumerate("abcd", 1):
        card_run(tmp_path / f"2030-01-0{day}-h100", "node", card, 1.1 if card == "b" else 1)
    assert amiss(tmp_path) == {"b": "slow"}


@pytest.mark.parametrize("unlike", [{"name": "Other GPU"}, {"cublas": "9.9"}])
def test_unlike_cards_and_runs_are_never_pooled(tmp_path, night, unlike):
    night(1), night(2, d={"change": 2, **unlike})
    cards, said = judged(tmp_path)
    assert (cards["d"].verdict, cards["d"].counts, cards["a"].counts["peers"]) == ("ok", {}, 2)
    assert "Too few cards to judge 1 against peers" in said
    assert "1 card(s) were not held against their earlier runs" in said


@pytest.mark.parametrize("moved", "ab")
def test_a_run_with_another_library_and_no_peers_clears_no_slow_card(tmp_path, night, moved):
    night(1, "abc", a={"change": 1.3})
    for run in ("2030-01-01-mine", "2030-01-01-mine-again"):
        card_run(tmp_path / run, "node0", moved, 1.3, cublas="9.9")
        assert amiss(tmp_path) == {"a": "slow"}
    assert ("peer(s) in the earlier run 2030-01-01-a" in judged(tmp_path)[1]) == (moved == "a")
    night(2, "abc", **{card: {"cublas": "9.9"} for card in "abc"})
    assert amiss(tmp_path) == {}


@pytest.mark.parametrize(("chosen", "expected"), [("1", {}), ("", {"a": "missing"})])
def test_a_sweep_of_chosen_cards_misses_no_other(tmp_path, night, chosen, expected):
    night(1, "ab")
    card_run(tmp_path / "2030-01-01-later-b", "node0", "b", sweep="{device}-health", chosen=chosen)
    assert amiss(tmp_path) == expected
    assert "{device}" not in judged(tmp_path)[1]


def test_each_target_of_a_sweep_is_judged_among_its_own(tmp_path):
    for card in "abc":
        for target, factor in {"old": 1.1 if card == "b" else 1, "new": 1.5}.items():
            keys = {"cublas": target, "sweep": "auto", "target": target}
            card_run(tmp_path / f"{target}-{card}", "node", card, factor, **keys)
    assert amiss(tmp_path) == {"b": "slow"}


def test_older_formats_are_judged_and_what_is_no_run_is_refused(tmp_path):
    shutil.copytree(DATA / "format_1", tmp_path / "old")
    assert "Too few cards" in judged(tmp_path)[1]
    for path in (tmp_path / "typo", tmp_path / "old/sgemm"):
        with pytest.raises(UsageError, match="is not a run"):
            judged(path)


def test_a_hosts_name_stays_text_in_every_format(tmp_path, night):
    host = '<script>"a\\b"\n}&\x01'
    night(1, a={"host": host, "change": WRONG}, c={"change": 1.1}, d={"missing": "down"})
    night(1, "ef")
    fleet = judge_runs(runs_in([tmp_path]), Compare())
    shown = {name: show(fleet) for name, show in render.FORMATS.items()}
    cards = json.loads(shown["json"])["cards"]
    assert [(x["host"], x["device_uuid"], x["verdict"]) for x in cards[:3]] == [
        (host, "a", "wrong"),
        ("node1", "c", "slow"),
        ("node1", "d", "missing"),
    ]
    suite = ElementTree.fromstring(shown["junit"])[0]
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["6", "2", "1"]
    assert suite[0].get("classname") == host.replace("\x01", "\ufffd")
    series = [line for line in shown["prometheus"].split("\n")[:-1] if line[0] != "#"]
    assert all(re.fullmatch(r'\w+\{(\w+="([^"\\]|\\[\\"n])*",?)+\} [\d.]+', x) for x in series)
    assert len({line.rpartition(" ")[0] for line in series}) == len(series)
    labels = 'host="<script>\\"a\\\\b\\"\\n}&\ufffd",device_uuid="a",verdict="wrong"'
    assert f"gpuperf_card_verdict{{{labels}}} 1" in series
    assert "\x01" not in shown["text"]
    render.write_page(fleet, tmp_path / "page")
    page = (tmp_path / "page/index.html").read_text()
    assert "<script" not in page
    assert re.findall(r'<a class="(\w+)"', page) == ["wrong", "slow", "missing", *["ok"] * 3]


def test_the_command_exits_1_unless_all_are_ok(tmp_path, night):
    night(1)
    arguments = "--output", tmp_path / "out", "--format", "json"
    assert gpuperf("fleet", *tmp_path.iterdir(), *arguments).returncode == 0
    night(2, b={"change": 1.1})
    done = gpuperf("fleet", tmp_path, *arguments)
    assert (done.returncode, json.loads(done.stdout)["cards"][0]["verdict"]) == (1, "slow")
    assert "1 slow, 3 ok" in (tmp_path / "out/index.html").read_text()


def test_history_takes_a_folder_of_runs_too(tmp_path, night, monkeypatch):
    night(2, "a"), night(1, "a")
    drawn = []
    monkeypatch.setattr(trends, "write_history", lambda runs, *_: drawn.extend(runs) or [])
    assert CliRunner().invoke(app, ["history", str(tmp_path), "--output", "out"]).exit_code == 0
    assert [run.name for run in drawn] == ["2030-01-01-a", "2030-01-02-a"]


def test_at_the_published_spread_alarms_are_rare_and_a_slow_card_or_node_is_named():
    found = Synthetic("", cards=64, job_degrees=3).rates(nights=150)
    assert found["false_alarms"] <= 0.02
    assert min(found[name] for name in ("card_named", "node_named", "row_named")) >= 0.93
