"""An SGEMM in a shared library, behind the C function that docs/own-kernels.md describes."""

import ctypes
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuperf.core.errors import CompileError, Unsupported
from gpuperf.core.operation import Call
from gpuperf.operations.gemm.problem import Gemm

DEFAULT_SYMBOL = "gpuperf_sgemm"
_UNSUPPORTED = -1
_INT, _FLOAT, _POINTER = ctypes.c_int, ctypes.c_float, ctypes.c_void_p


@dataclass(frozen=True)
class SharedLibrary:
    path: Path
    symbol: str = DEFAULT_SYMBOL

    def __call__(self, device: Any, gemm: Gemm) -> Call:
        try:
            function = getattr(ctypes.CDLL(str(self.path.resolve())), self.symbol)
        except OSError as error:
            raise CompileError(f"{self.path} does not load: {error}") from None
        except AttributeError:
            raise CompileError(
                f'{self.path} has no function {self.symbol}; declare it extern "C"'
            ) from None
        matrix = (_POINTER, _INT)
        function.argtypes = (_INT, _INT, _INT, _FLOAT, *matrix, *matrix, _FLOAT, *matrix, _POINTER)
        a, b, c = ((x.pointer, x.ld) for x in (gemm.a, gemm.b, gemm.c))
        arguments = gemm.point.m, gemm.point.n, gemm.point.k, gemm.alpha, *a, *b, gemm.beta, *c

        def call() -> None:
            status = function(*arguments, device.xp.cuda.get_current_stream().ptr)
            if status == _UNSUPPORTED:
                raise Unsupported(f"{self.symbol} returned {_UNSUPPORTED} for this point")
            if status:
                raise RuntimeError(f"{self.symbol} returned {status}")

        return call
