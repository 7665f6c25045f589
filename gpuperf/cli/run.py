"""`gpuperf run`: single points now."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.sweep.config import load

if TYPE_CHECKING:
    import pandas as pd

Axis = list[str] | None


def _axis(text: str) -> Any:
    return typer.Option(help=f"{text} Repeat it for several.", show_default=False)


def _split(given: Axis) -> list[str]:
    """`1,2,8` as well as repeated options. Commas in a variant's brackets stay."""
    parts = (part for text in given or () for part in ([text] if "[" in text else text.split(",")))
    return [part.strip() for part in parts]


def _split_conditions(given: Axis) -> list[str]:
    """`1e4,100` is two numbers. A comma that follows no exponent could be a mark within one."""
    found = []
    for text in given or ():
        found += (parts := _split([text]))
        if not all("e" in part.lower() for part in parts[:-1]):
            raise UsageError(
                f"--condition: {text!r} is ambiguous: write one number without a comma, or several "
                "with exponents (1e2,1e4), or repeat --condition"
            )
    return found


def _pairs(given: Axis) -> dict[str, Any]:
    found = {}
    for text in given or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"--with: found {text!r}; write KEY=VALUE, such as plain=true")
        found[values.folded(key)] = load.parse_yaml(value, f"--with {key}")
    return found


def run(
    operation: Annotated[str, typer.Argument(help="See `gpuperf list`.")],
    sizes: Annotated[list[str], typer.Argument(metavar="SIZE...", help="N, MxNxK, or MxN for QR.")],
    contender: Annotated[
        Axis, _axis("A name, a ladder step, FILE.py:FUNCTION, FILE.cu or FILE.so.")
    ] = None,
    declaration: Annotated[
        Axis,
        typer.Option(
            "--with", metavar="KEY=VALUE", help="A key of a contender that is given as a file."
        ),
    ] = None,
    dtype: Annotated[Axis, _axis("float32, float64, complex64 or complex128.")] = None,
    batch: Annotated[Axis, _axis("Products in a batch.")] = None,
    trans: Annotated[Axis, _axis("N, T or C for each operand, such as TN.")] = None,
    alpha: Annotated[Axis, _axis("The factor of A*B.")] = None,
    beta: Annotated[Axis, _axis("The factor of C.")] = None,
    kind: Annotated[
        Axis,
        typer.Option(
            "--input",
            help="normal; for a GEMM uniform or scaled; for QR conditioned or helmholtz. "
            "Repeat it for several.",
        ),
    ] = None,
    condition: Annotated[Axis, _axis("Of a QR's conditioned input: 1 to 1e15.")] = None,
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
) -> None:
    """Check and time single points now. Stores nothing."""
    from gpuperf.sweep.direct import measure_now

    try:
        form = values.pick("format", form, ("table", "csv", "json"))
    except ValueError as error:
        raise UsageError(f"--format: {error}") from None
    lists = {"contenders": contender, "dtype": dtype, "trans": trans, "streams": streams}
    lists |= {"launch": launch, "cache": cache, "input": kind}
    entry: dict[str, Any] = {key: _split(given) for key, given in lists.items()}
    # In these a comma could be a decimal or a thousands mark, so it splits nothing.
    entry |= {"sizes": sizes, "batch": batch, "alpha": alpha, "beta": beta}
    entry |= {"condition": _split_conditions(condition)}
    entry |= {"operation": operation, "sustained_s": sustained_s, "slow_max_size": slow_max_size}
    settings = {"device": device, "repeats": repeats, "seed": seed, "timeout_s": timeout_s}

    def progress(label: str) -> None:
        print(f"Measuring {label}", file=sys.stderr)

    tables = measure_now(entry, settings, config, _pairs(declaration), "run", progress)

    from gpuperf.report import summary
    from gpuperf.report.runs import to_frame
    from gpuperf.views import text

    raw = to_frame(tables)
    table = summary.operation_table(raw, summary.summarize(raw), raw["operation"].iloc[0])
    if form == "table":
        _print_table(table)
    elif form == "csv":
        print(text.csv(table), end="")
    else:
        print(json.dumps(summary.records(table), indent=1))
    if faults := summary.fault_lines(raw):
        print("\n".join(faults), file=sys.stderr)
        raise typer.Exit(1)


def _print_table(table: "pd.DataFrame") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from gpuperf.report import terminal

    for title, lines, notes in terminal.blocks(table):
        shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for heading in lines[0]:
            shown.add_column(heading, justify="left" if heading in terminal.WORDS else "right")
        for line in lines:
            shown.add_row(*map(Text, line.values()))
        print(title)
        # Never narrower than the table, which Rich would otherwise cut short.
        Console(width=1000).print(shown)
        print(*(f"{note}\n" for note in notes), sep="")
