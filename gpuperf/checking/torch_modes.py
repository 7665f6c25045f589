"""Running a PyTorch reference in ways for which it was not written."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_SINGLES = {torch.float32: torch.float64, torch.complex64: torch.complex128}
_DOUBLES = _SINGLES | dict.fromkeys((torch.float16, torch.bfloat16), torch.float64)
_RANDOM = {"rand", "randn", "rand_like", "randn_like"}
_NORMALISING = {"softmax", "logsumexp"}
_ASSERT_ON_VALUES = {"binary_cross_entropy", "multinomial"}
_ASSERT_ON_INDICES = {
    *("__getitem__", "__setitem__", "gather", "take", "take_along_dim", "embedding", "one_hot"),
    *("nll_loss", "cross_entropy", "index_select", "index_add", "index_put", "index_copy"),
    *("scatter", "scatter_add", "scatter_reduce"),
}


def _mapped(function: Callable[[Any], Any], x: Any) -> Any:
    if type(x) in (tuple, list):
        return type(x)(_mapped(function, one) for one in x)
    if type(x) is dict:
        return {key: _mapped(function, one) for key, one in x.items()}
    return function(x)


class _InDouble(TorchFunctionMode):  # type: ignore[misc]
    """Widens every tensor that a call meets, such as a weight, and makes `.float()` mean double.

    A cast to a shorter type still rounds, since that may be the operation's purpose.
    """

    def __init__(self, jitter: Callable[[Any], Any] | None, is_widened: bool) -> None:
        super().__init__()
        self._jitter, self._is_widened = jitter, is_widened
        # Each with its original, whose id must stay taken. A write goes to the copy, and is kept.
        self._copies: dict[int, tuple[Any, Any]] = {}

    def widened(self, x: Any) -> Any:
        if isinstance(x, torch.dtype):
            return _SINGLES.get(x, x)
        if not (isinstance(x, torch.Tensor) and x.dtype in _DOUBLES):
            return x
        if id(x) not in self._copies:
            wide = x.to(_DOUBLES[x.dtype])
            self._copies[id(x)] = x, wide.detach().requires_grad_() if _is_weight(x) else wide
        return self._copies[id(x)][1]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        func = {"float": torch.Tensor.double, "_scaled_mm": _scaled_product}.get(name, func)
        args, kwargs = _mapped(self.widened, args), _mapped(self.widened, kwargs or {})
        # Neither its default epsilon nor its seeded random numbers may change with the dtype.
        if self._is_widened and name == "rms_norm" and kwargs.get("eps") is None and len(args) < 4:
            kwargs["eps"] = torch.finfo(torch.float32).eps
        if self._is_widened and name in _RANDOM and kwargs.get("dtype") in (None, torch.float64):
            kwargs["dtype"] = torch.float32
        found = func(*args, **kwargs)
        return self._jitter(found) if self._jitter and name in _NORMALISING else found


def _scaled_product(
    a: Any, b: Any, scale_a: Any, scale_b: Any, bias: Any = None, *_: Any, **__: Any
) -> Any:
    """torch._scaled_mm, which takes only FP8."""
    return (a.double() * scale_a) @ (b.double() * scale_b) + (0 if bias is None else bias)


def _is_weight(x: Any) -> bool:
    return bool(x.requires_grad and x.is_leaf)


@contextmanager
def in_double(
    jitter: Callable[[Any], Any] | None, is_widened: bool
) -> Iterator[Callable[[Any], Any]]:
    """Gives what to apply to each tensor that is returned.

    `jitter` moves the values that a kernel would keep rounded for its backward pass: what autograd
    saves, and probabilities. These then no longer sum to 1, which no move of the inputs shows.
    """
    saving = (
        torch.autograd.graph.saved_tensors_hooks(jitter, lambda x: x) if jitter else nullcontext()
    )
    is_compiled = "torch._dynamo" in sys.modules
    default, mode = torch.get_default_dtype(), _InDouble(jitter, is_widened)
    torch.set_default_dtype(torch.float64)
    try:
        with (
            torch.compiler.set_stance("force_eager") if is_compiled else nullcontext(),
            saving,
            mode,
        ):
            yield mode.widened
    finally:
        torch.set_default_dtype(default)


class RaisingOnHost(TorchFunctionMode):  # type: ignore[misc]
    """Tries on the host first the calls that refuse a value by a device-side assert, after which
    a process has no GPU. Indices can be bad only once the reference has made some of numbers."""

    def __init__(self) -> None:
        super().__init__()
        self._has_made_indices = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_compiling():
            return func(*args, **kwargs or {})
        name = getattr(func, "__name__", "")
        name = name if name.startswith("__") else name.rstrip("_")
        if name in _ASSERT_ON_VALUES or (self._has_made_indices and name in _ASSERT_ON_INDICES):
            func(*_mapped(_on_host, args), **_mapped(_on_host, kwargs or {}))
        found = func(*args, **kwargs or {})
        if name in ("long", "int", "to", "type") and isinstance(found, torch.Tensor):
            is_index = found.dtype in (torch.int32, torch.int64)
            self._has_made_indices |= is_index and args[0].is_floating_point()
        return found


def _on_host(x: Any) -> Any:
    return x.detach().to("cpu", copy=True) if isinstance(x, torch.Tensor) else x
