"""The commands that hold runs against each other: compare, nightly, accept, history and fleet."""

import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.core.files import require_writable, write_atomically
from gpuperf.store import manifest
from gpuperf.sweep.config import load
from gpuperf.sweep.config.cluster import Compare
from gpuperf.sweep.launch import Arguments
from gpuperf.sweep.night import Record
from gpuperf.sweep.stopping import PATIENCE_S, stop_on_signals

Threshold = Annotated[str | None, typer.Option(help="0.01 is 1%. Default: the config's.")]


def _settings(**given: str | None) -> Compare:
    chosen = {key: value for key, value in given.items() if value is not None}
    layers = [load.default_layer(), load.Layer("the command line", {"compare": chosen})]
    return load.section(layers, "compare", Compare)


def _format(given: str, known: Collection[str]) -> str:
    try:
        return values.pick("format", given, known)
    except ValueError as error:
        raise UsageError(f"--format: {error}") from None


def compare(
    base_dir: Annotated[Path, typer.Argument(help="The earlier run, such as results/h100.")],
    new_dir: Annotated[Path, typer.Argument(help="The later run.")],
    threshold: Threshold = None,
    host_threshold: Threshold = None,
    across_devices: Annotated[
        bool, typer.Option("--across-devices", help="Compare unlike devices, without alarms.")
    ] = False,
    form: Annotated[
        str, typer.Option("--format", help="table, markdown, json or junit.")
    ] = "table",
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail a row that vanished, or is still wrong.")
    ] = False,
    every_row: Annotated[
        bool, typer.Option("--all", help="List the rows that did not change too.")
    ] = False,
) -> None:
    """Say what changed between two runs.

    Exits 1 if a row is slower, no longer ok or newly wrong, and 2 if none can be compared.
    """
    from gpuperf.history import render
    from gpuperf.history.comparison import Comparison, compare_runs
    from gpuperf.history.medians import load_medians

    forms: dict[str, Callable[[Comparison], str]] = {
        "table": partial(render.table, every_row=every_row),
        "markdown": partial(render.markdown, every_row=every_row),
        "json": render.as_json,
        "junit": render.junit,
    }
    form = _format(form, forms)
    settings = _settings(threshold=threshold, host_threshold=host_threshold)
    base, new = load_medians(base_dir), load_medians(new_dir)
    if base.device != new.device and not across_devices:
        raise UsageError(
            f"{base_dir} is from {base.device}, and {new_dir} from {new.device}. "
            "To compare them all the same, add --across-devices."
        )
    left_out = [*dict.fromkeys([*base.left_out, *new.left_out])]
    print(*(f"{line}\n" for line in left_out), sep="", end="", file=sys.stderr)
    if not base.jobs["row"].isin(new.jobs["row"]).any():
        raise UsageError(
            f"{base_dir} and {new_dir} share no row, so nothing was compared. Rows are matched "
            "by point, contender, streams and mode; sweep both with one config."
        )
    comparison = replace(compare_runs([base], new, settings, strict=strict), left_out=left_out)
    if comparison.is_empty and comparison.failures.empty:
        raise UsageError(
            f"No row that {base_dir} and {new_dir} share has a time, so nothing was compared. "
            "Their reports give the reasons."
        )
    print(forms[form](comparison), end="")
    raise typer.Exit(1 if len(comparison.failures) or left_out else 0)


def nightly(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Option(help="Laid over config.yaml and the preset.")
    ] = None,
    preset: Annotated[str, typer.Option(help="Laid over config.yaml, such as health.")] = "nightly",
    date: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Default: today.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only new alarms.")] = False,
    junit: Annotated[Path | None, typer.Option(help="Write the verdicts here, for CI.")] = None,
    prometheus: Annotated[
        Path | None, typer.Option(help="Write the verdicts here, for monitoring.")
    ] = None,
) -> None:
    """Run tonight's sweep, compare it with the history, and print a Markdown digest.

    Other arguments go to Snakemake, such as `--profile slurm`. Exits 1 on a regression,
    a lost job, or a card that is wrong, slow or missing.
    """
    stop_on_signals(patience_s=PATIENCE_S + 1)  # The sweep in it takes its own.
    from gpuperf.history.nightly import exported, failure, open_night, run_night

    named = {"junit": junit, "prometheus": prometheus}
    files = {form: file.resolve() for form, file in named.items() if file}
    try:
        given = Arguments.parse(context.args)
        if given.configfile or given.config or given.directory:
            raise UsageError(
                "A night runs in this folder, with a config that is frozen at its start; "
                "give a file as --config FILE, or a preset as --preset NAME."
            )
        for form, file in files.items():
            _require_plain(form, file)
            require_writable(file.parent)
        if len({*files.values()}) < len(files):
            raise UsageError("--junit and --prometheus need a file each")
        night = open_night(date.date() if date else None, config, preset)
        digests = run_night(night, context.args)
        contents = {form: night.export(form).read_text("utf-8") for form in files}
    except BaseException as error:
        # Or else last night's files would say that all is well.
        reason = str(error) if isinstance(error, UsageError | OSError) else repr(error)
        _export(files, exported([failure(reason)]))
        raise
    unwritten = _export(files, contents)
    shown = [one.markdown for one in digests if not quiet or (one.alarming and not one.repeated)]
    if shown and digests[0].repeated:
        shown.insert(
            0, f"Nothing was measured: {night.date} is complete. This repeats its digest.\n"
        )
    print(*shown, sep="\n", end="")
    if unwritten:
        raise unwritten[0]
    raise typer.Exit(1 if any(one.alarming for one in digests) else 0)


def _require_plain(form: str, file: Path) -> None:
    if file.exists() and not file.is_file():
        raise UsageError(f"--{form}: {file} is not a plain file")


def _export(files: dict[str, Path], contents: dict[str, str]) -> list[Exception]:
    """Writes each that can be written. Returns what stopped the others."""
    errors: list[Exception] = []
    for form, file in files.items():
        try:
            _require_plain(form, file)
            write_atomically(file, contents[form].encode(errors="replace"))
        except (UsageError, OSError) as error:
            errors.append(error)
    return errors


def accept(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Names or folders.")],
    note: Annotated[str, typer.Option(help="Why the change is meant.")],
    retire: Annotated[
        bool, typer.Option("--retire", help="This was its card's last run: expect no more.")
    ] = False,
) -> None:
    """Take a run as the new normal: later nights are compared with it and what follows it."""
    folders = [run if (run / manifest.NAME).exists() else Path("results", run) for run in runs]
    for folder in folders:
        manifest.read(folder)
    for folder, record in {folder: Record.read(folder) for folder in folders}.items():
        if retire:
            replace(record, retired=note).save(folder)
            print(f"The card of {folder} has left the fleet, until a later run has it.")
        else:
            replace(record, accepted=note).save(folder)
            (folder / manifest.ALERTS).unlink(missing_ok=True)
            print(f"{folder} is the new normal.")


def history(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUNS...", help="Oldest first, or folders that hold runs."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    threshold: Threshold = None,
    host_threshold: Threshold = None,
) -> None:
    """Draw each row's time over many runs, and find its steps."""
    from gpuperf.history.fleet.roster import runs_at
    from gpuperf.history.trends import write_history

    settings = _settings(threshold=threshold, host_threshold=host_threshold)
    left_out = write_history([run for path in runs for run in runs_at(path)], output, settings)
    print(*(f"Left out: {line}\n" for line in left_out), sep="", end="", file=sys.stderr)
    print(f"Trends: {output / 'index.html'}")
    raise typer.Exit(1 if left_out else 0)


def fleet(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUNS...", help="Runs, or folders that hold runs.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for index.html.")
    ] = Path("reports", "fleet"),
    form: Annotated[
        str, typer.Option("--format", help="text, json, junit or prometheus.")
    ] = "text",
    threshold: Threshold = None,
    host_threshold: Threshold = None,
) -> None:
    """Judge each card against the others of its model and against its own earlier runs.

    Exits 1 if a card is wrong, slow or missing.
    """
    from gpuperf.history.fleet import render
    from gpuperf.history.fleet.judging import judge_runs
    from gpuperf.history.fleet.roster import runs_in

    form = _format(form, render.FORMATS)
    settings = _settings(threshold=threshold, host_threshold=host_threshold)
    require_writable(output)
    judged = judge_runs(runs_in(runs), settings)
    render.write_page(judged, output)
    print(render.FORMATS[form](judged), end="")
    print(*(f"Left out: {line}\n" for line in judged.left_out), sep="", end="", file=sys.stderr)
    print(f"Page: {output / 'index.html'}", file=sys.stderr)
    raise typer.Exit(0 if judged.is_ok else 1)
