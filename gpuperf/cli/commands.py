"""The commands by name."""

from typing import Annotated

import typer

from gpuperf.cli import compiling, doctor, history, project, run
from gpuperf.core.version import __version__

_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(project.init)
app.command(context_settings=_PASS_ON)(project.sweep)
app.command(context_settings=_PASS_ON, epilog=run.axis_help())(run.run)
app.command("compile")(compiling.compile_contenders)
app.command()(project.report)
app.command()(history.compare)
app.command(context_settings=_PASS_ON)(history.nightly)
app.command()(history.accept)
app.command()(history.history)
app.command()(history.fleet)
app.command("list")(project.list_contenders)
app.command()(doctor.doctor)
app.command()(project.schema)


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Check GPU code, and time it beside the best alternative."""
