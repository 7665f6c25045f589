"""The Snakefile's one object. It plans on first use, so that `paper` needs no device."""

import os
import shlex
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from gpuperf.core.errors import UsageError
from gpuperf.core.files import require_writable
from gpuperf.core.job import Job
from gpuperf.measuring.process import python_path
from gpuperf.store import manifest
from gpuperf.sweep import cluster, slurm
from gpuperf.sweep.config import load
from gpuperf.sweep.launch import passed_config_files
from gpuperf.sweep.night import Night
from gpuperf.sweep.runs import Sweep, plan_runs
from gpuperf.sweep.steps import plain_errors
from gpuperf.sweep.stopping import stop_on_signals

# Divides evenly among any number of GPUs up to 16.
DEVICE_UNITS = 720_720


class Project:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.pid, self.python = os.getpid(), sys.executable
        if workflow.is_main_process:
            stop_on_signals()

    @cached_property
    def _night(self) -> Night | None:
        """`gpuperf nightly` passes its frozen plan, which replaces every config file."""
        file = self._workflow.config_settings.config.get("night")
        with plain_errors():
            return Night.read(Path(file)) if file else None

    @cached_property
    def layers(self) -> list[load.Layer]:
        given = self._workflow.config_settings
        with plain_errors():
            if self._night:
                return [load.Layer(str(self._night.path), self._night.config)]
            # As typed, since Snakemake reads `run=1.10` as the number 1.1.
            files = [*given.configfiles, *passed_config_files()]
            return load.layers(files, given.config_args or [])

    @cached_property
    def sweeps(self) -> dict[str, Sweep]:
        with plain_errors():
            recheck = self._night.recheck if self._night else {}
            planned = plan_runs(load.load(self.layers), self._workflow.non_local_exec, recheck)
        return {sweep.run: sweep for sweep in planned}

    def measurements(self, wildcards: Any) -> list[str]:
        """Those of one run, or of all."""
        runs = [wildcards.run] if "run" in wildcards.keys() else self.sweeps  # noqa: SIM118
        return [name for run in runs for name in self.sweeps[run].measurements]

    def targets(self, wildcards: Any) -> list[str]:
        return [name for sweep in self.sweeps.values() for name in sweep.targets]

    def resources(self) -> dict[str, object]:
        """Of a batch. Only those that can matter: each slows the planning of every job."""

        def asking(
            ask: Callable[[list[Job], Sweep, int], object], default: object
        ) -> Callable[..., object]:
            def resource(wildcards: Any, attempt: int) -> object:
                # On a node, the job has its allocation already.
                sweep = self.sweeps.get(wildcards.run) if self._workflow.is_main_process else None
                jobs = sweep.batches.get(wildcards.batch) if sweep else None
                return ask([*jobs.values()], sweep, attempt) if sweep and jobs else default

            return resource

        given = self._workflow.resource_settings
        share = asking(lambda jobs, run, _: DEVICE_UNITS // run.device_count, 1)
        if given.nodes is None:  # A cluster needs --jobs.
            return {"gpuperf_device": DEVICE_UNITS if given.cores == 1 else share}
        return {
            "gpuperf_device": share,
            "mem_mb": asking(lambda jobs, run, _: cluster.memory_mb(jobs), 1),
            "runtime": asking(lambda jobs, run, attempt: cluster.runtime_minutes(jobs, attempt), 1),
            "gres": asking(lambda jobs, run, _: run.placement.gres, None),
            "slurm_partition": asking(lambda jobs, run, _: run.placement.partition, None),
            "slurm_account": asking(lambda jobs, run, _: run.placement.account, None),
        }

    @cached_property
    def stored_run(self) -> str:
        """The run that the config names; where that takes a device to tell, the latest."""
        with plain_errors():
            run = load.run_name(self.layers)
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
        # Again, since the scheduler has set a handler that waits for the running jobs.
        stop_on_signals(self._cancel_for(self._workflow.scheduler._executor))
        with plain_errors():
            require_writable(Path("logs"))
            for sweep in vars(self).get("sweeps", {}).values():
                if sweep.device.remote and not self._workflow.non_local_exec:
                    raise UsageError("`targets` are a cluster's: add --profile, or remove them.")
                sweep.begin()

    def _cancel_for(self, executor: Any) -> Callable[[], None]:
        if type(executor).__module__ == slurm.PLUGIN:
            return slurm.adapt(executor)
        if self._workflow.non_local_exec:
            return lambda: executor.cancel_jobs(list(executor.active_jobs))
        return lambda: None

    def after_failure(self) -> None:
        """Report what there is if jobs were lost, and name each fault below Snakemake's output."""
        for run, sweep in vars(self).get("sweeps", {}).items():
            report = Path("reports", run)
            if not all(map(os.path.exists, sweep.files)):
                if self._night or not any(map(os.path.exists, sweep.files)):
                    continue
                from gpuperf.report.build import build_report
                from gpuperf.store.runs import load_results

                with plain_errors():
                    build_report(load_results([sweep.results]), report)
            faults = report / "faults.txt"
            if faults.is_file() and (lines := faults.read_text(encoding="utf-8")):
                print(f"\n{lines}Report: {report / 'index.html'}", file=sys.stderr)
