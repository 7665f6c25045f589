"""The commands around a sweep: init, sweep, report, list and schema."""

import gc
import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gpuperf.core.columns import SAMPLES
from gpuperf.core.errors import UsageError
from gpuperf.sweep.config import load
from gpuperf.sweep.config.model import Config
from gpuperf.sweep.launch import Arguments
from gpuperf.sweep.planning import built_in_beside
from gpuperf.sweep.steps import outdate
from gpuperf.sweep.stopping import hold_signals, stop_on_signals


def init(
    file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("config.yaml"),
) -> None:
    """Write the default config, with its comments."""
    target = file / "config.yaml" if file.is_dir() else file
    try:
        with target.open("xb") as written:
            written.write((load.WORKFLOW_ROOT / "config.yaml").read_bytes())
    except FileExistsError:
        raise UsageError(f"{target} exists already; name another file, or remove it.") from None
    except OSError as error:
        raise UsageError(f"{target}: {error.strerror}") from None
    print(f"Wrote {target}. Edit it, then run: gpuperf sweep")


def sweep(context: typer.Context) -> None:
    """Run the sweep and its report in this folder.

    Arguments go to Snakemake: a figure's file, `paper`, `--config studies=NAME`, `--dry-run`.
    """
    stop_on_signals()
    arguments = Arguments.parse(context.args)
    arguments.check_config()
    arguments.check_folders()
    command, environment = arguments.command()
    hold_signals()
    # In place of this process, so that a signal meant for the sweep reaches it.
    os.execve(sys.executable, command, environment)


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN_DIR...", help="Such as results/h100.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The report's folder.")],
    config: Annotated[
        Path | None, typer.Option(help="Take `report:` and the studies from this file.")
    ] = None,
    style: Annotated[str | None, typer.Option(help="ieee, acm, neurips, lncs or slides.")] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Just this figure or table. Repeat it, or use commas."),
    ] = None,
) -> None:
    """Make tables, figures and HTML from stored results. Needs no GPU."""
    # Seaborn does without these, which take a second to import and serve no figure of ours.
    sys.modules.update(dict.fromkeys(("scipy.stats", "scipy.cluster")))  # type: ignore[arg-type]
    gc.set_threshold(200_000)  # Most objects last to the end, and collecting takes a tenth.
    from gpuperf.report.build import build_only, build_report
    from gpuperf.report.progress import tracked
    from gpuperf.store.runs import load_results
    from gpuperf.sweep.config.reporting import contents_of

    layers = [load.read_layer(config)] if config else []
    clocks = [name for name in SAMPLES if name.endswith("_mhz")]  # which no report shows
    results = load_results(runs, clocks, track=partial(tracked, "Reading runs"))
    gc.freeze()
    layers += [load.Layer("--style", {"report": {"style": style}})] if style else []
    contents = contents_of(results, layers)
    for run in (x.absolute() for x in runs):
        if output.resolve() == (run.parent.parent / "reports" / run.name).resolve():
            outdate(run)
    if only:
        own = {view.name for view in (*contents.settings.figures, *contents.settings.tables)}
        names = [
            x.strip() for given in only for x in ([given] if given in own else given.split(","))
        ]
        print(*build_only(contents, output, names), sep="\n")
        print(*(f"{line}\n" for line in results.left_out), sep="", end="", file=sys.stderr)
        raise typer.Exit(1 if results.left_out else 0)
    faults = build_report(contents, output)
    print(faults, end="", file=sys.stderr)
    print(f"Report: {output / 'index.html'}")
    raise typer.Exit(1 if faults else 0)


def list_contenders(
    config: Annotated[
        Path | None, typer.Option(help="Also list this file's operations and contenders.")
    ] = None,
) -> None:
    """Name the operations, their axes and their contenders."""
    loaded = load.load([load.default_layer(), *([load.read_layer(config)] if config else [])])
    for operation in loaded.operations.values():
        print(f"{operation.name}: {operation.summary}")
        dtype, *others = operation.axes
        print(f"  sizes: {', '.join(operation.size)}")
        print(f"  dtypes: {', '.join(operation.axes[dtype].choices) or 'that of its inputs'}")
        print(f"  axes: {', '.join([*others, *['streams'] * operation.is_streamed]) or 'none'}")
        for name in (name for name in others if operation.axes[name].choices):
            heading = "inputs" if name == "input" else name
            print(f"  {heading}: {', '.join(map(str, operation.axes[name].choices))}")
        theirs = [own for own in loaded.config.contenders if own.operation == operation.name]
        for contender in built_in_beside(operation, (own.name for own in theirs)):
            notes = [
                contender.origin,
                {"cpu": "CPU", "cuda": "GPU", None: "any device"}[contender.device],
                *(["baseline"] if contender.name in operation.baseline_names else []),
                *{None: [], True: ["batches only"], False: ["no batches"]}[contender.batched],
                *filter(None, [contender.arithmetic]),
                *(["only when named"] if contender.opt_in else []),
            ]
            step = "" if contender.step is None else contender.step
            print(f"  {step:>3} {contender.name:<18} {', '.join(notes)}")
        for own in theirs:
            code = own.python or own.cuda or own.library
            notes = ["user", *filter(None, [own.arithmetic]), str(code)]
            print(f"      {own.name:<18} {', '.join(notes)}")
        print()


def schema() -> None:
    """Print the config's JSON Schema."""
    described = Config.model_json_schema()
    # A file is laid over the default config, and so may leave out any key.
    del described["required"]
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | described, indent=1))
