"""A worker process, as its supervisor sees it."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any

import psutil

from gpuperf.core.sources import PACKAGE
from gpuperf.measuring.journal import Journal
from gpuperf.measuring.printed import Log
from gpuperf.measuring.status import Status

# Each would change what a vendor's contender computes, or make every launch synchronise.
# cuBLAS and cuSOLVER get new switches with each release, so all go but those for their logs, for
# finding them, and the one that PyTorch demands for determinism.
_OVERRIDES = re.compile(
    "CUPY_TF32|NVIDIA_TF32_OVERRIDE|CUDA_LAUNCH_BLOCKING"
    "|(CUBLAS|CUBLASLT|CUSOLVER|CUSOLVERDN)_(?!LOG|ROOT|HOME|PATH|DIR|INC|LIB|WORKSPACE_CONFIG).*"
)
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# glibc raises these up to here as a process frees large blocks. Left to it, whether an allocation
# has to fault its pages in would depend on the points before.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
_MARK = "GPUPERF_WORKER"
_POLL_S = 1.0  # Seldom, since waking can disturb a call that the host times.
_PIPE_BYTES = 1 << 16


def python_path() -> str:
    """PYTHONPATH under which a child imports this very copy of gpuperf."""
    checkout = [str(PACKAGE.parent)] if (PACKAGE.parent / "Snakefile").exists() else []
    inherited = [part for part in os.environ.get("PYTHONPATH", "").split(os.pathsep) if part]
    return os.pathsep.join(dict.fromkeys(checkout + inherited))


def worker_environment(host_threads: int) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not _OVERRIDES.fullmatch(name)}
    threads = dict.fromkeys(_THREAD_LIMITS, str(host_threads))
    return _MALLOC | kept | threads | {"PYTHONPATH": python_path()}


class Worker:
    """It imports its libraries at once, and leaves the device alone until it gets a point."""

    def __init__(self, device_kind: str, host_threads: int) -> None:
        self._connection, theirs = Pipe()
        self.log, self.journal = Log(), Journal()
        # All that it starts inherits this, and so is found even after leaving its session.
        self._mark = uuid.uuid4().hex
        self._started: list[psutil.Process] = []
        self._has_hung = False
        with theirs, tempfile.TemporaryFile() as status:
            self.status = Status.shared_through(status.fileno())
            passed = theirs.fileno(), status.fileno(), self.journal.file.fileno()
            # -P: a stray statistics.py in the user's folder must not replace Python's own.
            command = [sys.executable, "-P", "-m", "gpuperf.measuring.worker"]
            self._process = subprocess.Popen(
                [*command, device_kind, *map(str, passed)],
                pass_fds=passed,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=worker_environment(host_threads) | {_MARK: self._mark},
                start_new_session=True,
            )
        assert self._process.stdout
        self._output = self._process.stdout
        os.set_blocking(self._output.fileno(), False)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(
        self, request: object, timeout_s: float, on_poll: Callable[[], None]
    ) -> Iterator[tuple[str, Any]]:
        """Its messages, up to "done". They end without that if it dies, or is ended for hanging."""
        self._signal(signal.SIGCONT)
        sources: list[Any] = [self._connection, self._output]
        with suppress(EOFError, ConnectionError):
            self._connection.send(request)
            ran_s, is_quiet = time.monotonic(), False
            while True:
                on_poll()
                now_s = time.monotonic()
                # Its thread or child can stop it between two calls, where it has no deadline.
                if not (is_quiet and self._is_stopped()):
                    ran_s = now_s
                if (left_s := (self.status.deadline_s or ran_s + timeout_s) - now_s) < 0:
                    self._has_hung = True
                    return
                # A deadline that it sets meanwhile is at least `timeout_s` away.
                ready: list[Any] = wait(sources, min(_POLL_S, timeout_s, left_s))
                is_quiet = not ready
                if self._output in ready and not self._read_output():
                    sources.remove(self._output)
                if self._connection in ready:
                    yield (message := self._connection.recv())
                    if message[0] == "done":
                        self._read_output()
                        return
                elif not self.alive and not self._connection.poll():
                    break  # A child of the worker still has the pipe.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(30)

    def _is_stopped(self) -> bool:
        return self.alive and psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED

    def _read_output(self) -> bool:
        with suppress(BlockingIOError):
            self.log.add(data := os.read(self._output.fileno(), _PIPE_BYTES))
            return bool(data)
        return True

    def find_children(self) -> None:
        self._started = [
            process
            for process in psutil.process_iter(["environ"], ad_value={})
            if (process.info["environ"] or {}).get(_MARK) == self._mark
        ]

    def pause(self) -> None:
        """Until the next request, so that no thread or child of it runs in another's turn."""
        self._signal(signal.SIGSTOP)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)
        for process in self._started:
            with suppress(psutil.Error):
                process.send_signal(number)

    def end(self) -> None:
        """With all that it started. Returns when it has left the device."""
        if self._connection.closed:
            return
        self.find_children()
        self._signal(signal.SIGKILL)
        self._process.wait()
        self._read_output()
        self._connection.close()
        self._output.close()
        self.journal.close()

    def cause_of_death(self, timeout_s: float) -> str:
        status = self._process.returncode
        if self._has_hung:
            return f"it hung, and was ended for passing its timeout (timeout_s: {timeout_s:g})"
        if status == -signal.SIGKILL:
            return "the process was killed (SIGKILL), as happens when the host runs out of memory"
        if status < 0:
            name = {x.value: x.name for x in signal.Signals}.get(-status, f"signal {-status}")
            return f"the process died of {name} ({signal.strsignal(-status)})"
        last_line = str(self.log).strip().rpartition("\n")[2]
        return f"the process ended with exit status {status}" + (last_line and f": {last_line}")
