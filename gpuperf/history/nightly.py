"""The dated sweep: measure, compare with the history, measure suspects again, and report."""

import glob
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from gpuperf.core.errors import UsageError
from gpuperf.core.files import require_writable, write_atomically
from gpuperf.history import render, trends
from gpuperf.history.comparison import Comparison, compare_runs, faulty_rows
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
from gpuperf.sweep.night import NIGHTS, Night, Record, runs_of, target_of
from gpuperf.sweep.stopping import stop_with_parent

# Under a day, so that a night which died does not take the next one's place.
_RESUME_WITHIN_S = 20 * 3600
_MOST_LINES = 25


@dataclass(frozen=True)
class Digest:
    markdown: str
    alarming: bool
    repeated: bool = False  # from an earlier start of the same night


def open_night(day: date | None, config_file: Path | None) -> Night:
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
    config = load.load([load.default_layer(), load.preset_layer("nightly"), *own, dated]).config
    night.config = config.model_dump(mode="json", exclude_defaults=True)
    night.save()
    return night


def run_night(night: Night, snakemake_arguments: Sequence[str]) -> list[Digest]:
    """One digest for each target."""
    if night.digests:
        return [Digest(markdown, alarming, repeated=True) for markdown, alarming in night.digests]
    settings = load.section([load.Layer(str(night.path), night.config)], "compare", Compare)
    runs = _measure(night, snakemake_arguments)
    # A point is measured again once at most, so no restart goes on until it likes the answer.
    before = {run.name: night.recheck.get(run.name, []) for run in runs}
    night.recheck = {
        run.name: sorted({*before[run.name], *_suspect_points(run, settings)}) for run in runs
    }
    if night.recheck != before:
        night.save()
        _measure(night, snakemake_arguments)
    digests = [_conclude(run, settings, len(night.recheck[run.name])) for run in runs]
    if all(map(_is_whole, runs)):
        night.digests = [(digest.markdown, digest.alarming) for digest in digests]
    night.finished = True
    night.save()
    return digests


def _is_whole(run: Path) -> bool:
    """Whether nothing is left that another start could measure, or that a user could fix."""
    try:
        unreadable = load_medians(run).unreadable
    except UsageError:
        return False
    return not unreadable and all((run / name).exists() for name in manifest.read(run).files)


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
    shown = [f"- {text.markdown(line[:300])}" for line in lines[:_MOST_LINES]]
    more = [f"- and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return [f"## {title}", "\n".join(shown + more)] if lines else []


def _conclude(run: Path, settings: Compare, rechecked: int) -> Digest:
    report = Path("reports", run.name)
    try:
        new = load_medians(run)
    except UsageError as error:
        blocks = _bullets("Lost", str(error).splitlines())
        return _digest(report, f"{run.name}: every job was lost", blocks, alarming=True)
    history = _history(run, new.device)
    comparison = history.compare(new, settings)
    faults = faulty_rows(new).drop(history.known_faults(), errors="ignore")

    record = Record.read(run)
    record.alarms = sorted({*faults.index, *(comparison.alarms["row"] if comparison else ())})
    record.save(run)
    alarms = [] if record.accepted is not None else record.alarms
    worse = records(comparison.alarms) if comparison and alarms else []
    alerts = [f"REGRESSION: {row['row']}: {render.outcome(row)}" for row in worse]
    is_blind = bool(comparison and comparison.is_empty and record.accepted is None)
    alerts += ["NOTHING COMPARED: no row that the night before has too has a time"] * is_blind
    lines = "".join(f"{text.one_line(alert)}\n" for alert in alerts)
    write_atomically(run / manifest.ALERTS, lines.encode())
    build_report(contents_of(load_results([run])), report)
    blocks = ["This is the first night on this device, so there is nothing to compare with."]
    if comparison:
        written.write(report, {COMPARISON_FILE: render.as_json(comparison)}, kept=None)
        blocks = [render.markdown(comparison, most_rows=_MOST_LINES).rstrip()]
        blocks.append(
            f"The window is {settings.window} nights. Points measured again: {rechecked}."
        )
    blocks += _bullets("Wrong or failed", [f"{r}: {why}" for r, why in faults["reason"].items()])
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
    alarming = bool(alarms or new.left_out or is_blind)
    return _digest(report, f"{run.name}: {', '.join(state)}", blocks, alarming)


def _digest(report: Path, title: str, blocks: list[str], alarming: bool) -> Digest:
    markdown = "\n\n".join([f"# gpuperf {text.markdown(title)}", *blocks]) + "\n"
    written.write(report, {DIGEST_FILE: markdown}, kept=None)
    return Digest(markdown, alarming)
