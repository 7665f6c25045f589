"""What scripts/setup chooses. Nothing is installed; .ci/cuda resolves the extras."""

import os
import runpy
import shutil
import subprocess
import sys

import pytest

from gpuperf.core.errors import UsageError
from tests.helpers import ROOT

plan = runpy.run_path(str(ROOT / "scripts/install.py"))["plan"]
TWELVE = {"cupy-cuda12x": "14.2.0", "cuda-bindings": "12.9.11"}
THIRTEEN = {"cupy-cuda13x": "14.2.0", "cuda-bindings": "13.3.1", "nvidia-cublas": "13.1.1.3"}


@pytest.mark.parametrize(
    ("named", "earlier", "driver", "installed", "extras", "pins", "switches"),
    [
        ("cuda12 slurm", "", None, {}, "cuda12,slurm", "constraints-cuda12.txt", False),
        ("cuda12", "", "cuda13", {}, "cuda12", "constraints-cuda12.txt", False),
        ("", "", "cuda13", {}, "cuda13", "constraints-cuda13.txt", False),
        ("test", "", None, {}, "nvrtc,test", "constraints-cuda13.txt", False),
        ("test", "slurm", None, TWELVE, "cuda12,slurm,test", "constraints-cuda12.txt", False),
        ("", "", "cuda13", TWELVE, "cuda12", "constraints-cuda12.txt", False),
        ("", "cuda13 nvcc", "cuda12", THIRTEEN, "cuda12", "constraints-cuda12.txt", True),
        ("cuda13", "cuda12", None, TWELVE, "cuda13", "constraints-cuda13.txt", True),
        ("torch", "", "cuda12", {}, "cuda12", "torch==2.10.0", False),
        ("test", "torch", "cuda13", THIRTEEN, "cuda13,test", "torch==2.13.0", False),
    ],
)
def test_an_environment_has_one_cuda(named, earlier, driver, installed, extras, pins, switches):
    chosen = plan(named.split(), earlier.split(), driver, installed)
    assert chosen.install[-3:] == [pins, "--editable", f".[{extras}]"]
    assert chosen.uninstall == [*installed] * switches


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ("cuda12 cuda13", "not both"),
        ("cuda12 nvcc", "CUDA 13's"),
        ("slrum", "did you mean 'slurm'"),
    ],
)
def test_extras_that_cannot_be_are_refused(named, message):
    with pytest.raises(UsageError, match=message):
        plan(named.split(), [], None, {})


@pytest.mark.parametrize(
    ("versions", "chosen"),
    [({"python3": 15, "python3.12": 12}, "python3.12"), ({"python3": 14}, None), ({}, None)],
)
def test_an_interpreter_without_wheels_is_passed_over_before_installing(tmp_path, versions, chosen):
    """Stand-ins that claim a version, on a machine with no compiler."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tools := tmp_path / "bin").mkdir()
    (tools / "dirname").symlink_to(shutil.which("dirname"))
    for name, minor in versions.items():
        claim = f"import sys; sys.version_info = 3, {minor}; exec(sys.stdin.read(), {{}})"
        asked = f'[ "$1" = - ] && exec "{sys.executable}" -c "{claim}"'
        (tools / name).write_text(f"#!/bin/sh\n{asked}\necho {name}; exit 1\n")
        (tools / name).chmod(0o755)
    command = [shutil.which("bash"), tmp_path / "scripts/setup"]
    environment = os.environ | {"PATH": str(tools), "PYTHON": "", "CC": "cc"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == (chosen or "")
    assert ("need Python 3.11 to 3.13" in done.stderr) == (chosen is None)
