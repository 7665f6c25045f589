"""A seeded simulation of the nightly alarm on a synthetic 1,000-row sweep. Prints CSV.

Each simulated row takes its time, mode and noise from a measured row. Nights get a shift of their
own on top, common to all rows, as large as that between the nights of nightly.csv. As in
`gpuperf nightly`, a history starts empty, suspects are measured again, and no alarm is learnt from.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gpuperf.history.levels import Levels, levels_of
from gpuperf.history.verdicts import judge, suspects
from gpuperf.sweep.config.cluster import Compare

MEASURED = Path(__file__).resolve().parent.parent / "reports" / "reference" / "benchmarks"
HOSTS = {"steady": "repeatability.csv", "unsteady": "repeatability_unsteady.csv"}
ROWS, REPEATS, HISTORY_NIGHTS = 1000, 3, 100
STEP, CHANGED_ROWS = 1.03, 50
OUTLIERS = (0.7, 0.9, 0.98)  # the times of an unusually fast night
DRIFTS = (0.001, 0.003, 0.01)  # a night
SHORT_US = 20  # Queued rows under this are counted apart.
_RANGE_OF_FIVE_IN_SIGMAS = 2.326
_SETTINGS = Compare()


def _night_sigmas() -> pd.Series:
    """By whether rows are host-timed: how the mean of all rows varied over unchanged nights."""
    nights = pd.read_csv(MEASURED / "nightly.csv").query("not slowed")
    logs = np.log(nights["time_us"])
    shifts = logs - logs.groupby(nights["row"]).transform("mean")
    on_host = nights["row"].str.contains("eager")
    return shifts.groupby([on_host, nights["night"]]).mean().groupby(level=0).std()


class Sweep:
    def __init__(self, host: str, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        like = pd.read_csv(MEASURED / HOSTS[host])
        like = like.iloc[np.arange(ROWS) % len(like)]
        self.time_us = like["median_us"].to_numpy()
        self._launch = pd.Categorical(like["launch"])
        spread = np.log(like["slowest_us"] / like["fastest_us"]).to_numpy()
        self._job_sigma = spread / _RANGE_OF_FIVE_IN_SIGMAS
        self._night_sigma = (like["launch"] == "eager").map(_night_sigmas()).to_numpy()

    def some_queued_rows(self) -> np.ndarray:
        queued = np.flatnonzero(self._launch == "queued")
        return self.random.choice(queued, CHANGED_ROWS, replace=False)

    def night(
        self, number: int, levels: Levels | None, factors: np.ndarray | float = 1.0
    ) -> tuple[pd.Index, pd.DataFrame]:
        """The rows that alarm, and the jobs that later nights learn from."""
        shift = self.random.normal() * self._night_sigma
        time_s = 1e-6 * self.time_us * factors * np.exp(shift)

        def jobs(rows: np.ndarray) -> pd.DataFrame:
            row = np.tile(rows, REPEATS)
            measured_s = time_s[row] * self.random.lognormal(0, self._job_sigma[row])
            return pd.DataFrame(
                {"row": row, "night": number, "launch": self._launch[row], "time_s": measured_s}
            )

        tonight = jobs(np.arange(ROWS))
        if levels is None:
            return pd.Index([]), tonight
        judged = judge(levels, tonight, _SETTINGS, nightly=True)
        if len(doubtful := suspects(judged)):
            tonight = pd.concat([tonight, jobs(doubtful.to_numpy())])
            judged = judge(levels, tonight, _SETTINGS, nightly=True)
        alarms = judged.index[judged["verdict"] == "slower"]
        return alarms, tonight[~tonight["row"].isin(alarms)]


def _levels(history: pd.DataFrame | None) -> Levels | None:
    return None if history is None else levels_of(history, _SETTINGS)


def false_alarms(sweep: Sweep, nights: int) -> int:
    """The nights with any, of those that had an earlier one to be compared with."""
    count = 0
    for night in range(nights):
        if not night % HISTORY_NIGHTS:
            history = sweep.night(0, None)[1]
        alarms, learnt = sweep.night(1 + night % HISTORY_NIGHTS, _levels(history))
        history = pd.concat([history, learnt])
        count += bool(len(alarms))
    return count


def steps(sweep: Sweep, trials: int, with_outlier: bool) -> pd.DataFrame:
    """For each slowed row, time_us and whether it was `caught` on its first night.

    That follows 3 to 14 nights. The outlier is one in their window, but not the very first night.
    """
    found: list[tuple[float, bool]] = []
    for _ in range(trials):
        nights, history = int(sweep.random.integers(3, 15)), None
        unusual = sweep.random.integers(max(1, nights - _SETTINGS.window), nights)
        for night in range(nights):
            factor = sweep.random.choice(OUTLIERS) if with_outlier and night == unusual else 1.0
            history = pd.concat([history, sweep.night(night, _levels(history), factor)[1]])
        slowed = sweep.some_queued_rows()
        factors = np.where(np.isin(np.arange(ROWS), slowed), STEP, 1)
        alarms, _ = sweep.night(nights, _levels(history), factors)
        found += zip(sweep.time_us[slowed], np.isin(slowed, alarms), strict=True)
    return pd.DataFrame(found, columns=["time_us", "caught"])


def drifts(sweep: Sweep, trials: int) -> pd.DataFrame:
    """For each drifting row, time_us and whether it was `caught` before it was 5% slower.

    Rows drift at each rate of DRIFTS, from the first night or from one of the next 14.
    """
    found: list[tuple[float, bool]] = []
    for _ in range(trials):
        rows, history, factors = sweep.some_queued_rows(), None, np.ones(ROWS)
        rates, began = sweep.random.choice(DRIFTS, len(rows)), sweep.random.integers(15)
        is_caught, night = np.zeros(len(rows), bool), 0
        while (is_open := ~is_caught & (factors[rows] < 1.05)).any():
            alarms, learnt = sweep.night(night, _levels(history), factors)
            history, night = pd.concat([history, learnt]), night + 1
            is_caught |= is_open & np.isin(rows, alarms)
            factors[rows] = 1 + rates * max(0, night - began)
        found += zip(sweep.time_us[rows], is_caught, strict=True)
    return pd.DataFrame(found, columns=["time_us", "caught"])


def simulate(host: str, seed: int, nights: int, trials: int) -> dict[str, float]:
    """The nights with a false alarm, and the share of each kind of slowdown that is caught."""
    sweep = Sweep(host, seed)
    found = {"nights": nights, "nights_with_a_false_alarm": float(false_alarms(sweep, nights))}
    for name, rows in {
        "steps": steps(sweep, trials, with_outlier=False),
        "outlier_steps": steps(sweep, trials, with_outlier=True),
        "drifts": drifts(sweep, trials // 2),
    }.items():
        is_short = rows["time_us"] < SHORT_US
        found[name] = int((~is_short).sum())
        found[f"{name}_caught"] = rows.loc[~is_short, "caught"].mean()
        found[f"short_{name}_caught"] = rows.loc[is_short, "caught"].mean()
    return found


if __name__ == "__main__":
    results = [{"host": host, **simulate(host, seed=1, nights=2000, trials=200)} for host in HOSTS]
    pd.DataFrame(results).to_csv(sys.stdout, index=False, float_format="%.4g")
