"""What Snakemake's Slurm plugin 2.8 leaves undone, added to the executor of this process."""

import os
import shlex
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

PLUGIN = "snakemake_executor_plugin_slurm"
# From squeue's manual. The plugin waits for ever on PREEMPTED and on the last two.
_FAILED = {
    *("BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT"),
    *("PREEMPTED", "REVOKED", "SPECIAL_EXIT"),
}
_ANSWER_S = 60


def adapt(executor: Any) -> Callable[[], None]:
    """Returns what cancels all of its jobs."""
    plugin: Any = sys.modules[PLUGIN]
    checked_gres, check = plugin.set_gres_string, executor.check_active_jobs

    def gres_option(job: Any) -> str:
        # Slurm takes a hyphen in a GPU's type, and the plugin's pattern does not.
        gres = job.resources.get("gres") or ""
        return f" --gres={shlex.quote(gres)}" if "-" in gres else str(checked_gres(job))

    async def check_active_jobs(jobs: list[Any]) -> AsyncIterator[Any]:
        for job in still_active(executor, [job async for job in check(jobs)]):
            yield job

    def cancel() -> None:
        # By name, since the plugin's list lacks jobs while it submits them or asks about them.
        executor._job_submission_executor.shutdown(cancel_futures=True)
        everywhere = ["--clusters=all"] if executor._submitted_job_clusters else []
        _ask("scancel", f"--name={executor.run_uuid}", *everywhere)

    plugin.set_gres_string, executor.check_active_jobs = gres_option, check_active_jobs
    return cancel


def still_active(executor: Any, jobs: list[Any]) -> list[Any]:
    """Of the jobs that the plugin waits for. Reports the others, so that Snakemake retries them."""
    if not jobs:
        return jobs
    query = ["--all", "--states=all", "--noheader", "--format=%i|%T", "--name", executor.run_uuid]
    everywhere = ["--clusters=all"] if executor._submitted_job_clusters else []
    try:
        listed = _ask("squeue", *query, *everywhere)
    except (OSError, subprocess.SubprocessError):
        return jobs  # A controller that is restarting has not lost them.
    states = dict(line.strip().partition("|")[::2] for line in listed.splitlines())
    active = []
    for job in jobs:
        if (state := states.get(job.external_jobid)) in _FAILED:
            # Slurm may be about to requeue it, and then it would run beside its retry.
            with suppress(OSError, subprocess.SubprocessError):
                _ask("scancel", job.external_jobid, *everywhere)
            executor.report_job_error(job, msg=f"Slurm job {job.external_jobid} ended as {state}. ")
        elif state in (None, "COMPLETED"):
            # Slurm forgets a job soon after its end. Snakemake goes by whether it left its mark.
            executor.report_job_success(job)
        else:
            active.append(job)
    return active


def _ask(*command: str) -> str:
    # A user's defaults for these commands could hide our jobs.
    plain = {
        x: value for x, value in os.environ.items() if not x.startswith(("SQUEUE_", "SCANCEL_"))
    }
    done = subprocess.run(
        command, env=plain, capture_output=True, text=True, check=True, timeout=_ANSWER_S
    )
    return done.stdout
