"""With `cuda:each` or `nodes`, one job measures all cards of a machine, each into a run of its own.

Only that job can tell which cards are there. So a sweep begins by calling all that it knows
missing, and the job takes that back for each card that it has measured.
"""

import json
import os
import pickle
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError
from gpuperf.core.files import file_name, write_atomically
from gpuperf.store import manifest
from gpuperf.sweep import cluster, slurm
from gpuperf.sweep.config import load, nodes
from gpuperf.sweep.config.model import Config
from gpuperf.sweep.night import Night
from gpuperf.sweep.overlay import Overlay, overlays
from gpuperf.sweep.places import EACH, is_for_a_cluster, placement_of, remote_kind, run_name
from gpuperf.sweep.planning import plan_jobs
from gpuperf.sweep.roster import ROSTERS, Roster
from gpuperf.sweep.survey import VISIBLE

FOLDER = Path(".snakemake", "gpuperf-cards")
UNFINISHED = "its job has not finished"
_WAIT_S = 3600.0


@dataclass(frozen=True)
class Machine:
    """With one target. It is frozen for its job, which so never reads a config edited since."""

    host: str
    layers: Sequence[load.Layer]
    naming: Config  # just `run` and `targets`
    night: Night | None
    overlay: Overlay
    chosen: str = ""  # which of its cards, if not all: a GPU type, or CUDA_VISIBLE_DEVICES
    request: cluster.Request | None = None  # for a node
    obstacle: str = ""  # why it gets no job
    sweep_id: str = field(default_factory=lambda: uuid.uuid4().hex[:8])

    @classmethod
    def frozen(cls, name: str) -> Self:
        machine: Self = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
        return machine

    @property
    def name(self) -> str:
        return f"{file_name(self.host)}-{self.sweep_id}"

    @property
    def listing(self) -> Path:
        """Its job's output: by run, what is wrong with the card, if anything."""
        return FOLDER / f"{self.name}.json"

    @property
    def roster_file(self) -> Path:
        return ROSTERS / f"{file_name(f'{self.host} {self.chosen}')}.json"

    @property
    def group(self) -> str:
        """What the runs of all of this target's machines have in common."""
        return run_name(self.naming, self.overlay.target or "cards")

    def runs(self, roster: Roster) -> dict[str, DeviceInfo | None]:
        """Of these cards, and first one for any that have never been seen, or else for the CPU."""
        host, target = file_name(self.host), self.overlay.target
        found: dict[str, DeviceInfo | None] = {f"{self.group}-{host}": None}
        uuids = [str(card.uuid).removeprefix("GPU-") for card in roster.cards]
        for card, own in zip(roster.cards, uuids, strict=True):
            is_plain = sum(other.startswith(own[:8]) for other in uuids) == 1
            stem = run_name(self.naming, target or card.short_name)
            found[f"{stem}-{host}-{own[:8] if is_plain else own}"] = card
        return found

    def known_runs(self) -> dict[str, DeviceInfo | None]:
        """Those that it would have, if nothing had changed since it was last seen."""
        roster = Roster.read(self.roster_file)
        (unseen, _), *known = self.runs(roster).items()
        is_short = len(known) < max(self.request.cards if self.request else 0, 1)
        return dict([(unseen, None)] * (is_short or Path("results", unseen).exists()) + known)

    def is_whole_tonight(self, run: str) -> bool:
        """Then a night's later pass or start need not reach it."""
        folder = Path("results", run)
        if not (self.night and (folder / manifest.NAME).exists()):
            return False
        listed = manifest.read(folder)
        return not listed.missing and all((folder / name).exists() for name in listed.files)

    def is_due(self) -> bool:
        if not self.night:
            return True
        runs = self.known_runs()
        if any(map(self.night.recheck.get, runs)):
            return True
        # The pass for suspects does not wait for a missing node again.
        is_rechecking = any(self.night.recheck.values()) and not self.night.finished
        return not (is_rechecking or all(map(self.is_whole_tonight, runs)))

    def call_missing(self, run: str, card: DeviceInfo | None, why: str) -> None:
        if ((folder := Path("results", run)) / manifest.NAME).exists():
            listed = manifest.read(folder)
        else:
            listed = manifest.Manifest(
                run,
                card.model if card else "",
                {},
                [],
                sweep=self.night.date if self.night else self.naming.run,
                target=self.overlay.target,
                card=manifest.Card(self.host, card.uuid if card else None),
            )
        if not listed.card:
            raise UsageError(f"run: {folder} is not one card's; name another run")
        manifest.write(folder, replace(listed, missing=" ".join(why.split()), chosen=self.chosen))

    def begin(self) -> None:
        write_atomically(FOLDER / f"{self.name}.pickle", pickle.dumps(self))
        for run, card in self.known_runs().items():
            if not self.is_whole_tonight(run):
                self.call_missing(run, card, UNFINISHED)
        if self.obstacle:
            self.give_up(self.obstacle)

    def give_up(self, why: str) -> None:
        """On the cards that its job has not got to the end of."""
        for run, card in self.known_runs().items():
            if self._missing(run) == UNFINISHED:
                self.call_missing(run, card, why)
        write_atomically(self.listing, json.dumps(self.faults()).encode())

    def faults(self) -> dict[str, str]:
        """For each of its runs; empty if there is none."""
        if self.listing.exists():
            return dict(json.loads(self.listing.read_bytes()))
        return {run: (why := self._missing(run)) and f"missing: {why}" for run in self.known_runs()}

    def _missing(self, run: str) -> str:
        folder = Path("results", run)
        return manifest.read(folder).missing if (folder / manifest.NAME).exists() else UNFINISHED


def plan_machines(loaded: load.Loaded, on_cluster: bool, night: Night | None) -> list[Machine]:
    config = loaded.config
    naming = Config.model_construct(run=config.run, targets=config.targets, sweep=())
    shared = loaded.layers, naming, night
    if not (on_cluster or is_for_a_cluster(config)):
        each = overlays(config.targets) or [Overlay()] if config.device == EACH else []
        return [Machine(manifest.host_name(), *shared, x, os.getenv(VISIBLE, "")) for x in each]
    if not any(target.nodes for target in config.targets):
        return []
    if not on_cluster:
        raise UsageError("`nodes` are a Slurm cluster's: add --profile slurm, or remove them.")
    kind, known, machines = remote_kind(config), slurm.nodes(), []
    jobs = plan_jobs(loaded, DeviceInfo(kind, "", remote=True))
    for target, overlay in zip(config.targets, overlays(config.targets), strict=True):
        hosts = nodes.expand(target.nodes) if target.nodes else []
        if hosts and known.keys().isdisjoint(hosts):
            raise UsageError(f"targets: {target.name}: Slurm knows none of {target.nodes}.")
        gpu = "" if target.gpu in (None, "any") else str(target.gpu)
        wait_s = target.wait_s or config.slurm.wait_s or _WAIT_S
        for host in hosts:
            node = known.get(host, slurm.Node(obstacle="Slurm knows no such node"))
            cards = node.gpus.get(gpu, 0) if kind == "cuda" else 1
            gres = ":".join(filter(None, ["gpu", gpu, str(cards)])) if kind == "cuda" else None
            where = placement_of(config, target, gres)
            where = replace(where, partition=where.partition or node.partition)
            request = cluster.request(jobs, where, cards, node.cpus, node.memory_mb, wait_s)
            obstacle = node.obstacle or (not cards) * f"Slurm lists no {gpu or 'GPU'} on the node"
            chosen = gpu if kind == "cuda" else "cpu"
            machines.append(Machine(host, *shared, overlay, chosen, request, obstacle))
    return machines
