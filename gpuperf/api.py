"""gpuperf from a notebook. Bad input raises UsageError."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import ValidationError

from gpuperf.core.columns import BUILT, RESOURCES, SUMMARY
from gpuperf.core.errors import UsageError
from gpuperf.core.operation import Operation
from gpuperf.core.sections import explain
from gpuperf.core.view import FigureView
from gpuperf.operations.registry import BUILT_IN
from gpuperf.report.operations import views_of
from gpuperf.report.settings import ReportSettings
from gpuperf.report.summary import operation_table, summarize
from gpuperf.store.format_1 import upgraded
from gpuperf.store.runs import Results, load_results, to_frame
from gpuperf.sweep.direct import measure_now, plan_now
from gpuperf.views.base import Views
from gpuperf.views.rows import point_of
from gpuperf.views.selection import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Folder = str | os.PathLike[str]
OwnOrName = str | int | Mapping[str, Any]


def _whole(folders: Sequence[Folder]) -> Results:
    if not folders:
        raise UsageError("Name at least one run's folder, such as 'results/h100'.")
    if not all(isinstance(folder, str | os.PathLike) for folder in folders):
        raise UsageError("Give each folder as an argument of its own: load_runs(*folders).")
    results = load_results([Path(folder) for folder in folders])
    if results.left_out:
        warnings.warn("\n".join(results.left_out), stacklevel=3)
    return results


def load_runs(*folders: Folder) -> pd.DataFrame:
    """The summary of stored runs: one row per point, contender, stream count and mode."""
    return summarize(_whole(folders).rows)


def load_samples(*folders: Folder) -> pd.DataFrame:
    """The stored rows themselves, with every raw sample and the environment."""
    return _whole(folders).rows


def measure(
    operation: str | os.PathLike[str],
    size: int | str | Sequence[int],
    *,
    contenders: OwnOrName | Sequence[OwnOrName] = (),
    device: str | None = None,
    repeats: int | None = None,
    config: Folder | None = None,
    **axes: Any,
) -> pd.DataFrame:
    """Measure one point now, and return its summary. `axes` are keys of a sweep entry.

    An operation is a name, or a file of your own ("softmax.py").
    A contender is a name, a ladder step, a file ("mine.py:multiply") or a config entry.
    A QR operation also has the columns `orthogonality`, `path` and `passes`.
    """
    if isinstance(operation, Operation):
        raise UsageError("gpuperf.measure: a worker process reads the operation, so name its file.")
    entry = {"operation": os.fspath(operation), "sizes": [size], "contenders": contenders, **axes}
    settings = {"device": device, "repeats": repeats}
    file = Path(config) if config else None
    jobs = plan_now(entry, settings, file, {}, "gpuperf.measure")
    measured, tables = jobs[0].operation, measure_now(jobs)
    summary = summarize(raw := to_frame(tables))
    (views,) = views_of(summary, {measured.name: measured.description()}).values()
    table = operation_table(raw, summary, views)
    return table[[*summary, *views.returned, *(x for x in (*RESOURCES, *BUILT) if x in table)]]


def figure(summary: pd.DataFrame, operation: str, *, style: str = "ieee", **keys: Any) -> "Figure":
    """Draw a summary. `keys` are those of a figure in config.yaml.

    Its `savefig` embeds fonts as a paper needs them.
    """
    from gpuperf.views import canvas, plots
    from gpuperf.views.style import PAGE_STYLES, Looks

    if missing := [name for name in SUMMARY[: SUMMARY.index("step") + 1] if name not in summary]:
        raise UsageError(f"The frame lacks the column {missing[0]!r}; pass one from load_runs.")
    summary = upgraded(summary)  # It may have been saved by an earlier release.
    known = {name: one.columns for name, one in BUILT_IN.items()}
    known |= {str(name): point_of(rows) for name, rows in summary.groupby("operation")}
    try:
        page = PAGE_STYLES[ReportSettings.model_validate({"style": style}).style]
        given = {"name": operation, "operation": operation, **keys}
        view = FigureView.model_validate(given, context=known)
    except ValidationError as error:
        raise explain(error, "gpuperf.figure") from None
    views = views_of(summary).get(view.operation, Views(view.operation))
    selection = require(summary, view, views.extras)
    for warning in selection.warnings:
        warnings.warn(warning, stacklevel=2)
    if (count := selection.points["panel"].nunique()) > canvas.MOST_PANELS:
        raise UsageError(f"That makes {count} panels; `filter` them to {canvas.MOST_PANELS}.")
    with canvas.styled(page):
        return plots.draw(selection, view, page, Looks(summary, BUILT_IN.values()))
