"""Locks between processes. The kernel drops one when its holder dies, however it dies."""

import fcntl
import itertools
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from gpuperf.core.device import DeviceInfo

# Not TMPDIR, which differs between users and between cluster jobs on one machine.
_LOCK_FOLDER = Path("/tmp")
_POLL_S = 0.05
_TURN_S = 90.0


def open_lock(path: Path) -> int:
    """Created apart from opening, so that users can share one file in /tmp."""
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, os.O_NOFOLLOW | (os.O_RDWR if os.access(path, os.W_OK) else 0))
    os.fchmod(descriptor, 0o666)
    return descriptor


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    with suppress(OSError):  # It may be read-only.
        os.pwrite(descriptor, f"{os.getpid():<10}".encode(), 0)
    return True


def holder(descriptor: int) -> str:
    """Of a lock that is taken."""
    try:
        process = psutil.Process(int(os.pread(descriptor, 10, 0)))
        command = " ".join(process.cmdline())[:200]
        return f"process {process.pid} of {process.username()}, {command!r}"
    except (psutil.Error, ValueError):
        return "a process that cannot be seen from here"


@contextmanager
def in_turn(name: str) -> Iterator[None]:
    """One of this machine's jobs at a time, unless one keeps it so long that it may have hung."""
    descriptor = open_lock(_LOCK_FOLDER / f"gpuperf-{name}.lock")
    try:
        deadline_s = time.monotonic() + _TURN_S
        while not try_lock(descriptor) and time.monotonic() < deadline_s:
            time.sleep(_POLL_S)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


@contextmanager
def exclusive(*devices: DeviceInfo) -> Iterator[DeviceInfo]:
    """Wait for one of the devices that no other gpuperf job on this machine uses."""
    names = (f"gpuperf-{device.uuid or device.kind}.lock" for device in devices)
    descriptors = [open_lock(_LOCK_FOLDER / name) for name in names]
    try:
        for polls in itertools.count():
            for device, descriptor in zip(devices, descriptors, strict=True):
                if try_lock(descriptor):
                    yield device
                    return
            if not polls:
                held = f"on the {device.name}: {'; '.join(map(holder, descriptors))}"
                print(f"Waiting for another gpuperf job {held}", file=sys.stderr)
            time.sleep(_POLL_S)
    finally:
        for descriptor in descriptors:
            # Closing alone would leave the lock with any fork of this process.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)
