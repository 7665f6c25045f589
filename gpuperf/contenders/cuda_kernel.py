"""A GEMM kernel in a CUDA source file, with how to compile and launch it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpuperf.contenders.expressions import evaluate
from gpuperf.core import sources
from gpuperf.core.errors import CompileError, Unsupported
from gpuperf.core.operation import Call
from gpuperf.operations.gemm.problem import Gemm

BLAS_ORDER = ("m", "n", "k", "alpha", "a", "lda", "b", "ldb", "beta", "c", "ldc")
POINTERS = ("a", "b", "c", "a_array", "b_array", "c_array")
SCALARS = ("alpha", "beta")
SIZES = ("m", "n", "k", "lda", "ldb", "ldc", "batch", "stride_a", "stride_b", "stride_c")
_DEFAULT_SHARED_BYTES = 48 << 10
_MAX_GRID = (2**31 - 1, 65535, 65535)


@dataclass(frozen=True)
class CudaKernel:
    path: Path
    entry: str
    block: tuple[str, ...]  # expressions, like everything down to `requires`
    grid: tuple[str, ...]
    arguments: tuple[str, ...] = BLAS_ORDER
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

    def source(self) -> Any:
        from gpuperf.backends.cuda.nvrtc import Source

        # A parameter that the entry names is a template argument; any other is a macro.
        entry, defines = self.entry, dict(self.defines)
        for name, value in self.parameters:
            entry, uses = re.subn(rf"\b{name}\b", str(value), entry)
            if not uses:
                defines[name] = str(value)
        macros = (f"-D{name}={value}" for name, value in defines.items())
        return Source(self.path, entry, (*macros, *self.options), self.include_dirs, self.files())

    def sizes(self, gemm: Gemm) -> dict[str, int]:
        point, operands = gemm.point, (gemm.a, gemm.b, gemm.c)
        values = point.m, point.n, point.k or 1, *(x.ld for x in operands), point.batch or 1
        strides = (x.stride for x in operands)
        return dict(zip(SIZES, (*values, *strides), strict=True)) | dict(self.parameters)

    def __call__(self, device: Any, gemm: Gemm) -> Call:
        from cupy.cuda import driver

        sizes = self.sizes(gemm)
        for condition in self.requires:
            if not evaluate(condition, sizes):
                raise Unsupported(f"it requires {condition}")
        function, binary = device.kernel(self.source())
        block, grid = (tuple(evaluate(x, sizes) for x in dims) for dims in (self.block, self.grid))
        shared_bytes = evaluate(self.shared_bytes, sizes)

        most_threads = driver.funcGetAttribute(
            driver.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function.ptr
        )
        if min(block) < 1 or np.prod(block) > most_threads:
            raise Unsupported(f"its block is {block}, and it can have 1 to {most_threads} threads")
        if not all(1 <= side <= most for side, most in zip(grid, _MAX_GRID, strict=False)):
            raise Unsupported(f"its grid is {grid} at this size, which CUDA cannot launch")
        static_bytes = driver.funcGetAttribute(
            driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function.ptr
        )
        if (total_bytes := shared_bytes + static_bytes) > device.most_shared_bytes:
            raise Unsupported(
                f"it needs {total_bytes} bytes of shared memory, "
                f"and this card gives a block {device.most_shared_bytes}"
            )
        if total_bytes > _DEFAULT_SHARED_BYTES:
            attribute = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            driver.funcSetAttribute(function.ptr, attribute, shared_bytes)

        values = self.argument_values(gemm, binary.parameter_bytes)
        return lambda: function(grid, block, values, shared_mem=shared_bytes)

    def argument_values(self, gemm: Gemm, parameter_bytes: tuple[int, ...]) -> tuple[Any, ...]:
        """Each in the width that the compiled kernel takes, so `int` and `size_t` both work."""
        if len(parameter_bytes) != len(self.arguments):
            raise CompileError(
                f"{self.entry} takes {len(parameter_bytes)} arguments, but `arguments` "
                f"lists {len(self.arguments)}: {', '.join(self.arguments)}"
            )
        sizes, values = self.sizes(gemm), []
        for place, (text, width) in enumerate(zip(self.arguments, parameter_bytes, strict=True), 1):
            name = text.lower()
            if name in POINTERS:
                operand = getattr(gemm, name[0])
                value = operand.pointer if len(name) == 1 else operand.addresses.data.ptr
                types = {8: "uint64"}
            elif name in SCALARS:
                value = getattr(gemm, name)
                complex_types = {8: "complex64", 16: "complex128"}
                types = complex_types if gemm.point.is_complex else {4: "float32", 8: "float64"}
            else:
                value, types = evaluate(text, sizes), {4: "int32", 8: "int64"}
            if width not in types:
                raise CompileError(
                    f"argument {place} of {self.entry} has {width} bytes and cannot be `{text}`; "
                    "list `arguments` in the kernel's own order"
                )
            values.append(np.dtype(types[width]).type(value))
        return tuple(values)


def _paths_in(options: Sequence[str], flags: str) -> list[Path]:
    """An option's value follows it directly, after = or a space, or as the next option."""
    pattern = rf"^(?:{flags})(?:=| +|\n)?(.+)$"
    return [Path(found) for found in re.findall(pattern, "\n".join(options), re.MULTILINE)]
