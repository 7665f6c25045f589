"""The nightly logic on synthetic times, with a stand-in for Snakemake; then for real."""

import re
import socket
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from gpuperf.cli import history as cli
from gpuperf.cli.commands import app
from gpuperf.core.errors import UsageError
from gpuperf.history import medians, nightly
from gpuperf.report.build import build_report
from gpuperf.store import manifest, rows
from gpuperf.store.runs import load_results
from gpuperf.sweep.config.reporting import contents_of
from gpuperf.sweep.night import NIGHTS, Record
from gpuperf.sweep.planning import file_stem
from tests.helpers import gpuperf, jobs_for, own, write_config
from tests.history.cards import card_run
from tests.report.synthetic import GPU, measured, usual

ENTRY = {"operation": "sgemm", "sizes": [256, 512], "contenders": [1, 2, 3]}


def exported(day):
    """The names of the test cases that did not pass, and Prometheus' lines."""
    cases = ElementTree.parse(NIGHTS / f"{day}.junit").iter("testcase")
    failed = {case.get("name") for case in cases if case[0].tag in ("failure", "error")}
    return failed, (NIGHTS / f"{day}.prometheus").read_text().splitlines()


@pytest.fixture
def night(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(nightly, "build_report", lambda results, output: "")
    write_config(tmp_path, ENTRY)
    random = np.random.default_rng(0)

    def run(day, naive=lambda job: 1):
        """`naive` gives what happens to that kernel at 256."""

        def fate(job, entry):
            change = naive(job) if (job.point.m, entry.contender.step) == (256, 1) else 1
            is_status = isinstance(change, tuple)
            return change if is_status else usual(job, entry) * change * random.lognormal(0, 0.002)

        def measure(night, arguments):
            folder = Path("results", f"{night.date}-gpu")
            again = night.recheck.get(folder.name, ())
            jobs = jobs_for(GPU, ENTRY, repeats=6)
            files = {
                f"{file_stem(j)}.parquet": j
                for j in jobs
                if j.repeat <= 3 or j.point.label in again
            }
            for name, job in files.items():
                if not (folder / name).exists():
                    rows.write(folder / name, rows.to_table(folder.name, job, measured(job, fate)))
            manifest.write(folder, manifest.Manifest(folder.name, GPU.model, {}, [*files]))
            return [folder]

        monkeypatch.setattr(nightly, "_measure", measure)
        (digest,) = nightly.run_night(nightly.open_night(date(2030, 1, day), None), [])
        return digest

    return run


def test_a_slowdown_alarms_until_it_is_accepted(night):
    assert not any(night(day).alarming for day in (1, 2, 3))
    for day in range(4, 13):
        digest = night(day, lambda job: 1.03)
        assert digest.alarming
    assert "regression in 1 row" in digest.markdown
    assert "256x256x256: naive (queued, cold) | slower | 1.03" in digest.markdown
    assert gpuperf("accept", "2030-01-12-gpu", "--note", "meant", cwd=Path.cwd()).returncode == 0
    assert Record.read(Path("results/2030-01-12-gpu")).accepted == "meant"
    assert not night(13, lambda job: 1.03).alarming
    assert night(14, lambda job: 1.06).alarming


def test_a_nights_page_and_faults_name_its_regression(night, monkeypatch):
    night(1)
    monkeypatch.setattr(nightly, "build_report", build_report)
    night(2, lambda job: 1.5)
    line = "REGRESSION: sgemm float32 256x256x256: naive (queued, cold): slower, time ratio 1."
    assert Path("reports/2030-01-02-gpu/faults.txt").read_text().startswith(line)
    assert line in Path("reports/2030-01-02-gpu/index.html").read_text()
    # They come from the stored run, so every later report has them too.
    run = Path("results/2030-01-02-gpu")
    (alert,) = load_results([run]).alerts
    assert alert.startswith(line)
    build_report(contents_of(load_results([run])), report := Path("reports", run.name))
    assert (report / "digest.md").exists() and (report / "comparison.json").exists()
    gpuperf("accept", str(run), "--note", "meant", cwd=Path.cwd())
    assert load_results([run]).alerts == ()


def test_a_night_does_not_replace_a_file_of_the_user(night):
    (theirs := Path("reports/2030-01-01-gpu/digest.md")).parent.mkdir(parents=True)
    theirs.write_text("mine")
    with pytest.raises(UsageError, match=r"digest\.md"):
        night(1)
    assert theirs.read_text() == "mine"


def test_a_night_that_compares_nothing_alarms(night, monkeypatch):
    night(1)
    monkeypatch.setitem(ENTRY, "sizes", [128])
    digest = night(2)
    assert digest.alarming
    assert digest.markdown.startswith(
        "# gpuperf 2030-01-02-gpu: nothing compared, 8 row(s) vanished"
    )
    assert not night(3).alarming


def test_a_suspect_that_does_not_repeat_raises_no_alarm(night):
    night(1), night(2)
    digest = night(3, lambda job: 1.03 if job.repeat <= 3 else 1)
    assert "Points measured again: 1" in digest.markdown
    assert not digest.alarming
    assert len(list(Path("results/2030-01-03-gpu/sgemm").iterdir())) == 6 + 3


def test_a_wrong_row_alarms_until_it_is_accepted(night):
    assert night(1, lambda job: ("wrong", "planted")).alarming
    digest = night(2, lambda job: ("wrong", "planted"))
    assert digest.alarming
    assert "gpu: no regression, 1 row(s) wrong or failed\n" in digest.markdown
    assert f"cold) in 2030-01-02-gpu, {socket.gethostname()}: planted" in digest.markdown
    assert exported("2030-01-02")[0] == {"sgemm float32 256x256x256: naive (queued, cold)"}
    assert (
        'gpuperf_target_rows{target="gpu",verdict="wrong or failed"} 1' in exported("2030-01-02")[1]
    )
    gpuperf("accept", "results/2030-01-02-gpu", "--note", "known", cwd=Path.cwd())
    assert not night(3, lambda job: ("wrong", "planted")).alarming
    failed, series = exported("2030-01-03")
    assert not failed and "gpuperf_night_alarm 0" in series


def test_a_new_night_reads_no_samples_of_old_ones(night, monkeypatch):
    night(1), night(2)
    (damaged := next(Path("results/2030-01-01-gpu/sgemm").iterdir())).write_bytes(b"PAR1")
    assert damaged.name in night(3).markdown
    read, original = set(), medians.load_results
    monkeypatch.setattr(
        medians, "load_results", lambda runs, **more: read.update(runs) or original(runs, **more)
    )
    night(4)
    assert read == {Path("results/2030-01-04-gpu")}


def test_a_night_with_a_damaged_file_is_judged_again_once_that_is_fixed(night, monkeypatch):
    write, whole = rows.write, {}

    def damaging(path, table):
        write(path, table)
        if not whole:
            whole[path] = path.read_bytes()
            path.write_bytes(b"PAR1")

    monkeypatch.setattr(rows, "write", damaging)
    assert "1 job(s) lost" in night(1).markdown
    Path.write_bytes(*whole.popitem())
    assert not night(1).alarming


def test_a_regression_after_a_speed_up_is_caught(night):
    for day, factor in enumerate([1, 1, 1, 0.8, 0.8], 1):
        assert not night(day, lambda job, factor=factor: factor).alarming
    first, second = (night(6, lambda job: 0.8 * 1.03) for _ in range(2))
    assert (first.alarming, first.repeated) == (True, False)
    assert (second.markdown, second.repeated) == (first.markdown, True)


def test_a_night_of_single_cards_is_judged_as_a_fleet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_config(tmp_path, ENTRY)

    def night(day, **changes):
        def measure(night, arguments):
            runs = {card: Path("results", f"{night.date}-{card}") for card in "abc"}
            for card, run in runs.items():
                repeats = 1 + bool(night.recheck.get(run.name))
                keys = changes.get(card, {}) | {"repeats": repeats, "sweep": night.date}
                card_run(run, "node", card, **keys)
            return [*runs.values()]

        monkeypatch.setattr(nightly, "_measure", measure)
        (digest,) = nightly.run_night(nightly.open_night(date(2030, 1, day), None), [])
        return digest

    assert not night(1).alarming
    digest = night(2, a={"change": {"float64": 1.1}}, c={"missing": "it hung"})
    assert digest.alarming
    assert "2030-01-02: 3 card(s) on 1 node(s): 1 slow, 1 missing, 1 ok" in digest.markdown
    assert len(manifest.read(Path("results/2030-01-02-a")).files) == 6  # measured again
    assert Path("reports/fleet-2030-01-02/index.html").exists()
    failed, series = exported("2030-01-02")
    assert failed == {"a", "c"}
    assert 'gpuperf_card_verdict{host="node",device_uuid="a",verdict="slow"} 1' in series
    # All three are slow now, so only a history that did not learn from the alarms can tell.
    for day in (3, 4, 5):
        night(day, **{card: {"change": 1.1} for card in "abc"})
    assert exported("2030-01-05")[0] == {"a", "b", "c"}


def test_no_alarm_of_a_card_ends_just_because_nights_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(nightly, "_FLEET_NIGHTS", 2)
    write_config(tmp_path, ENTRY, compare={"window": 1})

    def measure(night, arguments):
        day = int(night.date[-1])
        changes = {"slow": 1.3 if day > 1 else 1, "wrong": ("wrong", "a bit") if day == 2 else 1}
        changes |= {"gone": 1} if day == 1 else {}
        return [
            card_run(Path("results", f"{night.date}-{x}"), x, x, change, name=x, sweep=night.date)
            for x, change in changes.items()
        ]

    monkeypatch.setattr(nightly, "_measure", measure)
    for day in range(1, 6):
        (digest,) = nightly.run_night(nightly.open_night(date(2030, 1, day), None), [])
    assert "3 card(s) on 3 node(s): 1 wrong, 1 slow, 1 missing" in digest.markdown
    kept = nightly._telling(sorted(Path("results").glob("*-slow"))[::-1], "2030-01-04", 1)
    assert [run.name[9] for run in kept] == ["5", "4", "1"]


def test_a_night_that_cannot_start_leaves_no_good_news(tmp_path):
    (tmp_path / "config.yaml").write_text("sweep: [")
    done = gpuperf("nightly", "--junit", "ci/j.xml", "--prometheus", "p.prom", cwd=tmp_path)
    assert done.returncode == 2
    assert "config.yaml" in ElementTree.parse(tmp_path / "ci/j.xml").find(".//error").text
    assert "gpuperf_night_alarm 1\n" in (tmp_path / "p.prom").read_text()


@pytest.fixture
def command(night, monkeypatch):
    monkeypatch.setattr(cli, "stop_on_signals", lambda **_: None)
    night(1)
    return lambda *more: CliRunner().invoke(app, ["nightly", "--date", "2030-01-01", *more])


def test_no_failure_leaves_an_old_export(command, monkeypatch):
    def fail(*arguments, **keys):
        raise RuntimeError("planted")

    def alarm(junit):
        Path("p.prom").write_text("gpuperf_night_alarm old")
        assert command("--junit", junit, "--prometheus", "p.prom").exit_code
        return re.search("(?m)^gpuperf_night_alarm (.*)", Path("p.prom").read_text())[1]

    assert alarm("config.yaml/j.xml") == alarm("results") == "1"
    monkeypatch.setattr(cli, "print", fail, raising=False)
    assert alarm("j.xml") == "0"
    monkeypatch.setattr(nightly, "run_night", fail)
    assert alarm("j.xml") == "1"
    assert "planted" in Path("j.xml").read_text()


def test_a_repeated_digest_says_that_nothing_was_measured(command):
    assert command().output.startswith("Nothing was measured: 2030-01-01 is complete.")
    assert command("--quiet").output == ""


def test_a_night_cut_short_resumes_with_its_own_date_and_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_config(tmp_path, ENTRY)
    first = nightly.open_night(date(2001, 1, 1), None)
    assert (first.config["repeats"], first.config["run"]) == (3, "2001-01-01-{device}")
    write_config(tmp_path, ENTRY | {"sizes": 8})
    assert nightly.open_night(None, None) == first
    first.started_s -= 24 * 3600
    first.save()
    assert nightly.open_night(None, None).date == date.today().isoformat()


def test_a_real_night_reports_its_lost_jobs_and_resumes(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os\n"
        "def f(a, b, c, alpha, beta):\n"
        "    if len(a) == 24 and not os.path.exists('fixed'):\n"
        "        os.kill(os.getppid(), 9)\n"
        "    c[...] = alpha * a @ b + beta * c\n"
    )
    entry = {"operation": "sgemm", "sizes": [16, 24]}
    write_config(tmp_path, entry, contenders=[own("f", file=tmp_path / "mine.py")])
    done = gpuperf("nightly", "--date", "2030-01-01", "--junit", "night.xml", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    assert ElementTree.parse(tmp_path / "night.xml").find("testsuite").get("errors") == "3"
    assert "2030-01-01-cpu: no regression, 3 job(s) lost" in done.stdout
    report = tmp_path / "reports/2030-01-01-cpu"
    assert (report / "digest.md").read_text() == done.stdout
    assert (report / "index.html").read_text().count("24x24x24") == 3

    (tmp_path / "fixed").touch()
    (tmp_path / "config.yaml").write_text("sweep: [")
    done = gpuperf("nightly", "--date", "2030-01-01", "--quiet", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert set(pd.read_csv(report / "tables/summary.csv")["repeats"]) == {3}
