"""Locks between processes. The kernel drops one when its holders die, however they die."""

import fcntl
import itertools
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuperf.core.device import DeviceInfo

# Not TMPDIR, which differs between users and between cluster jobs on one machine.
_LOCK_FOLDER = Path("/tmp")
_POLL_S = 0.05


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
def exclusive(*devices: DeviceInfo) -> Iterator[tuple[DeviceInfo, int]]:
    """Wait for one of the devices that no other gpuperf job on this machine uses."""
    names = (f"gpuperf-{device.uuid or device.kind}.lock" for device in devices)
    descriptors = [open_lock(_LOCK_FOLDER / name) for name in names]
    try:
        for polls in itertools.count():
            for device, descriptor in zip(devices, descriptors, strict=True):
                if try_lock(descriptor):
                    yield device, descriptor
                    return
            if not polls:
                print(f"Waiting for another gpuperf job on the {device.name}", file=sys.stderr)
            time.sleep(_POLL_S)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
