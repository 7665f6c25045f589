"""Time `gpuperf history` on synthetic nights made from the reference run. Needs no GPU. Prints CSV.

Every night links to the reference's files. The first pass reads them all; then each night's
medians are given noise and steps of their own, and the second pass reads only those, as it
does after real nights.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from gpuperf.history.medians import keep, load_medians
from gpuperf.store import manifest

REFERENCE = Path(__file__).resolve().parent.parent / "reports" / "reference" / "results"
NIGHTS, REPEATS = 365, 3


def timed_history(runs: list[Path], medians: str) -> dict[str, object]:
    command = [sys.executable, "-m", "gpuperf", "history", "-o", str(runs[0].parent / "trends")]
    began = time.perf_counter()
    process = subprocess.Popen([*command, *map(str, runs)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("gpuperf history failed")
    measured = {"time_s": time.perf_counter() - began, "peak_mb": usage.ru_maxrss / 1e3}
    return {"runs": len(runs), "medians": medians, **measured}


def main() -> None:
    random, listed, runs = np.random.default_rng(0), manifest.read(REFERENCE), []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(REFERENCE, source := Path(folder, "source"))
        for night in range(NIGHTS):
            runs.append(run := Path(folder, f"{date(2001, 1, 1) + timedelta(night)}-synthetic"))
            shutil.copytree(source, run, copy_function=os.link)
            manifest.write(run, replace(listed, run=run.name))
        found = [timed_history(runs, "not yet made")]

        for night, run in enumerate(runs):
            stored = load_medians(run)
            jobs = pd.concat([stored.jobs] * REPEATS)
            step = 1 + 0.05 * (night // 100) * (jobs.index % 10 == 0)
            factor = step * random.lognormal(0, 0.004, len(jobs))
            for column in ("time_s", "low_s", "high_s"):
                jobs[column] *= factor
            keep(run, replace(stored, jobs=jobs))
        found += [timed_history(runs[:count], "kept") for count in (91, 182, NIGHTS)]
    pd.DataFrame(found).to_csv(sys.stdout, index=False, float_format="%.3g")


if __name__ == "__main__":
    main()
