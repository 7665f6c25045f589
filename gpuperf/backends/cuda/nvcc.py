"""Build a cubin or a shared library with nvcc."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from gpuperf.backends.cuda import tools
from gpuperf.backends.cuda.binary import Binary, without_chatter
from gpuperf.backends.cuda.plan import Source
from gpuperf.core.errors import CompileError

SHIM = Path(__file__).with_name("nvcc_shim.cuh")
# The card decides the architecture. The driver and cuBLAS are in the process already, and
# their wheels have no file by the name that a linker looks for.
_LEFT_OUT = re.compile(r"--?(arch|gencode|gpu-architecture)=|-lcuda$|-lcublas")
_DEFINE = re.compile(r"-D(\w+)=(.*)", re.DOTALL)


def name() -> str:
    if not (version := tools.nvcc_version()):
        raise CompileError(tools.missing("nvcc"))
    return f"nvcc {version}"


def build(source: Source, architecture: str) -> Binary:
    kinds = ("-shared", "-Xcompiler=-fPIC") if source.launcher else ("-cubin",)
    with tempfile.TemporaryDirectory(prefix="gpuperf-") as temporary:
        folder = Path(temporary)
        (folder / "unit.cu").write_bytes(os.fsencode(_unit(source)))
        # nvcc hands its arguments to a shell, so paths and macros reach it by other ways.
        (beside := folder / "beside").symlink_to(source.path.parent.absolute())
        paths = filter(None, (*map(str, source.include_dirs), os.environ.get("CPATH")))
        command = [
            *(str(tools.find("nvcc")), *kinds, "-O3", "--expt-relaxed-constexpr", "-Xptxas=-v"),
            f"-gencode=arch={architecture.replace('sm', 'compute')},code={architecture}",
            *([] if any("std=" in option for option in source.options) else ["-std=c++17"]),
            # The file's own folder is searched, but hides no system header.
            f"-Xcompiler=-iquote,{beside},-idirafter,{beside}",
            *("--keep", "--keep-dir", temporary, "-o", f"{folder}/image", f"{folder}/unit.cu"),
            *(x for x in source.options if not (_LEFT_OUT.match(x) or _DEFINE.match(x))),
        ]
        done = subprocess.run(
            command,
            env=os.environ | {"CPATH": os.pathsep.join(paths)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        log = done.stdout.replace(str(beside), str(source.path.parent))
        if done.returncode:
            raise CompileError(f"{source.entry} does not compile: {without_chatter(log)}")
        ptx = (folder / "unit.ptx").read_text(errors="replace")
        if source.launcher:
            symbols = {x: x for x in re.findall(r"\.entry\s+(\S+?)\s*\(", ptx)}
        else:
            found = dict(re.findall(r"\bgpuperf_entry_(\d+) = (?:generic\()?([^\s;)]+)", ptx))
            symbols = {x: found.get(str(place), x) for place, x in enumerate(source.entries)}
        return Binary((folder / "image").read_bytes(), name(), ptx, log, symbols)


def _unit(source: Source) -> str:
    """Taking a kernel's address instantiates it, and names its symbol in the PTX."""
    macros = filter(None, map(_DEFINE.match, source.options))
    addresses = (
        f"__device__ auto gpuperf_entry_{place} = &{entry};"
        for place, entry in enumerate(source.entries)
    )
    return "\n".join(
        [
            f'#include "{SHIM}"',
            *(f"#define {macro[1]} {macro[2]}" for macro in macros),
            f'#include "{source.path.absolute()}"',
            '#line 1 "gpuperf\'s call"',
            *([source.launcher] if source.launcher else addresses),
            "",
        ]
    )
