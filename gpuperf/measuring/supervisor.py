"""Runs a job's workers, so that a crash or a hang costs one contender and no more."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import IO, Any

from gpuperf.backends import lock
from gpuperf.core.errors import UsageError
from gpuperf.core.job import Job, Measurement, Outcome
from gpuperf.core.sources import PACKAGE
from gpuperf.measuring.channel import Entrant

# Each would change what a vendor's contender computes, or make every launch synchronise.
_OVERRIDES = (
    "CUPY_TF32",
    "NVIDIA_TF32_OVERRIDE",
    "CUBLAS_EMULATE_SINGLE_PRECISION",
    "CUBLAS_EMULATE_DOUBLE_PRECISION",
    "CUBLAS_EMULATION_STRATEGY",
    "CUDA_LAUNCH_BLOCKING",
)
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_POLL_S = 0.2


def python_path() -> str:
    """PYTHONPATH under which a child imports this very copy of gpuperf."""
    checkout = [str(PACKAGE.parent)] if (PACKAGE.parent / "Snakefile").exists() else []
    inherited = [part for part in os.environ.get("PYTHONPATH", "").split(os.pathsep) if part]
    return os.pathsep.join(dict.fromkeys(checkout + inherited))


def worker_environment(host_threads: int) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _OVERRIDES}
    return kept | dict.fromkeys(_THREAD_LIMITS, str(host_threads)) | {"PYTHONPATH": python_path()}


def supervise(job: Job, still_wanted: Callable[[], bool] = lambda: True) -> Measurement:
    """Every entry gets an outcome. Raises UsageError if the device itself cannot be used."""
    measurement = Measurement(job.device)
    dropped = {entry.entrant: entry.refusal for entry in job.entries if entry.refusal}
    if any(entry.entrant not in dropped for entry in job.entries):
        with lock.exclusive(job.device, *job.alternatives) as (measurement.device, held):
            job = replace(job, device=measurement.device)
            while entries := tuple(e for e in job.entries if e.entrant not in dropped):
                if _attempt(
                    replace(job, entries=entries), held, dropped, measurement, still_wanted
                ):
                    break
    measurement.outcomes += [
        Outcome(entry, *dropped[entry.entrant]) for entry in job.entries if entry.entrant in dropped
    ]
    order = list(dict.fromkeys(entry.entrant for entry in job.entries))
    measurement.outcomes.sort(key=lambda outcome: order.index(outcome.entry.entrant))
    return measurement


def _attempt(
    job: Job,
    held_lock: int,
    dropped: dict[Entrant, tuple[str, str]],
    measurement: Measurement,
    still_wanted: Callable[[], bool],
) -> bool:
    """Run one worker, and say whether it finished. If not, `dropped` has grown."""
    with tempfile.TemporaryFile() as log:
        ours, worker = _start(job, held_lock, log)
        said: dict[str, Any] = {}
        try:
            with suppress(EOFError, ConnectionError):
                ours.send(job)
                while "finished" not in said:
                    if not still_wanted():
                        raise UsageError("The sweep that started this job has ended.")
                    if ours.poll(_POLL_S):
                        kind, content = ours.recv()
                        said[kind] = content
                        if kind == "dropped":
                            entrant, status, reason = content
                            dropped[entrant] = status, reason
                    elif worker.poll() is not None and not ours.poll():
                        break  # A child of the worker still has the pipe.
            if "finished" not in said:
                with suppress(subprocess.TimeoutExpired):
                    worker.wait(30)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()
            ours.close()
        log.seek(0)
        printed = log.read().decode(errors="replace")

    measurement.log += printed
    measurement.environment = said.get("environment", measurement.environment)
    measurement.traffic_bytes = said.get("traffic_bytes", measurement.traffic_bytes)
    if "fault" in said:
        measurement.fault = said["fault"]
        dropped.update({entry.entrant: ("failed", said["fault"]) for entry in job.entries})
        return False
    if "finished" in said:
        measurement.outcomes = said["finished"]
        return True
    cause = _cause_of_death(worker.returncode, job.timeout_s, printed)
    if "environment" not in said:
        raise UsageError(
            f"The {job.device.name} cannot be used: {said.get('unusable', cause)}\n"
            "`gpuperf doctor` says what is missing. To measure the CPU instead, set `device: cpu`."
        )
    if blamed := said.get("blame"):
        dropped.setdefault(blamed, ("failed", cause))
    else:
        for entry in job.entries:
            dropped.setdefault(entry.entrant, ("failed", f"preparing the point failed: {cause}"))
    return False


def _start(job: Job, held_lock: int, log: IO[bytes]) -> tuple[Connection, subprocess.Popen[bytes]]:
    ours, theirs = Pipe()
    with theirs:
        worker = subprocess.Popen(
            # -P: a stray statistics.py in the user's folder must not replace Python's own.
            [sys.executable, "-P", "-m", "gpuperf.measuring.worker", str(theirs.fileno())],
            # It shares the lock, which so lasts until it has really left the device.
            pass_fds=(theirs.fileno(), held_lock),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=worker_environment(job.host_threads),
            start_new_session=True,
        )
    return ours, worker


def _cause_of_death(returncode: int, timeout_s: float, printed: str) -> str:
    if returncode == -signal.SIGALRM:
        return f"it hung, and was ended for passing its timeout (timeout_s: {timeout_s:g})"
    if returncode == -signal.SIGKILL:
        return "the process was killed (SIGKILL), as happens when the host runs out of memory"
    if returncode < 0:
        name = signal.Signals(-returncode).name
        return f"the process died of {name} ({signal.strsignal(-returncode)})"
    last_line = printed.strip().rpartition("\n")[2]
    return f"the process ended with exit status {returncode}" + (last_line and f": {last_line}")
