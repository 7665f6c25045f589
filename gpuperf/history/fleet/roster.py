"""Which cards the runs know of, and each card's runs in order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from gpuperf.core.errors import UsageError
from gpuperf.history.medians import Card, RunMedians, load_many
from gpuperf.store import manifest
from gpuperf.sweep.night import Record, date_of


@dataclass(frozen=True, eq=False)
class Visit:
    """One card's part in one run."""

    card: Card  # without a host if the run cannot tell
    run: str
    time: str
    medians: RunMedians | None = None
    device: str = ""
    night: str = ""
    sweep: str = ""  # of a run that was for this card alone
    target: str = ""
    chosen: str = ""  # which of its node's cards that sweep was for, if not all
    missing: str = ""  # why the run does not show the card's state
    record: Record = field(default_factory=Record)


@dataclass(frozen=True)
class Member:
    earlier: Sequence[Visit]  # oldest first, from the latest accepted one on
    current: Sequence[Visit]  # of its latest sweep, which has one for each target
    latest: Visit
    absent: str  # from a later sweep


def runs_at(path: Path) -> list[Path]:
    """The run itself, or a folder's runs: by the date in their names, and then as last swept."""
    below = [] if (path / manifest.NAME).exists() else sorted(path.glob(f"*/{manifest.NAME}"))
    below.sort(key=lambda file: (date_of(file.parent.name), file.stat().st_mtime_ns))
    return [file.parent for file in below] or [path]


def runs_in(paths: Sequence[Path]) -> list[Path]:
    """Each is a run or a folder of runs."""
    found = [run for path in paths for run in runs_at(path)]
    for path in found:
        if not path.is_dir():
            manifest.read(path)
    return [*{folder.resolve(): folder for folder in found}.values()]


def visits_of(folders: Sequence[Path]) -> list[Visit]:
    found, names = [], Counter(folder.name for folder in folders)
    for folder, medians in zip(folders, load_many(folders, for_fleet=True), strict=True):
        stamp = (file if (file := folder / manifest.NAME).exists() else folder).stat().st_mtime
        changed = datetime.fromtimestamp(stamp, UTC).isoformat(timespec="seconds")
        name = folder.name if names[folder.name] == 1 and folder.name else str(folder)
        visit = Visit(Card("", None), name, changed, night=date_of(folder.name))
        try:
            listed, record = manifest.read(folder), Record.read(folder)
        except UsageError as error:
            found.append(replace(visit, missing=str(error)))
            continue
        night = date_of(listed.sweep or listed.run) or visit.night
        visit = replace(visit, night=night, target=listed.target, record=record)
        visit = replace(visit, missing=listed.missing)
        if listed.card:
            visit = replace(visit, card=Card(listed.card.host, listed.card.uuid))
            visit = replace(visit, sweep=listed.sweep, chosen=listed.chosen, device=listed.device)
        if isinstance(medians, str):
            found.append(replace(visit, missing=visit.missing or medians))
            continue
        visit = replace(visit, medians=medians, device=medians.device)
        found += [
            replace(visit, card=card, time=changed if visit.missing else card.created)
            for card in medians.cards
        ]
    if not any(visit.card.host for visit in found):
        raise UsageError("\n".join(visit.missing for visit in found[:5]))
    return found


def members_of(visits: Sequence[Visit]) -> tuple[list[Member], list[str]]:
    """The cards, and what was left out of their earlier runs."""
    by_night = all(visit.night for visit in visits)
    visits = sorted(visits, key=lambda visit: (visit.night * by_night, visit.time))
    last_night = max(visit.night for visit in visits)
    by_card, left_out = dict[str, list[Visit]](), list[str]()
    for visit in visits:
        if visit.card.host or not visit.night or visit.night == last_night:
            by_card.setdefault(visit.card.key or f"run {visit.run}", []).append(visit)
        else:
            left_out.append(visit.missing)
    members = []
    for own in by_card.values():
        latest = own[-1]
        later = visits[visits.index(latest) + 1 :]
        if latest.record.retired is not None or _is_replaced(latest, later):
            continue
        current = [x for x in own if x is latest or _is_one_sweep(x, latest)]
        current = [*{visit.target: visit for visit in current}.values()]
        earlier = [x for x in own if x not in current]
        accepted = [n for n, x in enumerate([*earlier, latest]) if x.record.accepted is not None]
        earlier = earlier[max(accepted, default=0) :]
        members.append(Member(earlier, current, latest, _absence(latest, later, last_night)))
        left_out += (line for x in earlier if x.medians for line in x.medians.left_out)
    # A node that was never reached stands for its cards, unless earlier runs know those.
    known = {one.latest.card.host for one in members if one.absent and one.latest.card.uuid}
    kept = [x for x in members if not (_is_unreached(x.latest) and x.latest.card.host in known)]
    return kept, [*dict.fromkeys(left_out)]


def _is_unreached(visit: Visit) -> bool:
    return bool(visit.missing and not visit.card.uuid and not visit.medians)


def _is_replaced(latest: Visit, later: Sequence[Visit]) -> bool:
    """Whether it is of a node that was not reached, and whose cards a later sweep has found."""
    return _is_unreached(latest) and any(x.card.uuid and _looked_for(x, latest) for x in later)


def _looked_for(later: Visit, latest: Visit) -> bool:
    """Whether `later` is from another sweep, which was for the card of `latest` too."""
    is_of_node = later.card.host == latest.card.host and later.sweep not in ("", latest.sweep)
    return is_of_node and later.chosen in ("", latest.chosen)


def _absence(latest: Visit, later: Sequence[Visit], last_night: str) -> str:
    """Why a card should have been measured since its latest run."""
    for visit in reversed(later):
        if _looked_for(visit, latest) and latest.card.uuid and (visit.card.uuid or visit.missing):
            why = f": {visit.missing}" if _is_unreached(visit) else ""
            return f"Not in the later sweep of its node that made {visit.run}{why}"
    if not latest.night or latest.night == last_night:
        return ""
    # A nightly run that takes whatever card is free has just got another.
    name = latest.run.removeprefix(latest.night)
    is_any = not latest.sweep and any(x.run.removeprefix(x.night) == name for x in later)
    return "" if is_any else f"Not in the night {last_night}"


def _is_one_sweep(first: Visit, second: Visit) -> bool:
    """Sweeps may share a name, but one sweep measures a card only once for each target."""
    is_together = (first.sweep or first.night) == (second.sweep or second.night) != ""
    return is_together and first.target != second.target
