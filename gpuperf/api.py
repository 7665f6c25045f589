"""gpuperf from a notebook. Bad input raises UsageError."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import ValidationError

from gpuperf.core.errors import UsageError
from gpuperf.report.runs import Results, load_results, to_frame
from gpuperf.report.settings import FigureView, ReportSettings
from gpuperf.report.summary import COLUMNS, QR_OPERATIONS, operation_table, summarize
from gpuperf.sweep.config.load import explain
from gpuperf.sweep.direct import measure_now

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
    operation: str,
    size: int | str | Sequence[int],
    *,
    contenders: OwnOrName | Sequence[OwnOrName] = (),
    device: str | None = None,
    repeats: int | None = None,
    config: Folder | None = None,
    **axes: Any,
) -> pd.DataFrame:
    """Measure one point now, and return its summary. `axes` are keys of a sweep entry.

    A contender is a name, a ladder step, a file ("mine.py:multiply") or a config entry.
    A QR operation also has the columns `orthogonality`, `path` and `passes`.
    """
    entry = {"operation": operation, "sizes": [size], "contenders": contenders, **axes}
    settings = {"device": device, "repeats": repeats}
    file = Path(config) if config else None
    raw = to_frame(measure_now(entry, settings, file, {}, "gpuperf.measure"))
    summary, name = summarize(raw), raw["operation"].iloc[0]
    if name in QR_OPERATIONS:
        return operation_table(raw, summary, name)[[*COLUMNS, "orthogonality", "path", "passes"]]
    return summary


def figure(summary: pd.DataFrame, operation: str, *, style: str = "ieee", **keys: Any) -> "Figure":
    """Draw a summary. `keys` are those of a figure in config.yaml.

    Its `savefig` embeds fonts as a paper needs them.
    """
    from gpuperf.views import canvas, plots
    from gpuperf.views import selection as views
    from gpuperf.views.style import PAGE_STYLES, Looks

    try:
        page = PAGE_STYLES[ReportSettings.model_validate({"style": style}).style]
        view = FigureView.model_validate({"name": operation, "operation": operation, **keys})
    except ValidationError as error:
        raise explain(error, {}, "gpuperf.figure") from None
    if missing := [name for name in COLUMNS if name not in summary]:
        raise UsageError(f"The frame lacks the column {missing[0]!r}; pass one from load_runs.")
    selection = views.require(summary, view)
    for warning in selection.warnings:
        warnings.warn(warning, stacklevel=2)
    if (count := selection.points["panel"].nunique()) > canvas.MOST_PANELS:
        raise UsageError(f"That makes {count} panels; `filter` them to {canvas.MOST_PANELS}.")
    with canvas.styled(page):
        return plots.draw(selection, view, page, Looks(summary))
