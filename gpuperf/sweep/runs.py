"""A sweep as Snakemake sees it: the files to make, and which of them exist."""

import hashlib
import shutil
import sys
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from gpuperf.backends import discovery, lock
from gpuperf.core import sources
from gpuperf.core.errors import UsageError
from gpuperf.core.files import remove_partial_files, require_writable
from gpuperf.core.job import Job
from gpuperf.core.values import folded
from gpuperf.core.view import OtherRun, Query
from gpuperf.operations.registry import CEILINGS
from gpuperf.report import external, written
from gpuperf.store import manifest
from gpuperf.sweep import batches
from gpuperf.sweep.attempts import Attempts
from gpuperf.sweep.config import load
from gpuperf.sweep.config.model import Config
from gpuperf.sweep.measure import batch_folder, batch_listing, freeze
from gpuperf.sweep.outputs import Output, outputs
from gpuperf.sweep.places import Place, places_of
from gpuperf.sweep.planning import plan_jobs


def plan_runs(
    loaded: load.Loaded, on_cluster: bool, recheck: Mapping[str, Sequence[str]], date: str = ""
) -> list["Sweep"]:
    """One for this machine, or for each target. Those of single cards are their machine's."""
    places = places_of(loaded.config, on_cluster)
    return [Sweep(loaded, place, recheck, date) for place in places]


class Sweep:
    """One run. `recheck` names, by run, the points that get twice the repeats."""

    def __init__(
        self, loaded: load.Loaded, place: Place, recheck: Mapping[str, Sequence[str]], date: str
    ) -> None:
        config = self.config = _with_baseline_runs(loaded.config, place)
        loaded, devices = replace(loaded, config=config), place.devices
        self.place, self.run, self.device = place, place.run, devices[0]
        self.results, self.report = Path("results", self.run), Path("reports", self.run)
        if self.run == "reference":
            raise UsageError("run: reports/reference/ is the published run; choose another name")
        earlier = manifest.read(self.results) if (self.results / manifest.NAME).exists() else None
        if earlier and earlier.card != place.card:
            raise UsageError(f"run: {self.results} is another card's; name another run")
        if earlier and earlier.device not in ("", self.device.model):
            raise UsageError(
                f"run: {self.results} holds results of {earlier.device}, and this is "
                f"{self.device.model}; name another run with --config run=NAME"
            )

        every = plan_jobs(replace(loaded, studies=loaded.every_study), self.device)
        jobs = [replace(job, alternatives=(*devices[1:],)) for job in every]
        jobs += [
            replace(job, repeat=job.repeat + config.repeats, seed=job.seed + config.repeats)
            for job in jobs
            if job.point.label in recheck.get(self.run, ())
        ]
        self.studies = [study.name for study in loaded.studies]
        attempts = Attempts(self.results, jobs, place, config.retry)
        planned = attempts.jobs
        self.jobs = {name: job for name, job in planned.items() if _serves(job, self.studies)}
        # What the other studies have stored stays in the run.
        others = [x for x in planned if x not in self.jobs and (self.results / x).exists()]
        stored = {*self.studies, *(study for name in others for study in planned[name].studies)}
        pending = {x: job for x, job in self.jobs.items() if not (self.results / x).exists()}
        # Named afresh by each sweep, so that no mark of an earlier one says that it is done.
        sweep_id = uuid.uuid4().hex[:6]
        self.batches: dict[str, dict[str, Job]] = {}
        for number, names in enumerate(batches.split(pending, len(devices)), 1):
            first, *more = [x for x in pending[names[0]].studies if x in self.studies] or [""]
            name = f"{first or CEILINGS.name}{'+' * bool(more)}-{number}-{sweep_id}"
            self.batches[name] = {name: pending[name] for name in names}
        self.pending = {*pending}
        self.reasons = [*attempts.explained(pending, earlier.files if earlier else ())]
        resolved = config.model_dump(mode="json", exclude_defaults=True, exclude={"retry"})
        resolved["run"] = self.run
        if config.device == "auto":
            resolved["device"] = self.device.setting
        described = {name: one.description() for name, one in loaded.operations.items()}
        self.manifest = manifest.Manifest(
            self.run,
            self.device.model,
            resolved,
            [*filter({*self.jobs, *others}.__contains__, planned)],
            described,
            [study for study in loaded.every_study if study.name in stored],
            sweep=date or config.run,
            target=place.overlay.target,
            card=place.card,
            chosen=place.chosen,
        )
        for one in config.report.external:
            external.read(one, loaded.operations[one.operation].description())
        self.is_published = earlier is not None and earlier.to_json() == self.manifest.to_json()
        # While it exists, the dates of the report's files say nothing of what they hold.
        self.unreported = self.results / ".unreported"
        self.marker, self._loaded = self._marker(sweep_id), loaded

    def _is_intact(self) -> bool:
        """Whether no file of the report is gone, and no result has changed since.

        One that was copied or restored may look older to Snakemake.
        """
        if not all(x.exists() for x in (self.results / manifest.NAME, *written.files(self.report))):
            return False
        if self.unreported.exists() or not (self.is_published or self.pending):
            return False
        if self.pending or not (faults := self.report / written.FAULTS).is_file():
            return True
        reported_ns = faults.stat().st_mtime_ns
        return all(Path(file).stat().st_ctime_ns <= reported_ns for file in self.files)

    def publish(self, at_once: bool = False, missing: str = "") -> None:
        """Make this plan the run's manifest, unless that has more to show for now."""
        if not at_once and (self.results / manifest.NAME).exists():
            stays = manifest.read(self.results)
            earlier, own = (
                [(self.results / name).exists() for name in listed.files]
                for listed in (stays, self.manifest)
            )
            if earlier and not all(own) and (all(earlier) or sum(earlier) > sum(own)):
                if missing:
                    manifest.write(self.results, replace(stays, missing=missing))
                return
        manifest.write(self.results, replace(self.manifest, missing=missing))
        self.is_published = True

    @property
    def files(self) -> list[str]:
        return [str(self.results / name) for name in self.jobs]

    @property
    def is_measured(self) -> bool:
        return all((self.results / name).exists() for name in self.jobs)

    def files_of(self, studies: Collection[str]) -> list[str]:
        """In the run's folder."""
        return [name for name, job in self.jobs.items() if _serves(job, studies)]

    def measurements(self, studies: Collection[str]) -> list[str]:
        """No rule makes a result file, so that Snakemake never deletes one, nor on --forceall."""
        stored = (
            self.results / name for name in self.files_of(studies) if name not in self.pending
        )
        own = (name for name, x in self.batches.items() if _serves(next(iter(x.values())), studies))
        return [*map(str, (self.marker, *stored, *(batch_listing(self.run, x) for x in own)))]

    @property
    def baseline_runs(self) -> set[str]:
        settings = self.config.report
        views = (*settings.figures, *settings.tables, *settings.macros)
        return {x.baseline.run for x in views if isinstance(x.baseline, OtherRun)} - {self.run}

    def _marker(self, sweep_id: str) -> Path:
        """Exists while this is the latest plan that was begun; making it removes any other.

        So a change to the config, the report's code, an external file or a baseline run rebuilds
        the report. Planning changes nothing on disk: where a marker must not count, it names a new
        one.
        """
        patterns = "report/**/*.py", "report/*.j2", "core/*.py", "store/*.py", "**/figures.py"
        files = [file for pattern in patterns for file in sources.PACKAGE.glob(pattern)]
        settings = self.config.report
        files += [Path(one.file).expanduser() for one in settings.external]
        runs = self.baseline_runs - {*self.place.run_of.values()}
        theirs = sorted(x for run in runs for x in Path("results", run).glob("*/*.parquet"))
        files += filter(Path.is_file, (Path("results", run, manifest.NAME) for run in sorted(runs)))
        shown = repr((self.manifest, sources.digest(files), theirs))
        plan = hashlib.sha256(shown.encode()).hexdigest()
        found = [*self.results.glob(f".plan-{plan[:12]}-*")] if self._is_intact() else []
        return found[0] if found else self.results / f".plan-{plan[:12]}-{sweep_id}"

    @cached_property
    def outputs(self) -> dict[str, dict[str, Output]]:
        return outputs(self._loaded, self.jobs.values())

    @property
    def figures(self) -> list[str]:
        return [name for name, one in self.outputs["figures"].items() if one.is_usual]

    def study_tables(self, studies: Iterable[str]) -> list[str]:
        return [f"reports/{self.run}/studies/{name}.parquet" for name in studies]

    @property
    def page_inputs(self) -> list[str]:
        figures = [f"reports/{self.run}/figures/{name}.svg" for name in self.figures]
        return [*self.study_tables(self.studies), *figures]

    @property
    def targets(self) -> list[str]:
        names = "index.html", "tables/summary.csv", "tables/summary.parquet", written.PASSED
        return [f"reports/{self.run}/{name}" for name in names]

    def begin(self, wanted: Collection[str], outputs: Collection[Path]) -> None:
        """Claim the run until this process ends, for these batches and rules' outputs.

        Even kill -9 frees it.
        """
        folders = {Path(self.run), *(Path(self.run, name).parent for name in self.pending)}
        require_writable(*(Path(top, one) for top in ("results", "logs") for one in folders))
        require_writable(self.report)
        self.results.mkdir(parents=True, exist_ok=True)
        claimed = lock.try_lock(lock.open_lock(self.results / ".lock"))
        if not claimed or any((self.results / name).exists() for name in self.pending):
            raise UsageError(
                f"Another sweep is writing {self.results}. Start this one again when it has "
                "ended, or name another run with --config run=NAME."
            )
        shown = [str(x.relative_to(self.report)) for x in outputs if x.is_relative_to(self.report)]
        if wanted or self.marker in outputs or written.PASSED in shown:
            (self.report / written.PASSED).unlink(missing_ok=True)
        if replaced := [name for name in shown if name != written.PASSED]:
            written.claim(self.report, replaced)
            self.unreported.touch()
        for folder in (self.results, *self.results.glob("*/")):
            remove_partial_files(folder)
        shutil.rmtree(batch_folder(self.run), ignore_errors=True)
        for batch in wanted:
            freeze(self.run, batch, self.batches[batch], self.place.overlay)
        if self.device.kind == "cpu" and self.config.device == "auto":
            print(discovery.NO_GPU, file=sys.stderr)

    def announce(self, wanted: Collection[str]) -> None:
        count = f"{sum(len(self.batches[batch]) for batch in wanted)} of {len(self.jobs)}"
        print(f"Run {self.run} on {self.device.name}: {count} jobs to measure.", file=sys.stderr)


def _serves(job: Job, studies: Collection[str]) -> bool:
    return not job.studies or any(name in studies for name in job.studies)


def _with_baseline_runs(config: Config, place: Place) -> Config:
    """`baseline: {run: TARGET}` means that target's run, which itself goes without the view."""
    changed: dict[str, list[Query]] = {}
    for key in ("figures", "tables", "macros"):
        changed[key] = []
        for view in getattr(config.report, key):
            if isinstance(view.baseline, OtherRun) and place.run_of:
                run = place.run_of.get(folded(view.baseline.run), view.baseline.run)
                view = view.model_copy(update={"baseline": OtherRun(run=run)})
                if run == place.run:
                    continue
            changed[key].append(view)
    own = {key: tuple(views) for key, views in changed.items()}
    return config.model_copy(update={"report": config.report.model_copy(update=own)})
