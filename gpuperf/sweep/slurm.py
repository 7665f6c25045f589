"""What Snakemake's Slurm plugin 2.8 leaves undone, added to the executor of this process."""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gpuperf.core.errors import UsageError

if TYPE_CHECKING:
    from gpuperf.sweep.machines import Machine

PLUGIN = "snakemake_executor_plugin_slurm"
# From squeue's manual. The plugin waits for ever on PREEMPTED and on the last two.
_FAILED = {
    *("BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT"),
    *("PREEMPTED", "REVOKED", "SPECIAL_EXIT"),
}
_ANSWER_S = 60
# Of sinfo's states, those that only an operator ends. With a star, the node does not respond.
_OUT_OF_SERVICE = re.compile(r"(down|drain|fail|future|inval).*|.*\*")


@dataclass(frozen=True)
class Node:
    obstacle: str = ""  # why no job can start on it
    partition: str | None = None
    cpus: int = 0
    memory_mb: int = 0
    gpus: Mapping[str, int] = field(default_factory=dict)  # by type, and all under ""


def nodes() -> dict[str, Node]:
    try:
        listed = _ask("sinfo", "--all", "--Node", "--noheader", "--format=%N|%P|%a|%T|%c|%m|%G|%E")
    except (OSError, subprocess.SubprocessError) as error:
        said = getattr(error, "stderr", None) or error
        raise UsageError(f"`nodes` needs Slurm, and sinfo fails: {said}".strip()) from None
    lines = [line.split("|", 7) for line in listed.splitlines() if line.count("|") >= 7]
    # A node has a line for each partition. The one that counts is up, and if it can be the default.
    lines.sort(key=lambda line: (line[2] != "up", not line[1].endswith("*")))
    found: dict[str, Node] = {}
    for name, partition, _, state, cpus, memory_mb, gres, reason in lines:
        gpus: dict[str, int] = {}
        for kind, count in re.findall(r"(?:^|,)gpu:(?:([^:,(]+):)?(\d+)(?=$|[,(])", gres):
            gpus |= {key: gpus.get(key, 0) + int(count) for key in {"", kind}}
        words = state.replace("*", " and not responding") + f" ({reason})" * (reason != "none")
        obstacle = f"the node is {words}" if _OUT_OF_SERVICE.fullmatch(state) else ""
        sizes = (int(number.rstrip("+")) for number in (cpus, memory_mb))
        found.setdefault(
            name, Node(obstacle, partition.rstrip("*"), next(sizes), next(sizes), gpus)
        )
    return found


class NodeJobs:
    """A node's job ends in time and never fails: its cards are missing, and the sweep goes on."""

    def __init__(self, executor: Any, machines: Mapping[str, "Machine"]) -> None:
        self._executor, self._machines, self._report = executor, machines, executor.report_job_error
        self._since_s: dict[str, float] = {}  # when each was first seen, or last seen running

    def machine_of(self, job: Any) -> "Machine | None":
        return self._machines.get(job.wildcards.get("machine"))

    def report_error(self, info: Any, msg: str | None = None, **more: Any) -> None:
        machine = self.machine_of(info.job)
        if machine and (machine.listing.exists() or info.job.attempt > info.job.restart_times):
            machine.give_up((msg or "its job failed").partition("sbatch call:")[0].strip())
            self._executor.report_job_success(info)
        else:
            self._report(info, msg=msg, **more)

    def waited_for(self, jobs: list[Any], states: Mapping[str, str]) -> list[Any]:
        """Of jobs that are alive, those that are not given up now."""
        now_s, known, kept = time.monotonic(), None, []
        for info in jobs:
            machine, number = self.machine_of(info.job), info.external_jobid
            if states.get(number) == "RUNNING" or number not in self._since_s:
                self._since_s[number] = now_s
            if not (machine and machine.request) or states.get(number) == "RUNNING":
                kept.append(info)
                continue
            if known is None:
                known = {}
                with suppress(UsageError):
                    known = nodes()
            wait_s = machine.request.wait_s
            why = known.get(machine.host, Node()).obstacle
            if now_s - self._since_s[number] >= wait_s:
                why = why or f"its job was still {states[number].lower()} after {wait_s:g} s"
            # A hung card keeps its job completing, long after the others have been listed.
            if not (why or machine.listing.exists()):
                kept.append(info)
                continue
            with suppress(OSError, subprocess.SubprocessError):
                _ask("scancel", number)
            machine.give_up(why)
            self._executor.report_job_success(info)
        return kept


def adapt(executor: Any, machines: Mapping[str, "Machine"]) -> Callable[[], None]:
    """Returns what cancels all of its jobs."""
    plugin: Any = sys.modules[PLUGIN]
    checked_gres, check = plugin.set_gres_string, executor.check_active_jobs
    node_jobs = NodeJobs(executor, machines)

    def gres_option(job: Any) -> str:
        # Slurm takes a hyphen in a GPU's type, and the plugin's pattern does not.
        gres = job.resources.get("gres") or ""
        option = f" --gres={shlex.quote(gres)}" if "-" in gres else str(checked_gres(job))
        # Not as slurm_extra, in which the plugin takes a name such as rack-J1 for an option.
        machine = node_jobs.machine_of(job)
        return option + (f" --nodelist={shlex.quote(machine.host)}" if machine else "")

    async def check_active_jobs(jobs: list[Any]) -> AsyncIterator[Any]:
        for job in still_active(executor, [job async for job in check(jobs)], node_jobs):
            yield job
        # The plugin would ask ever less often, and a job may take only a minute.
        first_s = executor.workflow.executor_settings.init_seconds_before_status_checks
        executor.next_seconds_between_status_checks = first_s

    def cancel() -> None:
        # By name, since the plugin's list lacks jobs while it submits them or asks about them.
        executor._job_submission_executor.shutdown(cancel_futures=True)
        everywhere = ["--clusters=all"] if executor._submitted_job_clusters else []
        _ask("scancel", f"--name={executor.run_uuid}", *everywhere)

    plugin.set_gres_string, executor.check_active_jobs = gres_option, check_active_jobs
    executor.report_job_error = node_jobs.report_error
    return cancel


def still_active(executor: Any, jobs: list[Any], node_jobs: NodeJobs | None = None) -> list[Any]:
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
    return node_jobs.waited_for(active, states) if node_jobs else active


def _ask(*command: str) -> str:
    # A user's defaults for these commands could hide our jobs.
    plain = {
        x: value
        for x, value in os.environ.items()
        if not x.startswith(("SQUEUE_", "SCANCEL_", "SINFO_"))
    }
    done = subprocess.run(
        command, env=plain, capture_output=True, text=True, check=True, timeout=_ANSWER_S
    )
    return done.stdout
