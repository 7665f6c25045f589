"""The Snakefile's one object. It plans on first use, so that `paper` needs no device."""

import os
import shlex
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snakemake.exceptions import WorkflowError

from gpuperf.core.errors import UsageError, unknown
from gpuperf.core.files import require_writable
from gpuperf.core.job import Job
from gpuperf.measuring.process import python_path
from gpuperf.report import written
from gpuperf.store import manifest
from gpuperf.sweep import cluster, slurm, steps
from gpuperf.sweep.cards import Cards
from gpuperf.sweep.config import load
from gpuperf.sweep.every_card import EveryCard
from gpuperf.sweep.launch import passed_config_files
from gpuperf.sweep.machines import Machine
from gpuperf.sweep.night import Night
from gpuperf.sweep.places import NEEDS_A_CLUSTER
from gpuperf.sweep.processes import Processes
from gpuperf.sweep.runs import Sweep, plan_runs
from gpuperf.sweep.steps import plain_errors
from gpuperf.sweep.stopping import stop_on_signals

if TYPE_CHECKING:
    from gpuperf.report.contents import Contents
    from gpuperf.report.drawn import Drawn

# Divides evenly among any number of GPUs up to 16.
DEVICE_UNITS = 720_720


def _contents(sweep: Sweep, needed: Sequence[str] = ()) -> "Contents":
    """Of the whole run, unless some of it is still to be measured and not `needed`."""
    is_whole = not needed or sweep.is_measured
    files = None if is_whole else frozenset(sweep.files_of(needed))
    return steps.stored_contents(sweep, files)


class Project:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._processes, self._one_at_a_time = Processes(), threading.Lock()
        self._begun: list[Sweep] = []
        # By run: the figures that are to be written, and those that have been drawn.
        self._due: dict[str, list[str]] = {}
        self._drawn: dict[str, dict[str, Drawn]] = {}
        self._pages_due: set[str] = set()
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
    def _loaded(self) -> load.Loaded:
        with plain_errors():
            return load.load(self.layers)

    @cached_property
    def cards(self) -> EveryCard:
        with plain_errors():
            return EveryCard(self._loaded, self._workflow.non_local_exec, self._night)

    @cached_property
    def sweeps(self) -> dict[str, Sweep]:
        with plain_errors():
            tonight = (self._night.recheck, self._night.date) if self._night else ({}, "")
            planned = plan_runs(self._loaded, self._workflow.non_local_exec, *tonight)
        for line in (line for sweep in planned for line in sweep.reasons):
            print(line, file=sys.stderr)
        return {sweep.run: sweep for sweep in planned}

    def _sweep(self, wildcards: Any) -> Sweep:
        with plain_errors():
            if not self.sweeps:
                raise UsageError("A single card's report is no target: use `gpuperf report`.")
            if wildcards.run not in self.sweeps:
                raise UsageError(unknown("run", wildcards.run, self.sweeps))
        return self.sweeps[wildcards.run]

    def measurements(self, wildcards: Any) -> list[str]:
        """Those of one study, or of all."""
        study = wildcards.get("study")
        sweeps, found = [*self.sweeps.values()], [] if study else self.cards.listings
        if study:
            own = self._sweep(wildcards)
            sweeps = [own, *(x for x in sweeps if x.run in own.baseline_runs)]
            with plain_errors():
                if study not in own.studies:
                    raise UsageError(unknown("study", study, own.studies))
        for sweep in sweeps:
            found += sweep.measurements([study] if study else sweep.studies)
        # Snakemake would not make a missing input of a figure that exists, however stale that is.
        self._workflow.dag.forcefiles.update(x for x in found if not Path(x).exists())
        return found

    def studies_for(self, folder: str) -> Callable[[Any], list[str]]:
        """The inputs of a figure or a table."""

        def inputs(wildcards: Any) -> list[str]:
            known = (sweep := self._sweep(wildcards)).outputs[folder]
            with plain_errors():
                if wildcards.name not in known:
                    raise UsageError(unknown(folder[:-1], wildcards.name, known))
            return sweep.study_tables(known[wildcards.name].studies or sweep.studies)

        return inputs

    def page_inputs(self, wildcards: Any) -> list[str]:
        return self._sweep(wildcards).page_inputs

    def targets(self, wildcards: Any) -> list[str]:
        return [*(x for sweep in self.sweeps.values() for x in sweep.targets), *self.cards.targets]

    def listings(self, wildcards: Any) -> list[str]:
        return self.cards.listings

    def measure_cards(self, wildcards: Any) -> None:
        with plain_errors():
            if self._workflow.is_main_process:
                return self.cards.measure(wildcards.machine)
            machine = Machine.frozen(wildcards.machine)
            try:
                return Cards(machine).measure()
            except UsageError as error:  # Another attempt would end alike.
                return machine.give_up(str(error))

    def judge_cards(self) -> None:
        with self._reporting():
            self.cards.report()

    def write_manifest(self, wildcards: Any) -> None:
        steps.outdate((sweep := self._sweep(wildcards)).results)
        # A night's second pass only adds jobs, and those that it loses must show.
        sweep.publish(at_once=bool(self._night))
        sweep.marker.touch()

    def measure(self, wildcards: Any) -> None:
        status = self._processes.measure(wildcards.run, wildcards.batch)
        if not self._workflow.is_main_process:  # A cluster's job has this one batch.
            self.end()
        if status:
            raise WorkflowError(f"The batch {wildcards.batch} ended with exit status {status}.")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Matplotlib's settings are the whole process's, and the device is free for others now."""
        self.end()
        with self._one_at_a_time, plain_errors():
            yield

    def _is_left_to_the_page(self, wildcards: Any, output: Sequence[str]) -> bool:
        """Its rule replaces all files at once, so the earlier report stays whole until then."""
        return wildcards.run in self._pages_due and all(map(os.path.exists, output))

    def write_study(self, wildcards: Any, output: Sequence[str]) -> None:
        if self._is_left_to_the_page(wildcards, output):
            return
        with self._reporting():
            from gpuperf.report.build import build_study

            sweep, name = self._sweep(wildcards), wildcards.study
            build_study(_contents(sweep, [name]), sweep.report, name)

    def write_figure(self, wildcards: Any, output: Sequence[str]) -> None:
        """Once all is measured, the first draws all that are due side by side."""
        with self._reporting():
            from gpuperf.report.build import build_figure, draw_figures

            sweep, name = self._sweep(wildcards), wildcards.name
            contents = _contents(sweep, sweep.outputs["figures"][name].studies)
            drawn = self._drawn.setdefault(sweep.run, {})
            if name not in drawn:
                due = [name, *self._due.get(sweep.run, ())] if sweep.is_measured else [name]
                drawn |= draw_figures(contents, [x for x in dict.fromkeys(due) if x not in drawn])
            if not self._is_left_to_the_page(wildcards, output):
                build_figure(contents, sweep.report, drawn[name])

    def write_table(self, wildcards: Any) -> None:
        with self._reporting():
            from gpuperf.report.build import build_table

            sweep, name = self._sweep(wildcards), wildcards.name
            contents = _contents(sweep, sweep.outputs["tables"][name].studies)
            build_table(contents, sweep.report, name)

    def write_page(self, wildcards: Any, log: str) -> None:
        """And every other file of the report."""
        with self._reporting():
            from gpuperf.report.build import build_report, draw_figures

            contents = _contents(sweep := self._sweep(wildcards))
            drawn = self._drawn.setdefault(sweep.run, {})
            drawn |= draw_figures(contents, [x for x in sweep.figures if x not in drawn])
            # In the plan's order, whichever was drawn first, since the page lists their warnings.
            done = [drawn[name] for name in sweep.outputs["figures"] if name in drawn]
            build_report(contents, sweep.report, done)
            sweep.unreported.unlink(missing_ok=True)
            steps.say(f"Report: {sweep.report / 'index.html'}", log)

    def write_paper(self, log: str) -> None:
        with self._reporting():
            if not steps.paper(self.stored_run, self.layers, log):
                os._exit(1)

    def end(self) -> None:
        self._processes.end_idle()
        with plain_errors():
            for sweep in (sweep for sweep in self._begun if not sweep.is_published):
                sweep.publish()

    def after_success(self) -> None:
        self.end()
        for sweep in self._begun:
            sweep.unreported.unlink(missing_ok=True)
        if self._name_bad_cards():
            os._exit(1)

    def _name_bad_cards(self) -> bool:
        with plain_errors():
            lines = self.cards.end() if "cards" in vars(self) else []
        sys.stdout.flush()
        print(*(f"{line}\n" for line in lines), sep="", end="", file=sys.stderr, flush=True)
        return bool(lines)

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
        share = asking(lambda jobs, run, _: DEVICE_UNITS // len(run.place.devices), 1)
        if given.nodes is None:  # A cluster needs --jobs.
            return {"gpuperf_device": DEVICE_UNITS if given.cores == 1 else share}
        return {
            "gpuperf_device": share,
            "mem_mb": asking(lambda jobs, run, _: cluster.memory_mb(jobs), 1),
            "runtime": asking(lambda jobs, run, attempt: cluster.runtime_minutes(jobs, attempt), 1),
            "gres": asking(lambda jobs, run, _: run.place.placement.gres, None),
            "slurm_partition": asking(lambda jobs, run, _: run.place.placement.partition, None),
            "slurm_account": asking(lambda jobs, run, _: run.place.placement.account, None),
        }

    def node_resources(self) -> dict[str, object]:
        """Of a machine's job. On the node too, whose job step asks for the cores anew."""

        def asking(ask: Callable[[cluster.Request, int], object]) -> Callable[..., object]:
            def resource(wildcards: Any, attempt: int) -> object:
                name, is_main = wildcards.machine, self._workflow.is_main_process
                machine = self.cards.machines[name] if is_main else Machine.frozen(name)
                return ask(machine.request, attempt) if machine.request else None

            return resource

        if self._workflow.resource_settings.nodes is None and self._workflow.is_main_process:
            return {"gpuperf_device": DEVICE_UNITS}
        return {
            "gpuperf_device": DEVICE_UNITS,
            "cpus_per_task": asking(lambda request, _: request.cpus),
            "mem_mb": asking(lambda request, _: request.memory_mb),
            "runtime": asking(lambda request, attempt: attempt * request.minutes),
            "gres": asking(lambda request, _: request.placement.gres),
            "slurm_partition": asking(lambda request, _: request.placement.partition),
            "slurm_account": asking(lambda request, _: request.placement.account),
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
        stop_on_signals(self._cancel_for((scheduler := self._workflow.scheduler)._executor))
        # Or Snakemake would start itself anew, and plan again, for each rule's body.
        (scheduler._local_executor or scheduler._executor).use_threads = True
        with plain_errors():
            require_writable(Path("logs"))
            for sweep in vars(self).get("sweeps", {}).values():
                if sweep.device.remote and not self._workflow.non_local_exec:
                    raise UsageError(NEEDS_A_CLUSTER)
                every = self._workflow.dag.needrun_jobs()
                jobs = [job for job in every if job.wildcards.get("run") == sweep.run]
                batches = [x.wildcards.batch for x in jobs if x.rule.name == "measure"]
                sweep.begin(batches, [Path(file) for job in jobs for file in job.output])
                sweep.announce(batches)
                self._begun.append(sweep)
                self._due[sweep.run] = [x.wildcards.name for x in jobs if x.rule.name == "figure"]
                self._pages_due.update(sweep.run for job in jobs if job.rule.name == "page")
            if "cards" in vars(self):
                self.cards.begin()

    def _cancel_for(self, executor: Any) -> Callable[[], None]:
        if type(executor).__module__ == slurm.PLUGIN:
            return slurm.adapt(executor, self.cards.machines if "cards" in vars(self) else {})
        if self._workflow.non_local_exec and "cards" in vars(self) and self.cards.machines:
            with plain_errors():
                raise UsageError("`nodes` need the executor slurm: use --profile slurm.")
        if self._workflow.non_local_exec:
            return lambda: executor.cancel_jobs(list(executor.active_jobs))
        return lambda: None

    def after_failure(self) -> None:
        """Report what there is if jobs were lost, and name each fault below Snakemake's output."""
        self.end()
        self._name_bad_cards()
        for sweep in self._begun:
            report = sweep.report
            if not sweep.is_published:
                stays = f"{sweep.results} and {report} show the earlier sweep until this is whole."
                print(f"\n{stays}", file=sys.stderr)
                continue
            if not sweep.is_measured:
                if self._night or not any(map(os.path.exists, sweep.files)):
                    continue
                from gpuperf.report.build import build_report

                with plain_errors():
                    build_report(_contents(sweep), report)
            elif sweep.unreported.exists():
                continue  # Its faults are those of an earlier sweep.
            faults = report / written.FAULTS
            if faults.is_file() and (lines := faults.read_text(encoding="utf-8")):
                print(f"\n{lines}Report: {report / 'index.html'}", file=sys.stderr)
