"""Which files a measurement depends on, and their hash."""

import ast
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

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


def with_imports(files: Iterable[Path], root: Path) -> tuple[Path, ...]:
    """Python files and the modules under `root` that they import, at any depth."""

    def imported(path: Path) -> Iterator[Path]:
        for level, name in _imports(path.read_bytes()):
            module = (path.parents[level - 1] if level else root).joinpath(*name.split("."))
            yield module.with_suffix(".py")
            # These two only gather the public functions, which no job calls.
            if module not in (PACKAGE, PACKAGE / "linalg"):
                yield module / "__init__.py"

    return _closure(files, imported)


@cache
def _imports(text: bytes) -> list[tuple[int, str]]:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return []  # The job reports it, as that contender's failure.
    names = []
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            names += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            names += [(node.level, prefix + alias.name) for alias in node.names]
    return [
        (level, ".".join(name.split(".")[:depth]))
        for level, name in names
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
