"""A kernel in a CUDA source file, with how to compile and launch it."""

import ctypes
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from gpuperf.backends.cuda.plan import Kernel, Launch, Source
from gpuperf.contenders.expressions import evaluate
from gpuperf.core import sources
from gpuperf.core.contender import Call, Operands, Pointer
from gpuperf.core.errors import CompileError, Unsupported, unknown

_MAX_GRID = (2**31 - 1, 65535, 65535)
# As a kernel's mangled name spells the pointers among its parameters.
_NARROW_POINTERS = {
    "float16": re.compile(r"PK?(6__half|7__half2)"),
    "bfloat16": re.compile(r"PK?(13__nv_bfloat16|14__nv_bfloat162)"),
    "float8_e4m3": re.compile(r"PK?13__nv_fp8_e4m3"),
}


@dataclass(frozen=True)
class CudaKernel:
    path: Path
    entry: str
    block: tuple[str, ...]  # expressions, like everything down to `requires`
    grid: tuple[str, ...]
    arguments: tuple[str, ...]
    shared_bytes: str = "0"
    requires: tuple[str, ...] = ()
    parameters: tuple[tuple[str, int], ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[Path, ...] = ()
    options: tuple[str, ...] = ()
    depends: tuple[Path, ...] = ()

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

    def source(self) -> Source:
        # A parameter that the entry names is a template argument; any other is a macro.
        entry, defines = self.entry, dict(self.defines)
        for name, value in self.parameters:
            entry, uses = re.subn(rf"\b{name}\b", str(value), entry)
            if not uses:
                defines[name] = str(value)
        macros = (f"-D{name}={value}" for name, value in defines.items())
        return Source(self.path, entry, (*macros, *self.options), self.include_dirs, self.files())

    def __call__(self, device: Any, operands: Operands) -> Call:
        named = operands.named()
        sizes = self._integers(named)
        for condition in self.requires:
            if not evaluate(condition, sizes):
                raise Unsupported(f"it requires {condition}")
        loaded = device.card.load(source := self.source())
        block, grid = (tuple(evaluate(x, sizes) for x in dims) for dims in (self.block, self.grid))
        shared_bytes = evaluate(self.shared_bytes, sizes)
        if min(block) < 1 or prod(block) > loaded.most_threads:
            raise Unsupported(
                f"its block is {block}, and it can have 1 to {loaded.most_threads} threads"
            )
        if not all(1 <= side <= most for side, most in zip(grid, _MAX_GRID, strict=False)):
            raise Unsupported(f"its grid is {grid} at this size, which CUDA cannot launch")
        total_bytes = shared_bytes + loaded.function.shared_bytes
        if total_bytes > device.card.most_shared_bytes:
            raise Unsupported(
                f"it needs {total_bytes} bytes of shared memory, "
                f"and this card gives a block {device.card.most_shared_bytes}"
            )
        arguments = self.argument_values(named, loaded.function)
        launch = Launch(Kernel(source, block, shared_bytes), grid, shared_bytes, arguments)
        start: Call = device.card.starter([launch], operands)
        return start

    def _integers(self, named: Mapping[str, Any]) -> dict[str, int]:
        found = {name: int(x) for name, x in named.items() if isinstance(x, int | np.integer)}
        return found | dict(self.parameters)

    def argument_values(self, named: Mapping[str, Any], binary: Any) -> list[Any]:
        """Each in the width that the compiled kernel takes, so `int` and `size_t` both work."""
        widths = binary.parameter_bytes
        if len(widths) != len(self.arguments):
            raise CompileError(
                f"{self.entry} takes {len(widths)} arguments, but `arguments` "
                f"lists {len(self.arguments)}: {', '.join(self.arguments)}"
            )
        dtypes = {x.dtype: 0 for x in named.values() if isinstance(x, Pointer) and x.dtype}
        for dtype, pointer in _NARROW_POINTERS.items():
            if dtype not in dtypes and pointer.search(binary.symbol):
                raise CompileError(
                    f"{self.entry} takes pointers to {dtype}, but the operands are "
                    f"{' and '.join(dtypes)}; give it and its point `dtype: {dtype}`, in an "
                    "operation that has it (`gpuperf list`)"
                )
        values = []
        for place, (text, width) in enumerate(zip(self.arguments, widths, strict=True), 1):
            value, types = _argument(text, named, self._integers(named))
            if width not in types:
                raise CompileError(
                    f"argument {place} of {self.entry} has {width} bytes and cannot be `{text}`; "
                    "list `arguments` in the kernel's own order"
                )
            values.append(ctypes.create_string_buffer(np.array(value, types[width]).tobytes()))
        return values


def _argument(
    text: str, named: Mapping[str, Any], integers: Mapping[str, int]
) -> tuple[Any, dict[int, str]]:
    """Its value, and by their bytes the types in which a kernel can take it."""
    value = named.get(text, named.get(text.lower()))
    if isinstance(value, Pointer):
        return value.address, {8: "uint64"}
    if isinstance(value, bool | np.bool_):
        return value, {1: "uint8", 4: "int32"}
    if isinstance(value, complex | np.complexfloating):
        return value, {8: "complex64", 16: "complex128"}
    if isinstance(value, float | np.floating):
        dtypes = {x.dtype for x in named.values() if isinstance(x, Pointer)}
        half = next(({2: dtype} for dtype in ("float16", "bfloat16") if dtype in dtypes), {})
        return value, {**half, 4: "float32", 8: "float64"}
    if value is None and text.isidentifier() and text not in integers:
        raise CompileError(f"arguments: {unknown('name', text, named)}")
    return evaluate(text, integers), {4: "int32", 8: "int64"}


def _paths_in(options: Sequence[str], flags: str) -> list[Path]:
    """An option's value follows it directly, after = or a space, or as the next option."""
    pattern = rf"^(?:{flags})(?:=| +|\n)?(.+)$"
    return [Path(found) for found in re.findall(pattern, "\n".join(options), re.MULTILINE)]
