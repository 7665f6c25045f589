"""gpuperf from a notebook. Bad input raises UsageError."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import ValidationError

from gpuperf.core.columns import BUILT, RESOURCES
from gpuperf.core.errors import UsageError
from gpuperf.core.operation import Operation
from gpuperf.core.sections import explain
from gpuperf.core.view import FigureView
from gpuperf.operations.registry import presentation_of
from gpuperf.report import filters, frames
from gpuperf.report.names import named
from gpuperf.report.settings import ReportSettings
from gpuperf.report.summary import operation_table, summarize
from gpuperf.store.runs import Results, load_results, to_frame
from gpuperf.sweep.direct import measure_now, plan_now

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
    size: int | str | Sequence[int] | None = None,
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
    entry = {"operation": os.fspath(operation), "contenders": contenders, **axes}
    entry["sizes"] = None if size is None else [size]
    settings = {"device": device, "repeats": repeats}
    file = Path(config) if config else None
    jobs = plan_now(entry, settings, file, {}, "gpuperf.measure")
    measured, tables = jobs[0].operation, measure_now(jobs)
    summary = summarize(raw := to_frame(tables))
    shown = presentation_of(measured.name, measured.origin)
    table = operation_table(raw, summary, measured.name, shown)
    return table[[*summary, *shown.returned, *(x for x in (*RESOURCES, *BUILT) if x in table)]]


def figure(
    summary: pd.DataFrame, operation: str | None = None, *, style: str = "ieee", **keys: Any
) -> "Figure":
    """Draw a summary, or any frame that has the columns which `keys` name.

    `keys` are those of a figure in config.yaml. Its `savefig` embeds fonts as a paper needs them.
    """
    from gpuperf.report.drawing import figure as figures
    from gpuperf.report.drawing.style import PAGE_STYLES

    operation = frames.operation_in(summary, operation)
    known = [name for name in summary if isinstance(name, str)]
    try:
        page = PAGE_STYLES[ReportSettings.model_validate({"style": style}).style]
        given = {"name": operation, "operation": operation, "width": "column", **keys}
        view = FigureView.model_validate(given, context={operation: known})
    except ValidationError as error:
        raise explain(error, "gpuperf.figure") from None
    if view.study:
        raise UsageError("gpuperf.figure: for a study, pass the report's studies/NAME.parquet.")
    rows = named(frames.rows_of(summary, view), presentation_of(operation, None), {})
    lacking = frames.without_values(kept := filters.filtered(rows, view), view)
    drawing = figures.drawing_of(kept, view, page, {})
    for warning in (*filters.unused(rows, view), *lacking, *figures.unheeded(drawing)):
        warnings.warn(warning, stacklevel=2)
    return figures.draw(drawing)
