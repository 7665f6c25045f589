"""`gpuperf run`: single points now."""

import json
import re
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.core.job import Job
from gpuperf.core.operation import Operation
from gpuperf.operations.registry import BUILT_IN
from gpuperf.sweep.config import load

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from gpuperf.measuring.supervisor import Supervisor
    from gpuperf.views.base import Views

Axis = list[str] | None


def _axis(text: str) -> Any:
    return typer.Option(help=f"{text} Repeat it for several.", show_default=False)


def _split(given: Axis) -> list[str]:
    """`1,2,8` as well as repeated options. Commas in a variant's brackets stay."""
    parts = (part for text in given or () for part in ([text] if "[" in text else text.split(",")))
    return [part.strip() for part in parts]


def _axis_values(option: str, text: str) -> list[str]:
    """Between numbers a comma could be a mark within one, unless it follows an exponent."""
    if not re.fullmatch(r"[-+\d.eE_\s]*\d[-+\d.eE_,\s]*", text):
        return [values.Typed(text)]
    *first, _ = parts = _split([text])
    if not all("e" in part.lower() for part in first):
        raise UsageError(
            f"{option}: {text!r} is ambiguous: write one number without a comma, or several "
            f"with exponents (1e2,1e4), or repeat {option}"
        )
    return parts


def _entry(words: list[str]) -> dict[str, Any]:
    """The operation and sizes, and as axes the options that Typer has left among them."""
    rest, entry, plain = iter(words), dict[str, Any](), []
    for word in rest:
        if not word.startswith("--"):
            plain.append(word)
            continue
        option, equals, text = word.partition("=")
        if (value := text if equals else next(rest, None)) is None:
            raise UsageError(f"{option} needs a value")
        entry.setdefault(values.folded(option[2:]), []).extend(_axis_values(option, value))
    if len(plain) < 2:
        raise UsageError("Missing argument: give an operation and a size, such as: run sgemm 1024")
    return entry | {"operation": plain[0], "sizes": plain[1:]}


def axis_help() -> str:
    about: dict[str, list[str]] = {}
    for name, axis in (pair for operation in BUILT_IN.values() for pair in operation.axes.items()):
        about.setdefault(name, []).extend(axis.choices or [axis.help])
    lines = (
        f"--{name.replace('_', '-')}: {', '.join(dict.fromkeys(x))}." for name, x in about.items()
    )
    lead = "Each axis of an operation is an option, which may be repeated. Those built in:"
    return "\n\n".join([lead, *lines])


def _pairs(given: Axis) -> dict[str, Any]:
    found = {}
    for text in given or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"--with: found {text!r}; write KEY=VALUE, such as plain=true")
        found[values.folded(key)] = load.parse_yaml(value, f"--with {key}")
    return found


def run(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="OPERATION SIZE... [--AXIS VALUE]...",
            help="An operation (see `gpuperf list`) or your FILE.py; sizes such as N or MxNxK.",
        ),
    ],
    contender: Annotated[
        Axis, _axis("A name, a ladder step, FILE.py:FUNCTION, FILE.cu or FILE.so.")
    ] = None,
    declaration: Annotated[
        Axis,
        typer.Option(
            "--with", metavar="KEY=VALUE", help="A key of a contender that is given as a file."
        ),
    ] = None,
    streams: Annotated[Axis, _axis("Streams for a loop.")] = None,
    launch: Annotated[Axis, _axis("queued, graph or eager.")] = None,
    cache: Annotated[Axis, _axis("cold or hot.")] = None,
    sustained_s: Annotated[
        str | None, typer.Option(help="Also run each row back to back for this many seconds.")
    ] = None,
    slow_max_size: Annotated[str | None, typer.Option(help="Where steps 1 to 4 stop.")] = None,
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    repeats: Annotated[str | None, typer.Option(help="Independent jobs for each point.")] = None,
    seed: Annotated[str | None, typer.Option(help="Of the inputs.")] = None,
    timeout_s: Annotated[str | None, typer.Option(help="For one call of a contender.")] = None,
    config: Annotated[
        Path | None, typer.Option(help="Settings and contenders, over those of ./config.yaml.")
    ] = None,
    form: Annotated[str, typer.Option("--format", help="table, csv or json.")] = "table",
    watch: Annotated[
        bool, typer.Option("--watch", help="Measure again whenever one of its files is saved.")
    ] = False,
) -> None:
    """Check and time single points now. Stores nothing."""
    from gpuperf.sweep.direct import measure_now, plan_now

    try:
        form = values.pick("format", form, ("table", "csv", "json"))
    except ValueError as error:
        raise UsageError(f"--format: {error}") from None
    entry = _entry(words)
    lists = {"contenders": contender, "streams": streams, "launch": launch, "cache": cache}
    entry |= {key: _split(given) for key, given in lists.items()}
    entry |= {"sustained_s": sustained_s, "slow_max_size": slow_max_size}
    settings = {"device": device, "repeats": repeats, "seed": seed, "timeout_s": timeout_s}

    plan = partial(plan_now, entry, settings, config, _pairs(declaration), "run")

    def show(jobs: list[Job], supervisor: "Supervisor | None" = None) -> bool:
        tables = measure_now(jobs, lambda x: print(f"Measuring {x}", file=sys.stderr), supervisor)
        return _print_results(jobs[0].operation, tables, form)

    if watch:
        from gpuperf.sweep.watching import on_each_save

        on_each_save(plan, show, [Path("config.yaml"), *filter(None, [config])])
    elif not show(plan()):
        raise typer.Exit(1)


def _print_results(operation: Operation, tables: "list[pa.Table]", form: str) -> bool:
    """Says whether no row is wrong or failed."""
    from gpuperf.report import summary
    from gpuperf.report.operations import views_of
    from gpuperf.store.runs import to_frame
    from gpuperf.views import text
    from gpuperf.views.rows import records

    raw = to_frame(tables)
    (views,) = views_of(raw, {operation.name: operation.description()}).values()
    table = summary.operation_table(raw, summary.summarize(raw), views)
    if form == "table":
        _print_table(table, views)
    elif form == "csv":
        print(text.csv(table), end="")
    else:
        print(json.dumps(records(table), indent=1))
    if faults := summary.fault_lines(raw):
        print("\n".join(faults), file=sys.stderr)
    return not faults


def _print_table(table: "pd.DataFrame", views: "Views") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from gpuperf.report import terminal

    for title, lines, notes in terminal.blocks(table, views):
        shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for heading in lines[0]:
            shown.add_column(heading, justify="left" if heading in terminal.WORDS else "right")
        for line in lines:
            shown.add_row(*map(Text, line.values()))
        print(title)
        # Never narrower than the table, which Rich would otherwise cut short.
        Console(width=1000).print(shown)
        print(*(f"{note}\n" for note in notes), sep="")
