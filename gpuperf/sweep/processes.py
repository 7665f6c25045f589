"""The processes that measure a sweep's batches. One goes on from batch to batch, since a context,
handles and loaded kernels take seconds, and many studies take no longer than that."""

import json
import os
import select
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import IO

from gpuperf.sweep.batches import MOST_S
from gpuperf.sweep.measure import frozen_overlay
from gpuperf.sweep.overlay import Overlay


class Process:
    def __init__(
        self, overlay: Overlay, variables: Mapping[str, str], output: IO[str] | None = None
    ) -> None:
        self.overlay, self.began_s = overlay, time.monotonic()
        self._answers, theirs = os.pipe()
        # In a group of its own, since Ctrl-C would have it print a traceback. The project stops it.
        self._process = subprocess.Popen(
            [overlay.python, "-P", "-m", "gpuperf.sweep.measure", str(os.getpid()), str(theirs)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=(theirs,),
            env={**overlay.environment(), **variables},
            process_group=0,
            text=True,
        )
        os.close(theirs)

    def measure(self, run: str, batch: str, silence_s: float | None = None) -> bool:
        """False if it has ended instead. Raises TimeoutError if a point outlasts `silence_s`."""
        with suppress(BrokenPipeError):
            print(json.dumps([run, batch]), file=self._process.stdin, flush=True)
        answers = select.poll()
        answers.register(self._answers, select.POLLIN)
        while answers.poll(silence_s and min(1000 * silence_s, 2**31 - 1)):
            if (answer := os.read(self._answers, 1)) != b".":
                return bool(answer)
        raise TimeoutError

    def end(self, patience_s: float | None = None) -> int | None:
        """Returns its exit status, when it has left the device.

        One that is stuck in the driver cannot even be killed, so that is not waited for.
        """
        try:
            self._process.communicate(timeout=patience_s)
        except subprocess.TimeoutExpired:
            self._process.kill()
        os.close(self._answers)
        return self._process.returncode


class Processes:
    """As many as measure side by side."""

    def __init__(self) -> None:
        self._idle: list[Process] = []
        self._lock = threading.Lock()

    def measure(self, run: str, batch: str) -> int:
        """Returns the exit status that a process of the batch's own would have."""
        overlay = frozen_overlay(run)
        with self._lock:
            # Another target's would keep the device.
            while self._idle and self._idle[-1].overlay != overlay:
                self._idle.pop().end()
            process = self._idle.pop() if self._idle else Process(overlay, {})
        if not process.measure(run, batch):
            return process.end() or 1
        if time.monotonic() - process.began_s > MOST_S / 2:
            return process.end() or 0  # Others may be waiting for the device.
        with self._lock:
            self._idle.append(process)
        return 0

    def end_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().end()
