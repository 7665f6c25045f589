"""manifest.json: the resolved config, the device, the operations, the studies and the files."""

import json
import os
import socket
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gpuperf.core.errors import UsageError
from gpuperf.core.files import write_atomically
from gpuperf.core.study import Part, Study
from gpuperf.store import FORMAT_VERSION

NAME = "manifest.json"
ALERTS = "alerts.txt"  # beside it: a line for each thing that the run's night found


def host_name() -> str:
    """Under Slurm, the name by which it knows this node."""
    return os.environ.get("SLURMD_NODENAME") or socket.gethostname()


@dataclass(frozen=True)
class Card:
    host: str
    uuid: str | None = None  # none for a CPU, and for a card that has never been seen


@dataclass(frozen=True)
class Manifest:
    run: str
    device: str  # with its memory and SM count
    config: dict[str, Any]
    files: list[str]  # relative to the run's folder
    # By name: origin, size, axes, baselines and counts. Format 1 has only built-in ones, and none.
    operations: dict[str, dict[str, Any]] = field(default_factory=dict)
    studies: Sequence[Study] = ()  # none: one for each operation
    format_version: int = FORMAT_VERSION
    sweep: str = ""  # the same in all runs of one sweep: a night's date, or else the config's `run`
    target: str = ""  # its name under `targets`
    card: Card | None = None  # with `cuda:each` and `nodes`, the one that all its files are from
    # Why the latest sweep did not measure all of the card. Then `files` say nothing of its state
    # now: they may be none, some, or an earlier sweep's. `device` is empty if it was never seen.
    missing: str = ""
    chosen: str = ""  # which of its machine's cards the sweep was for, if not all

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n"


def write(folder: Path, manifest: Manifest) -> None:
    write_atomically(folder / NAME, manifest.to_json().encode())


def read(folder: Path) -> Manifest:
    path = folder / NAME
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise UsageError(
                f"{path} has format version {content['format_version']}, and this gpuperf "
                f"reads up to {FORMAT_VERSION}; upgrade gpuperf"
            )
        return Manifest(
            str(content["run"]),
            str(content["device"]),
            dict(content["config"]),
            [str(name) for name in content["files"]],
            {name: dict(about) for name, about in dict(content.get("operations", {})).items()},
            [
                Study(**one | {"parts": [Part(**part) for part in one["parts"]]})
                for one in content.get("studies", ())
            ],
            sweep=str(content.get("sweep", "")),
            target=str(content.get("target", "")),
            card=Card(**content["card"]) if content.get("card") else None,
            missing=str(content.get("missing", "")),
            chosen=str(content.get("chosen", "")),
        )
    except OSError as error:
        below = sorted(str(found.parent) for found in folder.glob(f"*/{NAME}"))
        hint = f"; did you mean {' or '.join(below[:5])}?" if below else ""
        raise UsageError(f"{folder} is not a run: {path}: {error.strerror}{hint}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(
            f"{path} is not a gpuperf manifest ({error!r}); delete it and sweep again"
        ) from None
