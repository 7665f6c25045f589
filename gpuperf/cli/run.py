"""`gpuperf run`: single points now."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.core.job import Job
from gpuperf.operations.registry import BUILT_IN
from gpuperf.sweep.config.typed import changed_keys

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
    # A KernelBench problem, or a folder of them, has its own size.
    if not plain or not (plain[1:] or Path(plain[0]).expanduser().exists()):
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


def run(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="OPERATION SIZE... [--AXIS VALUE]...",
            help="An operation (see `gpuperf list`) or your FILE.py; sizes such as N or MxNxK. "
            "A KernelBench problem, or a folder of them, takes none.",
        ),
    ],
    contender: Annotated[
        Axis, _axis("A name, a ladder step, FILE.py:FUNCTION, FILE.cu[:LAUNCHER] or FILE.so.")
    ] = None,
    declaration: Annotated[
        Axis,
        typer.Option(
            "--with", metavar="KEY=VALUE", help="Set a key or parameter of your contender."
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
    dump: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save each wrong answer, and a picture of its errors."),
    ] = None,
    profile: Annotated[
        bool, typer.Option("--profile", help="Then run the contender's launch under ncu.")
    ] = False,
    sanitize: Annotated[
        bool, typer.Option("--sanitize", help="Then run it under compute-sanitizer.")
    ] = False,
) -> None:
    """Check and time single points now. Stores nothing."""
    from gpuperf.cli.showing import Wishes
    from gpuperf.measuring.supervisor import Supervisor
    from gpuperf.sweep.direct import plan_now

    try:
        form = values.pick("format", form, ("table", "csv", "json"))
    except ValueError as error:
        raise UsageError(f"--format: {error}") from None
    entry = _entry(words)
    lists = {"contenders": contender, "streams": streams, "launch": launch, "cache": cache}
    entry |= {key: _split(given) for key, given in lists.items()}
    entry |= {"sustained_s": sustained_s, "slow_max_size": slow_max_size}
    settings = {"device": device, "repeats": repeats, "seed": seed, "timeout_s": timeout_s}

    def plan() -> list[Job]:
        jobs = plan_now(entry, settings, config, changed_keys(declaration), "run")
        return wishes.applied_to(jobs)

    wishes = Wishes(form, dump, profile, sanitize)
    if watch:
        from gpuperf.sweep.watching import on_each_save

        on_each_save(plan, wishes.show, [Path("config.yaml"), *filter(None, [config])])
        return
    jobs = plan()
    with Supervisor() as supervisor:
        is_well = wishes.show(jobs, supervisor)
    raise typer.Exit(0 if is_well else 1)
