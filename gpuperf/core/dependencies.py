"""What a job's workers loaded and opened, as its result keeps it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

IN_FLIGHT = "changed in flight"  # in place of a fingerprint, and so equal to none
_SYSTEM = ("/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/", "/etc/", "/opt/", "/var/", "/run/")


@dataclass
class Dependencies:
    """Paths in the project start there, and all others are absolute."""

    packages: dict[str, str] = field(default_factory=dict)
    # By kind (see fingerprints.OF_PATH) and then by path, the fingerprint.
    paths: dict[str, dict[str, str]] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)  # by the code itself
    project: str = ""  # where it was, if a path leads to a folder that may move along with it
    plan: dict[str, str] = field(default_factory=dict)  # the job's own `plan`

    def add(self, kind: str, path: str, fingerprint: str) -> None:
        known, name = self.paths.setdefault(kind, {}), in_project(path)
        known[name] = fingerprint if known.get(name, fingerprint) == fingerprint else IN_FLIGHT
        if Path(name).is_absolute() and not is_of_the_system(name):
            self.project = str(Path.cwd())


def in_project(path: str) -> str:
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def is_of_the_system(path: str) -> bool:
    """Then it belongs to one machine, and not to all of a cluster's."""
    return in_project(path).startswith(_SYSTEM)
