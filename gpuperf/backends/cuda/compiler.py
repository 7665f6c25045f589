"""Compile CUDA C++ by NVRTC or nvcc, side by side and with a cache on disk. Needs no GPU."""

import hashlib
import json
import multiprocessing
import os
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpuperf.backends.cuda import nvcc, nvrtc
from gpuperf.backends.cuda.binary import Binary
from gpuperf.backends.cuda.plan import Source
from gpuperf.backends.cuda.waiting import StillCompiling, patient
from gpuperf.core import sources
from gpuperf.core.errors import CompileError
from gpuperf.core.files import cache_folder, write_atomically

_OWN_FILES = (*map(Path, (nvrtc.__file__, nvcc.__file__, __file__)), nvrtc.SHIM, nvcc.SHIM)
_under_way: dict[tuple[Source, str], Future[Binary]] = {}


def architecture(capability: int) -> str:
    """Code compiled for this very card may as well use its own instructions, such as wgmma."""
    return f"sm_{capability}{'a' * (capability >= 90)}"


def compile_ahead(wanted: Iterable[Source], architecture: str, apart: bool = False) -> None:
    """Start on these side by side. `compile_kernel` waits for each, and raises its error.

    Users' code is compiled `apart`, in other processes, where a compiler's crash costs no row.
    """
    modules = dict.fromkeys(source.module for source in wanted)
    if not apart:  # Our own files do not change.
        modules = {x: None for x in modules if (x, architecture) not in _under_way}
    workers = max(1, min(len(os.sched_getaffinity(0)), len(modules)))
    pool = (
        ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
        if apart
        else ThreadPoolExecutor(workers)
    )
    for source in modules:
        _under_way[source, architecture] = pool.submit(_load_or_compile, source, architecture)
    pool.shutdown(wait=False)


def forget_unclaimed() -> None:
    """Their files may have changed by the time that they are next asked for."""
    while _under_way:
        _under_way.popitem()[1].cancel()


def compile_kernel(source: Source, architecture: str) -> Binary:
    if not patient.get():
        compile_ahead([source], architecture)
        if (asked := _under_way.get((source.module, architecture))) and not asked.done():
            raise StillCompiling([*_under_way.values()])
    if begun := _under_way.pop((source.module, architecture), None):
        with suppress(BrokenExecutor):
            return begun.result()
    return _load_or_compile(source.module, architecture)


def _load_or_compile(source: Source, architecture: str) -> Binary:
    reached = sources.with_includes(source.path, source.include_dirs)
    source = replace(source, headers=tuple(sorted({*source.headers, *reached})))
    if source.compiler == "nvcc":
        return _cached(source, architecture, by_nvcc=True)
    binary = _cached(source, architecture, by_nvcc=False)
    if source.compiler == "auto" and binary.is_slow:
        # Without nvcc, or if it is stricter with this file, the row is flagged.
        with suppress(CompileError):
            return _cached(source, architecture, by_nvcc=True)
    return binary


def _cached(source: Source, architecture: str, by_nvcc: bool) -> Binary:
    name, build = (nvcc.name(), nvcc.build) if by_nvcc else (nvrtc.name(), nvrtc.build)
    contents = [sources.digest([file]) for file in (*source.headers, *_OWN_FILES)]
    key = json.dumps([contents, repr(source), architecture, name])
    file = cache_folder() / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError, ValueError):
        header, _, image = file.read_bytes().partition(b"\n")
        return Binary(image, name, *json.loads(header))
    binary = build(source, architecture)
    with suppress(OSError):  # A read-only home only costs the next compilation.
        header = json.dumps([binary.ptx, binary.log, binary.symbols]).encode()
        write_atomically(file, header + b"\n" + binary.image)
    return binary
