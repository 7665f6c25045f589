"""A target's `packages` and `modules`: the Python and the variables that its jobs get.

Packages go into a virtual environment that also sees this one's, so pip adds only what differs.
Snakemake's `envmodules` would not do: it is fixed for a rule, and goes on if a module is absent.
"""

import fcntl
import hashlib
import importlib.metadata
import os
import re
import site
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gpuperf.backends import packages
from gpuperf.core import fingerprints
from gpuperf.core.errors import UsageError
from gpuperf.core.libraries import VENDOR_NAMES
from gpuperf.measuring.process import python_path

if TYPE_CHECKING:  # A job does without the config's parser.
    from gpuperf.sweep.config.cluster import Target

FOLDER = Path(".snakemake", "gpuperf-packages")
_PYTHON = sys.executable  # before the project quotes it for Snakemake
_SITES = [*site.getsitepackages(), *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)]
# NVIDIA's loader looks for wheels in site.getsitepackages(), and not on sys.path.
_SEE_THE_BASE = (
    "import site, sys; base = {sites!r}; [*map(site.addsitedir, base)]; "
    "every = [*dict.fromkeys([*site.getsitepackages([sys.prefix]), *base])]; "
    "site.getsitepackages = lambda prefixes=None, every=every: [*every]\n"
)
# `module` is a shell function, which cron's shell lacks. A user's may have these loaded already.
_LOAD = r"""
type module &>/dev/null || { path=$PATH; . /etc/profile >&2; PATH=$path; }
folders() { echo "$LD_LIBRARY_PATH:$CUDA_HOME/lib64"; }
without=$(module unload "$@" &>/dev/null; folders)
module load "$@" >&2 && GPUPERF_WITHOUT=$without GPUPERF_WITH=$(folders) env -0
"""
_SONAME = re.compile(rf"lib({'|'.join([*VENDOR_NAMES, 'nvrtc'])})\.so\.(\d+)")


@dataclass(frozen=True)
class Overlay:
    target: str = ""
    folder: Path | None = None  # of its virtual environment
    modules: tuple[str, ...] = ()
    compared: tuple[str, ...] = ()  # the packages that any target of the sweep has of its own

    @property
    def python(self) -> str:
        return str(self.folder.absolute() / "bin/python") if self.folder else _PYTHON

    @property
    def sites(self) -> list[str]:
        return [str(_site_of(self.folder))] if self.folder else []

    @property
    def path(self) -> tuple[str, ...]:
        """Where its jobs find packages, first to last."""
        return (*filter(None, self.environment()["PYTHONPATH"].split(os.pathsep)), *sys.path)

    @property
    def loaded_modules(self) -> str:
        """With the versions that a bare name stands for."""
        loaded = self.environment().get("LOADEDMODULES", "").split(":")
        found = (next((x for x in loaded if x.startswith(f"{one}/")), one) for one in self.modules)
        return " ".join(found)

    def environment(self) -> dict[str, str]:
        found = os.environ | {"PYTHONPATH": python_path()} | _set_by(self.modules, self.target)
        found["PYTHONPATH"] = _joined([*self.sites, found["PYTHONPATH"]])
        if self.folder:
            found["PATH"] = _joined([str(Path(self.python).parent), found.get("PATH", "")])
        return found | _loading_first(self._libraries(), found)

    def _libraries(self) -> list[str]:
        """The folders with NVIDIA's libraries that it adds."""
        given = _set_by(self.modules, self.target)
        now, before = (given.get(f"GPUPERF_{x}", "").split(":") for x in ("WITH", "WITHOUT"))
        added = (*_wheels_in(self.sites), *(x for x in now if x and x not in before))
        return [folder for folder in added if _sonames(folder)]

    def require_one_cuda(self) -> None:
        """CuPy would pass over another major version's libraries without a word."""
        found = (x for folder in self._libraries() for x in _sonames(folder))
        majors = {int(x[2]) for x in found if x[1] in ("cublas", "nvrtc")}
        if len(majors := majors | packages.cuda_majors(packages.versions(path=self.path))) > 1:
            raise UsageError(
                f"targets: {self.target}: it would mix CUDA {min(majors)} and {max(majors)}. "
                "To compare those, install gpuperf once for each, and name two runs."
            )


def overlays(targets: Sequence["Target"]) -> list[Overlay]:
    """Installs what is not there yet. Raises UsageError with pip's or the module's message."""
    found = [Overlay(x.name, _install(x) if x.packages else None, x.modules) for x in targets]
    for one in (one for one in found if one.folder or one.modules):
        one.require_one_cuda()
    own = importlib.metadata.distributions(path=[x for one in found for x in one.sites])
    compared = tuple(sorted({packages.canonical(package.name) for package in own}))
    return [replace(one, compared=compared) for one in found]


def _joined(parts: Iterable[str]) -> str:
    return os.pathsep.join(filter(None, parts))


def _site_of(folder: Path) -> Path:
    where = dict.fromkeys(("base", "platbase"), str(folder.absolute()))
    return Path(sysconfig.get_path("purelib", "venv", where))


def _wheels_in(sites: Iterable[str]) -> list[str]:
    return [str(folder) for one in sites for folder in sorted(Path(one).glob("nvidia/*/lib"))]


def _sonames(folder: str) -> list[re.Match[str]]:
    names = sorted(file.name for file in Path(folder).glob("lib*.so.*"))
    return [*filter(None, map(_SONAME.fullmatch, names))]


def _loading_first(folders: list[str], environment: Mapping[str, str]) -> dict[str, str]:
    """A search path is not enough: CuPy prefers any wheel, and PyTorch the one beside it."""
    if not (names := {found[0]: 0 for folder in folders for found in _sonames(folder)}):
        return {}
    others = re.split("[ :]", environment.get("LD_PRELOAD", ""))
    searched = [*folders, *_wheels_in(_SITES), environment.get("LD_LIBRARY_PATH", "")]
    return {
        "LD_PRELOAD": _joined([*(x for x in others if Path(x).name not in names), *names]),
        "LD_LIBRARY_PATH": _joined(searched),
    }


@cache
def _set_by(modules: tuple[str, ...], target: str) -> dict[str, str]:
    if not modules:
        return {}
    done = subprocess.run(
        ["bash", "-c", _LOAD, "bash", *modules],
        env=os.environ | {"PYTHONPATH": python_path()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise UsageError(f"targets: {target}: `module load {' '.join(modules)}` failed:\n{said}")
    return dict(x.partition("=")[::2] for x in os.fsdecode(done.stdout).split("\0") if x)


def _install(target: "Target") -> Path:
    """Named for all that pip's choice rests on, so that a later sweep needs no network."""
    files = [one for one in target.packages if os.path.isfile(one)]  # noqa: PTH113 (any text)
    base = sorted(x.name for one in sys.path for x in Path(one).glob("*.dist-info"))
    given = target.packages, [*map(fingerprints.of_file, files)], sys.version, _SITES, base
    folder = FOLDER / hashlib.sha256(repr(given).encode()).hexdigest()[:12]
    FOLDER.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (mark := folder / "installed").exists():
            venv.create(folder, clear=True, symlinks=True)
            (_site_of(folder) / "base.pth").write_text(_SEE_THE_BASE.format(sites=_SITES), "utf-8")
        elif not any(map(os.path.isdir, target.packages)):  # A source folder may have been edited.
            return folder
        mark.unlink(missing_ok=True)
        print(f"Installing for {target.name}: {', '.join(target.packages)}", file=sys.stderr)
        overlay = Overlay(target.name, folder, target.modules)
        if files:  # pip passes over a wheel whose version the environment has.
            _pip(overlay, "--force-reinstall", "--no-deps", *files)
        _pip(overlay, *target.packages)
        mark.touch()
    return folder


def _pip(overlay: Overlay, *arguments: str) -> None:
    done = subprocess.run(
        [overlay.python, "-P", "-m", "pip", "install", "--quiet", "--no-user", *arguments],
        env=overlay.environment() | {"PIP_NO_INPUT": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    said = done.stdout.decode(errors="replace").strip()
    if done.returncode:
        raise UsageError(f"targets: {overlay.target}: pip cannot install its `packages`:\n{said}")
    if said:  # such as a conflict with another package
        print(said, file=sys.stderr)
