"""What a row's earlier nights say of its time and its noise. Works on the logarithms of times.

An unusual night, or a step, must not pass for noise: it would hide every regression after it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuperf.core.device import Array
from gpuperf.sweep.config.cluster import Compare

# Below this, two events and a launch cannot tell a kernel's change from the machine's.
_SLACK_S = 0.3e-6
# To a standard deviation, from the median distance to a neighbour and from that to the median.
SIGMA_PER_DIFFERENCE, SIGMA_PER_DEVIATION = 1.05, 1.48
_UNUSUAL_SIGMAS = 4.0
_NOISE_NIGHTS = 60
_HELD_NIGHTS = 3


@dataclass(frozen=True)
class Levels:
    """Each array has a value for each of `rows`. A night is a number from the history."""

    rows: pd.Index
    on_host: Array
    recent: Array  # the mean of the window's usual nights
    nights: Array  # how many those are
    jobs: Array  # in each of them, on average
    job_squares: Array  # of their jobs, each around its night's mean
    night_squares: Array  # of nights, from the differences between neighbours
    night_degrees: Array
    last_night: Array
    best: Array  # the least that the row has stayed under for some nights running, or infinity
    best_night: Array  # the last of those


def threshold_for(on_host: Array, time_s: Array, settings: Compare, times: int = 1) -> Array:
    chosen = np.where(on_host, settings.host_threshold, settings.threshold)
    return np.maximum(times * chosen, _SLACK_S / time_s)


def levels_of(history: pd.DataFrame, settings: Compare) -> Levels:
    """`history` has a line for each job: row, launch, time_s, and night, which counts up from 0."""
    row_of, rows = pd.factorize(history["row"])
    line_of = np.empty(len(rows), int)
    line_of[row_of] = np.arange(len(history))
    on_host = (history["launch"].iloc[line_of] == "eager").to_numpy()
    night, means, jobs, squares = _by_age(row_of, history)

    latest = means[:, : max(_NOISE_NIGHTS, settings.window)]
    changes, centre = np.abs(np.diff(latest)), _middle(means[:, : settings.window])
    # Steps and drift inflate only the first. Unusual nights, two changes each, only the second.
    sigma = np.minimum(
        SIGMA_PER_DEVIATION * _middle(np.abs(latest - centre[:, None])),
        SIGMA_PER_DIFFERENCE * np.nan_to_num(_middle(changes, without_largest=2)),
    )
    far = np.maximum(
        np.log1p(threshold_for(on_host, np.exp(centre), settings)), _UNUSUAL_SIGMAS * sigma
    )
    # A speed-up counts from its second night on.
    slower_of_two = means[:, :2].max(axis=1)
    centre = np.where(slower_of_two < centre - far, slower_of_two, centre)
    is_usual = np.abs(means[:, : settings.window] - centre[:, None]) <= far[:, None]
    is_noise, nights = changes <= far[:, None], is_usual.sum(axis=1)

    def total(values: Array) -> Array:
        return values[:, : settings.window].sum(axis=1, where=is_usual)

    ends = means.shape[1] - _HELD_NIGHTS + 1
    held = np.maximum.reduce([means[:, age : age + ends] for age in range(_HELD_NIGHTS)])
    held[np.isnan(held)] = np.inf
    return Levels(
        rows=rows,
        on_host=on_host,
        recent=total(means) / nights,
        nights=nights,
        jobs=total(jobs) / nights,
        job_squares=total(squares),
        night_squares=(changes**2).sum(axis=1, where=is_noise) / 2,
        night_degrees=is_noise.sum(axis=1),
        last_night=night[:, 0],
        best=held.min(axis=1),
        best_night=night[np.arange(len(rows)), held.argmin(axis=1)],
    )


class Moments:
    """Of the values in each group. The groups are numbered from 0; an empty one's mean is NaN."""

    def __init__(self, groups: Array, values: Array, group_count: int) -> None:
        self.count = np.bincount(groups, minlength=group_count)
        sums = np.bincount(groups, values, group_count)
        self.mean = sums / np.where(self.count, self.count, np.nan)
        self.squares = np.bincount(groups, (values - self.mean[groups]) ** 2, group_count)


def _by_age(row_of: Array, history: pd.DataFrame) -> tuple[Array, Array, Array, Array]:
    """Night, mean, jobs and squares by row and age: first the latest night that has the row."""
    night_of = history["night"].to_numpy(int)
    shape = row_of.max(initial=-1) + 1, max(night_of.max(initial=0) + 1, _HELD_NIGHTS)
    cell_of = row_of * shape[1] + shape[1] - 1 - night_of
    cells = Moments(cell_of, np.log(history["time_s"].to_numpy(float)), shape[0] * shape[1])
    order = np.argsort(cells.count.reshape(shape) == 0, axis=1, kind="stable")
    places = order + shape[1] * np.arange(shape[0])[:, None]
    return shape[1] - 1 - order, cells.mean[places], cells.count[places], cells.squares[places]


def _middle(values: Array, without_largest: int = 0) -> Array:
    """Each line's median, without its NaNs. Of two in the middle, the larger."""
    count = (~np.isnan(values)).sum(axis=1) - without_largest
    chosen = np.sort(values)[np.arange(len(values)), count.clip(0) // 2]
    return np.where(count > 0, chosen, np.nan)
