"""PyTorch as the checker's array library. Only imported where there are tensors."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from gpuperf.checking import torch_modes, torch_settings
from gpuperf.checking.arrays import Library, dtype_of, is_complex, is_floating, native
from gpuperf.core.device import Array

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Tensors(Library):
    sums_in_fp32 = True

    def __init__(self, device: Any) -> None:
        self.xp, self.device, self._on_gpu = torch, device, device.type == "cuda"
        self.array_name = f"dense torch.Tensor on {device}"
        self._used_bytes = 0

    @property
    def setting(self) -> str:
        return str(self.device)

    def objection_to(self, x: Array) -> str | None:
        if x.is_meta or x.layout != torch.strided or x.is_nested:
            return "is no dense tensor with values"
        return super().objection_to(x)

    def owns(self, x: Any) -> bool:
        """No subclass, which could put off its work until it is read."""
        is_plain = type(x) in (torch.Tensor, torch.nn.Parameter)
        return is_plain and x.device == self.device and x.layout == torch.strided

    def asarray(self, x: Any) -> Array:
        if isinstance(x, np.ndarray | np.generic):
            bits = np.array(native(np).bits(np.asarray(x)), order="K")
            x = torch.from_numpy(bits).view(self.dtype(dtype_of(x)))
        return torch.as_tensor(x, device=self.device)

    def dtype(self, name: str) -> Any:
        return getattr(torch, "float8_e4m3fn" if name == "float8_e4m3" else name)

    def cast(self, x: Array, dtype: str) -> Array:
        return self.detached(x).to(self.dtype(dtype), copy=True)

    def copy(self, x: Array) -> Array:
        return self.detached(x).clone()

    def bits(self, x: Array) -> Array:
        x = self.detached(x)
        return x if is_complex(x) else x.view(_INTEGERS[x.element_size()])

    def to_host(self, x: Array) -> Array:
        return self.at_least_single(self.detached(x)).cpu().numpy()

    def generator(self, seed: int) -> Any:
        return torch.Generator(self.device).manual_seed(seed)

    def uniform(self, shape: Sequence[int], seed: int) -> Array:
        random = self.generator(seed)
        return torch.rand(tuple(shape), generator=random, device=self.device, dtype=torch.float32)

    def sort(self, x: Array, axis: int) -> Array:
        return x.sort(axis).values

    def empty_bytes(self, size_bytes: int) -> Array:
        return torch.empty(size_bytes, dtype=torch.uint8, device=self.device)

    def strided(self, memory: Array, dtype: str, shape: Sequence[int], steps: list[int]) -> Array:
        # By DLPack, for a storage of its own: compiled code may take a view's offset to be 0.
        return torch.from_dlpack(memory).view(self.dtype(dtype)).as_strided(tuple(shape), steps)

    def assign(self, target: Array, values: Array) -> None:
        # PyTorch refuses to write an element twice, as in an expanded tensor.
        once = tuple(slice(None) if step else slice(1) for step in target.stride())
        self.detached(target)[once].copy_(self.detached(values)[once])

    def like_input(self, x: Array, original: Array) -> Array:
        return x.detach().requires_grad_() if is_floating(x) and original.requires_grad else x

    def detached(self, x: Array) -> Array:
        return x.detach().resolve_conj().resolve_neg()

    def was_written(self, x: Array, original: Array) -> bool:
        """Even with the values that it had."""
        return (not x.is_inference() and x._version > 0) or self.differ(x, original)

    def in_double(
        self, jitter: Callable[[Array], Array] | None, is_widened: bool
    ) -> AbstractContextManager[Any]:
        return torch_modes.in_double(jitter, is_widened)

    def settings(self) -> Callable[[], AbstractContextManager[Any]]:
        return partial(torch_settings.in_force, torch_settings.current())

    @contextmanager
    def drawing(self, seed: int) -> Iterator[None]:
        """New tensors are on its device, and come from this seed."""
        if self._on_gpu:
            torch.cuda.init()
        with self.seeded(seed), self.device:
            yield

    def release(self) -> None:
        if self._on_gpu:
            torch.cuda.empty_cache()
            if cupy := sys.modules.get("cupy"):  # The timer's copies of the operands.
                cupy.get_default_memory_pool().free_all_blocks()

    def reserve(self, size_bytes: int) -> None:
        if self._on_gpu:
            self.release()
            self.empty_bytes(size_bytes + size_bytes // 16)
            torch.cuda.reset_peak_memory_stats(self.device)
            self._used_bytes = torch.cuda.memory_allocated(self.device)

    def peak_bytes(self) -> int:
        return (
            int(torch.cuda.max_memory_allocated(self.device) - self._used_bytes)
            if self._on_gpu
            else 0
        )

    def outside_its_domain(self) -> AbstractContextManager[Any]:
        return torch_modes.RaisingOnHost() if self._on_gpu else nullcontext()

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        with seeded_generators(seed), native(np).seeded(seed):
            yield

    @contextmanager
    def on_default_stream(self) -> Iterator[None]:
        """And on its card."""
        stream = torch.cuda.default_stream(self.device) if self._on_gpu else None
        with (
            torch.cuda.device(self.device) if stream else nullcontext(),
            torch.cuda.stream(stream) if stream else nullcontext(),
        ):
            yield

    def synchronize(self) -> None:
        if self._on_gpu:
            torch.cuda.synchronize(self.device)


@contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """The host's and each card's. torch.manual_seed would also leave a seed for cards unopened."""
    cards = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
    states = {one: one.get_state() for one in (torch.default_generator, *cards)}
    try:
        for one in states:
            one.manual_seed(seed)
        yield
    finally:
        for one, state in states.items():
            one.set_state(state)


_tensors = cache(Tensors)


def tensors_on(device: Any) -> Tensors:
    return _tensors(torch.device(device))
