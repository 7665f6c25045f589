"""A machine's job: find its cards, and measure them side by side, each in processes of its own."""

import json
import os
import re
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from gpuperf.backends import discovery
from gpuperf.core.columns import SAMPLES
from gpuperf.core.errors import UsageError
from gpuperf.core.files import write_atomically
from gpuperf.store import manifest
from gpuperf.sweep import cluster, survey
from gpuperf.sweep.config import load
from gpuperf.sweep.machines import UNFINISHED, Machine
from gpuperf.sweep.places import Place, run_of_each_target
from gpuperf.sweep.processes import Process
from gpuperf.sweep.roster import Roster
from gpuperf.sweep.runs import Sweep

_LEAVING_S = 30.0


class Cards:
    """Those of this machine, as they are now. Making it changes nothing on disk."""

    def __init__(self, machine: Machine, loaded: load.Loaded | None = None) -> None:
        self.machine, loaded = machine, loaded or load.load(machine.layers)
        before, night = Roster.read(machine.roster_file), machine.night
        count = machine.request.cards if machine.request else None
        if loaded.config.device == "cpu":
            found, self._roster = survey.Survey([discovery.host()]), Roster()
        else:
            uuids = [str(card.uuid) for card in before.cards]
            found = survey.survey(machine.overlay, count or before.count, uuids)
            self._roster = before.after(found.cards, count)
        if not (found.cards or before.cards or machine.request):
            raise UsageError(found.error)

        self._runs = machine.runs(self._roster)
        self.sweeps: list[Sweep] = []
        self._absent: dict[str, str] = {}  # by run, why
        seen, roster = {card.uuid: card for card in found.cards}, self._roster
        for run, known in self._runs.items():
            if card := seen.get(known.uuid if known else None):
                suffix = run.removeprefix(machine.group)
                place = Place(
                    run,
                    (replace(card, index=0),),
                    machine.overlay,
                    run_of_each_target(loaded.config, suffix),
                    card=manifest.Card(machine.host, card.uuid),
                    chosen=machine.chosen,
                )
                tonight = (night.recheck, night.date) if night else ({}, "")
                self.sweeps.append(Sweep(loaded, place, *tonight))
            elif known:
                self._absent[run] = found.error or (
                    f"the driver no longer lists it; if that is meant, delete {machine.roster_file}"
                )
            elif len(roster.cards) < roster.count or (
                found.error and len(seen) == len(roster.cards)
            ):
                listed = f"the driver lists {len(seen)} of the {roster.count} cards"
                self._absent[run] = found.error or listed
        for sweep in self.sweeps:
            print(*(f"{line}\n" for line in sweep.reasons), sep="", end="", file=sys.stderr)
            sweep.announce(sweep.batches)

    def measure(self) -> None:
        machine, runs = self.machine, [*(sweep.run for sweep in self.sweeps), *self._absent]
        former = machine.known_runs()
        if self._roster.cards:
            self._roster.save(machine.roster_file)
        for run in former.keys() - runs:
            _retire(Path("results", run))
        for run, why in self._absent.items():
            machine.call_missing(run, self._runs[run], why)
        for sweep in self.sweeps:
            sweep.begin(sweep.batches, ())
            sweep.publish(bool(machine.night), missing=UNFINISHED * bool(sweep.pending))
        threads = max((sweep.config.cpu.threads for sweep in self.sweeps), default=1)
        with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // threads)) as pool:
            ends = [*pool.map(self._measure_and_publish, self.sweeps)]
        if machine.request and UNFINISHED in ends:  # Without a listing, the job is retried.
            raise InterruptedError("Slurm is ending this job.")
        faults = {run: _fault(Path("results", run)) for run in runs}
        write_atomically(machine.listing, json.dumps(faults).encode())

    def _measure_and_publish(self, sweep: Sweep) -> str:
        if not sweep.batches:
            return ""
        sweep.publish(bool(self.machine.night), missing=(why := _measure(sweep)))
        print(f"Run {sweep.run}: {why or 'measured'}\n", end="", file=sys.stderr)
        return why


def _retire(run: Path) -> None:
    """Of a card that is no longer expected. Its results stay."""
    if [file.name for file in run.glob("*")] == [manifest.NAME]:
        shutil.rmtree(run)
    elif (run / manifest.NAME).exists():
        manifest.write(run, replace(manifest.read(run), missing="it has left the machine"))


def _measure(sweep: Sweep) -> str:
    """Returns why it is not whole, unless it is."""
    log, why, process = Path("logs", sweep.run, "card.log"), "", None
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w", encoding="utf-8") as output:
        for batch, jobs in sweep.batches.items():
            process = process or Process(sweep.place.overlay, survey.alone(sweep.device), output)
            silence_s = cluster.silence_s([*jobs.values()])
            try:
                is_done = process.measure(sweep.run, batch, silence_s)
            except TimeoutError:
                process.end(patience_s=0)
                return f"no point ended for {silence_s:.0f} s; see {log}"
            if not is_done:
                status, process = process.end(_LEAVING_S), None
                if status in (-signal.SIGTERM, 128 + signal.SIGTERM):
                    return UNFINISHED
                said = re.search("^gpuperf: (.*)", log.read_text("utf-8", "replace"), re.MULTILINE)
                why = said[1] if said else f"its process ended with status {status}; see {log}"
    if process:
        process.end(_LEAVING_S)
    return why


def _fault(run: Path) -> str:
    from gpuperf.store import rows

    if (listed := manifest.read(run)).missing:
        return f"missing: {listed.missing}"
    try:
        tables = [rows.read(run / name, SAMPLES) for name in listed.files]
    except UsageError as error:
        return str(error)
    statuses = [status for table in tables for status in table["status"].to_pylist()]
    return ", ".join(f"{statuses.count(x)} {x}" for x in ("wrong", "failed") if x in statuses)
