"""The source files that a plan can name before anything runs, and their hash."""

import ast
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hpp", ".cuh")

# Also a macro that names a file, since an #include may use it.
_INCLUDE = re.compile(rb'^\W*#\s*(?:include|define\s+\w+)\s*["<]([^">\n]{1,200})[">]', re.MULTILINE)


def _closure(
    roots: Iterable[Path], neighbours: Callable[[Path], Iterable[Path]]
) -> tuple[Path, ...]:
    found = [root.resolve() for root in roots]
    seen, known = set[Path](), set(found)
    for path in found:
        for other in set(neighbours(path)) - seen:
            seen.add(other)
            if other.is_file() and (real := other.resolve()) not in known:
                known.add(real)
                found.append(real)
    return tuple(sorted(found))


def with_includes(source: Path, include_dirs: Iterable[Path] = ()) -> tuple[Path, ...]:
    """A CUDA file and the headers beside it or in `include_dirs` that it reaches."""
    folders = [source.parent, *include_dirs]

    def included(path: Path) -> Iterator[Path]:
        for name in _INCLUDE.findall(path.read_bytes()):
            for folder in (path.parent, *folders):
                yield folder / name.decode(errors="replace")

    return _closure([source], included)


def with_headers(kernels: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(sorted({file for path in kernels for file in with_includes(path)}))


def with_imports(files: Iterable[Path]) -> tuple[Path, ...]:
    """gpuperf's own modules, and those of its own that they import.

    A warm worker has loaded those of every operation, so what it loaded cannot tell them apart.
    """

    def imported(path: Path) -> Iterator[Path]:
        for name in _imports(path.read_bytes()):
            module = PACKAGE.parent.joinpath(*name.split("."))
            yield module.with_suffix(".py")
            # These two only gather the public functions, which no job calls.
            if module not in (PACKAGE, PACKAGE / "linalg"):
                yield module / "__init__.py"

    return _closure(files, imported)


@cache
def _imports(text: bytes) -> list[str]:
    names = []
    for node in _statements(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return [
        ".".join(name.split(".")[:depth])
        for name in names
        for depth in range(1, name.count(".") + 2)
    ]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like ast.walk, without the expressions that take most of its time."""
    yield node
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, block, ()):
            yield from _statements(child)


def digest(files: Iterable[Path]) -> str:
    """Of each file's name and content, or absence. Folders count only by their order, so that a
    moved checkout measures nothing again."""
    found = hashlib.sha256()
    paths = {path.absolute() for path in files}
    for path in sorted(paths, key=lambda path: (path.is_relative_to(PACKAGE), path)):
        content = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
        found.update(repr((path.name, content)).encode())
    return found.hexdigest()[:16]
