"""The errors that users see, and the ways in which a contender loses its time."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any, Self


class UsageError(Exception):
    """Bad input or an unusable machine. The message is complete without a traceback."""


class OperationFault(UsageError):
    """A user's operation raised, or gave something that it must not. No contender is to blame."""


class Refusal(Exception):
    """Becomes a row with this status, and with the message as its reason."""

    status = "failed"


class Unsupported(Refusal):
    status = "unsupported"


class Skipped(Refusal):
    status = "skipped"


class CompileError(Refusal):
    status = "failed"


class Wrong(Refusal):
    status = "wrong"
    # Makes a gpuperf.core.solver.Evidence, until another call overwrites the answer.
    evidence: Callable[[], Any] | None = None

    def preceded_by(self, words: str) -> Self:
        self.args = (f"{words}{self}",)
        return self


class Trespass(Wrong):
    """A write outside the output, after which no memory of the process can be trusted."""


class Crash(Refusal):
    """A failure of the contender's own, which may have left the device's context unusable."""


class NotQueueable(Exception):
    """The contender's work cannot wait behind the gate; the message says why."""


def unknown(kind: str, found: object, known: Iterable[str], with_choices: bool = True) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    names = list(known)
    by_folded = {name.casefold(): name for name in names}
    nearest = difflib.get_close_matches(str(found).casefold(), by_folded, n=1, cutoff=0.5)
    guess = f"did you mean {by_folded[nearest[0]]!r}? " if nearest else ""
    choices = f"Choose from: {', '.join(names)}" if with_choices else ""
    return f"unknown {kind} {found!r}; {guess}{choices}".rstrip("; ")


def plainly(error: UsageError | OSError) -> str:
    """What a command prints before it exits with 2."""
    if isinstance(error, OSError) and error.filename:
        return f"gpuperf: {error.filename}: {error.strerror}"
    return f"gpuperf: {error}"


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch's error for that is no MemoryError."""
    return isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
