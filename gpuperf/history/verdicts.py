"""Has a row's time changed? Works on the logarithms of jobs' medians.

Three jobs say little about a row's own noise, so its variance is pooled with that of like
rows, as if those added a few jobs of their own.
"""

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtrit

from gpuperf.sweep.config.cluster import Compare

_SHORT_S = 100e-6
# Below this, two events and a launch cannot tell a kernel's change from the machine's.
_SLACK_S = 1e-6
_BORROWED_DEGREES = 4
_FEWEST_ROWS_TO_POOL = 5
# The standard deviation between jobs where the runs cannot say: about an H100's upper end.
_USUAL_NOISE = {"long": 0.005, "short": 0.012, "host": 0.03}
_VARIANCE = ("job_variance", "night_variance", "nights", "jobs")
MOST_REPEATS = 100


def judge(base: pd.DataFrame, new: pd.DataFrame, settings: Compare) -> pd.DataFrame:
    """By row: base_s, new_s, ratio, low, high, threshold, verdict, and what the variance is of.

    Both frames have a line for each job: row, launch and time_s. `base` also has `night`,
    and with several of those the interval also covers how nights differ.
    """
    nights = _moments(base, ["row", "night"])
    tonight = _moments(new, ["row"])
    by_row = nights.groupby("row", sort=False)
    history = by_row.agg(
        mean=("mean", "mean"),
        nights=("mean", "size"),
        jobs=("jobs", "mean"),
        between=("mean", "var"),
    )
    rows = tonight.index.intersection(history.index)
    if rows.empty:
        numbers = ["base_s", "new_s", "ratio", "low", "high", "threshold", *_VARIANCE]
        return pd.DataFrame(index=rows, columns=[*numbers, "verdict"], dtype=float)
    history, tonight = history.loc[rows], tonight.loc[rows]
    base_s = np.exp(history["mean"])
    on_host = new.groupby("row")["launch"].first().loc[rows] == "eager"
    kind = pd.Series(np.where(on_host, "host", np.where(base_s < _SHORT_S, "short", "long")), rows)

    degrees = (history["jobs"] - 1) * history["nights"] + tonight["jobs"] - 1
    squares = by_row["squares"].sum().loc[rows] + tonight["squares"]
    job_variance = _pooled(squares, degrees, kind, kind.map(_USUAL_NOISE) ** 2)
    # What the nights' means vary by, beyond what their jobs explain.
    explained = job_variance / history["jobs"]
    night_squares = history["between"].fillna(0) * (history["nights"] - 1)
    night_variance = (
        _pooled(night_squares, history["nights"] - 1, kind, explained) - explained
    ).clip(0)
    variance = night_variance + job_variance / tonight["jobs"]
    variance += (night_variance + explained) / history["nights"]

    change = tonight["mean"] - history["mean"]
    reach = stdtrit(degrees + _BORROWED_DEGREES, 0.975) * np.sqrt(variance)
    threshold = threshold_for(on_host, base_s, settings)
    bound = np.log1p(threshold)
    verdict = np.select(
        [change - reach > bound, change + reach < -bound, change.abs() + reach <= bound],
        ["slower", "faster", "same"],
        "inconclusive",
    )
    found = {"base_s": base_s, "new_s": np.exp(tonight["mean"]), "ratio": np.exp(change)}
    found |= {"low": np.exp(change - reach), "high": np.exp(change + reach), "threshold": threshold}
    parts = job_variance, night_variance, history["nights"], tonight["jobs"]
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


def threshold_for(on_host: pd.Series, time_s: pd.Series, settings: Compare) -> pd.Series:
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


def _moments(jobs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    logs = jobs.assign(log=np.log(jobs["time_s"].astype(float))).groupby(keys, sort=False)["log"]
    found = logs.agg(mean="mean", jobs="size", squares="var")
    return found.assign(squares=found["squares"].fillna(0) * (found["jobs"] - 1))


def _pooled(squares: pd.Series, degrees: pd.Series, kind: pd.Series, usual: pd.Series) -> pd.Series:
    """Each row's variance, drawn towards that of the typical row of its kind."""
    known = degrees.where(degrees > 0)
    # Over the median of chi-squared, so that the median across rows is not biased low.
    like = (squares / chdtri(known, 0.5)).groupby(kind)
    typical = like.transform("median").where(like.transform("count") >= _FEWEST_ROWS_TO_POOL, usual)
    return (squares + _BORROWED_DEGREES * typical) / (degrees + _BORROWED_DEGREES)
