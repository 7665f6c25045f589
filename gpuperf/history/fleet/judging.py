"""Each card's verdict, from its answers, its speed and what is missing of it."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gpuperf.history.fleet.causes import causes_of
from gpuperf.history.fleet.roster import Member, Visit, members_of, visits_of
from gpuperf.history.fleet.speed import FEWEST_CARDS, Excess, Speeds
from gpuperf.history.medians import TELEMETRY, Card
from gpuperf.report.rows import records
from gpuperf.sweep.config.cluster import Compare

VERDICTS = ("wrong", "slow", "missing", "ok")  # worst first
PEERS, HISTORY = "peers", "history"
_FAULTS = {
    "wrong": "was wrong",
    "failed": "failed",
    "skipped": "was skipped",
    "unsupported": "was unsupported, though a like card answered",
}
_NOISE_AT_THE_CAP = 0.01  # There the clock follows the card's heat.
_READINGS = [*TELEMETRY, "is_shared"]


@dataclass(frozen=True)
class Finding:
    verdict: str
    said: str
    run: str
    row: str | None = None
    ratio: float | None = None


@dataclass
class Judged:
    card: Card
    device: str
    run: str  # its latest
    has_earlier_runs: bool
    findings: list[Finding] = field(default_factory=list)
    causes: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Against PEERS and HISTORY: its time over theirs in most rows, and how many cards or runs.
    ratios: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    suspects: dict[str, set[str]] = field(default_factory=dict)  # by run, points to measure again
    alarms: dict[str, set[str]] = field(default_factory=dict)  # by run, rows not to learn from

    @property
    def verdict(self) -> str:
        return min((one.verdict for one in self.findings), key=VERDICTS.index, default="ok")

    @property
    def slowdown(self) -> float:
        return max((one.ratio or 1 for one in self.findings), default=1)


@dataclass(frozen=True)
class Fleet:
    cards: Sequence[Judged]  # worst first
    left_out: Sequence[str]  # of earlier runs

    @property
    def is_ok(self) -> bool:
        return all(one.verdict == "ok" for one in self.cards)

    @property
    def nodes(self) -> dict[str, list[Judged]]:
        """Worst first."""
        found: dict[str, list[Judged]] = {}
        for one in self.cards:
            found.setdefault(one.card.host, []).append(one)
        return found

    @property
    def slow_nodes(self) -> list[str]:
        return [
            host
            for host, cards in self.nodes.items()
            if len(cards) > 1 and all(any(x.verdict == "slow" for x in c.findings) for c in cards)
        ]


def judge_runs(folders: Sequence[Path], settings: Compare) -> Fleet:
    return judge_fleet(visits_of(folders), settings)


def judge_fleet(visits: Sequence[Visit], settings: Compare) -> Fleet:
    members, left_out = members_of(visits)
    cards = [
        Judged(
            one.latest.card, one.latest.device, one.latest.run, any(x.medians for x in one.earlier)
        )
        for one in members
    ]
    measured = [(n, x) for n, one in enumerate(members) for x in (*one.earlier, *one.current)]
    measured = [(number, visit) for number, visit in measured if visit.medians]
    for member, judged in zip(members, cards, strict=True):
        judged.findings += _gaps(member)
        judged.notes += _changes(member)
    if measured:
        lines = _lines(members, measured)
        _find_faults(lines, cards)
        for _, alike in _timed(lines).groupby("setup"):
            _find_slow(alike, cards, settings)
        _keep_slow(lines, cards, settings)
    for one in cards:
        one.findings.sort(key=lambda x: (VERDICTS.index(x.verdict), bool(x.row), -(x.ratio or 0)))
        if one.verdict == "ok" and not one.counts:
            one.notes.append(
                f"Its speed was not judged. That takes {FEWEST_CARDS} cards, or an earlier run of "
                "this one, with the same model, library versions and rows."
            )
    cards.sort(key=lambda x: (VERDICTS.index(x.verdict), -x.slowdown, x.card.host, x.card.key))
    return Fleet(cards, left_out)


def _gaps(member: Member) -> Iterator[Finding]:
    if member.absent:
        yield Finding("missing", member.absent, member.latest.run)
    for visit in member.current:
        lost = visit.medians.left_out if visit.medians else ()
        for reason in [visit.missing] if visit.missing else lost:
            yield Finding("missing", reason, visit.run)


def _changes(member: Member) -> Iterator[str]:
    if member.absent:
        run = shlex.quote(member.latest.run)
        yield f'If it has left: gpuperf accept {run} --retire --note "why"'
    if member.earlier and (host := member.earlier[-1].card.host) != member.latest.card.host:
        yield f"It was on {host} in {member.earlier[-1].run}."


def _setups(visits: Sequence[Visit]) -> list[int]:
    """One number for the visits that may be pooled. A library that only one loaded is no bar."""
    keys = [(("", visit.device), *sorted(visit.card.setup.items())) for visit in visits]
    setups, numbers = list[dict[str, str]](), {}
    for key in sorted(dict.fromkeys(keys), key=len, reverse=True):
        own = dict(key)
        fits = (n for n, x in enumerate(setups) if all(x.get(k, v) == v for k, v in own.items()))
        if (number := next(fits, len(setups))) == len(setups):
            setups.append({})
        setups[number] |= own
        numbers[key] = number
    return [numbers[key] for key in keys]


def _lines(members: Sequence[Member], measured: Sequence[tuple[int, Visit]]) -> pd.DataFrame:
    """Every job's lines, each with its card's place in `members` and what its visit says."""
    runs = {id(visit.medians): visit.medians for _, visit in measured if visit.medians}
    jobs = pd.concat([run.jobs for run in runs.values()], ignore_index=True)
    jobs["of"] = np.repeat([*runs], [len(run.jobs) for run in runs.values()])
    ceilings = [line | {"of": key} for key, run in runs.items() for line in run.ceilings]
    jobs = pd.concat([jobs, pd.DataFrame(ceilings)], ignore_index=True) if ceilings else jobs
    about = pd.DataFrame(
        {
            "of": id(visit.medians),
            "card": visit.card.key,
            "member": number,
            "run": visit.run,
            "driver": visit.card.driver,
            "is_current": visit in members[number].current,
            "is_stale": bool(visit.missing),
            "is_absent": bool(members[number].absent),
            "is_accepted": visit.record.accepted is not None,
        }
        for number, visit in measured
    )
    about = about.assign(setup=_setups([visit for _, visit in measured]), visit=about.index)
    lines = jobs.merge(about.drop_duplicates(["of", "card"], keep="last"), on=["of", "card"])
    # At the end of a sustained load, the clock is on its way back up.
    lines["sm_clock_mhz"] = lines["sm_clock_mhz"].where(lines["sustained_time_s"].isna())
    sustained = lines.dropna(subset="sustained_time_s").assign(
        row=lambda x: x["row"] + ", sustained",
        time_s=lambda x: x["sustained_time_s"],
        clock_mhz=lambda x: x["sustained_clock_mhz"],
        noise=lambda x: _NOISE_AT_THE_CAP * x["sustained_power_cap_share"].fillna(0),
    )
    lines = pd.concat([lines, sustained], ignore_index=True)
    alarms = {(n, row) for n, (_, visit) in enumerate(measured) for row in visit.record.alarms}
    lines["has_alarmed"] = pd.MultiIndex.from_frame(lines[["visit", "row"]]).isin(alarms)
    return lines.sort_values("visit", kind="stable")


def _find_faults(lines: pd.DataFrame, cards: Sequence[Judged]) -> None:
    """A card may err once in weeks, so a wrong answer counts until its point's code changes."""
    latest_source = lines.groupby(["member", "point"])["source"].transform("last")
    stands = lines["is_current"] | (~lines["is_accepted"] & (lines["source"] == latest_source))
    wrong = lines[(lines["status"] == "wrong") & stands]
    is_now = lines["is_current"] & ~lines["is_stale"]
    is_answer = is_now & (lines["status"] == "ok")
    is_possible = is_answer.groupby([lines["setup"], lines["row"]]).transform("any")
    is_refused = (lines["status"] == "unsupported") & is_possible
    unanswered = lines[
        is_now & ((lines["status"] == "failed") | lines["lacked_memory"] | is_refused)
    ]
    tried = lines.groupby("row")["member"].nunique()
    for verdict, faulty in {"wrong": wrong, "missing": unanswered}.items():
        faulty = faulty.drop_duplicates(["member", "row"], keep="last")
        struck = faulty["row"].value_counts()
        for line in records(faulty):
            row, card = line["row"], cards[line["member"]]
            earlier = "" if line["is_current"] else f" in the earlier run {line['run']}"
            said = f"{row} {_FAULTS[line['status']]}{earlier}: {line['reason']}"
            if struck[row] == tried[row] > 1 and not line["lacked_memory"]:
                said += f" (on all {tried[row]} cards, so look at the contender)"
            card.findings.append(Finding(verdict, said, line["run"], row))
    answered = set(lines.loc[is_answer, "member"])
    for number, card in enumerate(cards):
        if number not in answered and not card.findings:
            card.findings.append(Finding("missing", "No row was measured", card.run))


def _timed(lines: pd.DataFrame) -> pd.DataFrame:
    """With their age: 0 in a card's current run with that setup, and more in those before."""
    is_learnt = ~lines["has_alarmed"] | lines["is_accepted"] | lines["is_current"]
    timed = lines[(lines["time_s"] > 0) & ~lines["is_stale"] & ~lines["is_absent"] & is_learnt]
    timed = timed[timed.groupby(["member", "setup"])["is_current"].transform("any")]
    # Two targets of one sweep may have the same setup, and are then repeats.
    order = timed["visit"].mask(timed["is_current"], len(lines) + timed["visit"].max())
    ranks = order.groupby([timed["member"], timed["setup"]]).rank(method="dense", ascending=False)
    return timed.assign(age=ranks.astype(int) - 1)


def _find_slow(lines: pd.DataFrame, cards: Sequence[Judged], settings: Compare) -> None:
    """Among cards of one setup."""
    (card_of, numbers), (row_of, rows) = pd.factorize(lines["member"]), pd.factorize(lines["row"])
    lines, labels = lines.assign(card=card_of, row=row_of), rows.tolist()
    alike = [cards[number] for number in numbers]
    speeds = Speeds(lines, np.array([one.card.host for one in alike]), settings)
    runs = lines[lines["age"] == 0].groupby("card")["run"].last()
    points = lines.groupby("row")["point"].first().to_numpy()
    # A card that has been accepted as it is alarms only if it gets slower.
    accepted_s = lines["time_s"].where(lines["is_accepted"]).groupby([card_of, row_of]).median()
    accepted = np.log(accepted_s.unstack().to_numpy())
    tests = {PEERS: speeds.against_peers(accepted), HISTORY: speeds.against_history()}
    for against, excess in tests.items():
        is_doubted = (excess.change > excess.limit)[:, :-1] & ~excess.is_slow[:, -1:]
        for place, card in enumerate(alike):
            _record(card, against, excess, place, labels, run := runs[place])
            card.suspects.setdefault(run, set()).update(points[is_doubted[place]])
            is_slow = excess.is_slow[place, :-1] | excess.is_slow[place, -1]
            if is_slow.any():
                # Slow peers would hide a cause that they share.
                is_alike = excess.is_slow[card_of, row_of] | excess.is_slow[card_of, -1]
                shown = lines[is_slow[row_of] & ((card_of == place) | ~is_alike)]
                card.causes = _explained(shown, place, against) | card.causes
                if against == HISTORY:
                    card.alarms[run] = set(rows[is_slow])


def _keep_slow(lines: pd.DataFrame, cards: Sequence[Judged], settings: Compare) -> None:
    """A run without peers, and with other libraries or rows, does not clear a slow card.

    Such cards go back run by run, and are judged on the rows that they have not timed since.
    """
    doubted = {n for n, one in enumerate(cards) if not one.findings and PEERS not in one.counts}
    lines = lines[(lines["time_s"] > 0) & ~lines["is_stale"]]
    while doubted:
        cells = lines.groupby(["member", "setup", "row"])
        is_left = lines["member"].isin(doubted) & ~cells["is_current"].transform("any")
        if not is_left.any():
            return
        back_to = lines["visit"].where(is_left).groupby(lines["member"]).transform("max")
        is_current = lines["is_current"].where(back_to.isna(), lines["visit"] == back_to)
        lines = lines.assign(is_current=is_current)[is_left | back_to.isna()]
        then = [Judged(one.card, one.device, one.run, one.has_earlier_runs) for one in cards]
        for _, alike in _timed(lines).groupby("setup"):
            _find_slow(alike, then, settings)
        for number in doubted:
            card = cards[number]
            card.causes |= then[number].causes
            card.findings += (
                replace(x, said=x.said + f" in the earlier run {x.run}" * (x.run != card.run))
                for x in then[number].findings
            )
        doubted = {n for n in doubted if not then[n].findings and PEERS not in then[n].counts}


def _record(
    card: Judged, against: str, excess: Excess, place: int, rows: Sequence[str], run: str
) -> None:
    change, is_slow = excess.change[place], excess.is_slow[place]
    if np.isnan(change).all():
        return
    counts = excess.count[place] - (against == PEERS)
    card.counts[against] = int(np.max(counts[~np.isnan(change)]))
    if not np.isnan(change[-1]):
        card.ratios[against] = max(float(np.exp(change[-1])), card.ratios.get(against, 0))

    def words(column: int) -> str:
        others = "peer(s)" if against == PEERS else "earlier run(s)"
        return f"{np.expm1(change[column]):.1%} slower than its {counts[column]:.0f} {others}"

    if is_slow[-1]:
        card.findings.append(Finding("slow", words(-1), run, None, float(np.exp(change[-1]))))
    if against == PEERS and change[-1] < -2 * excess.limit[place, -1]:
        lead = f"It takes {-np.expm1(change[-1]):.1%} less time than its peers"
        card.notes.append(f"{lead}. If that is usual for the model, they are all slow.")
    # A card that is slow in everything is told of only those rows that are slower still.
    stands_out = change > excess.limit[place] + (change[-1] if is_slow[-1] else 0)
    for column in np.flatnonzero(stands_out[:-1]).tolist():
        said = f"{rows[column]} is {words(column)}"
        if is_slow[column]:
            ratio = float(np.exp(change[column]))
            card.findings.append(Finding("slow", said, run, rows[column], ratio))
        else:
            card.notes.append(f"{said}, but in a single job. Measure it again.")


def _explained(lines: pd.DataFrame, place: int, against: str) -> dict[str, str]:
    """`lines` are those of the rows in which the card is slow."""
    is_own, is_now = lines["card"] == place, lines["age"] == 0
    own = lines[is_own & is_now]
    others = lines[is_now & ~is_own if against == PEERS else is_own & ~is_now]
    others = others[others["row"].isin(own["row"])]
    readings = (x[_READINGS].astype(float).median().to_dict() for x in (own, others))
    found = causes_of(*readings)
    if len(drivers := others["driver"].mode()) and (driver := own["driver"].iloc[0]) != drivers[0]:
        found["driver"] = f"{driver}, not {drivers[0]}"
    if not own["source"].isin(others["source"]).all():
        found["code"] = "the source files of a slow point differ"
    return found
