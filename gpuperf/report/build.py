"""Write a report's files: all of them, or those of one study, figure or table."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from gpuperf.core.errors import UsageError, unknown
from gpuperf.core.rows import Row
from gpuperf.core.view import CEILINGS, OVERVIEW, FigureView, TableView, view_file_name
from gpuperf.report import drawn, html, paper, text, written
from gpuperf.report.contents import Contents, Declared
from gpuperf.report.drawn import Drawn
from gpuperf.report.summary import fault_lines
from gpuperf.report.tables import Table

_PARQUET = {"compression": "zstd", "use_dictionary": False}
DIGEST_FILE, COMPARISON_FILE = "digest.md", "comparison.json"  # which a night adds to its report
Files = Iterator[tuple[str, str | bytes]]


def build_report(contents: Contents, output: Path, done: Iterable[Drawn] = ()) -> str:
    """Returns a line for each wrong or failed contender, and each file left out.

    `done` are the figures that a sweep has drawn already.
    """
    declared = [one for one in contents.declared() if one.is_usual]
    figures = [one for one in declared if isinstance(one.view, FigureView)]
    made = {one.name: one for one in done}
    left = [one for one in figures if view_file_name(one.view.name) not in made]
    with drawn.meanwhile(contents, left) as fresh:
        files = dict(_data_files("tables/summary", contents.summary))
        for name in contents.shown:
            files |= _data_files(f"tables/{name}", contents.operation_table(name))
        for name in contents.studies:  # First, since Snakemake wants what is made of them newer.
            files |= _study_files(contents, name)
        tables = {one: x for one in declared for x in _tables(contents, [one])}
        of_the_run = drawn.tables_of_the_run(contents)
        files |= _table_files(contents, [*of_the_run.values(), *tables.values()])
        contents.warnings += contents.strangers([*of_the_run])
    made |= {one.name: one for one in fresh}
    contents.warnings += [line for one in made.values() for line in one.warnings]
    files |= {name: data for one in made.values() for name, data in (one.files or {}).items()}
    pictures = {x: y for x in figures if (y := made[view_file_name(x.view.name)]).size_in[0]}
    sections = html.sections(contents, pictures, tables, of_the_run)
    files |= paper.files(contents, sections)
    files["index.html"] = html.page(contents, sections)

    results = contents.results
    faults = fault_lines(contents.raw)
    listed = *faults, *map(contents.public, (*results.left_out, *results.alerts))
    files[written.FAULTS] = "".join(f"{line}\n" for line in listed)
    _write(contents, output, files, None if contents.chosen else (DIGEST_FILE, COMPARISON_FILE))
    return "".join(f"{line}\n" for line in (*faults, *results.left_out))


def build_only(contents: Contents, output: Path, names: Sequence[str]) -> list[Path]:
    """Just the figures and tables of these names. Every other file stays as it is."""
    files: dict[str, str | bytes] = {}
    for name in dict.fromkeys(names):
        called, before = _called(contents, name), len(files)
        with drawn.meanwhile(
            contents, [x for x in called if isinstance(x.view, FigureView)]
        ) as made:
            files |= _table_files(contents, _tables_called(contents, name))
        for one in made:
            files |= one.files or {}
            contents.warnings += one.warnings
        if len(files) == before:
            known = dict.fromkeys(one.view.name for one in contents.declared())
            reason = contents.warnings[-1] if called else unknown("figure or table", name, known)
            raise UsageError(f"--only: {reason}")
    _write(contents, output, files)
    return [output / name for name in files]


def build_study(contents: Contents, output: Path, name: str) -> None:
    _write(contents, output, dict(_study_files(contents, name)))


def draw_figures(contents: Contents, names: Sequence[str]) -> dict[str, Drawn]:
    """On every core. They are rules' outputs, so even one with nothing to show has its files."""
    called = [x for name in names for x in _called(contents, name)]
    with drawn.meanwhile(contents, [x for x in called if isinstance(x.view, FigureView)]) as made:
        found = {x: Drawn(x, [f"Left out: {x}: none of its rows was measured"]) for x in names}
    found |= {one.name: one for one in made}
    return {x: one if one.files else drawn.placeholder(contents, one) for x, one in found.items()}


def build_figure(contents: Contents, output: Path, one: Drawn) -> None:
    _write(contents, output, one.files or {})


def build_table(contents: Contents, output: Path, name: str) -> None:
    if not (tables := _tables_called(contents, name)):
        raise UsageError(" ".join(contents.warnings) or f"No row of {name} was measured.")
    _write(contents, output, dict(_table_files(contents, tables)))


def _called(contents: Contents, name: str) -> list[Declared]:
    """By its own name, or by that of its files."""
    theirs = (*contents.settings.figures, *contents.settings.tables)
    return contents.declared(next((x.name for x in theirs if view_file_name(x.name) == name), name))


def _tables_called(contents: Contents, name: str) -> list[Table]:
    whole = drawn.tables_of_the_run(contents).get(name) if name in (OVERVIEW, CEILINGS) else None
    return _tables(contents, _called(contents, name)) or [*filter(None, [whole])]


def _tables(contents: Contents, declared: Iterable[Declared]) -> list[Table]:
    wanted = (one for one in declared if isinstance(one.view, TableView))
    return [table for one in wanted for table in contents.or_warn(drawn.table_of, contents, one)]


def _data_files(stem: str, table: pd.DataFrame) -> Files:
    """A column has one type in Parquet, so one that operations share with unlike types is text."""
    objects = [name for name in table if table[name].dtype == object]
    mixed = [name for name in objects if table[name].dropna().map(type).nunique() > 1]
    as_text = {name: table[name].map(str, na_action="ignore") for name in mixed}
    yield f"{stem}.csv", text.csv(table)
    yield f"{stem}.parquet", bytes(table.assign(**as_text).to_parquet(index=False, **_PARQUET))


def _study_files(contents: Contents, name: str) -> Files:
    if name not in contents.studies:  # All of its files are damaged, which the page says.
        return _data_files(f"studies/{name}", contents.summary.head(0))
    study, rows = contents.studies[name]
    own: list[Row] = sorted(rows, key=lambda row: row["_id"])
    table = contents.operation_table(study.operation).iloc[[row["_id"] for row in own]]
    return _data_files(f"studies/{name}", table)


def _table_files(contents: Contents, tables: Iterable[Table]) -> Files:
    for one in tables:
        yield f"tables/{one.name}.md", one.markdown()
        yield f"tables/{one.name}.tex", one.latex(contents.style)
        if one.name in ("summary", *contents.shown):
            contents.warnings.append(f"tables/{one.name}.csv has all rows; rename your table")
        else:
            yield f"tables/{one.name}.csv", one.csv()


def _write(
    contents: Contents,
    output: Path,
    files: Mapping[str, str | bytes],
    whole_with: Collection[str] | None = None,
) -> None:
    written.write(output, files, whole_with)
    for line in (x for x in dict.fromkeys(contents.warnings) if x not in contents.printed):
        print(line, file=sys.stderr)
        contents.printed.add(line)
