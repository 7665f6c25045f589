"""A sweep as Snakemake sees it: the files to make, and which of them exist."""

import hashlib
import itertools
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gpuperf import sources
from gpuperf.config import load
from gpuperf.config.values import folded
from gpuperf.devices import discovery, lock
from gpuperf.errors import UsageError
from gpuperf.job import Job
from gpuperf.planning import file_stem, plan_jobs
from gpuperf.store import manifest


def layers(files: Sequence[Path], overrides: Mapping[str, Any]) -> list[load.Layer]:
    """config.yaml, then a preset, then each --configfile, then --config."""
    presets = [value for key, value in overrides.items() if folded(key) == "preset"]
    rest = {key: value for key, value in overrides.items() if folded(key) != "preset"}
    return [
        load.default_layer(),
        *map(load.preset_layer, presets),
        *(load.read_layer(Path(os.path.relpath(file))) for file in files),
        load.Layer("--config", rest),
    ]


class Sweep:
    def __init__(self, loaded: load.Loaded) -> None:
        config = self.config = loaded.config
        self.device = discovery.resolve(config.device)
        pattern = "{device}" if config.run == "auto" else config.run
        self.run = pattern.replace("{device}", self.device.short_name)
        self.results = Path("results", self.run)
        if self.run == "reference":
            raise UsageError("run: reports/reference/ is the published run; choose another name")
        self._require_same_device()

        self.jobs: dict[str, Job] = {
            self._current_file(file_stem(job)): job for job in plan_jobs(loaded, self.device)
        }
        self.pending = {name for name in self.jobs if not (self.results / name).exists()}
        if not (self.results / manifest.NAME).exists():
            for marker in self.results.glob(".plan-*"):
                marker.unlink()
        resolved = config.model_dump(mode="json", exclude_defaults=True, exclude={"retry"})
        resolved |= {"run": self.run, "device": self.device.setting}
        self.manifest = manifest.Manifest(self.run, self.device.model, resolved, list(self.jobs))

    def _require_same_device(self) -> None:
        if (self.results / manifest.NAME).exists():
            earlier = manifest.read(self.results).device
            if earlier != self.device.model:
                raise UsageError(
                    f"run: {self.results} holds results of {earlier}, and this is "
                    f"{self.device.model}; name another run with --config run=NAME"
                )

    def _current_file(self, stem: str) -> str:
        """The latest attempt at a job, or the next one if it is to be retried."""
        current, names = f"{stem}.parquet", (f"{stem}-try{n}.parquet" for n in itertools.count(2))
        while (self.results / (following := next(names))).exists():
            current = following
        if self.config.retry and _deserves_retry(self.results / current):
            return following
        return current

    @property
    def files(self) -> list[str]:
        return [str(self.results / name) for name in self.jobs]

    @property
    def marker(self) -> str:
        """Exists while the manifest on disk is this plan's; making it removes any other.

        So a changed config or report code rebuilds the report, and so does going back.
        """
        code = [f for f in (sources.PACKAGE / "report").iterdir() if f.is_file()]
        plan = hashlib.sha256(repr((self.manifest, sources.digest(code))).encode()).hexdigest()
        return str(self.results / f".plan-{plan[:12]}")

    @property
    def targets(self) -> list[str]:
        """Every file, because Snakemake makes no missing input of a target that exists."""
        report = ("index.html", "tables/summary.csv", "tables/summary.parquet", "figures")
        made = [f"reports/{self.run}/{name}" for name in (*report, "faults.txt", ".passed")]
        return [self.marker, *self.files, *made]

    def job(self, wildcards: Any) -> Job:
        return self.jobs[f"{wildcards.job}.parquet"]

    def only_if_pending(self, wildcards: Any) -> list[str]:
        """An input that nothing makes, for a file that exists or that no job of the plan writes.

        Snakemake then has no rule for that file, so that not even --forceall deletes it.
        """
        pending = wildcards.run == self.run and f"{wildcards.job}.parquet" in self.pending
        return [] if pending else ["a job in the plan"]

    def begin(self) -> None:
        """Claim the run until this process ends. Unlike Snakemake's lock, kill -9 frees it."""
        self.results.mkdir(parents=True, exist_ok=True)
        claimed = lock.try_lock(lock.open_lock(self.results / ".lock"))
        if not claimed or any((self.results / name).exists() for name in self.pending):
            raise UsageError(
                f"Another sweep is writing {self.results}. Start this one again when it has "
                "ended, or name another run with --config run=NAME."
            )
        for partial in self.results.rglob(".*.partial"):
            partial.unlink()
        if self.device.kind == "cpu" and self.config.device == "auto":
            print(discovery.NO_GPU, file=sys.stderr)
        print(
            f"Run {self.run} on {self.device.name}: {len(self.pending)} of {len(self.jobs)} "
            "jobs to measure.",
            file=sys.stderr,
        )


def _deserves_retry(path: Path) -> bool:
    from gpuperf.store import rows

    if not path.exists():
        return False
    try:
        table = rows.read(path)
    except UsageError:
        return True
    # Memory that was short then may be free now.
    return any(
        row["status"] == "failed" or (row["status"] == "skipped" and " free" in row["reason"])
        for row in table.select(["status", "reason"]).to_pylist()
    )
