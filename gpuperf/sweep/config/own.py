"""One entry of `contenders`: a user's own code, and the contenders that it becomes."""

import itertools
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from gpuperf.contenders import cuda_kernel, expressions
from gpuperf.contenders.python_function import PythonFunction
from gpuperf.contenders.shared_library import SharedLibrary
from gpuperf.core import sources, values
from gpuperf.core.contender import Contender
from gpuperf.core.files import existing
from gpuperf.core.operation import Operation
from gpuperf.core.precision import ARITHMETICS
from gpuperf.core.sections import OperationName, Section, Text, Texts, axis, choice

MAX_VARIANTS = 64
_KINDS = ("python", "cuda", "library")
_GEMM_KEYS = ("plain", "layout", "trans")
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
    operation: OperationName
    python: Text | None = Field(None, description="FILE.py:FUNCTION")
    cuda: Text | None = Field(None, description="A .cu or .cuh file")
    library: Text | None = Field(None, description="FILE.so, or FILE.so:FUNCTION")
    arithmetic: (
        Annotated[str, choice("arithmetic", [name for name in ARITHMETICS if name != "int"])] | None
    ) = None
    dtype: Annotated[tuple[str, ...], axis(values.dtype, str)] = ()
    plain: bool = Field(False, description="It computes C = A*B, without alpha and beta")
    layout: Annotated[str, choice("layout", ("column", "row"))] = "column"
    trans: Annotated[tuple[str, ...], axis(values.text, str)] = Field(
        (), description="Those that it takes. Default: NN"
    )
    depends: Texts = Field((), description="More files whose change should measure it again")
    entry: Text | None = Field(None, description="The kernel, with any template arguments")
    arguments: Expressions = ()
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

    @property
    def form(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind))

    @model_validator(mode="after")
    def _complete(self, info: ValidationInfo) -> Self:
        operation: Operation = (info.context or {})[self.operation]
        if sum(bool(getattr(self, kind)) for kind in _KINDS) != 1:
            raise ValueError("give exactly one of `python`, `cuda` and `library`")
        if self.form not in operation.interface.forms:
            takes = " or ".join(operation.interface.forms) or "no"
            raise ValueError(f"{self.form}: {operation.name} takes {takes} contenders of your own")
        taken = (values.folded(c.name) for c in operation.contenders if not c.gives_way)
        if values.folded(self.name) in taken:
            raise ValueError(f"name: {self.name!r} is built in; choose another name")
        if self.python and not self.python.rpartition(":")[2].isidentifier():
            raise ValueError(f"python: found {self.python!r}; write FILE.py:FUNCTION")
        if self.cuda:
            self._check_launch(operation)
        elif misplaced := sorted(self.model_fields_set & _CUDA_KEYS):
            raise ValueError(f"`{misplaced[0]}` is for `cuda` contenders only; remove it")
        for key in (key for key in _GEMM_KEYS if key not in operation.interface.keys):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError("`plain`, `layout` and `trans` are for GEMM contenders only")
        self._trans(operation)
        return self

    def _trans(self, operation: Operation) -> tuple[str, ...]:
        try:
            return tuple(operation.axes["trans"].parse(one) for one in self.trans)
        except ValueError as error:
            raise ValueError(f"trans: {error}") from None

    def _check_launch(self, operation: Operation) -> None:
        for key in ("block", "grid"):
            if not 1 <= len(getattr(self, key)) <= 3:
                raise ValueError(f"{key}: give 1 to 3 sides, such as [ceil_div(m, 32), 32]")
        for name in (*self.parameters, *self.defines):
            if not name.isidentifier():
                raise ValueError(f"{name!r} is not a name that C accepts")
        if (variants := math.prod(map(len, self.parameters.values()))) > MAX_VARIANTS:
            raise ValueError(f"parameters: {variants} combinations; the limit is {MAX_VARIANTS}")
        interface = operation.interface
        if not (self.arguments or interface.arguments):
            raise ValueError("arguments: list the kernel's, by the names of inputs, axes and `out`")

        def is_operand(text: str) -> bool:
            """Which inputs a user's operation has shows only when they are made."""
            known = interface.operands
            return text.isidentifier() if known is None else text.lower() in known

        whole = (name for name, axis in operation.axes.items() if isinstance(axis.default, int))
        names = *operation.size, *whole, *interface.integers, *self.parameters
        for key, texts in {
            "block": self.block,
            "grid": self.grid,
            "shared_bytes": [self.shared_bytes],
            "requires": self.requires,
            "arguments": [text for text in self.arguments if not is_operand(text)],
        }.items():
            for text in texts:
                try:
                    expressions.validate(text, names)
                except ValueError as error:
                    raise ValueError(f"{key}: {error}") from None

    def contenders(self, operation: Operation) -> list[Contender]:
        """One for each combination of parameters. Raises ValueError for a missing file."""
        # Compiled code has one type, which is float32 in every built-in operation.
        dtypes = operation.axes["dtype"]
        usual = "float32" if operation.origin != "user" else dtypes.default
        traits: dict[str, Any] = {
            "origin": "user",
            "form": self.form,
            "arithmetic": self.arithmetic,
            "plain": self.plain,
            "layout": self.layout,
            "trans": self._trans(operation),
            "dtypes": self.dtype or (None if self.python else (usual,)),
        }
        extra = tuple(existing("depends", name) for name in self.depends)
        if self.python:
            file, _, function = self.python.rpartition(":")
            path = existing("python", file)
            files = sources.with_imports([path], path.parent) + extra
            prepare = PythonFunction(path, function)
            return [Contender(self.name, prepare, device=None, sources=files, **traits)]
        if self.library:
            file, _, symbol = self.library.partition(":")
            symbol = symbol or f"gpuperf_{operation.name}"
            library = SharedLibrary(Path(file).expanduser(), symbol, operation.interface.arguments)
            traits["device"] = "cuda" if library.uses_cuda() else None
            return [Contender(self.name, library, sources=(library.path, *extra), **traits)]
        swept = [name for name, given in self.parameters.items() if len(given) > 1]
        traits["family"] = self.name if swept else None
        traits["pointer_arrays"] = any(
            x.lower() in operation.interface.pointer_arrays for x in self.arguments
        )
        found = []
        for combination in itertools.product(*self.parameters.values()):
            chosen = dict(zip(self.parameters, combination, strict=True))
            kernel = self._kernel(operation, chosen)
            suffix = ",".join(f"{name}={chosen[name]}" for name in swept)
            name = f"{self.name}[{suffix}]" if swept else self.name
            found.append(Contender(name, kernel, sources=kernel.files(), **traits))
        return found

    def _kernel(self, operation: Operation, parameters: dict[str, int]) -> cuda_kernel.CudaKernel:
        path = existing("cuda", self.cuda or "")
        folders = tuple(Path(folder).expanduser() for folder in self.include_dirs)
        for folder in folders:
            if not folder.is_dir():
                raise ValueError(f"include_dirs: {folder} is not a folder (from {Path.cwd()})")
        return cuda_kernel.CudaKernel(
            path=path,
            entry=self.entry or _only_kernel(path),
            block=self.block,
            grid=self.grid,
            arguments=self.arguments or operation.interface.arguments,
            shared_bytes=self.shared_bytes,
            requires=self.requires,
            parameters=tuple(parameters.items()),
            defines=tuple(self.defines.items()),
            include_dirs=folders,
            options=self.options,
            depends=tuple(existing("depends", name) for name in self.depends),
        )


def _only_kernel(path: Path) -> str:
    code = re.sub(r"//.*|/\*[\s\S]*?\*/", "", path.read_text(errors="replace"))
    names = list(dict.fromkeys(_KERNEL_NAME.findall(code)))
    if len(names) != 1:
        raise ValueError(f"entry: name the kernel; {path} has {', '.join(names) or 'none'}")
    return str(names[0])
