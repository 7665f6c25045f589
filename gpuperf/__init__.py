"""Check GPU linear algebra, and time it beside the vendor's.

The names here are the Python API; docs/python.md describes them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuperf.core.errors import UsageError
from gpuperf.core.version import __version__ as __version__

if TYPE_CHECKING:
    from gpuperf import linalg
    from gpuperf.api import figure, load_runs, load_samples, measure
    from gpuperf.core.operation import Operation

__all__ = ["Operation", "UsageError", "figure", "linalg", "load_runs", "load_samples", "measure"]


def __getattr__(name: str) -> Any:
    """The API needs pandas, which planning and jobs must not pay for."""
    if name not in __all__:
        raise AttributeError(f"module 'gpuperf' has no attribute {name!r}")
    if name == "linalg":
        return import_module("gpuperf.linalg")
    module = "gpuperf.core.operation" if name == "Operation" else "gpuperf.api"
    return getattr(import_module(module), name)
