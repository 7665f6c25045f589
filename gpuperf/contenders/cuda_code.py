"""A CUDA source file, with what its compiler needs to know."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuperf.backends.cuda.plan import Source
from gpuperf.core import sources

_KERNEL = (
    r"__global__\s+(?:(?:static|void|inline)\s+|__\w+__\s*\((?:[^()]|\([^()]*\))*\)\s*)*(\w+)\s*\("
)
_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH")
_BETWEEN_OPTIONS = re.compile(r"[ \t]+(?=--?[A-Za-z](?![^()\n]*\)))")  # but not in a macro's (x -y)
_BEFORE_A_VALUE = re.compile(
    r"^(--?(?:X[a-z]+|\w+-options|arch|gencode|gpu-architecture|maxrregcount|std))\s+", re.M
)


@dataclass(frozen=True)
class CudaCode:
    path: Path
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[Path, ...] = ()
    options: tuple[str, ...] = ()
    depends: tuple[Path, ...] = ()
    compiler: str = "auto"

    def files(self) -> tuple[Path, ...]:
        """Also those that only a compiler option, a macro or the environment leads to."""
        named = _paths_in([*self.options, *dict(self.defines).values()])
        searched = (os.environ.get(x, "").split(os.pathsep) for x in _SEARCH_PATHS)
        more = (*named, *(Path(folder) for some in searched for folder in some if folder))
        folders = [*self.include_dirs, *filter(os.path.isdir, more)]
        roots = [
            self.path,
            *self.depends,
            *(folder / name for name in named for folder in (Path(), self.path.parent, *folders)),
        ]
        return tuple(
            file
            for root in roots
            if os.path.isfile(root)  # noqa: PTH113 (Path raises for a long name)
            for file in sources.with_includes(root, folders)
        )

    @cached_property
    def _headers(self) -> tuple[Path, ...]:
        """Once for all the variants of a job."""
        return self.files()

    def source(self, entry: str, more_defines: Mapping[str, object]) -> Source:
        macros = (f"-D{name}={x}" for name, x in {**dict(self.defines), **more_defines}.items())
        options = (*macros, *self.options)
        return Source(self.path, entry, options, self.include_dirs, self._headers, self.compiler)


def _code_of(path: Path) -> str:
    return re.sub(r"//.*|/\*[\s\S]*?\*/", "", path.read_text(errors="replace"))


def launched_by(path: Path) -> list[str]:
    """The NAME of each function gpuperf_NAME, which is an operation's launcher."""
    return re.findall(r"\bgpuperf_(\w+)\s*\(", _code_of(path)) if path.is_file() else []


def only_kernel(path: Path) -> str:
    names = list(dict.fromkeys(re.findall(_KERNEL, _code_of(path))))
    if len(names) != 1:
        raise ValueError(f"entry: name the kernel; {path} has {', '.join(names) or 'none'}")
    return str(names[0])


def one_each(options: Sequence[str]) -> tuple[str, ...]:
    """Options as a command line has them, cut apart and joined to their values."""
    lines = _BETWEEN_OPTIONS.sub("\n", "\n".join(options))
    return tuple(filter(None, map(str.strip, _BEFORE_A_VALUE.sub(r"\1=", lines).splitlines())))


def _paths_in(texts: Sequence[str]) -> list[Path]:
    """Whatever in them may be a path: a value, or an item of one."""
    values = (re.sub(r"^(-D\w+=|-I=?|--?[\w-]+[= ])", "", text) for text in texts)
    items = (item.strip(' "<>') for value in values for item in (value, *value.split(",")))
    return [*map(Path, dict.fromkeys(filter(None, items)))]
