"""For callers that have something better to do than to wait for the compiler."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any

# While it is false, asking for a kernel starts its compilation and raises StillCompiling.
patient = ContextVar("patient", default=True)


class StillCompiling(Exception):
    def __init__(self, futures: Sequence[Future[Any]]) -> None:
        self.futures = futures
