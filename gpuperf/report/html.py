"""index.html: one file that needs no network."""

from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

import jinja2

from gpuperf.core.errors import UsageError
from gpuperf.core.points import Point
from gpuperf.core.rows import FAULTS, Row, sides_of
from gpuperf.core.view import CEILINGS, OVERVIEW, ROOFLINE
from gpuperf.report import captions, filters, findings, maths, measures, ratios
from gpuperf.report.contents import Contents, Declared
from gpuperf.report.drawn import Drawn
from gpuperf.report.findings import Number, Sentence
from gpuperf.report.methods import methods
from gpuperf.report.names import described, value_label, value_name
from gpuperf.report.rows import MOST_RUNS, doubts, roofline_scope
from gpuperf.report.tables import Best, Table

# By its heading, a column and its unit.
_NUMBERS = {
    "Time (\u00b5s)": ("time_s", "\u00b5s"),
    "GFLOP/s": ("gflops", ""),
    "Speed-up": ("speedup", ""),
    "Over best": ("speedup_best", ""),
    "Roofline": ("roofline_share", ""),
    "Error": ("error", ""),
}


@dataclass(frozen=True)
class Section:
    """The overview, the author's figures, a study, or the hardware's limits."""

    name: str
    heading: str
    figures: Sequence[Drawn]
    tables: Sequence[Table]
    answers: Sequence[Sentence] = ()
    details: Sequence[Sentence] = ()
    numbers: Sequence[Sequence[Number]] = ()


def sections(
    contents: Contents,
    figures: Mapping[Declared, Drawn],
    tables: Mapping[Declared, Table],
    of_the_run: Mapping[str, Table],
) -> list[Section]:
    def part(one: Declared) -> str:
        return "_own" if one.is_own else one.study or f"_{one.view.name}"

    def section(name: str, heading: str, more: str = "") -> Section:
        shown = [x for one, x in tables.items() if part(one) == name]
        shown += [of_the_run[more]] if more in of_the_run else []
        return Section(name, heading, [x for one, x in figures.items() if part(one) == name], shown)

    found = [section(f"_{OVERVIEW}", "", OVERVIEW), section("_own", "Your figures and tables")]
    for name in contents.studies:
        results, own = contents.quoted(name), (x for x in figures if x.study == name)
        each = {x.view.name: _compared(contents, x) for x in own if x.view.baseline}
        # A study that is named for a figure or table asks that one's question first.
        is_of_errors = any(x.view.name == name and "error" in x.view.y for x in tables)
        first = findings.errors(results) if is_of_errors else findings.tallies(each.get(name, []))
        found.append(
            replace(
                section(name, contents.title(name)),
                answers=[*first, *findings.answers(results)],
                details=[line for rows in each.values() for line in findings.crossovers(rows)],
                numbers=[line for one in results for line in one.numbers()],
            )
        )
    return [*found, section(f"_{ROOFLINE}", "How near are the hardware's limits?", CEILINGS)]


def _compared(contents: Contents, one: Declared) -> list[Row]:
    """The trusted rows of a figure that has its own `baseline`, with their ratios."""
    trusted, runs = contents.trusted(one.rows[0]["operation"]), contents.runs[:MOST_RUNS]
    sound = [trusted[x["_id"]] for x in one.rows if x.get("_id") in trusted and x["run"] in runs]
    with suppress(UsageError):  # Nothing is left to compare.
        rows = filters.filtered(sound, one.view)
        return [row for row in rows if row["speedup"] and row["contender"] != row["baseline"]]
    return []


def _line(row: Row, with_run: bool) -> dict[str, tuple[str, float | None]]:
    """Each cell's text, and the number that sorts it if the text does not."""
    words = (value_label(row, key) for key in ("operation", "dtype", *Point.of_row(row).unusual))
    cells: dict[str, tuple[str, float | None]] = {}
    cells |= {"Run": (value_name(row, "run"), None)} if with_run else {}
    cells |= {
        "Operation": (" ".join(words), None),
        "Shape": (row["shape"], prod(sides_of(row))),
        "Contender": (value_name(row, "contender"), None),
        "Streams": (str(row["streams"]), row["streams"]),
        "Mode": (f"{described(row, ['launch'])}, {value_name(row, 'cache')}", None),
        "Status": (row["status"], None),
    }
    for heading, (column, unit) in _NUMBERS.items():
        key = None if row[column] is None else float(f"{row[column]:.6g}")
        scope = roofline_scope(row) if column == "roofline_share" else ""
        cells[heading] = measures.cell(row, column, unit) + scope, key
    return cells | {"Flags": (row["flags"], None), "Reason": (row["reason"], None)}


def template(path: Path) -> jinja2.Template:
    """Whatever is put into it is escaped."""
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: maths.as_unicode(value) if type(value) in (str, Best) else value,
    )
    return environment.from_string(path.read_text(encoding="utf-8"))


def page(contents: Contents, parts: list[Section]) -> str:
    rows = [row for name in contents.shown for row in contents.measured(name)]
    trusted = (row for name in contents.shown for row in contents.trusted(name).values())
    rivals = [row for row in trusted if row["origin"] != "vendor" and row["speedup_best"]]
    runs = [contents.names.chosen(run) or run for run in contents.runs]
    environments = captions.environment(contents.raw, contents.machines)
    notices = *contents.results.left_out, *contents.warnings
    return template(Path(__file__).with_name("index.html.j2")).render(
        title=", ".join(runs) if len(runs) <= MOST_RUNS else f"{len(runs)} runs",
        machines=captions.hardware(contents.machines, contents.names, captions.EVERY_LIBRARY),
        counts=Counter(row["status"] for row in rows),
        compared=len(rivals),
        slower=[row for row in rivals if ratios.verdict(row) < 0],
        alerts=[*map(contents.public, contents.results.alerts)],
        overview=parts[0],
        sections=[one for one in parts[1:] if one.figures or one.tables or one.answers],
        notices=[*map(contents.public, dict.fromkeys(notices))],
        faulty=[row for row in rows if row["status"] in FAULTS],
        flagged=[*filter(doubts, rows)],
        rows=rows,
        line_of=lambda row: _line(row, len(contents.runs) > 1),
        numeric=["Streams", *_NUMBERS],
        encoded=lambda data: b64encode(data).decode(),
        is_best=lambda cell: isinstance(cell, Best),
        column_in=contents.style.column_in,
        methods=methods(rows, contents.machines, contents.shown),
        environments={contents.names.chosen(run) or run: x for run, x in environments.items()},
    )
