"""A shape goes to the array's own library until it has earned its plan.

Planning takes milliseconds and compiling seconds. So a shape is planned once it has been called
often enough to have paid for that, and its kernels are compiled in the background.
"""

import threading
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from gpuperf.backends.cuda.waiting import StillCompiling, patient
from gpuperf.core.errors import CompileError, Unsupported, is_out_of_memory

T = TypeVar("T")
# No more than any method keeps plans of, so that a shape whose plan is gone must earn it again.
_MOST_SHAPES = 256
_EARNED = 1 << 40  # calls, which is more than any price
_PENALTY = 30  # in calls, for an attempt that cost time and gave nothing
# For all threads, since PyTorch runs a backward pass in one of its own.
_at_once: list[None] = []


@dataclass
class _Account:
    calls: int = 0
    compiling: Sequence[Future[Any]] = ()
    is_closed: bool = False  # Our kernels do not take this shape.


@lru_cache(maxsize=_MOST_SHAPES)
def _account(key: Hashable, thread: int) -> _Account:
    return _Account()


forget = _account.cache_clear


@contextmanager
def at_once() -> Iterator[None]:
    """Calls inside are planned and compiled at once, and their thread keeps those plans."""
    _at_once.append(None)
    try:
        yield
    finally:
        _at_once.pop()


def attempt(key: Hashable, price: int, run: Callable[[], T | None]) -> T | None:
    """`run`'s result, or None where the library must serve. It serves the first `price` calls.

    With a price of 0 the call waits for the compiler. `run` must load its kernels before it writes
    to anything that the caller holds.
    """
    account, waits = _account(key, threading.get_ident()), bool(_at_once) or not price
    account.calls = _EARNED if waits else account.calls + 1
    if account.is_closed or account.calls <= price:
        return None
    if not waits and not all(future.done() for future in account.compiling):
        return None
    token = patient.set(waits)
    try:
        if (found := run()) is not None:
            return found
    except StillCompiling as pending:
        account.compiling = pending.futures
        return None
    except (Unsupported, ImportError):  # CuPy and the CUDA extra are optional.
        account.is_closed = True
    except CompileError as error:
        account.is_closed = True
        warnings.warn(f"gpuperf.linalg does without a kernel: {error}", RuntimeWarning, 2)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
    finally:
        patient.reset(token)
    if account.calls < _EARNED:
        account.calls = -_PENALTY
    return None
