"""A CUDA source file, with what its compiler needs to know."""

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


@dataclass(frozen=True)
class CudaCode:
    path: Path
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[Path, ...] = ()
    options: tuple[str, ...] = ()
    depends: tuple[Path, ...] = ()
    compiler: str = "auto"

    def files(self) -> tuple[Path, ...]:
        """Also the headers that only a compiler option or a macro leads to."""
        folders = [*self.include_dirs, *_paths_in(self.options, "-I|--include-path")]
        forced = _paths_in(self.options, "-include|--pre-include")
        macros = [*dict(self.defines).values(), *map(str, _paths_in(self.options, r"-D\w+"))]
        forced += [Path(value.strip('"<>')) for value in macros if value.startswith(('"', "<"))]
        roots = [
            self.path,
            *self.depends,
            *(folder / name for name in forced for folder in (Path(), self.path.parent, *folders)),
        ]
        return tuple(
            file
            for root in roots
            if root.is_file()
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


def code_of(path: Path) -> str:
    return re.sub(r"//.*|/\*[\s\S]*?\*/", "", path.read_text(errors="replace"))


def only_kernel(path: Path) -> str:
    names = list(dict.fromkeys(re.findall(_KERNEL, code_of(path))))
    if len(names) != 1:
        raise ValueError(f"entry: name the kernel; {path} has {', '.join(names) or 'none'}")
    return str(names[0])


def _paths_in(options: Sequence[str], flags: str) -> list[Path]:
    """An option's value follows it directly, after = or a space, or as the next option."""
    pattern = rf"^(?:{flags})(?:=| +|\n)?(.+)$"
    return [Path(found) for found in re.findall(pattern, "\n".join(options), re.MULTILINE)]
