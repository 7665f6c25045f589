"""The worker's line to its supervisor: whose code is running, and who has dropped out."""

import contextlib
import re
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile
from multiprocessing.connection import Connection

from gpuperf.core.errors import Crash, OperationFault, Refusal, Trespass
from gpuperf.core.sources import PACKAGE
from gpuperf.measuring import printed
from gpuperf.measuring.status import ContenderId as ContenderId
from gpuperf.measuring.status import Status

# Compiling and importing are no call of the contender, but must not hang for ever either.
SETUP_TIMEOUT_S = 120.0
# As the driver, the runtime and PyTorch all word them.
_KERNEL_FAULT = re.compile(
    r"an illegal (memory access|instruction) was encountered|misaligned address"
    r"|device-side assert triggered|unspecified launch failure"
)


class Restart(BaseException):
    """This process can no longer be trusted, and the others need a fresh one."""


def _explained(error: BaseException) -> str:
    """Also prints the traceback, from the user's code on, unless a kernel is at fault."""
    if fault := _KERNEL_FAULT.search(str(error)):
        return f"its kernel faulted: {fault[0]}. `gpuperf run --sanitize` names the line"
    shown = traceback.TracebackException.from_exception(error)
    ours = (f"{PACKAGE}/", contextlib.__file__)
    if theirs := [*dropwhile(lambda frame: frame.filename.startswith(ours), shown.stack)]:
        shown.stack[:] = theirs
    shown.print()
    return " ".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())])


class Channel:
    def __init__(
        self, connection: Connection, timeout_s: float, status: Status | None = None
    ) -> None:
        """Without a `status` that a supervisor watches, no deadline is enforced."""
        self._connection, self._timeout_s, self._status = connection, timeout_s, status or Status()
        self.blame(None)
        self.dropped: set[ContenderId] = set()

    def send(self, kind: str, content: object) -> None:
        self._connection.send((kind, content))

    def blame(self, contender_id: ContenderId | None) -> None:
        """From now on, a crash is this contender's."""
        self._status.blame(contender_id)

    def drop(self, contender_id: ContenderId, status: str, reason: str) -> None:
        self.dropped.add(contender_id)
        self.send("dropped", (contender_id, status, printed.reason(reason)))

    @contextmanager
    def attempt(self, contender_id: ContenderId) -> Iterator[None]:
        """Whatever goes wrong inside costs this contender its rows, and nobody else theirs."""
        self.blame(contender_id)
        try:
            yield
        except OperationFault:
            raise
        except Refusal as refusal:
            self.drop(contender_id, refusal.status, str(refusal))
            if isinstance(refusal, Trespass | Crash):
                raise Restart from None
        except (Exception, SystemExit) as error:
            self.drop(contender_id, "failed", _explained(error))
            # After some errors a CUDA context fails every later call.
            raise Restart from None

    @contextmanager
    def deadline(self, at_least_s: float = 0.0) -> Iterator[None]:
        """The supervisor ends the process if the body takes longer than this and `timeout_s`."""
        outer_s = self._status.deadline_s
        self._status.deadline_s = time.monotonic() + max(self._timeout_s, at_least_s)
        try:
            yield
        finally:
            self._status.deadline_s = outer_s
