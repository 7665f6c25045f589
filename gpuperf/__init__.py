"""Check GPU code, and time it beside the best alternative.

The names here are the Python API; docs/python.md and docs/checking.md describe them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuperf.core.errors import UsageError
from gpuperf.core.version import __version__ as __version__

if TYPE_CHECKING:
    from gpuperf import linalg
    from gpuperf.api import figure, load_runs, load_samples, measure
    from gpuperf.core.operation import Operation
    from gpuperf.in_process.check import assert_correct, check

__all__ = [
    "Operation",
    "UsageError",
    "assert_correct",
    "check",
    "figure",
    "linalg",
    "load_runs",
    "load_samples",
    "measure",
]
_MODULES = {"Operation": "core.operation", "check": "in_process.check"}
_MODULES["assert_correct"] = _MODULES["check"]


def __getattr__(name: str) -> Any:
    """The API needs pandas, which planning, jobs and checks must not pay for."""
    if name not in __all__:
        raise AttributeError(f"module 'gpuperf' has no attribute {name!r}")
    if name == "linalg":
        return import_module("gpuperf.linalg")
    return getattr(import_module(f"gpuperf.{_MODULES.get(name, 'api')}"), name)
