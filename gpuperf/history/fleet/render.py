"""A fleet's verdicts as text, Markdown, JSON, JUnit, Prometheus' format and a page."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from gpuperf.history import exports
from gpuperf.history.exports import Gauge, TestCase, TestSuite
from gpuperf.history.fleet.judging import HISTORY, PEERS, VERDICTS, Fleet, Judged
from gpuperf.history.fleet.speed import FEWEST_CARDS
from gpuperf.report import text, written
from gpuperf.report.html import template

_MOST_LINES = 6  # of a card's findings and of its notes, where people read them
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")  # A terminal would obey them.
_IN_JUNIT = {"wrong": "failure", "slow": "failure", "missing": "error", "ok": "system-out"}


def tally(fleet: Fleet) -> str:
    counts = Counter(one.verdict for one in fleet.cards)
    each = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
    return f"{len(fleet.cards)} card(s) on {len(fleet.nodes)} node(s): {each}"


def warnings(fleet: Fleet) -> list[str]:
    found = [f"Every card of {host} is slow: look at the node." for host in fleet.slow_nodes]
    alone = [x for x in fleet.cards if PEERS not in x.counts and (x.counts or x.verdict == "ok")]
    if alone:
        followed = sum(HISTORY in one.counts for one in alone)
        found.append(
            f"Too few cards to judge {len(alone)} against peers: that takes {FEWEST_CARDS} with "
            "the same model, library versions and rows. "
            + f"{followed} had earlier runs to be judged against. " * bool(followed)
            + f"{len(alone) - followed} had only their answers checked." * (followed < len(alone))
        )
    timed = (one for one in fleet.cards if one.verdict in ("ok", "slow"))
    if anew := sum(one.has_earlier_runs and HISTORY not in one.counts for one in timed):
        found.append(
            f"{anew} card(s) were not held against their earlier runs, which have other library "
            "versions or no usable row. `gpuperf compare` shows what a new version changed."
        )
    return [line.strip() for line in found]


def title(one: Judged) -> str:
    card = [one.card.host or "unknown node", one.card.uuid]
    return f"{' '.join(filter(None, card))} ({', '.join(filter(None, [one.device, one.run]))})"


def reasons(one: Judged, most: int | None = _MOST_LINES) -> list[str]:
    def first(lines: list[str]) -> list[str]:
        more = len(lines) - len(lines[:most])
        return lines[:most] + [f"and {more} more"] * bool(more)

    causes = [f"Cause, {cause}: {readings}" for cause, readings in one.causes.items()]
    is_slow = any(finding.verdict == "slow" for finding in one.findings)
    causes = causes or ["Its telemetry shows no cause."] * is_slow
    return [*first([finding.said for finding in one.findings]), *causes, *first(one.notes)]


def _listed(fleet: Fleet) -> list[Judged]:
    return [one for one in fleet.cards if one.findings or (one.notes and one.counts)]


def as_text(fleet: Fleet) -> str:
    blocks = [[f"{tally(fleet)}.", *warnings(fleet)]]
    blocks += ([f"{x.verdict.upper()} {title(x)}", *reasons(x)] for x in _listed(fleet))
    lines = ([text.one_line(_CONTROL.sub(" ", line)) for line in block] for block in blocks)
    return "\n\n".join("\n  ".join(block) for block in lines) + "\n"


def markdown(fleet: Fleet, most_cards: int) -> list[str]:
    """The blocks under a heading that has the tally."""
    listed, lines = _listed(fleet), []
    for one in listed[:most_cards]:
        lines.append(f"- **{one.verdict}** {text.markdown(title(one))}")
        lines += (f"  - {text.markdown(line[:300])}" for line in reasons(one))
    lines += [f"- and {len(listed) - most_cards} more"] * (len(listed) > most_cards)
    return [*map(text.markdown, warnings(fleet)), *filter(None, ["\n".join(lines)])]


def as_json(fleet: Fleet) -> str:
    cards = [
        {
            "host": one.card.host,
            "device_uuid": one.card.uuid,
            "verdict": one.verdict,
            "device": one.device,
            "run": one.run,
            "findings": [*map(vars, one.findings)],
            "causes": one.causes,
            "notes": one.notes,
            "peers": one.counts.get(PEERS, 0),
            "earlier_runs": one.counts.get(HISTORY, 0),
            "ratio_to_peers": one.ratios.get(PEERS),
            "ratio_to_history": one.ratios.get(HISTORY),
        }
        for one in fleet.cards
    ]
    content = {
        "ok": fleet.is_ok,
        "summary": [f"{tally(fleet)}.", *warnings(fleet)],
        "slow_nodes": fleet.slow_nodes,
        "left_out": fleet.left_out,
        "cards": cards,
    }
    return json.dumps(content, indent=1) + "\n"


def suite(fleet: Fleet) -> TestSuite:
    """A test case for each card, under a name that stays from night to night."""
    cases = [
        TestCase(
            one.card.host,
            one.card.key or one.run,
            _IN_JUNIT[one.verdict],
            "\n".join([f"{one.verdict}: {title(one)}", *reasons(one, None)]),
        )
        for one in fleet.cards
    ]
    return TestSuite("gpuperf fleet", cases, [f"{tally(fleet)}.", *warnings(fleet)])


def gauges(fleet: Fleet) -> Iterator[Gauge]:
    for one in fleet.cards:
        card = {"host": one.card.host, "device_uuid": one.card.uuid or ""}
        card |= {} if one.card.host else {"run": one.run}
        for verdict in VERDICTS:
            labels, holds = card | {"verdict": verdict}, one.verdict == verdict
            yield Gauge("card_verdict", "1 for the verdict that the card has.", labels, holds)
        meaning = "1 if the card had peers or earlier runs to be timed against."
        yield Gauge("card_speed_judged", meaning, card, bool(one.counts))
        for against, ratio in one.ratios.items():
            meaning = "The card's median time over that of its peers or its earlier runs."
            yield Gauge("card_time_ratio", meaning, card | {"against": against}, round(ratio, 5))
        for cause in one.causes:
            yield Gauge("card_cause", "1 for why a card is slow.", card | {"cause": cause}, 1)
        if one.card.created:
            time_s = datetime.fromisoformat(one.card.created).timestamp()
            yield Gauge("card_measured_timestamp_seconds", "When its last job ended.", card, time_s)


FORMATS: dict[str, Callable[[Fleet], str]] = {
    "text": as_text,
    "json": as_json,
    "junit": lambda fleet: exports.junit([suite(fleet)]),
    "prometheus": lambda fleet: exports.prometheus(gauges(fleet)),
}


def write_page(fleet: Fleet, output: Path) -> None:
    listed = _listed(fleet)
    places = {id(one): place for place, one in enumerate(listed)}
    page = template(Path(__file__).with_name("page.html.j2")).render(
        fleet=fleet,
        tally=tally(fleet),
        warnings=warnings(fleet),
        listed=listed,
        place=lambda one: places.get(id(one)),
        title=title,
        reasons=reasons,
    )
    written.write(output, {"index.html": page, "fleet.json": as_json(fleet)}, kept=None)
