"""What `gpuperf run` prints and saves, once its points are planned."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from gpuperf.cli import terminal
from gpuperf.core.errors import UsageError
from gpuperf.core.job import Entry, Job
from gpuperf.core.points import Point
from gpuperf.core.rows import FAULTS, Row
from gpuperf.measuring.supervisor import Supervisor
from gpuperf.operations.registry import presentation_of
from gpuperf.report import summary, text
from gpuperf.report.rows import records
from gpuperf.store.runs import to_frame
from gpuperf.sweep import diagnosis
from gpuperf.sweep.direct import ceilings_now, measure_now

_TOOLS_FOLDER = Path("logs/diagnosis")


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)


@dataclass(frozen=True)
class Wishes:
    form: str
    dump: Path | None
    profile: bool
    sanitize: bool

    def applied_to(self, jobs: list[Job]) -> list[Job]:
        """Raises UsageError now for what could not be done after measuring."""
        for tool, wanted in {
            diagnosis.PROFILER: self.profile,
            diagnosis.SANITIZER: self.sanitize,
        }.items():
            if wanted:
                diagnosis.require(tool, jobs[0])
        if self.dump or self.profile or self.sanitize:
            try:
                (self.dump or _TOOLS_FOLDER).mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise UsageError(f"{error.filename} cannot be a folder: {error.strerror}") from None
        return [replace(job, dump=self.dump and self.dump.absolute()) for job in jobs]

    def show(self, jobs: list[Job], supervisor: Supervisor) -> bool:
        """Says whether no row is wrong or failed, and no tool has found a fault."""
        for file in self._dumps(jobs):
            file.unlink(missing_ok=True)
            file.with_suffix(".png").unlink(missing_ok=True)
        tables = measure_now(jobs, lambda label: _say(f"Measuring {label}"), supervisor)
        raw, operation = to_frame([*tables, *ceilings_now(jobs[0], supervisor)]), jobs[0].operation
        shown = presentation_of(operation.name, operation.origin)
        table = summary.operation_table(raw, summary.summarize(raw), operation.name, shown)
        if self.form == "table":
            for title, lines, notes in terminal.blocks(table, shown):
                print(title)
                terminal.print_lines(lines)
                print(*(f"{note}\n" for note in notes), sep="")
            if operation.is_folder:
                terminal.print_lines(terminal.by_problem(table))
        elif self.form == "csv":
            print(text.csv(table), end="")
        else:
            print(json.dumps(records(table), indent=1))
        sys.stdout.flush()
        if faults := summary.fault_lines(raw):
            _say(*faults)
        self._draw_dumps(jobs)
        if self.profile or self.sanitize:
            supervisor.close()
        return all([not faults, *self._examine(jobs, table)])

    def _dumps(self, jobs: list[Job]) -> list[Path]:
        if not (folder := self.dump):
            return []
        files = (job.file_for(x.contender, folder, ".npz") for job in jobs for x in job.entries)
        return [file for file in dict.fromkeys(files) if file.is_file()]

    def _draw_dumps(self, jobs: list[Job]) -> None:
        for file in (files := self._dumps(jobs)):
            from gpuperf.cli import error_map

            error_map.draw(file).savefig(picture := file.with_suffix(".png"))
            _say(f"Saved {file} and {picture}")
        if self.dump and not files:
            _say("Nothing to dump: no contender gave a wrong answer.")

    def _examine(self, jobs: list[Job], table: pd.DataFrame) -> Iterator[bool]:
        tools = [(diagnosis.sanitize, FAULTS)] * self.sanitize + [
            (diagnosis.profile, ())
        ] * self.profile
        for job in (job for job in jobs if job.repeat == 1 and tools):
            rows = [row for row in records(table) if Point.of_row(row) == job.point]
            for tool, sought in tools:
                for entry in _examined(job, rows, sought):
                    _say(f"{entry.contender.name} at {job.point.label}")
                    is_well, lines = tool(job, entry, self.dump or _TOOLS_FOLDER)
                    _say(*lines, "")
                    yield is_well


def _examined(job: Job, rows: list[Row], sought: tuple[str, ...]) -> list[Entry]:
    """The user's contenders, or else all but the baseline, or else that.

    A family stands for its first variant with a `sought` status, or else for its winner.
    """
    entries = {entry.contender_id: entry for entry in job.entries}
    rows = (
        [row for row in rows if row["origin"] == "user"]
        or [row for row in rows if row["contender"] != job.baseline]
        or rows
    )
    chosen: dict[str, Entry] = {}
    for row in sorted(rows, key=lambda row: (row["status"] not in sought, *terminal.rank(row))):
        if row["status"] in ("ok", "wrong", *sought):
            entry = entries[row["contender"], row["streams"]]
            chosen.setdefault(row["family"] or row["contender"], entry)
    return [*chosen.values()]
