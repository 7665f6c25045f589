"""The nights on which a row's level shifts. Works on the logarithms of times."""

from functools import cache

import numpy as np

from gpuperf.history.levels import SIGMA_PER_DIFFERENCE

_FEWEST_NIGHTS = 2  # on each side of a step: one night alone is an outlier
_STEP_SIGMAS = 5.0
_NEAR_NIGHTS = 14  # on each side of a step, which give its date and its size
_FEWEST_FOR_SLOPE = 8


def find_steps(logs: np.ndarray, smallest: float) -> list[int]:
    """The first night after each shift of more than `smallest`. A gradual drift has none."""
    if len(logs) < 2 * _FEWEST_NIGHTS:
        return []
    # From neighbouring nights, so that the steps themselves do not count as noise.
    noise = SIGMA_PER_DIFFERENCE * float(np.median(np.abs(np.diff(logs))))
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
