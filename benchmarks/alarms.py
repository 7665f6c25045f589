"""A seeded simulation of the nightly alarm on a 1,000-row sweep. Prints CSV.

Each simulated row takes its time, mode and noise from a row of repeatability.csv. Nights get
a shift of their own on top, common to all rows, as large as that between measured nights.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gpuperf.history.verdicts import judge, suspects
from gpuperf.sweep.config.cluster import Compare

MEASURED = Path(__file__).resolve().parent.parent / "reports" / "reference" / "benchmarks"
ROWS, REPEATS, SLOWDOWN, SLOWED_SHARE = 1000, 3, 1.03, 0.02
_RANGE_OF_FIVE_IN_SIGMAS = 2.326


def _night_sigmas() -> pd.Series:
    """By whether rows are host-timed: how the mean of all rows varied over unchanged nights."""
    nights = pd.read_csv(MEASURED / "nightly.csv").query("not slowed")
    logs = np.log(nights["time_us"])
    shifts = logs - logs.groupby(nights["row"]).transform("mean")
    on_host = nights["row"].str.contains("eager")
    return shifts.groupby([on_host, nights["night"]]).mean().groupby(level=0).std()


def simulate(nights: int, seed: int, slowed_nights: int) -> dict[str, int]:
    """Judges each night as it is, and `slowed_nights` again with a few rows over 100 us slowed."""
    random, settings = np.random.default_rng(seed), Compare()
    like = pd.read_csv(MEASURED / "repeatability.csv")
    like = like.iloc[np.arange(ROWS) % len(like)].reset_index(drop=True)
    on_host = like["launch"] == "eager"
    job_sigma = (
        np.log(like["slowest_us"] / like["fastest_us"]).to_numpy() / _RANGE_OF_FIVE_IN_SIGMAS
    )
    night_sigma = on_host.map(_night_sigmas()).to_numpy()
    catchable = np.flatnonzero(~on_host & (like["median_us"] > 100))

    def jobs(night: int, shift: float) -> pd.DataFrame:
        row = np.tile(np.arange(ROWS), REPEATS)
        noise = random.normal(shift * night_sigma[row], job_sigma[row])
        time_s = 1e-6 * like["median_us"].to_numpy()[row] * np.exp(noise)
        launch = like["launch"].to_numpy()[row]
        return pd.DataFrame({"row": row, "night": night, "launch": launch, "time_s": time_s})

    def alarmed(base: pd.DataFrame, first: pd.DataFrame, again: pd.DataFrame) -> pd.Index:
        judged = judge(base, first, settings)
        if len(doubtful := suspects(judged)):
            judged = judge(base, pd.concat([first, again[again["row"].isin(doubtful)]]), settings)
        return judged.index[judged["verdict"] == "slower"]

    window = [jobs(night, random.normal()) for night in range(-settings.window, 0)]
    found = {
        "nights": nights,
        "nights_with_a_false_alarm": 0,
        "slowdowns": 0,
        "slowdowns_caught": 0,
    }
    for night in range(nights):
        base, shift = pd.concat(window), random.normal()
        tonight = jobs(night, shift), jobs(night, shift)
        found["nights_with_a_false_alarm"] += bool(len(alarmed(base, *tonight)))
        slowed = random.choice(catchable, int(SLOWED_SHARE * ROWS), replace=False)
        if night < slowed_nights:
            factor = np.where(tonight[0]["row"].isin(slowed), SLOWDOWN, 1)
            caught = alarmed(base, *(x.assign(time_s=x["time_s"] * factor) for x in tonight))
            found["slowdowns"] += len(slowed)
            found["slowdowns_caught"] += int(caught.isin(slowed).sum())
        window = [*window[1:], tonight[0]]
    return found


if __name__ == "__main__":
    pd.DataFrame([simulate(nights=2000, seed=1, slowed_nights=2000)]).to_csv(
        sys.stdout, index=False
    )
