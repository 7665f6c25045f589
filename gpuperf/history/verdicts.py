"""Has a row's time changed? Works on the logarithms of jobs' medians.

Three jobs say little about a row's own noise, so its variance is pooled with that of like
rows, as if those added a few jobs of their own.
"""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtrit

from gpuperf.core.device import Array
from gpuperf.history.levels import Levels, Moments, threshold_for
from gpuperf.sweep.config.cluster import Compare

_SHORT_S = 100e-6
BORROWED_DEGREES = 4
_FEWEST_ROWS_TO_POOL = 5
_LONG, _SHORT, _HOST = range(3)  # kinds of row
# By kind, the standard deviation between jobs where the runs cannot say: about an H100's upper end.
_USUAL_NOISE = np.array([0.005, 0.012, 0.03])
_VARIANCE = ("job_variance", "night_variance", "nights", "jobs")
MOST_REPEATS = 100
MOST_ROWS = 0.75  # When this share of the rows moves, the cause is the machine's.
_RARE_NIGHT = 0.999
# How far a machine's own clocks move its rows. A shared host's went from 2.2 to 2.7 GHz.
_HOST_CLOCK_RANGE, _CARD_CLOCK_RANGE = 0.2, 0.0075
# Between cards: how far apart those of a cluster are, and the least that good ones spread.
_CLUSTER_RANGE, LEAST_SPREAD = 0.08, 0.005
_DRIFT_THRESHOLDS = 2  # Over months a machine wanders further than in a week.
_LUCK_SIGMAS = 2  # of a night: how far below its true level a row's best of some years can be


def confidence(nightly: bool) -> float:
    """Of an interval. Nights judge every row again and again, and so have more chances to err."""
    return 0.98 if nightly else 0.95


def _kinds(on_host: Array, time_s: Array) -> Array:
    return np.where(on_host, _HOST, np.where(time_s < _SHORT_S, _SHORT, _LONG))


def usual_noise(on_host: Array, time_s: Array) -> Array:
    return _USUAL_NOISE[_kinds(on_host, time_s)]


def judge(
    levels: Levels,
    new: pd.DataFrame,
    settings: Compare,
    nightly: bool,
    on_new_card: Collection[str] = (),
) -> pd.DataFrame:
    """By row: verdict, base_s, new_s, ratio, low, high, threshold, and what the variance is of.

    `new` has a line for each job: row and time_s. A row is held against its recent level or, if
    it has `drifted`, against its best. `base_night` is the last night of that level.
    """
    row_of = levels.rows.get_indexer(new["row"])
    logs = np.log(new["time_s"].to_numpy(float))
    tonight = Moments(row_of[row_of >= 0], logs[row_of >= 0], len(levels.rows))
    count, recent_s = tonight.count.clip(1), np.exp(levels.recent)
    kind = _kinds(levels.on_host, recent_s)

    degrees = (levels.jobs - 1) * levels.nights + count - 1
    squares = levels.job_squares + tonight.squares
    job_variance = _pooled(squares, degrees, kind, _USUAL_NOISE[kind] ** 2)
    # A few rows are many times noisier than their kind, whose quiet is not theirs to borrow.
    job_variance = np.maximum(job_variance, squares / degrees.clip(1))
    # What the nights' means vary by, beyond what their jobs explain.
    explained = job_variance / levels.jobs
    night_variance = _pooled(levels.night_squares, levels.night_degrees, kind, explained)
    night_variance = (night_variance - explained).clip(0)
    variance = night_variance + job_variance / count + (night_variance + explained) / levels.nights
    share = (1 + confidence(nightly)) / 2
    reach = _of_each(stdtrit, degrees + BORROWED_DEGREES, share) * np.sqrt(variance)
    threshold = threshold_for(levels.on_host, recent_s, settings)
    if nightly:
        reach += _shared_doubt(levels, tonight.mean, night_variance, levels.rows.isin(on_new_card))

    since_best = tonight.mean - levels.best
    drift_threshold = threshold_for(levels.on_host, recent_s, settings, _DRIFT_THRESHOLDS)
    has_stepped = tonight.mean - levels.recent - reach > np.log1p(threshold)
    drift_reach = reach + _LUCK_SIGMAS * np.sqrt(night_variance + explained)
    drifted = ~has_stepped & (since_best > np.maximum(np.log1p(drift_threshold), drift_reach))
    reach = np.where(drifted, drift_reach, reach)
    base = np.where(drifted, levels.best, levels.recent)
    threshold = np.where(drifted, drift_threshold, threshold)
    change, bound = tonight.mean - base, np.log1p(threshold)
    found = {
        "verdict": np.select(
            [change - reach > bound, change + reach < -bound, abs(change) + reach <= bound],
            ["slower", "faster", "same"],
            "inconclusive",
        ),
        "base_s": np.exp(base),
        "new_s": np.exp(tonight.mean),
        "ratio": np.exp(change),
        "low": np.exp(change - reach),
        "high": np.exp(change + reach),
        "threshold": threshold,
        "drifted": drifted,
        "base_night": np.where(drifted, levels.best_night, levels.last_night),
        "ratio_to_best": np.where(np.isinf(levels.best), np.nan, np.exp(since_best)),
    }
    found |= dict(zip(_VARIANCE, (job_variance, night_variance, levels.nights, count), strict=True))
    return pd.DataFrame(found, levels.rows)[tonight.count > 0]


def repeats_to_decide(judged: pd.DataFrame, nightly: bool) -> pd.Series:
    """The fewest jobs in every run with which an inconclusive row would get a verdict, if its
    ratio and its noise stayed. Empty for other rows, and past MOST_REPEATS."""
    rows = judged[judged["verdict"] == "inconclusive"]
    job_variance, night_variance, nights, jobs = (rows[[x]].to_numpy(float) for x in _VARIANCE)
    margin = (np.log(rows["ratio"]).abs() - np.log1p(rows["threshold"])).abs().to_numpy(float)
    repeats = np.arange(2, MOST_REPEATS + 1)
    variance = (night_variance + job_variance / repeats) * (1 + 1 / nights)
    degrees = (repeats - 1) * (nights + 1) + BORROWED_DEGREES
    reach = stdtrit(degrees, (1 + confidence(nightly)) / 2) * np.sqrt(variance)
    decides = (reach < margin[:, None]) & (repeats > jobs)
    return pd.Series(repeats[decides.argmax(1)], rows.index, "Int64").where(decides.any(1))


def suspects(judged: pd.DataFrame) -> pd.Index:
    """The rows that are worth measuring again: probably slower, if not certainly."""
    return judged.index[(judged["ratio"] > 1 + judged["threshold"]) & (judged["low"] > 1)]


def _shared_doubt(levels: Levels, tonight: Array, night_variance: Array, is_moved: Array) -> Array:
    """How much of a slowdown that most rows share may be just the machine's bad night.

    A clock moves all its rows at once. They are then one observation and not many, and
    only the earlier nights can say that it is too large for chance. So does a card that
    is new to the rows that have `is_moved`, however few they are.
    """
    doubt = np.zeros(len(tonight))
    for group, most, is_new in (
        (levels.on_host, _HOST_CLOCK_RANGE, False),
        (~levels.on_host & ~is_moved, _CARD_CLOCK_RANGE, False),
        (~levels.on_host & is_moved, _CLUSTER_RANGE, True),
    ):
        if (like := group & ~np.isnan(tonight)).sum() >= (1 if is_new else _FEWEST_ROWS_TO_POOL):
            # Cards differ most in the rows that draw the most power, which may be only some.
            part = MOST_ROWS if is_new else 1 - MOST_ROWS
            shared = np.quantile(
                (tonight - levels.recent)[like], part, method="lower" if is_new else "linear"
            )
            if degrees := np.median(levels.night_degrees[like]):
                sigma = max(np.sqrt(np.median(night_variance[like])), 2 * LEAST_SPREAD * is_new)
                shared = min(shared, stdtrit(degrees, _RARE_NIGHT) * sigma)
            doubt[like] = np.clip(shared, 0, most)
    return doubt


def _of_each(quantile: Callable[[Array, float], Array], degrees: Array, share: float) -> Array:
    """Quantiles are slow, and most rows have the same degrees of freedom."""
    distinct, places = np.unique(degrees, return_inverse=True)
    return quantile(distinct, share)[places]


def _pooled(squares: Array, degrees: Array, kind: Array, usual: Array) -> Array:
    """Each row's variance, drawn towards that of the typical row of its kind."""
    typical = usual.copy()
    for one in np.unique(kind):
        if (like := (kind == one) & (degrees > 0)).sum() >= _FEWEST_ROWS_TO_POOL:
            # Over the median of chi-squared, so that the median across rows is not biased low.
            typical[kind == one] = np.median(squares[like] / _of_each(chdtri, degrees[like], 0.5))
    return (squares + BORROWED_DEGREES * typical) / (degrees + BORROWED_DEGREES)
