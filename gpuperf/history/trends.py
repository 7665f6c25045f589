"""Each row's time over the nights, with its steps and what changed with them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gpuperf.core.errors import UsageError
from gpuperf.core.files import require_writable
from gpuperf.history import drawing
from gpuperf.history.levels import threshold_for
from gpuperf.history.medians import RunMedians, differences, load_many, named
from gpuperf.history.steps import find_shifts
from gpuperf.report import text, written
from gpuperf.report.html import template
from gpuperf.sweep.config.cluster import Compare

_WRITTEN_TOGETHER_S = 5  # A file with a later date has been edited.
_CAUSES_IGNORED = ("node", "card")  # A change of these alone makes no step.
_PLACE = ["host", "device_uuid"]


@dataclass(frozen=True)
class Step:
    row: str
    run: str  # the first after the step
    ratio: float
    cause: str
    host: str
    device_uuid: str


def write_history(folders: Sequence[Path], output: Path, settings: Compare) -> list[str]:
    """Runs of the last one's device, in the order given. Returns what was left out, and why."""
    require_writable(output)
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

    numbers = ["time_s", "low_s", "high_s"]
    by_night = [_times(run, numbers) for run in runs]
    times = pd.concat(by_night, keys=range(len(runs)), names=["night"]).reset_index()
    card_of = pd.factorize(times["device_uuid"].where(times["device_uuid"] != "", times["host"]))[0]
    node_of = pd.factorize(times["host"])[0]
    host_timed = {
        row for run in runs for row in run.jobs.loc[run.jobs["launch"] == "eager", "row"].unique()
    }
    rows = times.groupby("row", sort=False)
    usual_s = rows["time_s"].median()
    thresholds = threshold_for(usual_s.index.to_series().isin(host_timed), usual_s, settings)
    plots, steps = [], []
    for row, own in rows:
        nights, logs = own["night"].to_numpy(), np.log(own[numbers].to_numpy().T)
        words, smallest = {}, np.log1p(thresholds[row])
        for shift in find_shifts(logs[0], card_of[own.index], node_of[own.index], smallest):
            before, after = runs[nights[shift.before]], runs[nights[shift.edge]]
            host, uuid = own[_PLACE].iloc[shift.edge]
            step = Step(row, after.name, shift.ratio, _cause(row, before, after), host, uuid)
            steps.append(step)
            where = " on ".join(filter(None, [uuid, host]))
            words[shift.edge] = f"{step.run}: time {step.ratio - 1:+.1%}; {step.cause} ({where})"
        plots.append(drawing.plot(row, (nights + 0.5) / len(runs), logs, thresholds[row], words))

    plots.sort(key=lambda plot: not plot.steps)
    key = (
        f"Each row's time in {len(runs)} runs, on a logarithmic axis. A mark is a run's median, "
        "and its bar the 95% interval. The grey band is the threshold around the row's level. "
        "Rows with a step come first. "
    )
    cards: dict[str, list[str]] = {}
    for run in runs:
        for card in run.cards:
            cards.setdefault(str(card), []).append(run.name)
    many = f"The runs are from {len(cards)} cards or nodes, and a change of those is no step."
    key += many if len(cards) > 1 else f"All are from {', '.join(cards)}."
    page = template(Path(__file__).with_name("trends.html.j2")).render(
        device=device,
        key=key,
        runs=runs,
        cards=cards,
        plots=plots,
        left_out=left_out,
        drawing=drawing,
    )
    omitted = f" {len(left_out)} file(s) or run(s) were left out." if left_out else ""
    printed = drawing.pdf(
        f"History of {device}. {key}{omitted}", plots, runs[0].name, runs[-1].name
    )
    step_table = pd.DataFrame(map(vars, steps), columns=list(Step.__annotations__))
    times["run"] = times["night"].map(dict(enumerate(run.name for run in runs)))
    by_row = times.iloc[np.argsort(rows.ngroup(), kind="stable")][["row", "run", *numbers, *_PLACE]]
    files: dict[str, str | bytes] = {
        "index.html": page,
        "trends.pdf": printed,
        "steps.csv": text.csv(step_table),
        "times.parquet": by_row.to_parquet(index=False),
    }
    _clear_unrecorded_history(output, files)
    written.write(output, files, kept=None)
    return left_out


def _times(run: RunMedians, numbers: list[str]) -> pd.DataFrame:
    """By row, with where it was measured."""
    times = run.jobs.groupby("row", sort=False)[numbers].median().dropna()
    if len(run.cards) < 2:
        return times.assign(**named(run.cards))
    places = {row: named(cards) for row, cards in run.cards_of(run.jobs).items()}
    return times.join(pd.DataFrame.from_dict(places, orient="index"))


def _clear_unrecorded_history(output: Path, names: Iterable[str]) -> None:
    """Earlier releases kept no record of these files, which would now pass for the user's."""
    page = output / "index.html"
    with suppress(OSError):
        if not written.files(output) and b"<title>gpuperf history: " in page.read_bytes():
            files = [output / name for name in names]
            if np.ptp([file.stat().st_mtime for file in files]) < _WRITTEN_TOGETHER_S:
                for file in files:
                    file.unlink()


def _cause(row: str, before: RunMedians, after: RunMedians) -> str:
    changed = differences(
        *(
            {"its point's source": run.jobs.loc[run.jobs["row"] == row, "source"].iloc[0]}
            | run.environment
            for run in (before, after)
        )
    )
    keys = [key for key in changed if key not in _CAUSES_IGNORED]
    causes = (f"{key} {changed[key][0]} \u2192 {changed[key][1]}" for key in keys)
    return "; ".join(
        causes
    ) or "nothing recorded changed" + f" but the {' and '.join(changed)}" * bool(changed)
