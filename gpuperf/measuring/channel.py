"""The worker's line to its supervisor: whose code is running, and who has dropped out."""

import ctypes
import signal
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from multiprocessing.connection import Connection

from gpuperf.core.errors import OperationFault, Refusal, Trespass
from gpuperf.measuring import printed

Entrant = tuple[str, int]

# Compiling and importing are no call of the contender, but must not hang for ever either.
SETUP_TIMEOUT_S = 120.0


class Restart(BaseException):
    """This process can no longer be trusted, and the others need a fresh one."""


_librt = ctypes.CDLL("librt.so.1")


@cache
def _timer() -> ctypes.c_void_p:
    """It raises SIGALRM, and unlike the process's one alarm no contender resets it."""
    _librt.timer_create(time.CLOCK_MONOTONIC, None, ctypes.byref(timer := ctypes.c_void_p()))
    return timer


def _set_timer(after_s: float) -> None:
    once = (ctypes.c_long * 4)(0, 0, *divmod(int(min(after_s, 1e9) * 1e9), 10**9))
    if _librt.timer_settime(_timer(), 0, once, None):
        raise OSError("the timer for `timeout_s` cannot be set")


class Channel:
    def __init__(self, connection: Connection, timeout_s: float) -> None:
        self._connection, self._timeout_s = connection, timeout_s
        self._blamed: Entrant | None = None
        self.dropped: set[Entrant] = set()

    def send(self, kind: str, content: object) -> None:
        self._connection.send((kind, content))

    def blame(self, entrant: Entrant | None) -> None:
        """From now on, a crash is this entrant's."""
        if entrant != self._blamed:
            self._blamed = entrant
            self.send("blame", entrant)

    def drop(self, entrant: Entrant, status: str, reason: str) -> None:
        self.dropped.add(entrant)
        self.send("dropped", (entrant, status, printed.reason(reason)))

    @contextmanager
    def attempt(self, entrant: Entrant) -> Iterator[None]:
        """Whatever goes wrong inside costs this entrant its rows, and nobody else theirs."""
        self.blame(entrant)
        try:
            yield
        except OperationFault:
            raise
        except Refusal as refusal:
            self.drop(entrant, refusal.status, str(refusal))
            if isinstance(refusal, Trespass):
                raise Restart from None
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            self.drop(
                entrant,
                "failed",
                " ".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())]),
            )
            # After some errors a CUDA context fails every later call.
            raise Restart from None

    @contextmanager
    def deadline(self, at_least_s: float = 0.0) -> Iterator[None]:
        """End the process if the body hangs. The alarm's default action needs no Python."""
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        _set_timer(max(self._timeout_s, at_least_s))
        try:
            yield
        finally:
            _set_timer(0)
