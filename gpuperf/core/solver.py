"""What an operation gives the measuring code: a problem, and a solver for each contender."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from gpuperf.core.contender import Built, Call, Contender
from gpuperf.core.errors import Wrong

MAIN, FRESH = "main", "fresh"


@dataclass(frozen=True)
class Finding:
    """What a passed check found."""

    error: float
    flags: tuple[str, ...] = ()
    details: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Evidence:
    """Of a wrong call, with each array in its mathematical shape."""

    arrays: Mapping[str, Any]  # the inputs, the answer and the reference
    excess: Any  # each element's error, in multiples of what it is allowed
    of: str  # what those are the elements of


@contextmanager
def witnessed(evidence: Callable[[], Evidence]) -> Iterator[None]:
    try:
        yield
    except Wrong as fault:
        fault.evidence = evidence
        raise


class Solver(ABC):
    """A contender bound to its buffers. Every checked call is `arm`, `issue` and `judge`."""

    # Everything that a call reads or writes on the device, each without gaps.
    operands: Sequence[Any] = ()
    # What the latest call returned. A graph's replay returns nothing, so whoever replays one puts
    # back here what its captured call returned.
    returned: object = None

    def __init__(self, call: Call) -> None:
        self.call = call
        # A twin of the call that feeds `trace`, where tracing would disturb the timed one.
        self.traced: Call | None = getattr(call, "traced", None)
        # What a contender needs done whenever other code has run, outside the timed region.
        self.activate: Call = getattr(call, "activate", lambda: None)
        # Raises Wrong if a call has harmed memory that only this contender has.
        self.inspect: Call = getattr(call, "inspect", lambda: None)
        # From what a call returns to the device's own arrays.
        self.unwrap: Callable[[Any], Any] = getattr(call, "unwrap", lambda returned: returned)
        self.built: Built | None = getattr(call, "built", None)

    def takes(self, case: str) -> bool:
        return True

    @abstractmethod
    def arm(self, variation: int) -> None:
        """Put the loaded case's inputs in place, and poison the outputs.

        Any variation but 0 seeds new values of the case's kind, which have an answer of their own.
        """

    def issue(self) -> object:
        """Start one call. Exactly this is timed."""
        self.returned = None  # so that the call can take the last one's memory
        self.returned = self.call()
        return self.returned

    def __call__(self) -> object:
        return self.issue()

    def collect(self) -> None:  # noqa: B027
        """Copy an answer that was returned into `operands`, on the current stream."""

    @abstractmethod
    def judge(self, again: Call | None) -> Finding:
        """The call since `arm`. Raises Wrong. `again` makes another, unless this one was timed."""

    def reset(self) -> None:
        """Before calls that are not judged."""
        self.arm(0)

    def restore(self) -> None:  # noqa: B027
        """Between such calls: undo what one overwrites, outside the timed region."""

    def audit(self) -> None:  # noqa: B027
        """After such a call: queue a check of it, if the operation has one that is quick enough."""

    def settle(self) -> None:  # noqa: B027
        """Wait for those checks. Raises Wrong."""

    def trace(self) -> Mapping[str, float]:
        """What only this operation records about the latest call."""
        return getattr(self.call, "trace", dict)()


class Problem(ABC):
    """A point's inputs and reference answers, one case at a time.

    MAIN is checked and timed, the `probes` are checked before timing, and FRESH after it.
    """

    probes: tuple[str, ...] = ()
    first_case: str | None = None  # for a user's very first call, if MAIN could hide its fault
    traffic_bytes: float | None = None  # where it takes the arrays to tell
    note = ""  # on the loaded case, for the reason of a contender that raises there
    is_judged = True  # If not, `load` may leave out the reference.

    @abstractmethod
    def load(self, case: str) -> None: ...

    @abstractmethod
    def bind(self, contender: Contender, streams: int) -> Solver: ...
