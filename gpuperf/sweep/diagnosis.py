"""`gpuperf run --profile` and `--sanitize`: one contender's launch under NVIDIA's tools."""

import csv
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gpuperf.backends import lock
from gpuperf.backends.cuda import tools
from gpuperf.contenders.cuda_kernel import CudaKernel
from gpuperf.contenders.shared_library import Launcher
from gpuperf.core.errors import UsageError
from gpuperf.core.job import Entry, Job
from gpuperf.measuring import alone, printed
from gpuperf.measuring.process import worker_environment

PROFILER, SANITIZER = "ncu", "compute-sanitizer"
_TIMEOUT_S = 900
_MOST_KERNELS, _MOST_FINDINGS = 10, 5
_SHARES = {
    "compute": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "tensor cores": "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "L1 and shared": "l1tex__throughput.avg.pct_of_peak_sustained_elapsed",
    "L2": "lts__throughput.avg.pct_of_peak_sustained_elapsed",
    "DRAM": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
}
_STALL = re.compile(r"smsp__average_warps_issue_stalled_(\w+)_per_issue_active\.ratio")
_SAYS = "========= "  # begins each of the sanitizer's lines


def require(tool: str, job: Job) -> None:
    if not tools.find(tool):
        raise UsageError(tools.missing(tool))
    if job.device.kind != "cuda":
        raise UsageError(f"{tool} examines a launch on a GPU, and the device is the CPU.")


def _run(tool: str, options: Sequence[str], job: Job, entry: Entry) -> tuple[int, str]:
    """Its exit status and all that it printed."""
    if isinstance(prepare := entry.contender.prepare, CudaKernel | Launcher):
        code = replace(prepare.code, options=(*prepare.code.options, "-lineinfo"))
        entry = replace(
            entry, contender=replace(entry.contender, prepare=replace(prepare, code=code))
        )
    with tempfile.NamedTemporaryFile() as file, lock.exclusive(job.device):
        Path(file.name).write_bytes(pickle.dumps(replace(job, entries=(entry,))))
        python = sys.executable, "-P", "-m", alone.__name__, file.name, tool
        try:
            done = subprocess.run(
                [str(tools.find(tool)), *options, *python],
                env=worker_environment(job.host_threads),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_TIMEOUT_S,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise UsageError(f"{tool} took over {_TIMEOUT_S} s; try a smaller size.") from None
    (log := printed.Log()).add(done.stdout)
    return done.returncode, str(log)


def _last_words(log: str) -> str:
    errors = re.findall(r"(?m)^(?:==ERROR==|=+ Error:|[\w.]+(?:Error|Unsupported):).*", log)
    return str(errors[0] if errors else log.strip().rpartition("\n")[2])


def profile(job: Job, entry: Entry, folder: Path) -> tuple[bool, list[str]]:
    """Whether it went well, and the lines that matter."""
    report = job.file_for(entry.contender, folder, ".ncu-rep")
    report.unlink(missing_ok=True)
    options = (
        *("--clock-control", "none", "--profile-from-start", "off", "--set", "full"),
        *("--launch-count", str(_MOST_KERNELS), "--import-source", "yes"),
        *("--export", str(report.absolute()).replace("%", "%%")),
    )
    status, log = _run(PROFILER, options, job, entry)
    if status or not report.is_file():
        return False, [f"ncu made no profile: {_last_words(log)}"]
    reading = "--import", report.absolute(), "--page", "raw", "--csv", "--print-units", "base"
    table = subprocess.check_output([str(tools.find(PROFILER)), *reading], text=True)
    return True, [*profile_lines(table), f"Open {report} in Nsight Compute."]


def profile_lines(table: str) -> Iterator[str]:
    """From ncu's raw page, which has the units in its first row."""
    for row in [*csv.DictReader(table.splitlines())][1:]:
        read = {
            name: float(text.replace(",", ""))
            for name, text in row.items()
            if re.fullmatch(r"\d[\d,]*\.?\d*", text)
        }
        time_us = read["gpu__time_duration.sum"] / 1e3
        yield f"{row['Kernel Name'][:80]}: {time_us:,.1f} us under the profiler"
        shares = (f"{name} {read[key]:.0f}%" for name, key in _SHARES.items() if key in read)
        yield f"  share of peak: {', '.join(shares)}"
        reached = read.get("sm__warps_active.avg.pct_of_peak_sustained_active")
        if reached and (possible := read.get("sm__maximum_warps_per_active_cycle_pct")):
            yield f"  occupancy: {reached:.0f}% reached, {possible:.0f}% possible"
        stalls = {found[1]: x for name, x in read.items() if (found := _STALL.fullmatch(name))}
        if total := sum(stalls.values()):
            longest = sorted(stalls.keys() - {"selected"}, key=lambda name: -stalls[name])[:3]
            waits = (f"{name.replace('_', ' ')} {stalls[name] / total:.0%}" for name in longest)
            yield f"  warps stall on: {', '.join(waits)}"
        if accesses := read.get("l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"):
            conflicts = read.get("l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", 0)
            yield f"  bank conflicts: {conflicts / accesses:.0%} of shared memory's wavefronts"


def sanitize(job: Job, entry: Entry, folder: Path) -> tuple[bool, list[str]]:
    """Whether it is clean, and the lines that matter. Races are sought once memory is right."""
    lines: list[str] = []
    for check in ("memcheck", "racecheck"):
        options = "--tool", check, "--report-api-errors", "no", "--show-backtrace", "device"
        padding = ("--padding", "512") * (check == "memcheck")
        status, log = _run(SANITIZER, (*options, *padding), job, entry)
        (file := job.file_for(entry.contender, folder, f".{check}.txt")).write_text(log)
        if found := findings(log):
            return False, [*lines, f"{check}:", *found, f"All of it is in {file}."]
        if status:
            return False, [*lines, f"{check} did not finish: {_last_words(log)} (see {file})"]
        lines.append(f"{check}: nothing found ({file})")
    return True, lines


def findings(log: str) -> list[str]:
    """The first of each kind at each place, since every thread repeats it."""
    said = re.findall(rf"(?m)^{_SAYS.strip()} ?(.*)", log.partition(alone.BEGINS)[2])
    first: dict[str, list[str]] = {}
    for block in re.split(r"\n\s*\n", "\n".join(said)):
        lines = [x.strip() for x in block.strip().splitlines() if "Frame:" not in x][:5]
        if len(lines) > 1 and not re.search("SUMMARY|Target application", lines[0]):
            first.setdefault(re.sub(r"\+0x\w+", "", "".join(lines[:2])), lines)
    shown = [*first.values()][:_MOST_FINDINGS]
    return [f"  {'  ' * bool(place)}{x}" for lines in shown for place, x in enumerate(lines)]
