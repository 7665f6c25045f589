"""Ctrl-C, SIGTERM and SIGHUP end this process and all that it started, with one line.

Nothing needs to unwind: files appear whole or not at all, and the kernel drops the locks.
"""

import ctypes
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PATIENCE_S = 3.0
_prctl, _PR_SET_PDEATHSIG = ctypes.CDLL(None).prctl, 1


def stop_on_signals(
    cancel: Callable[[], None] = lambda: None, patience_s: float = PATIENCE_S
) -> None:
    """`cancel` ends what runs on other machines. What outlasts `patience_s` is killed."""
    owner = os.getpid()

    def stop(number: int, frame: object) -> None:
        if os.getpid() != owner:  # a fork, whose parent speaks for it
            os._exit(128 + number)
        try:
            for each in _SIGNALS:
                signal.signal(each, signal.SIG_IGN)
            # Other threads would report each job that ends now as a failure.
            terminal = os.dup(2)
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            is_cancelled = _end_everything(cancel, time.monotonic() + patience_s)
            doubt = "" if is_cancelled else " The cluster did not confirm it: see squeue."
            name = signal.Signals(number).name
            line = f"gpuperf: stopped by {name}.{doubt} The same command resumes.\n"
            os.write(terminal, line.encode())
        finally:
            os._exit(128 + number)

    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)


def hold_signals() -> None:
    """Across an exec, until the new program calls `stop_on_signals`."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)


def stop_with_parent() -> None:
    """Between fork and exec, so that even kill -9 of the parent leaves nothing measuring."""
    hold_signals()
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _end_everything(cancel: Callable[[], None], deadline_s: float) -> bool:
    # Parents come first, so that none takes its worker's death for a contender's fault.
    family = psutil.Process().children(recursive=True)
    for process in family:
        with suppress(psutil.Error):
            process.terminate()
    cancelled = threading.Event()

    def cancel_and_say_so() -> None:
        cancel()
        cancelled.set()

    (cancelling := threading.Thread(target=cancel_and_say_so)).start()
    while time.monotonic() < deadline_s and (cancelling.is_alive() or any(map(_runs, family))):
        time.sleep(0.02)
    for process in [*family, *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            process.kill()
    return cancelled.is_set()


def _runs(process: psutil.Process) -> bool:
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
