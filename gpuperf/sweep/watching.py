"""`gpuperf run --watch`: measure again, in a warm worker, whenever a file is saved."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path

import watchfiles

from gpuperf.core.dependencies import Dependencies, is_of_the_system
from gpuperf.core.errors import UsageError
from gpuperf.core.job import Job
from gpuperf.core.sources import PACKAGE
from gpuperf.measuring.supervisor import Supervisor
from gpuperf.sweep.changes import Changes

_QUIET_MS = 30  # An editor may write in several steps.
_OUR_OWN = (".npz", ".png", "__pycache__")  # what a failed measurement itself leaves
Saves = Iterator[set[tuple[watchfiles.Change, str]]]


def on_each_save(
    plan: Callable[[], list[Job]],
    show: Callable[[list[Job], Supervisor], object],
    configs: Iterable[Path],
) -> None:
    """Until Ctrl-C. After the first plan, a mistake in a file is only reported."""
    jobs = plan()
    with suppress(KeyboardInterrupt), Supervisor() as supervisor:
        is_planned, loaded = True, set[Path]()
        while True:
            # The warm worker would not see an edit of gpuperf itself.
            named = (x for job in jobs for x in job.sources if not x.is_relative_to(PACKAGE))
            files = _spellings([*configs, *named])
            with _saves_of(files) as early:  # So that a save during the measurement counts.
                has_failed = False
                try:
                    if not is_planned:
                        jobs, is_planned = plan(), True
                        continue
                    has_failed = not show(jobs, supervisor)
                except UsageError as error:
                    print(f"gpuperf: {error}", file=sys.stderr)
                sys.stdout.flush()
                used, is_planned = supervisor.used, False
                loaded = _spellings(_files_in(used)) if used else loaded
                supervisor.rest(jobs[0])
                with _saves_of(files := files | loaded) as saves:
                    if any(map(Changes(used).first, used)):
                        continue
                    print("Watching for a saved file. Ctrl-C ends it.", file=sys.stderr, flush=True)
                    for change, name in (x for some in chain([next(early)], saves) for x in some):
                        # What failed may have lacked a module or a header.
                        is_new = change == watchfiles.Change.added and not name.endswith(_OUR_OWN)
                        if Path(name) in files or (has_failed and is_new):
                            break


def _files_in(every: list[Dependencies]) -> Iterator[Path]:
    written = {path for used in every for path in used.written}
    paths = {path for used in every for x in ("file", "link") for path in used.paths.get(x, ())}
    return (Path(path) for path in paths - written if not is_of_the_system(path))


def _spellings(files: Iterable[Path]) -> set[Path]:
    return {form for file in files for form in (file.absolute(), file.resolve())}


@contextmanager
def _saves_of(files: Iterable[Path]) -> Iterator[Saves]:
    """In their folders, from now on."""
    saves = watchfiles.watch(
        *{file.parent for file in files if file.parent.is_dir()},
        watch_filter=None,
        recursive=False,
        step=_QUIET_MS,
        rust_timeout=_QUIET_MS,
        yield_on_timeout=True,
    )
    with closing(saves):
        next(saves)
        yield saves
