"""One call of one contender, unchecked and untimed: what a profiler or a sanitizer runs."""

import pickle
import sys
from pathlib import Path

from gpuperf.backends.buffers import Zones
from gpuperf.backends.opening import open_device
from gpuperf.core.job import Job
from gpuperf.core.solver import MAIN

BEGINS = "The contender's launch begins."


def launch(job: Job, is_profiled: bool) -> None:
    device, (entry,) = open_device(job.device), job.entries
    cuda = device.xp.cuda
    if not is_profiled:
        # A pool and guard zones would make an access beyond an array look legal.
        cuda.set_allocator(None)
        Zones.is_bare = True
    assert job.operation.problem, "the registry completes every operation"
    problem = job.operation.problem(device, job.point, job.seed)
    problem.is_judged = False
    problem.load(MAIN)
    solver = problem.bind(entry.contender, entry.streams)
    solver.activate()
    if is_profiled:  # The first call may compile and tune.
        solver.reset()
        solver.issue()
    solver.reset()
    device.synchronize()
    print(BEGINS, flush=True)
    cuda.profiler.start()
    solver.issue()
    device.synchronize()
    cuda.profiler.stop()


if __name__ == "__main__":
    launch(pickle.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2] == "ncu")
