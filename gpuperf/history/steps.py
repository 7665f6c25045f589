"""The nights on which a row's level shifts. Works on the logarithms of times."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gpuperf.history.levels import SIGMA_PER_DIFFERENCE

_FEWEST_NIGHTS = 2  # on each side of a step: one night alone is an outlier
_STEP_SIGMAS = 5.0
_NEAR_NIGHTS = 14  # on each side of a step, which give its date and its size
_FEWEST_FOR_SLOPE = 8
_FEWEST_CARDS = 3  # on each side of a step that no one card has seen
# A few cards may agree by chance, so their spread is at least this over the root of their number.
_UNKNOWN_SPREAD = 0.06


@dataclass(frozen=True)
class Shift:
    before: int  # the last night that is known to be at the old level
    edge: int  # the first at the new one
    ratio: float


def find_shifts(
    logs: np.ndarray, cards: np.ndarray, nodes: np.ndarray, smallest: float
) -> list[Shift]:
    """The steps of a row whose nights may be on different cards. A change of card is none."""
    found = []
    for card in np.unique(cards):
        own = np.flatnonzero(cards == card)
        edges = find_steps(logs[own], smallest)
        for edge, ratio in zip(edges, step_ratios(logs[own], edges), strict=True):
            found.append(Shift(own[edge - 1], own[edge], ratio))
    # Cards show one step on different nights, and the first of them dates it.
    kept: list[Shift] = []
    for shift in sorted(found, key=lambda one: one.edge):
        if not _is_among(shift, kept):
            kept.append(shift)
    for shift, widened in _between_cards(logs, cards, nodes, smallest):
        if not _is_among(widened, kept):
            kept.append(shift)
    return sorted({shift.edge: shift for shift in kept}.values(), key=lambda one: one.edge)


def _is_among(shift: Shift, others: list[Shift]) -> bool:
    return any(
        one.before < shift.edge and shift.before < one.edge and (one.ratio > 1) == (shift.ratio > 1)
        for one in others
    )


def _between_cards(
    logs: np.ndarray, cards: np.ndarray, nodes: np.ndarray, smallest: float
) -> list[tuple[Shift, Shift]]:
    """Those beyond the spread between cards, each also widened to the turns on its two sides.

    Nights in a row on one card count as one, since they tell no more of that spread.
    """
    if len(set(cards)) < _FEWEST_CARDS:
        return []
    starts = np.flatnonzero(np.r_[True, cards[1:] != cards[:-1]])
    turns = np.array([np.median(part) for part in np.split(logs, starts[1:])])
    edges, found = find_steps(turns, smallest, _UNKNOWN_SPREAD / np.sqrt(len(turns))), []
    starts = np.r_[starts, len(logs)]
    for place, ratio in enumerate(step_ratios(turns, edges)):
        first, edge, end = starts[[*_around(edges, place, len(turns))]]
        sides = slice(first, edge), slice(edge, end)
        # The cards of a node may be slow together.
        units = cards if set(nodes[sides[0]]) & set(nodes[sides[1]]) else nodes
        own = [
            np.diff([np.median(logs[side][cards[side] == card]) for side in sides])
            for card in set(cards[sides[0]]) & set(cards[sides[1]])
        ]
        is_denied = own and np.median(own) / np.log(ratio) < 0.5
        if min(len(set(units[side])) for side in sides) >= _FEWEST_CARDS and not is_denied:
            widened = Shift(starts[edges[place] - 1], starts[edges[place] + 1] - 1, ratio)
            found.append((Shift(edge - 1, edge, ratio), widened))
    return found


def find_steps(logs: np.ndarray, smallest: float, least_noise: float = 0.0) -> list[int]:
    """The first night after each shift of more than `smallest`. A gradual drift has none."""
    if len(logs) < 2 * _FEWEST_NIGHTS:
        return []
    # From neighbouring nights, so that the steps themselves do not count as noise.
    noise = max(SIGMA_PER_DIFFERENCE * float(np.median(np.abs(np.diff(logs)))), least_noise)
    edges = _candidates(logs, smallest, noise)

    @cache
    def dated(first: int, edge: int, end: int) -> int:
        return first + _best_place(logs[first:end], edge - first, smallest)

    @cache
    def size(first: int, edge: int, end: int) -> float:
        """Over the least that counts."""
        by_chance = _STEP_SIGMAS * noise * np.sqrt(1 / (edge - first) + 1 / (end - edge))
        return float(_least_shift(logs[first:end], edge - first) / max(smallest, by_chance))

    # Each doubtful one that goes gives its neighbours more nights to be dated by.
    while edges:
        for place in range(len(edges)):
            edges[place] = dated(*_around(edges, place, len(logs)))
        sizes = [size(*_around(edges, place, len(logs))) for place in range(len(edges))]
        if min(sizes) > 1:
            break
        del edges[np.argmin(sizes)]
    return edges


def step_ratios(logs: np.ndarray, edges: list[int]) -> list[float]:
    """The time after each step over that before it."""
    spans = (_around(edges, place, len(logs)) for place in range(len(edges)))
    return [float(np.exp(_shift(logs[first:end], edge - first))) for first, edge, end in spans]


def _around(edges: list[int], place: int, count: int) -> tuple[int, int, int]:
    before, edge, after = [0, *edges, count][place : place + 3]
    return max(before, edge - _NEAR_NIGHTS), edge, min(after, edge + _NEAR_NIGHTS)


def _candidates(logs: np.ndarray, smallest: float, noise: float) -> list[int]:
    """By splitting at the likeliest place for as long as one stands out."""
    found, pending = [], [(0, len(logs))]
    while pending:
        first, end = pending.pop()
        part, count = logs[first:end], end - first
        if count < 2 * _FEWEST_NIGHTS:
            continue
        # The median of three takes out single bad nights, but one beside a step moves that step.
        smooth = np.median(
            np.stack([np.r_[part[1], part[:-1]], part, np.r_[part[1:], part[-2]]]), 0
        )
        left = np.arange(_FEWEST_NIGHTS, count - _FEWEST_NIGHTS + 1)
        sums = np.cumsum(smooth - smooth.mean())[left - 1]
        scores = np.abs(sums) / np.sqrt(left * (count - left) / count)
        if scores.max() > _STEP_SIGMAS * noise and np.ptp(smooth) > smallest:
            split = first + int(left[scores.argmax()])
            found.append(split)
            pending += [(first, split), (split, end)]
    return sorted(found)


def _without_drift(part: np.ndarray, edge: int) -> np.ndarray:
    """By the median slope between two nights on one side of the edge (Theil and Sen's)."""
    if len(part) < _FEWEST_FOR_SLOPE:
        return part
    nights = np.arange(len(part))
    earlier, later = np.nonzero(nights[:, None] < nights)
    slopes = ((part[later] - part[earlier]) / (later - earlier))[(later < edge) | (earlier >= edge)]
    return np.asarray(part - nights * np.median(slopes))


def _shift(part: np.ndarray, edge: int) -> float:
    level = _without_drift(part, edge)
    return float(np.median(level[edge:]) - np.median(level[:edge]))


def _least_shift(part: np.ndarray, edge: int) -> float:
    """With the nearer of a side's two middle nights, so that one of just two makes no step."""
    before, after = map(np.sort, np.split(_without_drift(part, edge), [edge]))
    rise = after[(len(after) - 1) // 2] - before[len(before) // 2]
    fall = before[(len(before) - 1) // 2] - after[len(after) // 2]
    return float(max(rise, fall))


def _best_place(part: np.ndarray, edge: int, smallest: float) -> int:
    """Where the levels on the two sides of `edge` fit the nights best."""
    level = _without_drift(part, edge)
    before, after = np.median(level[:edge]), np.median(level[edge:])
    # However far off a night is, it counts as one night at the wrong level.
    errors = np.abs(level - np.array([[before], [after]])) / max(abs(after - before), smallest)
    as_before, as_after = errors.clip(max=1) ** 2
    # From the last, so that a night which fits neither level does not begin the new one.
    places = np.arange(len(part) - _FEWEST_NIGHTS, _FEWEST_NIGHTS - 1, -1)
    return int(places[np.cumsum(as_before - as_after)[places - 1].argmin()])
