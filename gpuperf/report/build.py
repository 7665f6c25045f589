"""Write a report's files."""

import json
import multiprocessing
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from gpuperf.core.errors import UsageError
from gpuperf.core.files import write_atomically
from gpuperf.core.sections import explain
from gpuperf.report import html, paper
from gpuperf.report.contents import Contents
from gpuperf.report.methods import methods
from gpuperf.report.operations import columns_by_operation
from gpuperf.report.settings import ReportSettings
from gpuperf.report.summary import fault_lines
from gpuperf.store import manifest
from gpuperf.store.runs import Results
from gpuperf.views import canvas, text

FAULTS_FILE = "faults.txt"
# What the last build wrote: only that is ever removed from a folder that may be the user's.
_WRITTEN = ".written.json"
_MOST_FORKS = 8
_PARQUET = {"compression": "zstd", "use_dictionary": False}


def stored_settings(results: Results) -> ReportSettings:
    try:
        return ReportSettings.model_validate(
            results.report_config, context=columns_by_operation(results)
        )
    except ValidationError as error:
        raise explain(error, {}, manifest.NAME, ["report"]) from None


def build_report(
    results: Results,
    output: Path,
    settings: ReportSettings | None = None,
    alerts: Sequence[str] = (),
) -> str:
    """Returns a line for each wrong or failed contender, each file left out, and each alert.

    `alerts` are what the caller knows beyond this run, such as a night's regressions.
    """
    contents = Contents(results, settings or stored_settings(results), alerts)
    lines = [*fault_lines(results.rows), *results.left_out, *alerts]
    faults = "".join(f"{line}\n" for line in lines)
    files = {**dict(_files(contents)), FAULTS_FILE: faults}
    try:
        _replace_files(output, files)
    except OSError as error:
        raise UsageError(f"Cannot write the report to {output}: {error}") from None
    for warning in contents.warnings:
        print(warning, file=sys.stderr)
    return faults


def _parquet(table: pd.DataFrame) -> bytes:
    """A column has one type there, so one that operations share with unlike types becomes text."""
    mixed = [
        name
        for name in table
        if table[name].dtype == object and table[name].dropna().map(type).nunique() > 1
    ]
    as_text = {name: table[name].map(str, na_action="ignore") for name in mixed}
    return bytes(table.assign(**as_text).to_parquet(index=False, **_PARQUET))


_drawing: list[Contents] = []  # for the forks, since a plot cannot be pickled


def _draw(index: int) -> tuple[dict[str, bytes], bool]:
    """Its files' contents, and whether it is wider than a column."""
    (contents,) = _drawing
    with canvas.styled(contents.style):
        figure = contents.plots[index].draw()
        return canvas.render(figure), figure.get_figwidth() > contents.style.column_in


def _drawn(contents: Contents) -> list[tuple[dict[str, bytes], bool]]:
    count, _drawing[:] = len(contents.plots), [contents]
    forks = max(1, min(count, len(os.sched_getaffinity(0)), _MOST_FORKS))
    with ProcessPoolExecutor(forks, multiprocessing.get_context("fork")) as pool:
        return list(pool.map(_draw, range(count)))


def _files(contents: Contents) -> Iterator[tuple[str, str | bytes]]:
    for name, table in {"summary": contents.summary, **contents.operation_tables}.items():
        yield f"tables/{text.file_name(name)}.csv", text.csv(table)
        yield f"tables/{text.file_name(name)}.parquet", _parquet(table)
    for shown in contents.tables:
        yield f"tables/{shown.name}.md", shown.markdown()
        yield f"tables/{shown.name}.tex", shown.latex()
        yield f"tables/{shown.name}.csv", shown.csv()

    svgs = {}
    for plot, (rendered, wide) in zip(contents.plots, _drawn(contents), strict=True):
        svgs[plot.name] = rendered["svg"]
        yield from ((f"figures/{plot.name}.{kind}", data) for kind, data in rendered.items())
        yield f"figures/{plot.name}.csv", text.csv(plot.plotted)
        yield f"figures/{plot.name}.txt", plot.caption + "\n"
        yield f"figures/{plot.name}.tex", paper.figure_float(plot.name, plot.caption, wide)

    every = contents.findings
    found = [finding for finding in every if finding.headline]
    floats = [f"figures/{plot.name}" for plot in contents.plots]
    floats += [f"tables/{table.name}" for table in contents.tables]
    yield "paper/macros.tex", paper.macro_file(every)
    yield (
        "paper/methods.tex",
        text.latex(methods(contents.summary, contents.raw, contents.views)) + "\n",
    )
    yield "paper/sample.tex", paper.sample(every, floats, contents.style)
    yield "findings.md", "".join(f"- {text.markdown(one.sentence)}\n" for one in found)
    yield "index.html", html.page(contents, found, svgs)


def _replace_files(output: Path, files: dict[str, str | bytes]) -> None:
    record = output / _WRITTEN
    try:
        earlier = set(json.loads(record.read_bytes()))
    except (OSError, ValueError):
        earlier = set()
    (output / "figures").mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        write_atomically(output / name, data.encode() if isinstance(data, str) else data)
    for name in earlier - set(files):
        if (output / name).resolve().is_relative_to(output.resolve()):
            (output / name).unlink(missing_ok=True)
    write_atomically(record, json.dumps(sorted(files), indent=0).encode())
