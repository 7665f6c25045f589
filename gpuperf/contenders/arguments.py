"""From the texts in a kernel's `arguments` to the bytes that it gets."""

import ctypes
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuperf.backends.cuda import tensor_map
from gpuperf.backends.cuda.binary import Function
from gpuperf.contenders.expressions import evaluate
from gpuperf.core.contender import Pointer
from gpuperf.core.errors import CompileError, Refusal, unknown

WORKSPACE = "workspace"
IN_WORKSPACE = re.compile(rf"{WORKSPACE}(?:\s*\+(.+))?")  # with an offset in bytes
# As a kernel's mangled name spells the pointers among its parameters.
_NARROW_POINTERS = {
    "float16": re.compile(r"PK?(6__half|7__half2)"),
    "bfloat16": re.compile(r"PK?(13__nv_bfloat16|14__nv_bfloat162)"),
    "float8_e4m3": re.compile(r"PK?13__nv_fp8_e4m3"),
}


@dataclass(frozen=True)
class TensorMap:
    name: str
    of: str
    box: tuple[str, ...]  # expressions, like `shape` and `strides`
    shape: tuple[str, ...] = ()
    strides: tuple[str, ...] = ()
    dtype: str | None = None
    swizzle: int = 0
    l2_promotion: int = 0


@dataclass(frozen=True)
class Encoded:
    """A tensor map, which a kernel can take by value or by address."""

    content: bytes
    address: int


class Scope:
    """What the names in a declaration stand for at one point."""

    def __init__(self, named: Mapping[str, Any], parameters: Mapping[str, int]) -> None:
        self.named = dict(named)
        whole = {name: int(x) for name, x in named.items() if isinstance(x, int | np.integer)}
        self._integers = whole | dict(parameters)

    def integer(self, text: str) -> int:
        return evaluate(text, self._integers)

    def integers(self, texts: Sequence[str]) -> tuple[int, ...]:
        return tuple(map(self.integer, texts))

    def value(self, text: str) -> Any:
        if (found := self.named.get(text, self.named.get(text.lower()))) is not None:
            return found
        if WORKSPACE in self.named and (within := IN_WORKSPACE.fullmatch(text)):
            return Pointer(self.named[WORKSPACE].address + self.integer(within[1]))
        if text.isidentifier() and text not in self._integers:
            raise CompileError(f"arguments: {unknown('name', text, self.named)}")
        return self.integer(text)

    def encode(self, declared: TensorMap) -> bytes:
        try:
            if not isinstance(tensor := self.value(declared.of), Pointer):
                raise CompileError(f"`of` is {declared.of}, which is no array")
            if shape := self.integers(declared.shape):
                dense = tuple(int(np.prod(shape[:axis])) for axis in range(len(shape)))
                tensor = replace(tensor, shape=shape, strides=dense)
            if declared.strides:
                tensor = replace(tensor, strides=self.integers(declared.strides))
            tensor = replace(tensor, dtype=declared.dtype or tensor.dtype)
            box = self.integers(declared.box)
            return tensor_map.encode(tensor, box, declared.swizzle, declared.l2_promotion)
        except Refusal as refusal:
            raise type(refusal)(f"tensor map {declared.name}: {refusal}") from None

    def arguments(self, entry: str, texts: Sequence[str], function: Function) -> list[Any]:
        """Each in the width that the compiled kernel takes, so `int` and `size_t` both work."""
        require_count(entry, texts, function)
        dtypes = {x.dtype: 0 for x in self.named.values() if isinstance(x, Pointer) and x.dtype}
        for dtype, pointer in _NARROW_POINTERS.items():
            # A workspace may hold converted operands.
            if (
                dtype not in dtypes
                and WORKSPACE not in self.named
                and pointer.search(function.symbol)
            ):
                raise CompileError(
                    f"{entry} takes pointers to {dtype}, but the operands are "
                    f"{' and '.join(dtypes)}; give it and its point `dtype: {dtype}`, in an "
                    "operation that has it (`gpuperf list`)"
                )
        values = []
        parameters = zip(texts, function.parameter_bytes, function.parameter_kinds, strict=True)
        for place, (text, width, kind) in enumerate(parameters, 1):
            if (content := _as_bytes(self.value(text), width, kind, [*dtypes])) is None:
                raise CompileError(
                    f"argument {place} of {entry} has {width} bytes and cannot be `{text}`; "
                    "list `arguments` in the kernel's own order"
                )
            values.append(ctypes.create_string_buffer(content))
        return values


def require_count(entry: str, texts: Sequence[str], function: Function) -> None:
    if len(function.parameter_bytes) != len(texts):
        raise CompileError(
            f"{entry} takes {len(function.parameter_bytes)} arguments, but `arguments` "
            f"lists {len(texts)}: {', '.join(texts)}"
        )


def _as_bytes(value: Any, width: int, kind: str, dtypes: Sequence[str]) -> bytes | None:
    if kind == "f" and isinstance(value, int | np.integer):
        value = float(value)
    if kind != "b" and (kind == "f") != isinstance(value, float | complex | np.inexact):
        return None
    if isinstance(value, Encoded) and width == tensor_map.BYTES:
        return value.content
    if isinstance(value, Pointer | Encoded):
        value, types = value.address, {8: "uint64"}
    elif isinstance(value, bool | np.bool_):
        types = {1: "uint8", 4: "int32"}
    elif isinstance(value, complex | np.complexfloating):
        types = {8: "complex64", 16: "complex128"}
    elif isinstance(value, float | np.floating):
        half = next(({2: dtype} for dtype in ("float16", "bfloat16") if dtype in dtypes), {})
        types = {**half, 4: "float32", 8: "float64"}
    else:
        types = {4: "int32", 8: "int64"} | ({1: "uint8"} if value in (0, 1) else {})
    return np.array(value, types[width]).tobytes() if width in types else None
