"""Notes what a worker loads and opens, each thing once, in a journal that outlasts a crash.

The audit hook cannot be removed for a timed call. By then the checks have called the same code, so
the hook finds nothing new, and makes no system call for any event but one that names a file.
"""

import ctypes
import importlib.util
import json
import os
import re
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuperf.core import fingerprints
from gpuperf.core.dependencies import is_of_the_system
from gpuperf.core.sources import C_SUFFIXES, PACKAGE

_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + "/"
_CACHE_VARIABLES = (
    *("XDG_CACHE_HOME", "CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "NUMBA_CACHE_DIR", "TRITON_CACHE_DIR"),
    *("TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR"),
)
_CACHE_FOLDER = re.compile(r"/(\.cache|\.cupy|\.triton|\.nv|__pycache__|torchinductor_[^/]*)/")
_METADATA = re.compile(r"\.(dist|egg)-info/")  # Whoever looks for plugins reads every package's.
# Not one that is writable and shared, through which a process keeps its own state.
_MAPPED_FILE = re.compile(r"^\S+ (?!.w.s)\S+ \S+ \S+ \d+ +(/.*)(?<! \(deleted\))$", re.MULTILINE)


class _LinkMap(ctypes.Structure):
    _fields_ = (
        ("address", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("dynamic", ctypes.c_void_p),
        ("next", ctypes.c_void_p),
    )


_PROGRAM = ctypes.CDLL(None)._handle  # the first of the loader's list


def _libraries() -> Iterator[str]:
    """By the names that the loader opened. The memory map has those with their links resolved."""
    address = _PROGRAM
    while address:
        entry = _LinkMap.from_address(address)
        yield os.fsdecode(entry.name or b"")
        address = entry.next


class Tracer:
    """A line of the journal is a kind, a path, and the state or fingerprint that it had then."""

    def __init__(self, journal: int) -> None:
        self._journal, self._project = journal, f"{Path.cwd()}/"
        self._seen: set[tuple[str, str]] = set()
        self._scratch: tuple[str, ...] = ("/proc/", "/sys/", "/dev/")
        self._sites = tuple(f"{x}/" for x in sys.path if any(Path(x).glob("*.dist-info")))
        # When each child process may have written, and the files that the last was given.
        self._children_ns: list[range] = []
        self._child: tuple[int, list[str]] | None = None

    def start(self) -> None:
        handlers: dict[str, Callable[..., object]] = {
            "open": self._opened,
            "os.remove": lambda path, *_: self._note("write", path),
            "os.rename": lambda _, path, *__: self._note("write", path),
            "sqlite3.connect": lambda path: self._note("write", path),
            "tempfile.mkdtemp": self._made_scratch,
            "import": lambda _, file, *__: self._note_library(file),
            "ctypes.dlopen": self._note_library,
            "subprocess.Popen": lambda _, words, folder, __: self._spawned(words, folder),
            "os.system": self._spawned,
        }
        is_loading = False

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            nonlocal is_loading
            if is_loading or event in handlers:
                was_loading, is_loading = is_loading, False
                with suppress(OSError, TypeError, ValueError):  # The call itself will say so.
                    if was_loading:  # Before any of it is called, and may crash.
                        self._note_libraries()
                    if event in handlers:
                        self._child_has_ended()
                        is_loading = handlers[event](*arguments) is True

        self._note("file", os.path.realpath(sys.executable))
        for module in [*sys.modules.values()]:
            self._note("file", getattr(module, "__dict__", {}).get("__file__"))
        sys.meta_path.insert(0, self)
        os.readlink = self._traced(os.readlink)  # which resolves a path, and has no audit event
        sys.addaudithook(hook)

    def note_mapped(self) -> None:
        """What compiled code has loaded by itself."""
        self._child_has_ended()
        self._note_libraries()
        for path in {*_MAPPED_FILE.findall(os.fsdecode(Path("/proc/self/maps").read_bytes()))}:
            if not is_of_the_system(path):  # such as its ever-changing cache of users' names
                self._note("file", path, may_be_built=True)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Finds nothing. It notes where the import will look, since a module may appear there."""
        if (top := name.partition(".")[0]) in sys.stdlib_module_names or top == "gpuperf":
            return
        folders = (str(x or ".") for x in (sys.path if path is None else path))
        for folder in (x for x in folders if not x.endswith(".zip")):
            stem = f"{folder}/{name.rpartition('.')[2]}"
            found = fingerprints.of_module(stem)
            # Of an installed package, only its absence. Its version stands for all else.
            is_missing = not found and f"{folder}/" in self._sites
            if is_missing or not stem.startswith(self._sites):
                self._note("module", stem)
            if found not in ("", "/"):
                return

    def _traced(self, readlink: Callable[..., Any]) -> Callable[..., Any]:
        def traced(path: Any, **keys: Any) -> Any:
            target = readlink(path, **keys)
            self._note("link", path)
            return target

        return traced

    def _opened(self, path: Any, mode: object, flags: int) -> None:
        if isinstance(path, str) and path.endswith(".pyc"):
            with suppress(ValueError):
                path = importlib.util.source_from_cache(path)
        self._note("write" if flags & (os.O_WRONLY | os.O_RDWR) else "file", path)

    def _made_scratch(self, folder: Any) -> None:
        self._scratch += (f"{Path(os.fsdecode(folder)).absolute()}/",)

    def _note_library(self, name: Any) -> bool:
        """Says whether there is one. A name without a folder is for the loader to find."""
        if name and "/" in os.fsdecode(name):
            self._note("file", name, may_be_built=True)
        return bool(name)

    def _note_libraries(self) -> None:
        for name in [*_libraries()]:
            self._note_library(name)

    def _spawned(self, command: Any, folder: Any = None) -> None:
        """No hook sees what a compiler reads, so the files that its command names count."""
        given = [command] if isinstance(command, str | bytes | os.PathLike) else command
        texts = [*map(os.fsdecode, given)]
        words = {*texts, *(word.strip("\"'") for text in texts for word in text.split())}
        paths = [str(Path(os.fsdecode(folder or ""), word).absolute()) for word in words]
        for path in paths:
            if path.endswith((".py", *C_SUFFIXES)) and fingerprints.state(path):
                self._note("file", path)
        self._child = time.time_ns(), paths

    def _child_has_ended(self) -> None:
        """As far as can be told: the code that waited for it goes on."""
        if child := self._child:
            self._child = None
            self._children_ns.append(range(child[0], time.time_ns()))
            for path in filter(fingerprints.state, child[1]):
                self._note("file", path, may_be_built=True)

    def _note(self, kind: str, given: Any, may_be_built: bool = False) -> None:
        if not isinstance(given, str | bytes | os.PathLike):
            return
        if not (path := os.fsdecode(given)).startswith("/"):
            path = str(Path.cwd() / path)
        if (kind, path) in self._seen:
            return
        self._seen.add((kind, path))
        if self._is_left_out(path):
            return
        found = cheap_fingerprint(kind, path)
        if may_be_built and found:
            changed_ns = Path(path).stat().st_ctime_ns
            kind = "built" if any(changed_ns in span for span in self._children_ns) else kind
        os.write(self._journal, json.dumps([kind, path, found]).encode() + b"\n")

    def _is_left_out(self, path: str) -> bool:
        """Caches and scratch, and the code that the plan covers. No folder that has the project."""
        if path.startswith(f"{PACKAGE}/") or _METADATA.search(path):
            return True
        if path.startswith(self._sites):  # Some tools keep their environments in a cache.
            return False
        if path.startswith(_STANDARD_LIBRARY):
            return True
        caches = [path[: found.end()] for found in _CACHE_FOLDER.finditer(path)]
        caches += [f"{Path(x).absolute()}/" for x in map(os.environ.get, _CACHE_VARIABLES) if x]
        return any(
            path.startswith(folder) and not self._project.startswith(folder)
            for folder in (*caches, *self._scratch)
        )


def cheap_fingerprint(kind: str, path: str) -> str:
    """A file is hashed later, by the supervisor, where no deadline runs."""
    is_file = kind not in ("link", "module")
    return fingerprints.state(path) if is_file else fingerprints.OF_PATH[kind](path)
