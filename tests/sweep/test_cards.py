"""`cuda:each`, with stand-in cards that compute on the CPU."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError
from gpuperf.store import manifest
from gpuperf.store.runs import load_results
from gpuperf.sweep import cluster, survey
from gpuperf.sweep.cards import Cards
from gpuperf.sweep.machines import UNFINISHED, plan_machines
from gpuperf.sweep.night import Night
from gpuperf.sweep.overlay import Overlay
from gpuperf.sweep.roster import Roster
from tests.helpers import gpuperf, loaded, stand_in_cards, write_config

SGEMM = {"operation": "sgemm", "sizes": 8}
A, B, C = (DeviceInfo("cpu", "Stand-in", uuid=f"GPU-{x * 8}-0") for x in "abc")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURMD_NODENAME", "n1")
    monkeypatch.delenv(survey.VISIBLE, raising=False)
    # Only an ending process gives a run up, and these tests sweep again in one.
    monkeypatch.setattr("gpuperf.backends.lock.try_lock", lambda descriptor: True)


@pytest.fixture
def planned(monkeypatch):
    def plan(*cards, error="", night=None, **settings):
        monkeypatch.setattr(survey, "survey", lambda *_: survey.Survey([*cards], error))
        config = loaded(SGEMM, device="cuda:each", **settings)
        (machine,) = plan_machines(config, False, night)
        return Cards(machine, config)

    return plan


def swept(cards):
    cards.machine.begin()
    cards.measure()
    return cards.machine.faults()


def test_each_card_has_its_own_run_and_no_result_stands_in_for_another(planned):
    first, second = "cpu-n1-aaaaaaaa", "cpu-n1-bbbbbbbb"
    assert swept(planned(A, B)) == {first: "", second: ""}
    folders = sorted(Path("results").glob("[!.]*"))
    rows = load_results(folders).rows[["run", "host", "device_uuid", "status"]].to_numpy().tolist()
    assert rows == [[first, "n1", A.uuid, "ok"], [second, "n1", B.uuid, "ok"]]

    gone = planned(B)
    assert [sweep.pending for sweep in gone.sweeps] == [set()]
    gone.machine.begin()
    assert [manifest.read(folder).missing for folder in folders] == [UNFINISHED] * 2
    faults = swept(gone)
    assert (faults[second], "no longer lists it" in faults[first]) == ("", True)
    assert "was missing in the latest sweep" in load_results(folders).left_out[0]

    # It is back, in the other's place.
    back = planned(replace(B, index=0), replace(A, index=1))
    assert not any(sweep.pending for sweep in back.sweeps)
    assert swept(back) == {first: "", second: ""}

    shutil.copytree(folders[0] / "sgemm", "results/cpu-n1-cccccccc/sgemm")
    assert [len(sweep.pending) for sweep in planned(C, B).sweeps] == [1, 0]
    mixed = replace(manifest.read(folders[0]), card=manifest.Card("n1", B.uuid))
    with pytest.raises(UsageError, match="is from another card"):
        load_results(folders[:1], manifests=[mixed])


def test_a_run_says_which_cards_its_sweep_was_for(planned, monkeypatch):
    monkeypatch.setenv(survey.VISIBLE, "1")
    cards = planned(B)
    cards.machine.begin()
    assert cards.sweeps[0].manifest.chosen == manifest.read(Path("results/cards-n1")).chosen == "1"


def test_a_card_that_hangs_or_dies_leaves_its_neighbour_alone(planned, monkeypatch):
    Path("mine.py").write_text(
        "import os\n"
        "def f(a, b, c, alpha, beta):\n"
        f"    if os.environ['CUDA_VISIBLE_DEVICES'] == {B.uuid!r}:\n"
        "        os.kill(os.getppid(), 9)\n"
        "    c[...] = alpha * a @ b + beta * c\n"
    )
    monkeypatch.setattr(cluster, "silence_s", lambda jobs: 1e-3 if jobs[0].device == A else 600)
    mine = {"name": "mine", "operation": "sgemm", "python": "mine.py:f"}
    night = Night("2030-01-01", 0, {})
    cards = planned(A, B, C, contenders=[mine], night=night)
    hung, dead, good = swept(cards).values()
    assert hung.startswith("missing: no point ended")
    assert dead.startswith("missing: its process ended with status -9")
    assert good == ""

    # The pass for suspects waits for no machine without any, and a new start tries again.
    assert cards.machine.is_due()
    night.recheck = {"another": ["point"]}
    assert not cards.machine.is_due()
    cards.machine.begin()
    assert manifest.read(Path("results/cpu-n1-cccccccc")).missing == ""

    # A card that was measured whole, and has dropped off since, is missing too.
    monkeypatch.setattr("gpuperf.sweep.cards._measure", lambda sweep: "not measured")
    faults = swept(planned(A, B, contenders=[mine], night=Night("2030-01-01", 0, {})))
    assert "no longer lists it" in faults["cpu-n1-cccccccc"]


def test_a_card_that_has_never_worked_is_missing_every_time(planned, monkeypatch):
    monkeypatch.setattr("gpuperf.sweep.cards._measure", lambda sweep: "not measured")
    for _ in range(2):
        assert swept(planned(A, error="error 999"))["cards-n1"] == "missing: error 999"
    assert [*swept(planned(A, B))] == ["cpu-n1-aaaaaaaa", "cpu-n1-bbbbbbbb"]
    assert not Path("results/cards-n1").exists()
    assert {*swept(planned(error="no driver")).values()} == {"missing: no driver"}
    shutil.rmtree("results")
    with pytest.raises(UsageError, match="no driver"):
        planned(error="no driver")


def test_a_card_that_breaks_the_driver_hides_no_other(monkeypatch):
    for name, value in (stand_in_cards("broken,ok") | {survey.VISIBLE: "0,1"}).items():
        monkeypatch.setenv(name, value)
    found = survey.survey(Overlay(), 0, [])
    assert (len(found.cards), "CUDA error 999" in found.error) == (1, True)
    monkeypatch.setenv("STAND_IN_CARDS", "hangs,hangs")
    monkeypatch.setattr(survey, "PATIENCE_S", 0.01)
    assert survey.survey(Overlay(), 0, []).error == "The driver did not answer within 0.01 s."


@pytest.mark.parametrize(
    ("seen", "count", "after"),
    [
        ([B], None, Roster(2, [B, A])),
        ([B, C], None, Roster(2, [B, C])),
        ([B], 1, Roster(1, [B])),
        ([B, C], 3, Roster(3, [B, C, A])),
    ],
)
def test_a_card_is_expected_until_another_has_its_place(seen, count, after):
    Roster(2, [A, B]).save(file := Path("roster.json"))
    assert Roster.read(file).after(seen, count) == after


def test_a_sweep_reports_the_cards_that_are_there_and_fails_for_the_other(tmp_path):
    write_config(tmp_path, SGEMM, device="cuda:each")
    Roster(2, [A]).save(Path("results/.cards/n1.json"))
    done = gpuperf("sweep", cwd=tmp_path, env=stand_in_cards("ok"))
    assert done.returncode == 1, done.stderr
    assert done.stderr.splitlines()[-1].startswith("cpu-n1-aaaaaaaa: missing: ")
    assert "2 card(s) on 1 node(s): 1 missing, 1 ok" in done.stderr
    card, fleet = sorted(page.parent.name for page in Path("reports").glob("*/index.html"))
    assert (manifest.read(Path("results", card)).missing, fleet) == ("", "fleet-cards")
