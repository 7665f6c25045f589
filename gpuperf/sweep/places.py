"""Where each run of a sweep is measured: on which devices, and with which target's libraries."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpuperf.backends import discovery
from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError
from gpuperf.core.values import folded
from gpuperf.store.manifest import Card
from gpuperf.sweep.cluster import Placement
from gpuperf.sweep.config.cluster import Slurm, Target
from gpuperf.sweep.config.model import Config
from gpuperf.sweep.overlay import Overlay, overlays

EACH = "cuda:each"
NEEDS_A_CLUSTER = (
    "`targets` are a cluster's: add --profile. To compare libraries on this machine, give one of "
    "them `packages` or `modules`, and remove `slurm` and their `gpu`, `partition` and `account`."
)


@dataclass(frozen=True)
class Place:
    run: str
    devices: tuple[DeviceInfo, ...]  # of one model; a job takes the first that is free
    overlay: Overlay = field(default_factory=Overlay)
    run_of: Mapping[str, str] = field(default_factory=dict)  # each target's, by its folded name
    placement: Placement = field(default_factory=Placement)
    card: Card | None = None
    chosen: str = ""  # as in the manifest


def run_name(config: Config, device: str) -> str:
    """`device` is the target's name, if there are targets."""
    pattern = "{device}" if config.run == "auto" else config.run
    if len(config.targets) > 1 and "{device}" not in pattern:
        pattern += "-{device}"
    return pattern.replace("{device}", device)


def run_of_each_target(config: Config, suffix: str = "") -> dict[str, str]:
    return {folded(x.name): run_name(config, x.name) + suffix for x in config.targets}


def is_for_a_cluster(config: Config) -> bool:
    """Whether its targets say so, or there is nothing that they could compare on this machine."""
    keys = ((x.nodes, x.gpu, x.partition, x.account) for x in config.targets)
    if any(map(any, keys)) or (config.targets and config.slurm != Slurm()):
        return True
    return bool(config.targets) and not any(x.packages or x.modules for x in config.targets)


def remote_kind(config: Config) -> str:
    has_nodes = config.targets and all(target.nodes for target in config.targets)
    if config.device == EACH and not has_nodes:
        raise UsageError(f"On a cluster, `device: {EACH}` needs `nodes` in each of `targets`.")
    if config.device not in ("cuda", "cpu", EACH, *["auto"] * bool(config.targets)):
        raise UsageError(
            f"`device: {config.device}` cannot be told from a login node. List the GPU types "
            "under `targets`, or set `device: cuda` or `device: cpu`."
        )
    return "cpu" if config.device == "cpu" else "cuda"


def placement_of(config: Config, target: Target, gres: str | None) -> Placement:
    slurm = config.slurm
    return Placement(target.partition or slurm.partition, target.account or slurm.account, gres)


def places_of(config: Config, on_cluster: bool) -> list[Place]:
    """Of the runs that are not one card's."""
    run_of = run_of_each_target(config)
    if not (on_cluster or is_for_a_cluster(config)):
        if config.device == EACH:
            return []
        devices = discovery.resolve_all(config.device)
        return [
            Place(run_name(config, one.target or devices[0].short_name), devices, one, run_of)
            for one in overlays(config.targets) or [Overlay()]
        ]
    kind, places = remote_kind(config), []
    targets = config.targets or [Target(name="gpu" if kind == "cuda" else "cpu", gpu="any")]
    for target, overlay in zip(targets, overlays(targets), strict=True):
        gpu = target.gpu or (target.name if kind == "cuda" else "any")
        gres = f"gpu:{gpu}:1" if gpu != "any" else "gpu:1" if kind == "cuda" else None
        device, run = DeviceInfo(kind, target.name, remote=True), run_name(config, target.name)
        if not target.nodes:
            places.append(
                Place(run, (device,), overlay, run_of, placement_of(config, target, gres))
            )
    return places
