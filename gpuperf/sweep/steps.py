"""The bodies of the workflow's local rules. Each imports only what its own job needs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from gpuperf.core.errors import UsageError, plainly

if TYPE_CHECKING:
    from gpuperf.store.manifest import Manifest
    from gpuperf.sweep.config.load import Layer


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the process on bad input with the message alone.

    Without unwinding, because Snakemake would bury the message in a traceback.
    """
    try:
        yield
    except (UsageError, OSError) as error:
        sys.stdout.flush()
        print(plainly(error), file=sys.stderr, flush=True)
        os._exit(2)


def say(text: str, log: str | Path) -> None:
    print(text, file=sys.stderr)
    with Path(log).open("a", encoding="utf-8") as file:
        print(text, file=file)


def write_manifest(manifest: "Manifest", marker: str) -> None:
    from gpuperf.store.manifest import write

    path = Path(marker)
    for earlier in path.parent.glob(".plan-*"):
        earlier.unlink()
    write(path.parent, manifest)
    path.touch()


def report(run: str, log: str, layers: "list[Layer] | None" = None) -> None:
    """From the manifest on disk alone; the `layers`' settings replace those that it holds."""
    from gpuperf.report.build import build_report
    from gpuperf.store.runs import load_results
    from gpuperf.sweep.config.reporting import report_settings

    output = Path("reports", run)
    with plain_errors():
        results = load_results([Path("results", run)])
        faults = build_report(results, output, report_settings(results, layers) if layers else None)
    say(f"Report: {output / 'index.html'}", log)
    # A sweep has its verdict for this, and would lose the report if this step failed.
    if faults and layers is not None:
        say(faults.rstrip(), log)
        sys.exit(1)
