"""Ways to run gpuperf in tests."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from ctypes import sizeof
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from gpuperf.backends import discovery
from gpuperf.backends.opening import open_device
from gpuperf.core.job import Outcome
from gpuperf.measuring.channel import Channel, Restart
from gpuperf.measuring.point import PointMeasurement
from gpuperf.measuring.process import python_path
from gpuperf.measuring.sampling import Clock
from gpuperf.measuring.scheduler import measure_point
from gpuperf.measuring.supervisor import Supervisor
from gpuperf.operations.registry import BUILT_IN
from gpuperf.sweep.config import load
from gpuperf.sweep.planning import plan_jobs

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
BRIEF = {"min_samples": 3, "budget_s": 0.001}

device_info = cache(discovery.resolve)
opened = cache(lambda setting: open_device(device_info(setting)))


def loaded(*sweep, **settings):
    return load.load([load.Layer("test.yaml", {"sweep": list(sweep), "timing": BRIEF, **settings})])


def jobs_for(device, *sweep, **settings):
    config = loaded(*sweep, cpu={"max_gflop": 1e6}, **settings)
    info = device_info(device) if isinstance(device, str) else device
    return plan_jobs(config, info, with_ceilings=False)


def point_at(
    operation,
    dtype,
    m,
    n,
    k=None,
    batch=None,
    trans="NN",
    alpha=1.0,
    beta=0.0,
    input="normal",
    **more,
):
    axes = {"batch": batch, "trans": trans, "alpha": alpha, "beta": beta, "input": input, **more}
    return BUILT_IN[operation].point([m, n, k] if k else [m, n], dtype=dtype, **axes)


def own(function, operation="sgemm", file="contenders.py", **keys):
    return {"name": function, "operation": operation, "python": f"{DATA / file}:{function}", **keys}


class Inbox(list):
    send = list.append


def measure_here(job, device=None):
    """A job's outcomes, measured in this process, which saves a worker's start-up."""
    inbox, outcomes = Inbox(), []
    runnable = replace(job, entries=tuple(entry for entry in job.entries if not entry.refusal))
    with suppress(Restart):
        on = device or opened(job.device.setting)
        if runnable.entries:
            outcomes = measure_point([PointMeasurement(runnable, on, Channel(inbox, 60))], Clock())[
                0
            ]
    dropped = {entry.contender_id: entry.refusal for entry in job.entries if entry.refusal}
    dropped |= {said[0]: said[1:] for kind, said in inbox if kind == "dropped"}
    return outcomes + [
        Outcome(e, *dropped[e.contender_id]) for e in job.entries if e.contender_id in dropped
    ]


def outcomes_of(device, declaration, size, operations=(), **entry):
    """Those of one contender of the user's, at one point."""
    entry |= {"operation": declaration["operation"], "contenders": declaration["name"]}
    (job,) = jobs_for(
        device,
        {"sizes": size, **entry},
        contenders=[declaration],
        operations=list(map(str, operations)),
    )
    outcomes = [one for one in measure_here(job) if one.entry.contender.origin == "user"]
    return pickle.loads(pickle.dumps(outcomes))  # as from a worker


def statuses(outcomes):
    return {(one.status, one.reason) for one in outcomes}


def gpuperf(*arguments, cwd=ROOT, env=None):
    return subprocess.run(
        [sys.executable, "-m", "gpuperf", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": python_path()} | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )


def heed_ctrl_c():
    """A shell that starts the tests in the background has them ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def sanitized(tool, module):
    """What the module prints, once compute-sanitizer has found nothing in it."""
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not on PATH")
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"]
    if tool == "synccheck":  # Its own count of a block's mbarriers can fall short, which ends it.
        sanitizer += ["--num-cuda-barriers", "4096"]
    command = [*sanitizer, sys.executable, "-m", module]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[:3000] + done.stdout[-1000:] + done.stderr[-3000:]
    return done.stdout


def write_config(folder, *sweep, **settings):
    content = {"device": "cpu", "timing": BRIEF, "sweep": list(sweep), **settings}
    (folder / "config.yaml").write_text(yaml.safe_dump(content))


def compiler():
    pytest.importorskip("cuda.bindings", reason="needs the extra nvrtc or cuda1x")
    return import_module("gpuperf.backends.cuda.compiler")


def assert_take_their_arguments(launches, architecture):
    for launch in launches:
        source = launch.kernel.source
        function = compiler().compile_kernel(source, architecture).function(source.entry)
        assert function.parameter_bytes == tuple(map(sizeof, launch.arguments))


def supervise(job):
    """One point, in fresh workers."""
    with Supervisor() as supervisor:
        return supervisor.measure(job)


def stand_in_cards(states="ok,ok"):
    """The environment in which `device: cuda:each` finds these. They compute on the CPU."""
    path = os.pathsep.join([python_path(), str(DATA / "stand_in_cards")])
    return {"STAND_IN_CARDS": states, "PYTHONPATH": path}
