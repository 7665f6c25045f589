"""What scripts/setup installs into .venv, in which this runs with nothing installed yet."""

import hashlib
import json
import subprocess
import sys
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from gpuperf.backends import discovery, packages
from gpuperf.core.errors import UsageError, plainly, unknown

ROOT = Path(__file__).resolve().parent.parent
_CUDAS = {"cuda12", "cuda13"}
_ONLY_13 = {"nvcc", "nvrtc"}
# Each brings NVIDIA's libraries for that CUDA, at versions of its own.
_TORCH = {12: "torch==2.10.0", 13: "torch==2.13.0"}


@dataclass(frozen=True)
class Plan:
    extras: list[str]
    uninstall: list[str]
    install: list[str]  # pip's arguments


def plan(
    named: Collection[str],
    earlier: Collection[str],
    suitable: str | None,
    installed: Mapping[str, str],
) -> Plan:
    """Extras that were named before stay. `suitable` is the newest that the driver runs."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    known = [*project["optional-dependencies"], "torch"]
    for name in set(named) - set(known):
        raise UsageError(unknown("extra", name, known))
    had = packages.cuda_majors(installed)
    kept = [f"cuda{major}" for major in had if f"cupy-cuda{major}x" in installed]
    cudas = _CUDAS & {*named} or sorted(filter(None, [suitable, *kept]))[:1]
    if len(cudas) > 1:
        raise UsageError("Name cuda12 or cuda13, not both.")
    major = 12 if "cuda12" in cudas else 13
    extras = {*named, *earlier} - _CUDAS | {*cudas}
    if major == 12:
        for name in _ONLY_13 & {*named}:
            raise UsageError(f"The extra {name} is CUDA 13's. Leave it out: cuda12 has NVRTC.")
        extras -= _ONLY_13
    elif "test" in extras and not cudas:
        extras.add("nvrtc")  # Without a GPU, the tests still compile every kernel.
    ours = ",".join(sorted(extras - {"torch"}))
    pins = (
        [_TORCH[major]] if "torch" in extras else ["--constraint", f"constraints-cuda{major}.txt"]
    )
    install = [
        "--constraint",
        "constraints.txt",
        *pins,
        "--editable",
        f".[{ours}]" if ours else ".",
    ]
    return Plan(sorted(extras), [*installed] if had - {major} else [], install)


def main() -> int:
    record = Path(sys.prefix, ".gpuperf.json")
    earlier = json.loads(record.read_bytes()) if record.exists() else {"extras": []}
    named = " ".join(sys.argv[1:]).replace(",", " ").lower().split()
    try:
        chosen = plan(named, earlier["extras"], discovery.suitable_extra(), packages.versions())
    except UsageError as error:
        print(plainly(error), file=sys.stderr)
        return 2
    files = [ROOT / "pyproject.toml", Path(__file__), *sorted(ROOT.glob("constraints*.txt"))]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    if (wanted := {"extras": chosen.extras, "digest": digest}) == earlier and not chosen.uninstall:
        return 0
    record.write_text(json.dumps({"extras": earlier["extras"]}))  # in case this is cut short
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if chosen.uninstall:
        print(f"Removing, for another CUDA: {' '.join(chosen.uninstall)}", file=sys.stderr)
        if status := subprocess.call([*pip, "uninstall", "--yes", *chosen.uninstall]):
            return status
    print(f"Installing gpuperf[{','.join(chosen.extras)}] into .venv", file=sys.stderr)
    if not (status := subprocess.call([*pip, "install", *chosen.install], cwd=ROOT)):
        record.write_text(json.dumps(wanted))
    return status


if __name__ == "__main__":
    sys.exit(main())
