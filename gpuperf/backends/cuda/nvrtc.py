"""Build a cubin with NVRTC, from a file that was written for nvcc.

Unlike CuPy's RawKernel, this keeps FP32 subnormals.
"""

import codecs
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from cuda import pathfinder
from cuda.bindings import nvrtc

from gpuperf.backends.cuda.binary import Binary, without_chatter
from gpuperf.backends.cuda.plan import Source
from gpuperf.core.errors import CompileError

SHIM = Path(__file__).with_name("host_shim.cuh")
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
_NVCC_ONLY = re.compile(r"-O\d$|--?expt-|--?(arch|gencode|Xcompiler)=")
_HOST_CODE = re.compile(r'kernel launch|identifier "(exit|fprintf|stderr|cuda[A-Z]\w+|cublas\w+)"')
_HOST_NAME = re.compile(r'namespace "std" has no|"std::|identifier "[A-Z\d]+_(MAX|MIN|EPSILON)"')
# libcu++, or the user, may define a macro of the shim again.
_AGAINST_THE_SHIM = re.compile(rf"^.*#47-D.*{re.escape(SHIM.name)}\)\n(?: .*\n)*", re.M)
# All that a kernel needs of the driver's headers.
_TENSOR_MAP = b"""#ifndef CU_TENSOR_MAP_NUM_QWORDS
#define CU_TENSOR_MAP_NUM_QWORDS 16
typedef struct CUtensorMap_st { alignas(64) unsigned long long opaque[16]; } CUtensorMap;
#endif
"""
# These have device versions in libcu++.
_LIBCUXX_HEADERS = ("limits", "tuple", "type_traits", "utility")


def version() -> str:
    return ".".join(map(str, _checked(nvrtc.nvrtcVersion())))


def name() -> str:
    return f"NVRTC {version()}"


def capabilities() -> list[int]:
    return [*_checked(nvrtc.nvrtcGetSupportedArchs())[0]]


def build(source: Source, architecture: str) -> Binary:
    folders = (source.path.parent, *source.include_dirs)
    options = [
        f"--gpu-architecture={architecture}",
        # Helpers without __device__, such as a constexpr ceil_div, count as device code.
        "--device-as-default-execution-space",
        "--ptxas-options=-v",
        # What comes from the driver's own cache has no log.
        *["--no-cache"] * (_checked(nvrtc.nvrtcVersion()) >= (12, 9)),
        f"--pre-include={SHIM}",
        *(f"-I{folder}" for folder in (*folders, *_cuda_headers())),
        *([] if any("std=" in option for option in source.options) else ["--std=c++17"]),
        *(option for option in source.options if not _NVCC_ONLY.match(option)),
    ]
    headers = dict.fromkeys(_HOST_HEADERS, b"")
    headers |= dict.fromkeys(("cuda.h", "cudaTypedefs.h"), _TENSOR_MAP)
    headers = {x: text for x, text in headers.items() if not source.path.with_name(x).is_file()}
    for known in _LIBCUXX_HEADERS:
        text = f"#include <cuda/std/{known}>\nnamespace std {{ using namespace ::cuda::std; }}\n"
        headers[known] = text.encode()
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
        advice += (
            "\nNVRTC takes no host code. Set `compiler: nvcc`, name the file as a `library` to time"
            " its launcher, or put that code inside #ifndef __CUDACC_RTC__."
        )
    elif _HOST_NAME.search(log):
        advice += "\nIf it relies on a host header, such as <cmath>, set `compiler: nvcc`."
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
        entries = {entry: entry.encode() for entry in source.entries}
        for entry in entries.values():
            _checked(nvrtc.nvrtcAddNameExpression(program, entry))
        (result,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(os.fsencode, options)])
        log = _AGAINST_THE_SHIM.sub("", _text(program, "ProgramLog"))
        if result != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            cause = without_chatter(log) or result.name
            raise CompileError(f"{source.entry} does not compile: {cause}")
        symbols = {
            entry: _checked(nvrtc.nvrtcGetLoweredName(program, expression))[0].decode()
            for entry, expression in entries.items()
        }
        return Binary(_output(program, "CUBIN"), name(), _text(program, "PTX"), log, symbols)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@cache
def _cuda_headers() -> list[str]:
    """CUDA 12's wheels keep crt/, which <mma.h> needs, with nvcc."""
    folders = map(pathfinder.find_nvidia_header_directory, ("cudart", "cccl", "nvcc"))
    return [*dict.fromkeys(filter(None, folders))]


def _text(program: Any, kind: str) -> str:
    return _output(program, kind).decode(errors="replace").rstrip("\0")


def _output(program: Any, kind: str) -> bytes:
    (size,) = _checked(getattr(nvrtc, f"nvrtcGet{kind}Size")(program))
    buffer = bytearray(size)
    _checked(getattr(nvrtc, f"nvrtcGet{kind}")(program, buffer))
    return bytes(buffer)


def _checked(returned: tuple[Any, ...]) -> tuple[Any, ...]:
    if returned[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise CompileError(f"NVRTC failed with {returned[0].name}")
    return returned[1:]
