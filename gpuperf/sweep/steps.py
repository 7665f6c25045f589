"""The bodies of the workflow's local rules. They run in Snakemake's own process, one at a time,
so that the libraries that draw are imported once."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from gpuperf.core.errors import UsageError, plainly

if TYPE_CHECKING:
    from gpuperf.report.contents import Contents
    from gpuperf.sweep.config.load import Layer
    from gpuperf.sweep.runs import Sweep


@contextmanager
def plain_errors(status: int = 2) -> Iterator[None]:
    """Ends the process on bad input with the message alone.

    Without unwinding, because Snakemake would bury the message in a traceback.
    """
    try:
        yield
    except (UsageError, OSError) as error:
        sys.stdout.flush()
        print(plainly(error), file=sys.stderr, flush=True)
        os._exit(status)


def say(text: str, log: str | Path) -> None:
    print(text, file=sys.stderr)
    with Path(log).open("a", encoding="utf-8") as file:
        print(text, file=file)


def outdate(run: Path) -> None:
    """So that the next sweep builds this run's report anew."""
    for marker in run.glob(".plan-*"):
        marker.unlink()


@lru_cache(maxsize=32)
def stored_contents(sweep: "Sweep", files: frozenset[str] | None) -> "Contents":
    """From all of its files, or only these."""
    from gpuperf.store.runs import load_results
    from gpuperf.sweep.config.reporting import contents_of

    read = partial(load_results, [sweep.results], manifests=[sweep.manifest])
    with plain_errors(status=1):
        try:
            results = read(only=files)
        except UsageError:  # None of these can be read, which must not cost the other studies.
            results = read()
    return contents_of(results).only(sweep.studies if sweep.config.studies and not files else ())


def paper(run: str, layers: "Sequence[Layer]", log: str) -> bool:
    """With the layers' settings and studies. Says whether no row is wrong or failed."""
    from gpuperf.report.build import build_report
    from gpuperf.store.runs import load_results
    from gpuperf.sweep.config.reporting import contents_of

    contents = contents_of(load_results([folder := Path("results", run)]), layers)
    outdate(folder)
    faults = build_report(contents, output := Path("reports", run))
    say(f"Report: {output / 'index.html'}\n{faults}".rstrip(), log)
    return not faults
