"""The worker's line to its supervisor: whose code is running, and who has dropped out."""

import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from gpuperf.core.errors import OperationFault, Refusal, Trespass
from gpuperf.measuring import printed

Entrant = tuple[str, int]

# Compiling and importing are no call of the contender, but must not hang for ever either.
SETUP_TIMEOUT_S = 120.0


class Restart(BaseException):
    """This process can no longer be trusted, and the others need a fresh one."""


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
        signal.setitimer(signal.ITIMER_REAL, max(self._timeout_s, at_least_s))
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
