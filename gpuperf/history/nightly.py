"""The dated sweep: measure, compare with the history, measure suspects again, and report."""

import glob
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from gpuperf.core.errors import UsageError
from gpuperf.core.files import require_writable, write_atomically
from gpuperf.history import exports, render, trends
from gpuperf.history.comparison import (
    ORDER,
    Comparison,
    cards_by_row,
    compare_runs,
    faulty_rows,
    row_states,
)
from gpuperf.history.exports import Gauge, TestCase, TestSuite
from gpuperf.history.fleet import render as fleet_render
from gpuperf.history.fleet.judging import Fleet, Judged, judge_runs
from gpuperf.history.medians import RunMedians, load_medians
from gpuperf.history.verdicts import suspects
from gpuperf.report import text, written
from gpuperf.report.build import COMPARISON_FILE, DIGEST_FILE, build_report
from gpuperf.report.rows import records
from gpuperf.store import manifest
from gpuperf.store.runs import load_results
from gpuperf.sweep.config import load
from gpuperf.sweep.config.cluster import Compare
from gpuperf.sweep.config.reporting import contents_of
from gpuperf.sweep.launch import Arguments
from gpuperf.sweep.night import EXPORTS, NIGHTS, Night, Record, date_of, runs_of, target_of
from gpuperf.sweep.stopping import stop_with_parent

# Under a day, so that a night which died does not take the next one's place.
_RESUME_WITHIN_S = 20 * 3600
_MOST_LINES = 25
_BLIND = "NOTHING COMPARED: no row that the night before has too has a time"
_FLEET_NIGHTS = 30  # Each takes a read for every card.


@dataclass(frozen=True)
class Digest:
    markdown: str
    alarming: bool
    repeated: bool = False  # from an earlier start of the same night
    suite: TestSuite | None = None
    gauges: Sequence[Gauge] = ()


def open_night(day: date | None, config_file: Path | None, preset: str = "nightly") -> Night:
    """The night that is under way, or else a new one with the config as it is now."""
    require_writable(NIGHTS, *map(Path, ("results", "logs", "reports", ".snakemake")))
    stored = sorted(NIGHTS.glob("*.json"))
    if day is None and stored:
        latest = Night.read(stored[-1])
        if not latest.finished and time.time() - latest.started_s < _RESUME_WITHIN_S:
            return latest
    night = Night((day or date.today()).isoformat(), time.time(), {})
    if night.path.exists():
        return Night.read(night.path)
    own = [load.read_layer(config_file)] if config_file else []
    dated = load.Layer("nightly", {"run": f"{night.date}-{{device}}"})
    config = load.load([load.default_layer(), load.preset_layer(preset), *own, dated]).config
    night.config = config.model_dump(mode="json", exclude_defaults=True)
    night.save()
    return night


def run_night(night: Night, snakemake_arguments: Sequence[str]) -> list[Digest]:
    """One digest for each target's run, and one for all the runs that are single cards'."""
    if night.digests and all(night.export(form).exists() for form in EXPORTS):
        return [Digest(markdown, alarming, repeated=True) for markdown, alarming in night.digests]
    settings = load.section([load.Layer(str(night.path), night.config)], "compare", Compare)
    runs = _measure(night, snakemake_arguments)
    # A point is measured again once at most, so no restart goes on until it likes the answer.
    before = {run.name: night.recheck.get(run.name, []) for run in runs}
    doubted = {run.name: _suspect_points(run, settings) for run in runs if not _is_a_cards(run)}
    fleet = _fleet(night, runs, settings)
    doubted |= {run: [*x] for one in fleet.cards for run, x in one.suspects.items()}
    night.recheck = {run: sorted({*own, *doubted.get(run, ())}) for run, own in before.items()}
    if night.recheck != before:
        night.save()
        runs = _measure(night, snakemake_arguments)
        fleet = _fleet(night, runs, settings)
    digests = [
        _conclude(run, settings, len(night.recheck.get(run.name, ())))
        for run in runs
        if not _is_a_cards(run)
    ]
    digests += [_conclude_fleet(night, fleet)] if fleet.cards else []
    for form, content in exported(digests).items():
        write_atomically(night.export(form), content.encode())
    if all(map(_is_whole, runs)):
        night.digests = [(digest.markdown, digest.alarming) for digest in digests]
    night.finished = True
    night.save()
    return digests


def exported(digests: Sequence[Digest]) -> dict[str, str]:
    """By each of EXPORTS."""
    alarming = any(one.alarming for one in digests)
    gauges = [
        Gauge("night_alarm", "1 if anything was amiss on the night.", {}, alarming),
        Gauge("night_timestamp_seconds", "When the night was judged.", {}, round(time.time())),
        *(gauge for one in digests for gauge in one.gauges),
    ]
    suites = (one.suite for one in digests if one.suite)
    return {"junit": exports.junit(suites), "prometheus": exports.prometheus(gauges)}


def failure(reason: str) -> Digest:
    """Of a night that could not be judged."""
    case = TestCase("nightly", "sweep", "error", reason)
    return Digest(reason, alarming=True, suite=TestSuite("gpuperf nightly", [case], []))


def _is_a_cards(run: Path) -> bool:
    with suppress(UsageError):
        return manifest.read(run).card is not None
    return False


def _fleet(night: Night, runs: Sequence[Path], settings: Compare) -> Fleet:
    """Each card judged by a night's own rule would alarm on a large share of nights."""
    if not any(map(_is_a_cards, runs)):
        return Fleet([], [])
    every = [run for run in runs_of("*") if date_of(run.name) <= night.date]
    first = sorted({date_of(run.name) for run in every})[-_FLEET_NIGHTS:][0]
    by_card: dict[str, list[Path]] = {}
    for run in reversed(every):
        by_card.setdefault(target_of(run), []).append(run)
    chosen = (run for own in by_card.values() for run in _telling(own, first, settings.window))
    return judge_runs(sorted(chosen), settings)


def _telling(runs: Sequence[Path], first: str, window: int) -> Iterator[Path]:
    """Of a card's runs, latest first: those from the night `first` on, and the older ones without
    which an alarm would end by itself."""
    count, alarms, wrong = 0, Counter[str](), set[str]()
    for run in runs:
        record = Record()
        with suppress(UsageError):
            record = Record.read(run)
        is_marked = record.accepted is not None or record.retired is not None
        is_kept = date_of(run.name) >= first or is_marked or not wrong.issuperset(record.wrong)
        # Each row needs a window of runs in which it did not alarm, besides the one on trial.
        most_alarms = max((n for row, n in alarms.items() if row not in record.alarms), default=0)
        if not (is_kept or count - most_alarms <= window) or not _is_a_cards(run):
            continue
        is_measured = not manifest.read(run).missing
        if is_measured:
            count += 1
            alarms.update(record.alarms)
        if is_kept or is_measured:
            wrong.update(record.wrong)
            yield run


def _remember(night: Night, card: Judged) -> None:
    for run in {*card.suspects, *(finding.run for finding in card.findings if finding.row)}:
        record = Record.read(folder := Path("results", run))
        rows = {x.row: x.verdict for x in card.findings if x.row and x.run == run}
        wrong = {*record.wrong, *(row for row, verdict in rows.items() if verdict == "wrong")}
        untimed = (row for row, verdict in rows.items() if verdict != "slow")
        alarms = sorted({*card.alarms.get(run, ()), *untimed})
        alarms = alarms if date_of(run) == night.date else record.alarms
        if (now := replace(record, alarms=alarms, wrong=sorted(wrong))) != record:
            now.save(folder)


def _conclude_fleet(night: Night, fleet: Fleet) -> Digest:
    for one in fleet.cards:
        _remember(night, one)
    report = Path("reports", f"fleet-{night.date}")
    fleet_render.write_page(fleet, report)
    blocks = fleet_render.markdown(fleet, _MOST_LINES)
    blocks += _bullets("Left out of earlier nights", fleet.left_out)
    blocks.append(f"Page: `{report}/index.html`.")
    markdown = _write_digest(report, f"{night.date}: {fleet_render.tally(fleet)}", blocks)
    suite, gauges = fleet_render.suite(fleet), [*fleet_render.gauges(fleet)]
    return Digest(markdown, not fleet.is_ok, suite=suite, gauges=gauges)


def _is_whole(run: Path) -> bool:
    """Whether nothing is left that another start could measure, or that a user could fix."""
    try:
        unreadable = load_medians(run).unreadable
    except UsageError:
        return False
    listed = manifest.read(run)
    return not (unreadable or listed.missing) and all((run / x).exists() for x in listed.files)


def _measure(night: Night, arguments: Sequence[str]) -> list[Path]:
    given = ["measurements", "--keep-going", *arguments, "--config", f"night={night.path}"]
    command, environment = Arguments.parse(given).command()
    log = Path("logs", f"nightly-{night.date}.log")
    log.parent.mkdir(exist_ok=True)
    with log.open("ab") as file:
        status = subprocess.call(
            command, env=environment, stdout=file, stderr=file, preexec_fn=stop_with_parent
        )
    runs = [run for run in runs_of("*") if run.name.startswith(night.date)]
    if status == 2 or not runs:
        if not runs:
            night.path.unlink()  # Nothing was measured, so a fixed config may take its place.
        lines = log.read_text(errors="replace").splitlines()[-8:]
        if lines and lines[-1].startswith("gpuperf: "):
            raise UsageError(lines[-1].removeprefix("gpuperf: "))
        ending = "\n".join(lines)
        raise UsageError(f"The sweep did not start. The end of {log}:\n{ending}")
    return runs


@dataclass(frozen=True)
class _History:
    """A target's earlier nights, from the latest accepted one on."""

    runs: list[RunMedians]
    records: list[Record]
    unreadable: list[str]

    def compare(self, new: RunMedians, settings: Compare) -> Comparison | None:
        # A row that alarmed is no normal to learn from, so it alarms until it is accepted.
        ignoring = {
            run.name: record.alarms
            for run, record in zip(self.runs, self.records, strict=True)
            if record.accepted is None
        }
        return compare_runs(self.runs, new, settings, ignoring) if self.runs else None

    def known_faults(self) -> set[str]:
        accepted = self.records and self.records[0].accepted is not None
        return set(faulty_rows(self.runs[0]).index) if accepted else set()


def _history(run: Path, device: str) -> _History:
    history = _History([], [], [])
    earlier = [other for other in runs_of(glob.escape(target_of(run))) if other.name < run.name]
    for folder in reversed(earlier):
        try:
            medians, record = load_medians(folder), Record.read(folder)
        except UsageError as error:
            history.unreadable.append(str(error).partition("\n")[0])
            continue
        if medians.device == device:
            history.unreadable.extend(medians.left_out)
            history.runs.insert(0, medians)
            history.records.insert(0, record)
            if record.accepted is not None:
                break
    return history


def _suspect_points(run: Path, settings: Compare) -> list[str]:
    try:
        new = load_medians(run)
    except UsageError:
        return []
    comparison = _history(run, new.device).compare(new, settings)
    if comparison is None:
        return []
    return sorted(set(comparison.rows.loc[suspects(comparison.rows), "point"]))


def _bullets(title: str, lines: Sequence[str]) -> list[str]:
    shown = [f"- {text.markdown(line[:400])}" for line in lines[:_MOST_LINES]]
    more = [f"- and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return [f"## {title}", "\n".join(shown + more)] if lines else []


def _conclude(run: Path, settings: Compare, rechecked: int) -> Digest:
    report = Path("reports", run.name)
    try:
        new = load_medians(run)
    except UsageError as error:
        blocks = _bullets("Lost", str(error).splitlines())
        markdown = _write_digest(report, f"{run.name}: every job was lost", blocks)
        return _digest(run, markdown, [TestCase("files", "every job", "error", str(error))], {})
    history = _history(run, new.device)
    comparison = history.compare(new, settings)
    faults = faulty_rows(new).drop(history.known_faults(), errors="ignore")

    record = Record.read(run)
    record.alarms = sorted({*faults.index, *(comparison.alarms["row"] if comparison else ())})
    record.save(run)
    alarms = [] if record.accepted is not None else record.alarms
    worse = records(comparison.alarms) if comparison and alarms else []
    cards = cards_by_row(new)

    def placed(row: str, said: str) -> str:
        return f"{row} in {run.name}, {text.listing([*map(str, cards[row])])}: {said}"

    # Without the card, since a report shows these and names no machine.
    alerts = [f"REGRESSION: {row['row']}: {render.outcome(row)}" for row in worse]
    is_blind = bool(comparison and comparison.is_empty and record.accepted is None)
    alerts += [_BLIND] * is_blind
    lines = "".join(f"{text.one_line(alert)}\n" for alert in alerts)
    write_atomically(run / manifest.ALERTS, lines.encode())
    build_report(contents_of(load_results([run])), report)
    blocks = [
        text.markdown(
            f"{new.title} is the first night on this device, so there is nothing to compare with."
        )
    ]
    if comparison:
        written.write(report, {COMPARISON_FILE: render.as_json(comparison)}, kept=None)
        blocks = [render.markdown(comparison, most_rows=_MOST_LINES).rstrip()]
        blocks.append(
            f"The window is {settings.window} nights. Points measured again: {rechecked}."
        )
    blocks += _bullets("Wrong or failed", [placed(*pair) for pair in faults["reason"].items()])
    blocks += _bullets("Lost jobs", new.left_out)
    blocks += _bullets("Left out of earlier nights", history.unreadable)
    if alarms or is_blind:
        blocks.append(f'If this is meant: `gpuperf accept {run.name} --note "why"`')
    trend_folder = Path("reports", f"history-{target_of(run)}")
    trends.write_history(runs_of(glob.escape(target_of(run))), trend_folder, settings)
    blocks.append(f"Report: `{report}/index.html`. Trends: `{trend_folder}/index.html`.")

    calm = "nothing compared" if is_blind else "no regression"
    counts = {
        "row(s) wrong or failed": len(alarms) - len(worse),
        "row(s) vanished": (comparison.rows["verdict"] == "vanished").sum() if comparison else 0,
        "job(s) lost": len(new.left_out),
    }
    state = [f"regression in {len(worse)} row(s)" if worse else calm]
    state += [f"{count} {what}" for what, count in counts.items() if count]
    markdown = _write_digest(report, f"{run.name}: {', '.join(state)}", blocks)

    first = (
        TestCase(row["point"], row["row"], "system-out", f"{row['status']} {row['reason']}".strip())
        for row in records(row_states(new).reset_index())
    )
    cases = [
        replace(case, kind="failure", said=placed(case.name, case.said))
        if case.name in alarms
        else replace(case, kind=case.kind.replace("failure", "skipped"))  # It has been accepted.
        for case in (render.cases(comparison.rows) if comparison else first)
    ]
    cases += render.lost_cases(new.left_out)
    cases += [TestCase("nightly", "comparison", "failure", _BLIND)] * is_blind
    verdicts = comparison.rows["verdict"].value_counts().to_dict() if comparison else {}
    faulty = {"wrong or failed": len(faults)}
    return _digest(run, markdown, cases, dict.fromkeys(ORDER, 0) | verdicts | faulty)


def _digest(run: Path, markdown: str, cases: list[TestCase], rows: dict[str, int]) -> Digest:
    """`rows` counts them by verdict."""
    alarming = any(case.kind in ("failure", "error") for case in cases)
    target = {"target": target_of(run)}
    gauges = [Gauge("target_alarm", "1 if anything was amiss in its run.", target, alarming)]
    gauges += (
        Gauge("target_rows", "How many rows have the verdict.", target | {"verdict": verdict}, n)
        for verdict, n in rows.items()
    )
    suite = TestSuite(f"gpuperf nightly {target_of(run)}", cases, [markdown])
    return Digest(markdown, alarming, suite=suite, gauges=gauges)


def _write_digest(report: Path, title: str, blocks: list[str]) -> str:
    markdown = "\n\n".join([f"# gpuperf {text.markdown(title)}", *blocks]) + "\n"
    written.write(report, {DIGEST_FILE: markdown}, kept=None)
    return markdown
