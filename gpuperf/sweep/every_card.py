"""A sweep of every card as Snakemake sees it: a job for each machine, and then the fleet's page."""

import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpuperf.backends import lock
from gpuperf.core.errors import UsageError
from gpuperf.core.files import require_writable
from gpuperf.store import manifest
from gpuperf.sweep import steps
from gpuperf.sweep.cards import Cards
from gpuperf.sweep.config import load
from gpuperf.sweep.machines import FOLDER, plan_machines
from gpuperf.sweep.night import Night
from gpuperf.sweep.overlay import Overlay
from gpuperf.sweep.roster import ROSTERS
from gpuperf.sweep.runs import Sweep


class EveryCard:
    def __init__(self, loaded: load.Loaded, on_cluster: bool, night: Night | None) -> None:
        every = plan_machines(loaded, on_cluster, night)
        self.machines = {machine.name: machine for machine in every if machine.is_due()}
        # This machine's are planned now, so that a dry run shows them.
        self._here = {x: Cards(one, loaded) for x, one in self.machines.items() if not one.request}
        self._name = uuid.uuid4().hex[:12]
        self.targets = [str(FOLDER / f"{self._name}.judged")] * bool(every)

    @property
    def listings(self) -> list[str]:
        return [str(one.listing) for one in self.machines.values() if not one.obstacle]

    def begin(self) -> None:
        """Claim the runs until this process ends."""
        for group in {machine.group for machine in self.machines.values()}:
            require_writable(ROSTERS)
            ROSTERS.mkdir(parents=True, exist_ok=True)
            if not lock.try_lock(lock.open_lock(ROSTERS / f"{group}.lock")):
                raise UsageError(
                    f"Another sweep is writing the runs of {group}. Start this one again when it "
                    "has ended, or name another run with --config run=NAME."
                )
        for machine in self.machines.values():
            machine.begin()
            if machine.request:
                plan = machine.obstacle or f"{machine.request.cards} to measure"
                print(f"Cards of {machine.host} for {machine.group}: {plan}.", file=sys.stderr)

    def measure(self, name: str) -> None:
        self._here[name].measure()

    def end(self) -> list[str]:
        """Returns a line for each card that is missing, or has a wrong or failed row."""
        found = [pair for machine in self.machines.values() for pair in machine.faults().items()]
        for name in (*self.machines, self._name):  # with the rules' logs, which stay empty
            for file in (*FOLDER.glob(f"{name}.*"), *Path("logs", "cards").glob(f"{name}.log")):
                file.unlink()
        return [f"{run}: {fault}" for run, fault in found if fault]

    def report(self) -> None:
        groups: dict[str, list[str]] = {}
        for machine in self.machines.values():
            groups.setdefault(machine.group, []).extend(f"results/{x}" for x in machine.faults())
        with ThreadPoolExecutor(1) as pool:
            judged = pool.map(_judge, groups, groups.values())
            # A cluster's hundreds of cards get no report each: that takes seconds a card.
            for sweep in (sweep for cards in self._here.values() for sweep in cards.sweeps):
                _report(sweep)
            print(*judged, sep="", end="", file=sys.stderr)


def _report(sweep: Sweep) -> None:
    from gpuperf.report.build import build_report

    if manifest.read(sweep.results).missing:
        return
    if not sweep.marker.exists() or sweep.pending or sweep.baseline_runs:
        steps.outdate(sweep.results)
        build_report(steps.stored_contents(sweep, None), sweep.report)
        sweep.marker.touch()
    print(f"Report: {sweep.report / 'index.html'}", file=sys.stderr)


def _judge(group: str, runs: list[str]) -> str:
    command = "-P", "-m", "gpuperf", "fleet", *runs, "--output", f"reports/fleet-{group}"
    done = subprocess.run([Overlay().python, *command], capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        raise UsageError(f"The cards of {group} could not be judged:\n{done.stderr.strip()}")
    return done.stdout + done.stderr
