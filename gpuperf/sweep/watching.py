"""`gpuperf run --watch`: measure again, in a warm worker, whenever a file is saved."""

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from gpuperf.core.errors import UsageError
from gpuperf.core.job import Job
from gpuperf.core.sources import PACKAGE
from gpuperf.measuring.supervisor import Supervisor

_POLL_S = 0.03


def _stamps(files: Iterable[Path]) -> dict[Path, object]:
    found: dict[Path, object] = dict.fromkeys(files)
    for file in found:
        with suppress(OSError):
            found[file] = (status := file.stat()).st_mtime_ns, status.st_size, status.st_ino
    return found


def _await_a_save(before: dict[Path, object]) -> None:
    """And its end: an editor may write in several steps."""
    last = before
    while (now := _stamps(before)) == before or now != last:
        last = now
        time.sleep(_POLL_S)


def on_each_save(
    plan: Callable[[], list[Job]],
    show: Callable[[list[Job], Supervisor], object],
    configs: Iterable[Path],
) -> None:
    """Until Ctrl-C. After the first plan, a mistake in a file is only reported."""
    jobs = plan()
    with suppress(KeyboardInterrupt), Supervisor() as supervisor:
        is_planned = True
        while True:
            # The warm worker would not see an edit of gpuperf itself.
            used = (file for job in jobs for file in job.sources)
            before = _stamps([*configs, *(x for x in used if not x.is_relative_to(PACKAGE))])
            # What failed may lack a module or a header, and one that is created changes its folder.
            folders = _stamps({file.parent for file in before})
            try:
                if not is_planned:
                    jobs, is_planned = plan(), True
                    continue
                if not show(jobs, supervisor):
                    before |= folders
            except UsageError as error:
                print(f"gpuperf: {error}", file=sys.stderr)
            sys.stdout.flush()
            supervisor.rest(jobs[0])
            print("Watching for a saved file. Ctrl-C ends it.", file=sys.stderr, flush=True)
            _await_a_save(before)
            is_planned = False
