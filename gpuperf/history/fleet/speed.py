"""Which cards are slower than chance allows. Works on the logarithms of times, as cards by rows.

A fleet gives chance thousands of tries a night, so each limit grows with the number of tries.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from gpuperf.core.device import Array
from gpuperf.history.levels import (
    SIGMA_PER_DEVIATION,
    SIGMA_PER_DIFFERENCE,
    levels_of,
    threshold_for,
)
from gpuperf.history.verdicts import BORROWED_DEGREES, LEAST_SPREAD, usual_noise
from gpuperf.sweep.config.cluster import Compare

FEWEST_CARDS = 3  # Of two that differ, either may be the odd one.
# The chance of a false alarm on a night. Most of 1% goes to the test that has the least room: a
# slowdown of 3% is only six times the spread of good cards.
_CHANCE_OF_PEERS, _CHANCE_OF_OTHERS = 0.006, 0.001
_FEWEST_TO_TRUST = 8  # values, for a spread under the usual noise of their kind of row
# A single job can be far off. It is taken to have Student's tails with these degrees of freedom,
# at this share of the usual noise.
_JOB_DEGREES, _JOB_SCALE, _CHANCE_OF_A_JOB = 3, 0.2, 0.001
_DEGREES_PER_VALUE = 0.37  # A median of distances is worth this share of a standard deviation.
# Who counts as a good card. Well inside the limit, or a slow card would widen its own.
_FIRST_SIGMAS, _GOOD_SIGMAS, _ROUNDS = 2.5, 3.2, 4
_GAP_SIGMAS = 8  # of the usual noise. No spread of good cards leaves such a gap among them.


@dataclass(frozen=True)
class Excess:
    """Each card's time over a level. The last column is over most of its rows at once."""

    change: Array  # NaN where there is nothing to compare with
    limit: Array
    count: Array  # the cards or runs that give the level
    is_slow: Array  # beyond the limit, and not just by a little in a single job


class Speeds:
    """`lines` has one for each job and row of like cards: card and row, both numbered from 0, age,
    which is 0 in the card's latest run, launch, time_s, noise, and the row's kind and point."""

    def __init__(self, lines: pd.DataFrame, hosts: Array, settings: Compare) -> None:
        self._lines, self._hosts, self._settings = lines, hosts, settings
        rows = lines.groupby("row").agg(
            {"launch": "first", "kind": "first", "point": "first", "time_s": "median"}
        )
        self._kinds, self._points = rows["kind"].to_numpy(), rows["point"].to_numpy()
        on_host, time_s = (rows["launch"] == "eager").to_numpy(), rows["time_s"].to_numpy()
        self._usual = usual_noise(on_host, time_s)
        self._threshold = np.log1p(threshold_for(on_host, time_s, settings))
        self._device_threshold = np.log1p(threshold_for(np.array(False), time_s, settings))

        shape = lines["age"].max() + 2, len(hosts), len(rows)
        cell = np.ravel_multi_index(tuple(lines[x] for x in ("age", "card", "row")), shape)
        order = np.lexsort((logs := np.log(lines["time_s"].to_numpy()), cell))
        cells, first, jobs = np.unique(cell[order], return_index=True, return_counts=True)
        # Of two jobs the faster, so that a slow cell with several has been seen slow twice.
        middle = order[first + (jobs - 1) // 2]
        self._logs, self._jobs, noise = np.full(shape, np.nan), np.zeros(shape), np.zeros(shape)
        self._logs.flat[cells], self._jobs.flat[cells] = logs[middle], jobs
        noise.flat[cells] = lines["noise"].to_numpy()[middle]
        self._noise = np.nan_to_num(_middle(np.where(self._jobs, noise, np.nan), axis=(0, 1)))

    def against_peers(self, accepted: Array | float = np.nan) -> Excess:
        """Up to its `accepted` time, a card's row counts as no slower than the level."""
        tonight = self._logs[0]
        count = (~np.isnan(tonight)).sum(axis=0)
        tonight = np.where(count >= FEWEST_CARDS, tonight, np.nan)
        chance = _CHANCE_OF_OTHERS / _tries(tonight)
        sigmas = _sigmas(_DEGREES_PER_VALUE * count, chance)
        is_behind = _behind_a_gap(tonight, np.maximum(self._usual, self._noise))
        level, spread = _of_the_good(np.where(is_behind, np.nan, tonight), self._usual, sigmas)
        inflation = np.sqrt(1 + 1 / count.clip(1))
        limit = self._row_limits(spread, count, chance, inflation)

        overall, usual, thresholds = self._overall(tonight - level)
        cards = int((~np.isnan(overall)).sum())
        chance = _CHANCE_OF_PEERS / _tries(overall)

        def level_and_limit(values: Array) -> tuple[Array, Array]:
            centre, spread = _of_the_good(values, usual, _GOOD_SIGMAS)
            inflation = np.sqrt(1 + 1 / max(cards, 1))
            return centre, _overall_limit(spread, cards, chance, inflation, usual, thresholds)

        is_behind = np.c_[is_behind, _behind_a_gap(overall[:, None], usual)]
        ahead = np.where(is_behind[:, -1], np.nan, overall)
        on_slow_node = _on_slow_nodes(ahead, self._hosts, level_and_limit)
        (centre,), (overall_limit,) = level_and_limit(
            np.where(on_slow_node, np.nan, ahead)[:, None]
        )
        change = np.c_[tonight - level, overall - centre]
        overall_limits = np.where(on_slow_node, overall_limit / 2, overall_limit)
        limits = np.c_[np.broadcast_to(limit, tonight.shape), overall_limits]
        own_level = np.fmax(level, accepted)
        unexcused = np.c_[tonight - own_level, self._overall(tonight - own_level)[0] - centre]
        is_slow = self._confirmed(unexcused, limits, own_level, np.array(True))
        counts = np.r_[count, cards] - is_behind * (is_behind.sum(axis=0) - 1)
        return Excess(change, limits + (change - unexcused), counts, is_slow)

    def against_history(self) -> Excess:
        earlier, shape = self._lines[self._lines["age"] > 0], self._logs.shape[1:]
        level, runs, jobs = (np.full(shape, np.nan) for _ in range(3))
        if len(earlier):
            cells = earlier["card"] * shape[1] + earlier["row"]
            nights = earlier["age"].max() - earlier["age"]
            levels = levels_of(earlier.assign(row=cells, night=nights), self._settings)
            # The best level keeps a drift, or a slowdown that lasts, from becoming the normal.
            best = levels.best + self._threshold[levels.rows % shape[1]]
            level.flat[levels.rows] = np.minimum(levels.recent, best)
            runs.flat[levels.rows], jobs.flat[levels.rows] = levels.nights, levels.jobs
        change = self._logs - level
        chance = _CHANCE_OF_OTHERS / _tries(change[0])
        spread, values = _between_runs(self._logs)
        limit = self._row_limits(spread, values, chance, np.sqrt(1 + 1 / runs))

        overall, usual, thresholds = self._overall(change)
        most_runs = np.fmax.reduce(runs, axis=1)
        chance, inflation = _CHANCE_OF_OTHERS / _tries(overall[0]), np.sqrt(1 + 1 / most_runs)
        (spread,), (values,) = _between_runs(overall[..., None])
        overall_limit = _overall_limit(spread, values, chance, inflation, usual, thresholds)
        change, limits = np.c_[change[0], overall[0]], np.c_[limit, overall_limit]
        is_slow = self._confirmed(change, limits, level, runs * jobs > 1)
        return Excess(change, limits, np.c_[runs, most_runs], is_slow)

    def _row_limits(self, spread: Array, values: Array, chance: float, inflation: Array) -> Array:
        least = np.where(values >= _FEWEST_TO_TRUST, LEAST_SPREAD, self._usual)
        least = np.maximum(least, self._noise)
        by_chance = _by_chance(spread, least, _DEGREES_PER_VALUE * values, chance)
        return np.maximum(by_chance * inflation, self._threshold)

    def _overall(self, change: Array) -> tuple[Array, float, tuple[float, float]]:
        """The median over the quietest kind of row, that kind's usual noise, and its thresholds."""
        is_compared = ~np.isnan(change.reshape(-1, len(self._usual))).all(axis=0)
        usual = self._usual.min(where=is_compared, initial=self._usual.max())
        chosen = self._usual == usual
        count = (~np.isnan(change[..., chosen])).sum(axis=-1)
        # What is left of a run that was cut short is no sample of the whole.
        is_whole = count >= _middle(np.where(count, count, np.nan).reshape(-1), axis=0) / 2
        overall = np.where(is_whole, _middle(change[..., chosen], axis=-1), np.nan)
        least, most = (np.median(x[chosen]) for x in (self._device_threshold, self._threshold))
        return overall, usual, (least, most)

    def _confirmed(self, change: Array, limit: Array, level: Array, is_firm: Array) -> Array:
        """A row must be slow in two jobs, in two runs running, at several points, or by far."""
        is_beyond = change > limit
        rows, change, limit = is_beyond[:, :-1], change[:, :-1], limit[:, :-1]
        twice = is_firm & ((self._jobs[0] > 1) | (self._logs[1] - level > limit))
        far = -stdtrit(_JOB_DEGREES, _CHANCE_OF_A_JOB / _tries(change)) * _JOB_SCALE * self._usual
        is_sure = twice | (change > far)
        for card in np.flatnonzero((rows & ~is_sure).sum(axis=1) > 0):
            for kind in set(self._kinds[rows[card]]):
                like = (self._kinds == kind) & ~np.isnan(change[card])
                slow = like & rows[card]
                if len(set(self._points[slow])) > 1 and slow.sum() > like.sum() / 2:
                    is_sure[card] |= slow
        rows &= is_sure
        return is_beyond


def _behind_a_gap(values: Array, usual: Array | float) -> Array:
    """In each column, a majority that is far slower than two or more cards, or one of three."""
    ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    ahead = np.arange(1, len(values))[:, None]
    is_group = (2 * ahead < count) & ((ahead > 1) | (count == FEWEST_CARDS))
    is_gap = is_group & (np.diff(ordered, axis=0) > _GAP_SIGMAS * usual)
    return values > ordered[:-1].min(axis=0, where=is_gap, initial=np.inf)


def _on_slow_nodes(
    overall: Array, hosts: Array, level_and_limit: Callable[[Array], tuple[Array, Array]]
) -> Array:
    """Each node is held against the other cards, since its own would move level and spread.

    It is slow if most of its cards are beyond the limit, and all beyond half of it.
    """
    is_on = (hosts[:, None] == np.unique(hosts)) & ~np.isnan(overall[:, None])
    is_on = is_on[:, (is_on.sum(axis=0) > 1) & (is_on.sum(axis=0) <= is_on.sum() / 2)]
    levels, limits = level_and_limit(others := np.where(is_on, np.nan, overall[:, None]))
    levels = np.maximum(levels, -_middle(-others, axis=0))  # so that most others are faster
    shares = np.where(is_on, (overall[:, None] - levels) / limits, np.nan)
    return is_on[:, (_middle(shares, axis=0) > 1) & (np.fmin.reduce(shares) > 0.5)].any(axis=1)


def _overall_limit(
    spread: Array,
    values: int,
    chance: float,
    inflation: Array,
    usual: float,
    thresholds: tuple[float, float],
) -> Array:
    is_trusted = values >= _FEWEST_TO_TRUST
    least, threshold = (LEAST_SPREAD, thresholds[0]) if is_trusted else (usual, thresholds[1])
    return np.maximum(_by_chance(spread, least, values, chance) * inflation, threshold)


def _by_chance(spread: Array, least: Array, degrees: Array, chance: float) -> Array:
    """A spread beyond the least is only an estimate, so it counts by Student's quantile."""
    return -ndtri(chance) * least + _sigmas(degrees, chance) * np.fmax(spread - least, 0)


def _sigmas(degrees: Array, chance: float) -> Array:
    return -stdtrit(degrees + BORROWED_DEGREES, chance)


def _tries(values: Array) -> int:
    return max(int((~np.isnan(values)).sum()), 1)


def _middle(values: Array, axis: int | tuple[int, ...]) -> Array:
    """The median without NaNs. Of two in the middle, the smaller."""
    axes = np.atleast_1d(axis)
    flat = np.moveaxis(values, axes.tolist(), range(len(axes)))
    flat = flat.reshape(np.prod(flat.shape[: len(axes)]), *flat.shape[len(axes) :])
    place = ((~np.isnan(flat)).sum(axis=0, keepdims=True) - 1).clip(0) // 2
    return np.take_along_axis(np.sort(flat, axis=0), place, axis=0)[0]


def _of_the_good(values: Array, usual: Array, sigmas: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, without the cards that stand out.

    The good ones are gathered from the faster half, so up to half of all may be slow.
    """
    centre = _middle(values, axis=0)
    reach = least = _FIRST_SIGMAS * usual
    for _ in range(_ROUNDS):
        good = np.where(values <= centre + reach, values, np.nan)
        centre = (_middle(good, axis=0) - _middle(-good, axis=0)) / 2
        distance = -_middle(-np.abs(good - centre), axis=0)
        reach = np.maximum(least, sigmas * SIGMA_PER_DEVIATION * distance)
    is_good = np.abs(values - centre) <= reach
    count = is_good.sum(axis=0)
    mean = values.sum(axis=0, where=is_good) / np.where(count, count, np.nan)
    squares = ((values - mean) ** 2).sum(axis=0, where=is_good)
    return mean, np.sqrt(squares / (count - 1).clip(1))


def _between_runs(logs: Array) -> tuple[Array, Array]:
    """By column, the noise from a card's run to its next, and how many changes show it.

    The latest changes are the ones on trial, so they count only among many cards.
    """
    changes = np.diff(logs, axis=0)
    latest = changes[0] - _middle(changes[0], axis=0)
    changes[0] = np.where((~np.isnan(latest)).sum(axis=0) >= _FEWEST_TO_TRUST, latest, np.nan)
    spread = SIGMA_PER_DIFFERENCE * _middle(np.abs(changes), axis=(0, 1))
    return spread, (~np.isnan(changes)).sum(axis=(0, 1))
