"""The course of one point, over all the processes that hold its contenders."""

from collections.abc import Sequence
from typing import Any, Protocol

from gpuperf.core.job import Outcome
from gpuperf.core.points import Mode
from gpuperf.measuring.sampling import Clock


class Party(Protocol):
    """A Contest, here or in a worker."""

    @property
    def present(self) -> bool:
        """False once its process has gone."""

    def step(self, name: str, *arguments: Any) -> Any:
        """That method's result, or None if the party is not present to its end."""


def hold(parties: Sequence[Party], clock: Clock) -> tuple[list[Outcome], Clock]:
    """The baseline's party comes first. Only one party runs at any time."""

    def present() -> int:
        return sum(party.present for party in parties)

    baseline_cannot: set[str] = set()
    needing_partners: list[Mode] = []
    for party in parties:
        if opened := party.step("open", baseline_cannot):
            baseline_cannot = opened[0]
            needing_partners += opened[1]
    for party in parties:
        party.step("ready", needing_partners, present())
    for party in parties:
        clock = party.step("search", clock) or clock

    unfinished = list(parties)
    while unfinished:
        going_on = []
        for party in unfinished:
            clock, goes_on = party.step("round", clock) or (clock, False)
            going_on += [party] * goes_on
        unfinished = going_on[::-1]

    outcomes: list[Outcome] = []
    for party in parties:
        found, clock = party.step("close", clock, present()) or ([], clock)
        outcomes += found
    return outcomes, clock
