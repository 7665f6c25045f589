"""A contender in a shared library, behind the C function that docs/own-kernels.md describes."""

import ctypes
import mmap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gpuperf.core.contender import Call, Operands, Pointer
from gpuperf.core.errors import CompileError, Unsupported

_UNSUPPORTED = -1
# The section that holds its kernels, or the libraries that it calls.
_SIGNS_OF_CUDA = (b".nv_fatbin", b"libcuda.so", b"libcudart.so", b"libcublas")


@dataclass(frozen=True)
class SharedLibrary:
    path: Path
    symbol: str
    arguments: tuple[str, ...]  # before the stream

    @cached_property
    def _resolved(self) -> str:
        """Once, since the library may change the working directory."""
        if not self.path.is_file():
            raise CompileError(f"{self.path} does not exist; build it, or mend `library`")
        return str(self.path.resolve())

    def uses_cuda(self) -> bool:
        if not (self.path.is_file() and self.path.stat().st_size):
            return False
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            return any(data.find(sign) >= 0 for sign in _SIGNS_OF_CUDA)

    def __call__(self, device: Any, operands: Operands) -> Call:
        try:
            function = getattr(ctypes.CDLL(self._resolved), self.symbol)
        except OSError as error:
            raise CompileError(f"{self.path} does not load: {error}") from None
        except AttributeError:
            raise CompileError(
                f'{self.path} has no function {self.symbol}; declare it extern "C"'
            ) from None
        named = operands.named()
        arguments = [_in_c(named[name]) for name in self.arguments]

        def call() -> None:
            stream = device.xp.cuda.get_current_stream().ptr if device.kind == "cuda" else None
            status = function(*arguments, ctypes.c_void_p(stream))
            if status == _UNSUPPORTED:
                raise Unsupported(f"{self.symbol} returned {_UNSUPPORTED} for this point")
            if status:
                raise RuntimeError(f"{self.symbol} returned {status}")

        return call


def _in_c(value: Any) -> Any:
    """A factor is real, and as wide as the NumPy number that holds it."""
    if isinstance(value, Pointer):
        return ctypes.c_void_p(value.address)
    if isinstance(value, int):
        return ctypes.c_int(value)
    return np.ctypeslib.as_ctypes_type(value.real.dtype)(value.real)
