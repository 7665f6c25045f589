"""Compile CUDA C++ to a cubin, with a cache on disk. Needs no GPU.

Unlike CuPy's RawKernel, this keeps FP32 subnormals.
"""

import codecs
import hashlib
import json
import os
import re
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from cuda import pathfinder
from cuda.bindings import nvrtc

from gpuperf.backends.cuda.plan import Source
from gpuperf.core import sources
from gpuperf.core.errors import CompileError
from gpuperf.core.files import write_atomically

_SHIM = Path(__file__).with_name("host_shim.cuh")
# Host headers that exist but that NVRTC cannot compile, or that it finds only in some set-ups.
# It gets an empty file for each, as it does for any other <header> that is not there.
_HOST_HEADERS = """
    algorithm assert.h cassert cfloat climits cmath cstddef cstdint cstdio cstdlib cstring
    iostream math.h stddef.h stdint.h stdio.h stdlib.h string string.h vector cublas.h cublas_v2.h
    cublasLt.h cublasXt.h cuda.h cudaTypedefs.h cuda_profiler_api.h cuda_runtime.h
    cuda_runtime_api.h cufft.h cusolverDn.h cusparse.h device_launch_parameters.h
""".split()  # noqa: SIM905
_MISSING = re.compile(r'open source file "([^"]+)".*\n\s*#\s*include\s*<')
_MOST_MISSING = 100
# NVRTC always optimises, for the card in use, and has no host compiler.
_NVCC_ONLY = re.compile(r"-O\d|--?expt-|--?(arch|gencode|Xcompiler)=")
_HOST_CODE = re.compile(r'kernel launch|identifier "(exit|fprintf|stderr|cuda[A-Z]\w+|cublas\w+)"')
# These have device versions in libcu++.
_LIBCUXX_HEADERS = ("limits", "tuple", "type_traits", "utility")


@dataclass(frozen=True)
class Binary:
    cubin: bytes
    symbol: str
    parameter_bytes: tuple[int, ...]


def version() -> str:
    return ".".join(map(str, _checked(nvrtc.nvrtcVersion())))


def architecture(capability: int) -> str:
    """Code compiled for this very card may as well use Hopper's own instructions."""
    return "sm_90a" if capability == 90 else f"sm_{capability}"


_under_way: dict[tuple[Source, str], Future[Binary]] = {}


def compile_ahead(wanted: Iterable[Source], architecture: str) -> None:
    """Start on these side by side. `compile_kernel` waits for each, and raises its error."""
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    for source in dict.fromkeys(wanted):
        _under_way[source, architecture] = pool.submit(_load_or_compile, source, architecture)
    pool.shutdown(wait=False)


def compile_kernel(source: Source, architecture: str) -> Binary:
    begun = _under_way.pop((source, architecture), None)
    return begun.result() if begun else _load_or_compile(source, architecture)


def _load_or_compile(source: Source, architecture: str) -> Binary:
    reached = sources.with_includes(source.path, source.include_dirs)
    source = replace(source, headers=tuple(sorted({*source.headers, *reached})))
    files = (*source.headers, _SHIM, Path(__file__))
    key = [[sources.digest([file]) for file in files], repr(source), architecture, version()]
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cached = home / "gpuperf" / hashlib.sha256(json.dumps(key).encode()).hexdigest()
    try:
        header, _, cubin = cached.read_bytes().partition(b"\n")
        symbol, parameter_bytes = json.loads(header)
        return Binary(cubin, symbol, tuple(parameter_bytes))
    except (OSError, ValueError):
        binary = _compile(source, architecture)
    try:
        header = json.dumps([binary.symbol, binary.parameter_bytes]).encode()
        write_atomically(cached, header + b"\n" + binary.cubin)
    except OSError:
        pass  # A read-only home only costs the next compilation.
    return binary


def _compile(source: Source, architecture: str) -> Binary:
    folders = (source.path.parent, *source.include_dirs)
    options = [
        f"--gpu-architecture={architecture}",
        # Helpers without __device__, such as a constexpr ceil_div, count as device code.
        "--device-as-default-execution-space",
        f"--pre-include={_SHIM}",
        *(f"-I{folder}" for folder in (*folders, *_cuda_headers())),
        *([] if any("std=" in option for option in source.options) else ["--std=c++17"]),
        *(option for option in source.options if not _NVCC_ONLY.match(option)),
    ]
    headers = dict.fromkeys(_HOST_HEADERS, b"")
    for name in _LIBCUXX_HEADERS:
        text = f"#include <cuda/std/{name}>\nnamespace std {{ using namespace ::cuda::std; }}\n"
        headers[name] = text.encode()
    for header in source.headers:
        if (content := header.read_bytes()).startswith(codecs.BOM_UTF8):
            for folder in (header.parent, *folders):
                headers[os.path.relpath(header, folder)] = content.removeprefix(codecs.BOM_UTF8)

    missing: list[str] = []
    while True:
        try:
            return _compile_once(source, options, headers | dict.fromkeys(missing, b""))
        except CompileError as error:
            found = _MISSING.search(str(error))
            if not found or found[1] in missing or len(missing) >= _MOST_MISSING:
                raise CompileError(str(error) + _advice(str(error), missing)) from None
            missing.append(found[1])


def _advice(log: str, missing: list[str]) -> str:
    advice = ""
    if _HOST_CODE.search(log):
        advice += "\nPut host code inside #ifndef __CUDACC_RTC__, or build it as a `library`."
    if missing:
        advice += f"\nNot found, and taken as empty (see `include_dirs`): {', '.join(missing)}"
    return advice


def _compile_once(source: Source, options: list[str], headers: dict[str, bytes]) -> Binary:
    (program,) = _checked(
        nvrtc.nvrtcCreateProgram(
            source.path.read_bytes().removeprefix(codecs.BOM_UTF8),
            os.fsencode(source.path),
            len(headers),
            [*headers.values()],
            [*map(os.fsencode, headers)],
        )
    )
    try:
        entry = source.entry.encode()
        _checked(nvrtc.nvrtcAddNameExpression(program, entry))
        (result,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(os.fsencode, options)])
        if result != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = _output(program, "ProgramLog").decode(errors="replace").strip("\0\n ")
            raise CompileError(f"{source.entry} does not compile: {log or result.name}")
        symbol = _checked(nvrtc.nvrtcGetLoweredName(program, entry))[0].decode()
        ptx = _output(program, "PTX").decode(errors="replace")
        return Binary(_output(program, "CUBIN"), symbol, _parameter_bytes(ptx, symbol, source))
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _parameter_bytes(ptx: str, symbol: str, source: Source) -> tuple[int, ...]:
    signature = re.search(rf"\.entry\s+{re.escape(symbol)}\s*\(([^)]*)\)", ptx)
    if signature is None:
        raise CompileError(f"{source.entry} in {source.path} is not a __global__ function")
    parameters = re.findall(r"\.param\b[^,]*?\.[usbf](\d+)\b[^,\[]*(?:\[(\d+)\])?", signature[1])
    return tuple(int(bits) // 8 * int(count or 1) for bits, count in parameters)


@cache
def _cuda_headers() -> list[str]:
    folders = (pathfinder.find_nvidia_header_directory(name) for name in ("cudart", "cccl"))
    return [folder for folder in folders if folder]


def _output(program: Any, kind: str) -> bytes:
    (size,) = _checked(getattr(nvrtc, f"nvrtcGet{kind}Size")(program))
    buffer = bytearray(size)
    _checked(getattr(nvrtc, f"nvrtcGet{kind}")(program, buffer))
    return bytes(buffer)


def _checked(returned: tuple[Any, ...]) -> tuple[Any, ...]:
    if returned[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise CompileError(f"NVRTC failed with {returned[0].name}")
    return returned[1:]
