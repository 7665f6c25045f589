"""Which file holds each job's result, and why a job that has one is measured again."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from gpuperf.core.dependencies import Dependencies
from gpuperf.core.errors import UsageError
from gpuperf.core.job import Job
from gpuperf.store import dependencies
from gpuperf.sweep.changes import Changes
from gpuperf.sweep.places import Place
from gpuperf.sweep.planning import file_stem, plan_of

_UNTOLD = "its stored result does not say what it depends on"
_MOST_LINES = 10


class Attempts:
    """A job's name covers its plan. Under one name, each new measurement is another `-try`."""

    def __init__(self, run: Path, jobs: Collection[Job], place: Place, retry: bool) -> None:
        self._run, self._stored = run, cache(lambda name: dependencies.read(run / name))
        path, more = (
            place.overlay.path,
            {"modules": place.overlay.loaded_modules, "card": place.card},
        )
        planned = (replace(job, plan=(*plan_of(job, path, **more).items(),)) for job in jobs)
        tried = [(job, *self._latest_and_next(file_stem(job))) for job in planned]
        every = (self._stored(latest) for _, latest, _ in tried if latest)
        self._changes = Changes(filter(None, every), place.devices[0].remote, path)
        self.jobs: dict[str, Job] = {}  # by the file that has its result, or will have
        self._why: dict[str, str] = {}
        for job, latest, following in tried:
            why = latest and (self._change(latest) or (retry and _fault(run / latest)))
            self.jobs[following if why or not latest else latest] = job
            self._why |= {following: why} if why else {}

    def explained(self, pending: Collection[str], earlier: Collection[str]) -> Iterator[str]:
        """A line for each reason. `earlier` are the files that the run had before this plan."""
        replaced: dict[str, list[str]] = {}
        for name in (x for x in earlier if x not in self.jobs and (self._run / x).exists()):
            replaced.setdefault(_shape_of(name), []).append(name)
        points: dict[str, dict[str, None]] = {}
        for name in pending:
            if why := self._why.get(name) or self._new_plan(name, replaced):
                points.setdefault(why, {})[self.jobs[name].point.label] = None
        for why, (first, *others) in itertools.islice(points.items(), _MOST_LINES):
            more = f" and {len(others)} more point{'s' * (len(others) > 1)}" if others else ""
            yield f"Out of date: {first}{more}: {why}."

    def _latest_and_next(self, stem: str) -> tuple[str | None, str]:
        latest = first if (self._run / (first := f"{stem}.parquet")).exists() else None
        names = (f"{stem}-try{n}.parquet" for n in itertools.count(2))
        while (self._run / (following := next(names))).exists():
            latest = following
        return latest, following if latest else first

    def _change(self, name: str) -> str | None:
        return self._changes.first(used) if (used := self._stored(name)) else _UNTOLD

    def _new_plan(self, name: str, replaced: Mapping[str, list[str]]) -> str | None:
        for other in replaced.get(_shape_of(name), ()):
            if (used := self._stored(other)) is None:
                return _UNTOLD
            if parts := _unlike_parts(dict(self.jobs[name].plan), used):
                return self._changes.first(used) or f"{parts[0]} changed"
        return None


def _shape_of(name: str) -> str:
    """A file's name up to its fingerprint."""
    return name.rpartition("-r")[0].rpartition("-")[0]


def _unlike_parts(plan: Mapping[str, str], used: Dependencies) -> list[str]:
    """None if it is another job's, which the first part tells."""
    parts = [part for part in {**plan, **used.plan} if plan.get(part) != used.plan.get(part)]
    return [] if next(iter(plan)) in parts else parts


def _fault(path: Path) -> str | None:
    from gpuperf.store import rows

    try:
        is_retriable = any(rows.read(path)["retriable"].to_pylist())
    except UsageError:
        return "its file is unreadable"
    return "a row failed or was skipped, and `retry` is set" if is_retriable else None
