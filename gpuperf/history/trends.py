"""Each row's time over the nights, with its steps and what changed with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from gpuperf.core.errors import UsageError
from gpuperf.core.files import write_atomically
from gpuperf.history.medians import RunMedians, differences, load_many
from gpuperf.report.html import template
from gpuperf.sweep.config.cluster import Compare
from gpuperf.views import text

_FEWEST_NIGHTS = 2  # on each side of a step: one night alone is an outlier
_STEP_SIGMAS = 5.0
_WIDTH, _HEIGHT = 3000, 240  # of a plot, in the whole numbers that its SVG is drawn in
_CAUSES_IGNORED = ("node",)  # On a cluster it changes every night.


@dataclass(frozen=True)
class Step:
    row: str
    run: str  # the first after the step
    ratio: float
    cause: str


def find_steps(logs: np.ndarray, smallest: float) -> list[int]:
    """Where the level shifts, by splitting at the likeliest place for as long as one stands out."""
    if len(logs) < 2 * _FEWEST_NIGHTS:
        return []
    # From neighbouring nights, so that the steps themselves do not count as noise.
    noise = 1.05 * float(np.median(np.abs(np.diff(logs))))
    found, pending = [], [(0, len(logs))]
    while pending:
        first, end = pending.pop()
        part, count = logs[first:end], end - first
        if count < 2 * _FEWEST_NIGHTS:
            continue
        # The median of three takes out single bad nights, and keeps edges sharp.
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
    edges = [0, *sorted(found), len(logs)]
    levels = [np.median(logs[first:end]) for first, end in pairwise(edges)]
    return [
        edge
        for edge, shift in zip(edges[1:], np.diff(levels), strict=False)
        if abs(shift) > smallest
    ]


def write_history(folders: Sequence[Path], output: Path, settings: Compare) -> list[str]:
    """Runs of the last one's device, in the order given. Returns what was left out, and why."""
    runs: list[RunMedians] = []
    left_out: list[str] = []
    for run in load_many(folders):
        if isinstance(run, str):
            left_out.append(run)
        else:
            runs.append(run)
            left_out += run.left_out
    if not runs:
        raise UsageError("\n".join(left_out) or "There is no run.")
    device = runs[-1].device
    left_out += [f"{run.name} is from {run.device}" for run in runs if run.device != device]
    runs = [run for run in runs if run.device == device]

    if len({run.name for run in runs}) < len(runs):
        runs = [replace(run, name=f"{run.name} ({place})") for place, run in enumerate(runs, 1)]

    by_night = [run.jobs.groupby("row", sort=False)["time_s"].median() for run in runs]
    times = pd.concat(by_night, axis=1, keys=[run.name for run in runs]).dropna(how="all")
    host_timed = {
        row for run in runs for row in run.jobs.loc[run.jobs["launch"] == "eager", "row"].unique()
    }
    plots, steps = [], []
    for row, values in zip(times.index, times.to_numpy(), strict=True):
        nights = np.flatnonzero(~np.isnan(values))
        logs = np.log(values[nights])
        threshold = settings.host_threshold if row in host_timed else settings.threshold
        edges = find_steps(logs, np.log1p(threshold))
        levels = [np.median(part) for part in np.split(logs, edges)]
        own = [
            Step(
                row,
                runs[nights[edge]].name,
                np.exp(shift),
                _cause(runs, nights[edge - 1 : edge + 1]),
            )
            for edge, shift in zip(edges, np.diff(levels), strict=True)
        ]
        steps += own
        plots.append(_plot(row, nights, logs, len(runs), dict(zip(edges, own, strict=True))))

    plots.sort(key=lambda plot: not plot["steps"])
    page = template(Path(__file__).with_name("trends.html.j2")).render(
        device=device, runs=runs, plots=plots, left_out=left_out, width=_WIDTH, height=_HEIGHT
    )
    step_table = pd.DataFrame(map(vars, steps), columns=list(Step.__annotations__))
    long = times.rename_axis(index="row", columns="run").stack().dropna().rename("time_s")
    write_atomically(output / "index.html", page.encode())
    write_atomically(output / "steps.csv", text.csv(step_table).encode())
    write_atomically(output / "times.parquet", long.reset_index().to_parquet(index=False))
    return left_out


def _cause(runs: Sequence[RunMedians], around: np.ndarray) -> str:
    changed = differences(*(runs[night].environment for night in around))
    named = [key for key in changed if key not in _CAUSES_IGNORED] or list(changed)
    causes = (f"{key} {changed[key][0]} \u2192 {changed[key][1]}" for key in named)
    return "; ".join(causes) or "nothing recorded changed"


def _plot(
    row: str, nights: np.ndarray, logs: np.ndarray, count: int, steps: dict[int, Step]
) -> dict[str, object]:
    # At least 4% of range, so that a steady row looks steady.
    middle, reach = (logs.max() + logs.min()) / 2, max(np.ptp(logs) / 2, 0.02) * 1.1
    x = np.rint((nights + 0.5) / count * _WIDTH).astype(int)
    y = np.rint(_HEIGHT / 2 * (1 - (logs - middle) / reach)).astype(int)
    # A night without a value lifts the pen.
    moves = np.diff(nights, prepend=-2) > 1
    path = "".join(
        f"M{across} {up}h0" if move else f"L{across} {up}"
        for move, across, up in zip(moves.tolist(), x.tolist(), y.tolist(), strict=True)
    )
    top, bottom = (text.rounded(1e6 * np.exp(middle + side * reach)) for side in (1, -1))
    marks = [((x[edge - 1] + x[edge]) // 2, step) for edge, step in steps.items()]
    return {"row": row, "path": path, "top": top, "bottom": bottom, "steps": marks}
