"""Locks between processes. The kernel drops one when its holders die, however they die."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuperf.devices.discovery import DeviceInfo

# Not TMPDIR, which differs between users and between cluster jobs on one machine.
_LOCK_FOLDER = Path("/tmp")


def open_lock(path: Path) -> int:
    """Read-only, and created apart from opening, so that users can share one file in /tmp."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, os.O_RDONLY)
    os.fchmod(descriptor, 0o644)
    return descriptor


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def exclusive(device: DeviceInfo) -> Iterator[int]:
    """Wait until no other gpuperf job on this machine uses the device."""
    descriptor = open_lock(_LOCK_FOLDER / f"gpuperf-{device.uuid or device.kind}.lock")
    try:
        if not try_lock(descriptor):
            print(f"Waiting for another gpuperf job on the {device.name}", file=sys.stderr)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)
