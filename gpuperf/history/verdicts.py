"""Has a row's time changed? Works on the logarithms of jobs' medians.

Three jobs say little about a row's own noise, so its variance is pooled with that of like
rows, as if those added a few jobs of their own.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtrit

from gpuperf.core.device import Array
from gpuperf.sweep.config.cluster import Compare

_SHORT_S = 100e-6
# Below this, two events and a launch cannot tell a kernel's change from the machine's.
_SLACK_S = 1e-6
_BORROWED_DEGREES = 4
_FEWEST_ROWS_TO_POOL = 5
_LONG, _SHORT, _HOST = range(3)  # kinds of row
# By kind, the standard deviation between jobs where the runs cannot say: about an H100's upper end.
_USUAL_NOISE = np.array([0.005, 0.012, 0.03])
_VARIANCE = ("job_variance", "night_variance", "nights", "jobs")
MOST_REPEATS = 100


def judge(base: pd.DataFrame, new: pd.DataFrame, settings: Compare) -> pd.DataFrame:
    """By row: base_s, new_s, ratio, low, high, threshold, verdict, and what the variance is of.

    Both frames have a line for each job: row, launch and time_s. `base` also has `night`,
    and with several of those the interval also covers how nights differ.
    """
    launches = new.drop_duplicates("row").set_index("row")["launch"]
    rows = launches.index[launches.index.isin(base["row"])]
    if rows.empty:
        numbers = ["base_s", "new_s", "ratio", "low", "high", "threshold", *_VARIANCE]
        return pd.DataFrame(index=rows, columns=[*numbers, "verdict"], dtype=float)
    base, new = base[base["row"].isin(rows)], new[new["row"].isin(rows)]
    tonight = _Moments(rows.get_indexer(new["row"]), np.log(new["time_s"].to_numpy(float)))
    # A cell is one row on one night.
    cells, keys = pd.factorize(
        pd.factorize(base["night"])[0] * len(rows) + rows.get_indexer(base["row"])
    )
    nights, row_of = _Moments(cells, np.log(base["time_s"].to_numpy(float))), keys % len(rows)
    history = _Moments(row_of, nights.mean)
    base_s, jobs = np.exp(history.mean), np.bincount(row_of, nights.count) / history.count
    on_host = launches.loc[rows].to_numpy() == "eager"
    kind = np.where(on_host, _HOST, np.where(base_s < _SHORT_S, _SHORT, _LONG))

    degrees = (jobs - 1) * history.count + tonight.count - 1
    squares = np.bincount(row_of, nights.squares) + tonight.squares
    job_variance = _pooled(squares, degrees, kind, _USUAL_NOISE[kind] ** 2)
    # What the nights' means vary by, beyond what their jobs explain.
    explained = job_variance / jobs
    night_variance = _pooled(history.squares, history.count - 1, kind, explained) - explained
    night_variance = night_variance.clip(0)
    variance = night_variance + job_variance / tonight.count
    variance += (night_variance + explained) / history.count

    change = tonight.mean - history.mean
    reach = _of_each(stdtrit, degrees + _BORROWED_DEGREES, 0.975) * np.sqrt(variance)
    threshold = threshold_for(on_host, base_s, settings)
    bound = np.log1p(threshold)
    verdict = np.select(
        [change - reach > bound, change + reach < -bound, abs(change) + reach <= bound],
        ["slower", "faster", "same"],
        "inconclusive",
    )
    found = {"base_s": base_s, "new_s": np.exp(tonight.mean), "ratio": np.exp(change)}
    found |= {"low": np.exp(change - reach), "high": np.exp(change + reach), "threshold": threshold}
    parts = job_variance, night_variance, history.count, tonight.count
    return pd.DataFrame(
        found | dict(zip(_VARIANCE, parts, strict=True)) | {"verdict": verdict}, rows
    )


def repeats_to_decide(judged: pd.DataFrame) -> pd.Series:
    """The fewest jobs in every run with which an inconclusive row would get a verdict, if its
    ratio and its noise stayed. Empty for other rows, and past MOST_REPEATS."""
    rows = judged[judged["verdict"] == "inconclusive"]
    job_variance, night_variance, nights, jobs = (rows[[x]].to_numpy(float) for x in _VARIANCE)
    margin = (np.log(rows["ratio"]).abs() - np.log1p(rows["threshold"])).abs().to_numpy(float)
    repeats = np.arange(2, MOST_REPEATS + 1)
    variance = (night_variance + job_variance / repeats) * (1 + 1 / nights)
    reach = stdtrit((repeats - 1) * (nights + 1) + _BORROWED_DEGREES, 0.975) * np.sqrt(variance)
    decides = (reach < margin[:, None]) & (repeats > jobs)
    return pd.Series(repeats[decides.argmax(1)], rows.index, "Int64").where(decides.any(1))


def threshold_for(on_host: Array, time_s: Array, settings: Compare) -> Array:
    return np.maximum(
        np.where(on_host, settings.host_threshold, settings.threshold), _SLACK_S / time_s
    )


def window(history: pd.DataFrame, settings: Compare) -> pd.DataFrame:
    """Each row's latest nights, but none from before a speed-up that has lasted two of them.

    Across such a step, the step would pass for noise and hide any regression after it.
    """
    age = history.groupby("row")["night"].rank(method="dense", ascending=False)
    recent = history.assign(age=age)[age <= settings.window]
    if recent.empty:
        return recent
    times_s = recent.groupby(["row", "age"])["time_s"].mean().unstack()
    on_host = recent.groupby("row")["launch"].first() == "eager"
    gap = 1 + 2 * threshold_for(on_host, times_s[1], settings)
    oldest = pd.Series(settings.window, times_s.index)
    for nights in range(times_s.shape[1] - 1, 1, -1):
        since, before = times_s.iloc[:, :nights], times_s.iloc[:, nights:]
        oldest = oldest.mask(before.min(axis=1) > since.max(axis=1) * gap, nights)
    return recent[recent["age"] <= recent["row"].map(oldest)]


def suspects(judged: pd.DataFrame) -> pd.Index:
    """The rows that are worth measuring again: probably slower, if not certainly."""
    return judged.index[(judged["ratio"] > 1 + judged["threshold"]) & (judged["low"] > 1)]


class _Moments:
    """Of the values in each group. The groups are numbered from 0, without a gap."""

    def __init__(self, groups: Array, values: Array) -> None:
        self.count = np.bincount(groups)
        self.mean = np.bincount(groups, values) / self.count
        self.squares = np.bincount(groups, (values - self.mean[groups]) ** 2)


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
    return (squares + _BORROWED_DEGREES * typical) / (degrees + _BORROWED_DEGREES)
