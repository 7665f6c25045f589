"""The Snakefile's one object. It plans on first use, so that `paper` needs no device."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from gpuperf.config import load
from gpuperf.config.report import ReportSettings
from gpuperf.errors import UsageError
from gpuperf.measuring.supervisor import python_path
from gpuperf.pipeline.steps import plain_errors
from gpuperf.pipeline.sweep import Sweep, layers
from gpuperf.store import manifest


class Project:
    def __init__(self, config_files: Sequence[Path], overrides: Mapping[str, Any]) -> None:
        self._given = config_files, overrides
        self.pid = os.getpid()

    @cached_property
    def _loaded(self) -> load.Loaded:
        with plain_errors():
            return load.load(layers(*self._given))

    @cached_property
    def sweep(self) -> Sweep:
        with plain_errors():
            return Sweep(self._loaded)

    @property
    def report_settings(self) -> ReportSettings:
        return self._loaded.config.report

    @cached_property
    def stored_run(self) -> str:
        """The run that the config names; where that takes a device to tell, the latest."""
        run = self._loaded.config.run
        pattern = "*" if run == "auto" else run.replace("{device}", "*")
        found = list(Path("results").glob(f"{pattern}/{manifest.NAME}"))
        with plain_errors():
            if not found:
                raise UsageError(f"results/{pattern}/ holds no run. Sweep first, or set `run`.")
        return max(found, key=lambda path: path.stat().st_mtime).parent.name

    def begin(self) -> None:
        os.environ["PYTHONPATH"] = python_path()
        # Snakemake pastes this into a shell command unquoted, and a path may have spaces.
        sys.executable = shlex.quote(sys.executable)
        if "sweep" in vars(self):
            with plain_errors():
                self.sweep.begin()

    def name_faults(self) -> None:
        """Again at the very end, below what Snakemake says about the failed verdict."""
        faults = Path("reports", self.sweep.run if "sweep" in vars(self) else "", "faults.txt")
        if faults.is_file() and (lines := faults.read_text(encoding="utf-8")):
            print(f"\n{lines}Report: {faults.with_name('index.html')}", file=sys.stderr)
