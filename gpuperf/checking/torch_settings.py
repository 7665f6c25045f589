"""PyTorch's global switches that trade precision for speed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import reduce
from typing import Any

import torch

_MATMUL = "float32_matmul_precision"
# The older switches first, since each also sets newer ones.
_SWITCHES = (
    _MATMUL,
    "cudnn.allow_tf32",
    *(f"{x}fp32_precision" for x in ("", "cuda.matmul.", "cudnn.", "cudnn.conv.", "cudnn.rnn.")),
    *(f"mkldnn.{x}fp32_precision" for x in ("", "matmul.", "conv.", "rnn.")),
    *(f"cuda.matmul.allow_{x}_reduced_precision_reduction" for x in ("fp16", "bf16")),
    "cuda.matmul.allow_fp16_accumulation",
)


def _read(name: str) -> Any:
    """None for one that this version lacks, or an older one that a newer one contradicts."""
    with suppress(AttributeError, RuntimeError):
        if name == _MATMUL:
            return torch.get_float32_matmul_precision()
        return reduce(getattr, name.split("."), torch.backends)
    return None


def current() -> dict[str, Any]:
    return {name: _read(name) for name in _SWITCHES}


def _set(wanted: Mapping[str, Any]) -> None:
    for name, value in wanted.items():
        if value is None or _read(name) == value:
            continue
        if name == _MATMUL:
            torch.set_float32_matmul_precision(value)
        else:
            *path, last = name.split(".")
            setattr(reduce(getattr, path, torch.backends), last, value)


@contextmanager
def in_force(wanted: Mapping[str, Any]) -> Iterator[None]:
    if (before := current()) != wanted:
        _set(wanted)
    try:
        with torch.set_grad_enabled(torch.is_grad_enabled()):
            yield
    finally:
        _set(before)
