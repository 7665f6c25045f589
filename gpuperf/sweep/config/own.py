"""One entry of `contenders`: a user's own code, and the contenders that it becomes."""

import itertools
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from gpuperf.contenders import cuda_kernel, expressions
from gpuperf.contenders.python_function import PythonFunction
from gpuperf.contenders.shared_library import DEFAULT_SYMBOL, SharedLibrary
from gpuperf.core import sources, values
from gpuperf.core.errors import unknown
from gpuperf.core.operation import Contender
from gpuperf.core.points import ITEM_BYTES
from gpuperf.core.precision import INPUT_ERROR
from gpuperf.core.values import Section, Text, Texts, axis, choice
from gpuperf.operations.registry import OPERATIONS

MAX_VARIANTS = 64
_KINDS = ("python", "cuda", "library")
_CUDA_KEYS = {
    *("entry", "arguments", "block", "grid", "shared_bytes", "requires"),
    *("parameters", "defines", "include_dirs", "options"),
}
_KERNEL_NAME = re.compile(
    r"__global__\s+(?:(?:static|void|inline)\s+|__\w+__\s*\((?:[^()]|\([^()]*\))*\)\s*)*(\w+)\s*\("
)


def _rejoin(value: object) -> list[str]:
    """Expressions, however YAML has cut them: it splits [ceil_div(m, 32), 1] at both commas."""
    items, depth = [""], 0
    for character in ", ".join(map(values.text, values.as_list(value))):
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]


def _defines(value: object) -> dict[str, str]:
    if isinstance(value, Mapping):
        if swept := [name for name, given in value.items() if isinstance(given, list)]:
            raise ValueError(f"{swept[0]} is a list; to sweep it, move it to `parameters`")
        return {name: "1" if given is None else values.text(given) for name, given in value.items()}
    pairs = (values.text(item).partition("=") for item in values.as_list(value))
    return {name: given or "1" for name, _, given in pairs}


def _parameter(value: object) -> int:
    return values.integer({"true": 1, "false": 0}.get(values.folded(value), value))


Expressions = Annotated[
    tuple[str, ...], BeforeValidator(_rejoin, json_schema_input_type=str | int | list[str | int])
]


class OwnContender(Section):
    """A contender of your own. Give one of python, cuda and library."""

    name: Text
    operation: Annotated[str, choice("operation", OPERATIONS)]
    python: Text | None = Field(None, description="FILE.py:FUNCTION")
    cuda: Text | None = Field(None, description="A .cu or .cuh file")
    library: Text | None = Field(None, description="FILE.so, or FILE.so:FUNCTION")
    arithmetic: Annotated[str, choice("arithmetic", INPUT_ERROR)] | None = None
    dtype: values.Dtypes = ()
    plain: bool = Field(False, description="It computes C = A*B, without alpha and beta")
    layout: Annotated[str, choice("layout", ("column", "row"))] = "column"
    depends: Texts = Field((), description="More files whose change should measure it again")
    entry: Text | None = Field(None, description="The kernel, with any template arguments")
    arguments: Expressions = cuda_kernel.BLAS_ORDER
    block: Expressions = ()
    grid: Expressions = ()
    shared_bytes: Text = "0"
    requires: Expressions = ()
    parameters: dict[str, Annotated[tuple[int, ...], axis(_parameter)]] = {}
    defines: Annotated[dict[str, str], BeforeValidator(_defines, json_schema_input_type=Any)] = {}
    include_dirs: Texts = ()
    options: Texts = ()

    @field_validator("layout", mode="before")
    @classmethod
    def _layout_spelling(cls, value: object) -> str:
        side = values.folded(value).removesuffix("major").rstrip("_")
        return "column" if side == "col" else side

    @field_validator("name")
    @classmethod
    def _usable_name(cls, name: str) -> str:
        if not name or name.isdigit() or not name.isprintable() or len(name) > 80:
            raise ValueError(f"found {name!r}; use one line of up to 80 characters, not a number")
        return name

    @model_validator(mode="after")
    def _complete(self) -> Self:
        operation = OPERATIONS[self.operation]
        kinds = [kind for kind in _KINDS if getattr(self, kind)]
        if len(kinds) != 1:
            raise ValueError("give exactly one of `python`, `cuda` and `library`")
        if kinds[0] not in operation.own_kinds:
            takes = " or ".join(operation.own_kinds) or "no"
            raise ValueError(f"{kinds[0]}: {operation.name} takes {takes} contenders of your own")
        taken = (values.folded(c.name) for c in operation.contenders if not c.gives_way)
        if values.folded(self.name) in taken:
            raise ValueError(f"name: {self.name!r} is built in; choose another name")
        if self.python and not self.python.rpartition(":")[2].isidentifier():
            raise ValueError(f"python: found {self.python!r}; write FILE.py:FUNCTION")
        if self.cuda:
            self._check_launch()
        elif misplaced := sorted(self.model_fields_set & _CUDA_KEYS):
            raise ValueError(f"`{misplaced[0]}` is for `cuda` contenders only; remove it")
        if "alpha" not in operation.axes and (self.plain or self.layout == "row"):
            raise ValueError("`plain` and `layout` are for GEMM contenders only")
        return self

    def _check_launch(self) -> None:
        for key in ("block", "grid"):
            if not 1 <= len(getattr(self, key)) <= 3:
                raise ValueError(f"{key}: give 1 to 3 sides, such as [ceil_div(m, 32), 32]")
        for name in (*self.parameters, *self.defines):
            if not name.isidentifier():
                raise ValueError(f"{name!r} is not a name that C accepts")
        if (variants := math.prod(map(len, self.parameters.values()))) > MAX_VARIANTS:
            raise ValueError(f"parameters: {variants} combinations; the limit is {MAX_VARIANTS}")
        operands = (*cuda_kernel.POINTERS, *cuda_kernel.SCALARS)
        for key, texts in {
            "block": self.block,
            "grid": self.grid,
            "shared_bytes": [self.shared_bytes],
            "requires": self.requires,
            "arguments": [text for text in self.arguments if text.lower() not in operands],
        }.items():
            for text in texts:
                try:
                    expressions.validate(text, (*cuda_kernel.SIZES, *self.parameters))
                except ValueError as error:
                    raise ValueError(f"{key}: {error}") from None

    def contenders(self) -> list[Contender]:
        """One for each combination of parameters. Raises ValueError for a missing file."""
        traits: dict[str, Any] = {
            "origin": "user",
            "arithmetic": self.arithmetic,
            "plain": self.plain,
            "layout": self.layout,
            "dtypes": self.dtype or (tuple(ITEM_BYTES) if self.python else ("float32",)),
        }
        extra = tuple(_existing("depends", name) for name in self.depends)
        if self.python:
            file, _, function = self.python.rpartition(":")
            path = _existing("python", file)
            files = sources.with_imports([path], path.parent) + extra
            prepare = PythonFunction(path, function)
            return [Contender(self.name, prepare, device=None, sources=files, **traits)]
        if self.library:
            file, _, symbol = self.library.partition(":")
            library = SharedLibrary(_existing("library", file), symbol or DEFAULT_SYMBOL)
            return [Contender(self.name, library, sources=(library.path, *extra), **traits)]

        swept = [name for name, given in self.parameters.items() if len(given) > 1]
        traits["family"] = self.name if swept else None
        traits["pointer_arrays"] = any(x.lower().endswith("_array") for x in self.arguments)
        found = []
        for combination in itertools.product(*self.parameters.values()):
            chosen = dict(zip(self.parameters, combination, strict=True))
            kernel = self._kernel(chosen)
            suffix = ",".join(f"{name}={chosen[name]}" for name in swept)
            name = f"{self.name}[{suffix}]" if swept else self.name
            found.append(Contender(name, kernel, sources=kernel.files(), **traits))
        return found

    def _kernel(self, parameters: dict[str, int]) -> cuda_kernel.CudaKernel:
        path = _existing("cuda", self.cuda or "")
        folders = tuple(Path(folder).expanduser() for folder in self.include_dirs)
        for folder in folders:
            if not folder.is_dir():
                raise ValueError(f"include_dirs: {folder} is not a folder (from {Path.cwd()})")
        return cuda_kernel.CudaKernel(
            path=path,
            entry=self.entry or _only_kernel(path),
            block=self.block,
            grid=self.grid,
            arguments=self.arguments,
            shared_bytes=self.shared_bytes,
            requires=self.requires,
            parameters=tuple(parameters.items()),
            defines=tuple(self.defines.items()),
            include_dirs=folders,
            options=self.options,
            depends=tuple(_existing("depends", name) for name in self.depends),
        )


def _existing(key: str, name: str) -> Path:
    if (path := Path(name).expanduser()).is_file():
        return path
    neighbours = [str(file) for file in path.parent.glob(f"*{path.suffix}")][:20]
    guess = f"; {unknown('file', name, neighbours)}" if neighbours else ""
    raise ValueError(f"{key}: {name} is not a file (paths start at {Path.cwd()}){guess}")


def _only_kernel(path: Path) -> str:
    code = re.sub(r"//.*|/\*[\s\S]*?\*/", "", path.read_text(errors="replace"))
    names = list(dict.fromkeys(_KERNEL_NAME.findall(code)))
    if len(names) != 1:
        raise ValueError(f"entry: name the kernel; {path} has {', '.join(names) or 'none'}")
    return str(names[0])
