"""One entry of `contenders`: a user's own code, and the contenders that it becomes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from gpuperf.contenders.python_function import PythonFunction
from gpuperf.contenders.shared_library import Launcher, SharedLibrary
from gpuperf.core import values
from gpuperf.core.contender import Contender
from gpuperf.core.files import existing
from gpuperf.core.operation import Operation
from gpuperf.core.precision import ARITHMETICS
from gpuperf.core.sections import OperationName, Text, Texts, axis, choice
from gpuperf.sweep.config.kernel import KernelKeys

_KINDS = ("python", "cuda", "library")
_GEMM_KEYS = ("plain", "layout", "trans")
_LAUNCHER_KEYS = ("arguments", "defines", "include_dirs", "options")
# Which contenders a key is for, and how a message calls them.
_ONLY_FOR = {
    **dict.fromkeys(KernelKeys.model_fields, (("cuda",), "`cuda` contenders")),
    **dict.fromkeys(_LAUNCHER_KEYS, (("cuda", "launcher"), "`cuda` contenders and .cu libraries")),
    "setup": (("python", "library", "launcher"), "`python` and `library` contenders"),
    "arrays": (("python",), "`python` contenders"),
}


def _layout(value: object) -> dict[str, str]:
    def one(given: object) -> str:
        side = values.folded(given).removesuffix("major").rstrip("_")
        return values.pick("layout", "column" if side == "col" else side, ("column", "row"))

    if not isinstance(value, Mapping):
        return dict.fromkeys("abc", one(value))
    each = values.named_once("operand", value, ("a", "b", "c"))
    return {name: one(each.get(name, "column")) for name in "abc"}


class OwnContender(KernelKeys):
    """A contender of your own. Give one of python, cuda and library."""

    name: Text
    operation: OperationName
    python: Text | None = Field(
        None, description="FILE.py:FUNCTION, or FOLDER:CLASS for a folder of problems"
    )
    cuda: Text | None = Field(None, description="A .cu or .cuh file")
    library: Text | None = Field(None, description="FILE.so or FILE.cu, with or without :FUNCTION")
    arithmetic: (
        Annotated[str, choice("arithmetic", [name for name in ARITHMETICS if name != "int"])] | None
    ) = None
    dtype: Annotated[tuple[str, ...], axis(values.dtype, str)] = ()
    plain: bool = Field(False, description="It computes C = A*B, without alpha and beta")
    layout: Annotated[
        dict[str, str], BeforeValidator(_layout, json_schema_input_type=str | dict[str, str])
    ] = Field(
        _layout("column"), description="column or row, for all or as {a: row, b: column, c: row}"
    )
    trans: Annotated[tuple[str, ...], axis(values.text, str)] = Field(
        (), description="Those that it takes. Default: NN"
    )
    depends: Texts = Field((), description="More files whose change should measure it again")
    setup: Text | None = Field(None, description="A function that is called first, untimed")
    arrays: Annotated[str, choice("arrays", ("native", "torch"))] = "native"

    @field_validator("name")
    @classmethod
    def _usable_name(cls, name: str) -> str:
        if not name or name.isdigit() or not name.isprintable() or len(name) > 80:
            raise ValueError(f"found {name!r}; use one line of up to 80 characters, not a number")
        return name

    @property
    def form(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind))

    @property
    def _is_launcher(self) -> bool:
        return Path((self.library or "").partition(":")[0]).suffix in (".cu", ".cuh")

    @model_validator(mode="after")
    def _complete(self, info: ValidationInfo) -> Self:
        operation: Operation = (info.context or {})[self.operation]
        if sum(bool(getattr(self, kind)) for kind in _KINDS) != 1:
            raise ValueError("give exactly one of `python`, `cuda` and `library`")
        if self.form not in operation.interface.forms:
            takes = " or ".join(operation.interface.forms) or "no"
            raise ValueError(f"{self.form}: {operation.name} takes {takes} contenders of your own")
        if values.folded(self.name) in map(values.folded, operation.baseline_names):
            raise ValueError(
                f"name: {self.name!r} is a baseline of {operation.name}; choose another name"
            )
        if self.python and not self.python.rpartition(":")[2].isidentifier():
            raise ValueError(f"python: found {self.python!r}; write FILE.py:FUNCTION")
        for key in sorted(self.model_fields_set & _ONLY_FOR.keys()):
            if ("launcher" if self._is_launcher else self.form) not in _ONLY_FOR[key][0]:
                raise ValueError(f"`{key}` is for {_ONLY_FOR[key][1]} only; remove it")
        if self.cuda:
            self.check_launches(operation)
        self.check_names(operation)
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
            "layout": tuple(self.layout.values()),
            "trans": self._trans(operation),
            "dtypes": self.dtype or (None if self.python else (usual,)),
        }
        extra = tuple(existing("depends", name) for name in self.depends)
        if self.python:
            file, _, function = self.python.rpartition(":")
            path = existing("python", file, or_folder=operation.is_folder)
            files = (*[path] * path.is_file(), *extra)
            takes_tensors = "torch" in (self.arrays, operation.arrays)
            prepare = PythonFunction(path, function, self.setup, takes_tensors)
            return [Contender(self.name, prepare, device=None, sources=files, **traits)]
        listed = (x for one in (self, *self.launches) for x in one.arguments)
        traits["pointer_arrays"] = any(
            x.lower() in operation.interface.pointer_arrays for x in listed
        )
        if self.library:
            library = self._library(operation, extra)
            files = (
                library.code.files() if isinstance(library, Launcher) else (library.path, *extra)
            )
            traits["device"] = "cuda" if library.uses_cuda() else None
            return [Contender(self.name, library, sources=files, **traits)]
        code = self.code("cuda", self.cuda or "", extra)
        swept = [name for name, given in self.parameters.items() if len(given) > 1]
        traits |= {"family": self.name if swept else None, "sources": code.files()}
        found = []
        for kernel in self.kernels(operation, code):
            suffix = ",".join(f"{name}={x}" for name, x in kernel.parameters if name in swept)
            found.append(
                Contender(f"{self.name}[{suffix}]" if swept else self.name, kernel, **traits)
            )
        return found

    def _library(self, operation: Operation, depends: tuple[Path, ...]) -> SharedLibrary:
        file, _, symbol = (self.library or "").partition(":")
        symbol, interface = symbol or f"gpuperf_{operation.name}", operation.interface
        arguments = self.arguments or interface.library_arguments
        if not self._is_launcher:
            return SharedLibrary(Path(file).expanduser(), symbol, arguments, self.setup)
        known = dict.fromkeys(interface.operands or (), "void *")
        known |= dict.fromkeys(interface.scalars, "double")
        types = tuple(known.get(text.lower(), "long long") for text in arguments)
        code = self.code("library", file, depends)
        return Launcher(code.path, symbol, arguments, self.setup, code=code, types=types)
