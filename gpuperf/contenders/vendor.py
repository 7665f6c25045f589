"""Contenders that are library calls. Only a worker imports the GPU ones."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from gpuperf.core.operation import Call, Contender

_MODULES = {
    "cublas": "backends.cuda.cublas",
    "cusolver": "backends.cuda.cusolver",
    "host_blas": "operations.gemm.host",
    "host_lapack": "backends.cpu.lapack",
}


@dataclass(frozen=True)
class _Deferred:
    """A `prepare` that planning can name without importing its library."""

    module: str
    function: str

    def __call__(self, device: Any, operands: Any) -> Call:
        call: Call = getattr(import_module(self.module), self.function)(device, operands)
        return call


def vendor_contender(name: str, module: str, function: str, **traits: Any) -> Contender:
    """The contender that `function` in gpuperf/vendor/`module`.py prepares."""
    return Contender(
        name,
        _Deferred(f"gpuperf.{_MODULES[module]}", function),
        origin="vendor",
        device="cpu" if module.startswith("host_") else "cuda",
        transposes=True,
        sources=(Path(__file__).parents[1] / f"{_MODULES[module].replace('.', '/')}.py",),
        **traits,
    )
