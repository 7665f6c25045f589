"""What NumPy, CuPy and PyTorch spell differently. The checker uses their common names directly.

It computes in the arrays' own library, so that tensors need neither CuPy nor a second memory pool.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from math import prod, sqrt
from typing import Any

import numpy as np

from gpuperf.backends import formats
from gpuperf.backends.buffers import any_differ
from gpuperf.backends.host import generator
from gpuperf.core.device import Array
from gpuperf.core.precision import DTYPES

Inputs = dict[str, Any]  # arrays, and whatever else the user passes along
Outputs = tuple[Array, ...]
SINGLE = 2.0**-24  # FP32's unit roundoff


@dataclass(frozen=True)
class Format:
    rounding: float  # the unit roundoff
    floor: float  # under which a value may be lost altogether
    largest: float

    @property
    def is_narrow(self) -> bool:
        return self.rounding > SINGLE


def _format(dtype: str, largest: float) -> Format:
    return Format(DTYPES[dtype].rounding, DTYPES[dtype].floor, largest)


# By the names that arrays have.
FORMATS = {
    **{name: _format(name, 2.0**1023) for name in ("float64", "complex128")},
    **{name: _format(name, 2.0**127) for name in ("float32", "complex64", "bfloat16")},
    "float16": _format("float16", 65504),
    "float8_e4m3fn": _format("float8_e4m3", 448),
    "float8_e5m2": Format(2.0**-3, 2.0**-16, 57344),  # which no point has
}


def is_tensor(x: Any) -> bool:
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].Tensor)


def is_array(x: Any) -> bool:
    return is_tensor(x) or (hasattr(x, "strides") and not isinstance(x, np.generic))


def dtype_of(x: Array) -> str:
    return str(x.dtype).removeprefix("torch.")


def is_floating(x: Any) -> bool:
    """Whether it is an array of real or complex numbers."""
    return is_array(x) and dtype_of(x) in FORMATS


def is_complex(x: Array) -> bool:
    return dtype_of(x).startswith("complex")


def is_fp8(dtype: str) -> bool:
    return dtype.startswith("float8")


def count(x: Array) -> int:
    return prod(x.shape)


def rms(values: Array) -> float:
    """Of real values of any size, whose squares might leave the range."""
    if not (largest := float(abs(values).max())):
        return 0.0
    return largest * sqrt(float(((values / largest) ** 2).mean()))


@cache
def _fp8_values(xp: Any, dtype: Any) -> Array:
    return xp.asarray(formats.fp8_values(dtype))


class Library:
    """NumPy or CuPy."""

    # NumPy keeps a sum of 16-bit values in 16 bits, which no kernel should.
    sums_in_fp32 = False

    def __init__(self, xp: Any) -> None:
        self.xp = xp
        self.array_name = f"{xp.__name__}.ndarray"

    @property
    def setting(self) -> str:
        """The value of `device` that selects its device."""
        return "cpu" if self.xp is np else f"cuda:{self.xp.cuda.Device().id}"

    def objection_to(self, x: Array) -> str | None:
        """Why it cannot be an input, if it cannot."""
        is_number = is_floating(x) or dtype_of(x).startswith(("int", "uint", "bool"))
        return (
            None if is_number else f"has the dtype {dtype_of(x)}, which the checker does not know"
        )

    def owns(self, x: object) -> bool:
        return isinstance(x, (np.ndarray, np.generic) if self.xp is np else self.xp.ndarray)

    def asarray(self, x: Any) -> Array:
        if isinstance(x, np.ndarray) and is_fp8(dtype_of(x)):
            return self.xp.asarray(x.view(np.uint8)).view(x.dtype)
        return self.xp.asarray(x)

    def dtype(self, name: str) -> Any:
        return formats.numpy_dtype(name)

    def item_bytes(self, name: str) -> int:
        return int(self.dtype(name).itemsize)

    def cast(self, x: Array, dtype: str) -> Array:
        """Always a new array. FP8 goes through its bytes, since CuPy cannot compute in it."""
        if dtype == dtype_of(x):
            return self.copy(x)
        if is_fp8(dtype_of(x)):
            x = _fp8_values(self.xp, x.dtype)[x.view(np.uint8)]
        if dtype == "float8_e4m3fn" and self.xp is not np:
            return formats.encode(self.xp, x.astype(np.float32), "float8_e4m3").view(
                self.dtype(dtype)
            )
        if is_fp8(dtype):
            return self.asarray(self.to_host(x).astype(self.dtype(dtype)))
        return self.xp.asarray(x.astype(self.dtype(dtype)))

    def copy(self, x: Array) -> Array:
        return self.bits(x).copy(order="K").view(x.dtype)

    def bits(self, x: Array) -> Array:
        """A view that equals itself where it is NaN. Complex numbers stay as they are."""
        return x if is_complex(x) else x.view(f"u{x.itemsize}")

    def to_host(self, x: Array) -> Array:
        return np.asarray(x) if self.xp is np else x.get()

    def all_to_host(self, values: Inputs) -> Inputs:
        return {name: self.to_host(x) if self.owns(x) else x for name, x in values.items()}

    def uniform(self, shape: Sequence[int], seed: int) -> Array:
        """From 0 to 1, in float32."""
        return generator(self.xp, seed).random(prod(shape), dtype=np.float32).reshape(shape)

    def sort(self, x: Array, axis: int) -> Array:
        return self.xp.sort(x, axis)

    def empty_bytes(self, size_bytes: int) -> Array:
        return self.xp.empty(size_bytes, np.uint8)

    def strided(self, memory: Array, dtype: str, shape: Sequence[int], steps: list[int]) -> Array:
        """A view of bytes, whose first element is at their start."""
        item_bytes = self.item_bytes(dtype)
        # NumPy's as_strided would lose the types that it learns from ml_dtypes.
        start = memory.view(f"u{item_bytes}" if item_bytes <= 2 else self.dtype(dtype))
        strides = tuple(step * item_bytes for step in steps)
        view = self.xp.lib.stride_tricks.as_strided(start, tuple(shape), strides)
        return view.view(self.dtype(dtype))

    def assign(self, target: Array, values: Array) -> None:
        self.bits(target)[...] = self.bits(values)

    def like_input(self, x: Array, original: Array) -> Array:
        """With whatever a function may need of an input beside its values."""
        return x

    def detached(self, x: Array) -> Array:
        return x

    def was_written(self, x: Array, original: Array) -> bool:
        """`x` was a fresh copy."""
        return self.differ(x, original)

    def in_double(
        self, jitter: Callable[[Array], Array] | None, is_widened: bool
    ) -> AbstractContextManager[Any]:
        """Around a reference that has float64 inputs. `jitter` is for values that it keeps."""
        return nullcontext(lambda returned: returned)

    def outside_its_domain(self) -> AbstractContextManager[Any]:
        """Around a reference whose inputs it may refuse."""
        return nullcontext()

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Seeds the library's global generators, and then puts them back."""
        host = np.random.get_state()
        own = None if self.xp is np else self.xp.random.get_random_state()
        try:
            np.random.seed(seed % 2**32)
            if own:
                self.xp.random.set_random_state(self.xp.random.RandomState(seed))
            yield
        finally:
            np.random.set_state(host)
            if own:
                self.xp.random.set_random_state(own)

    def settings(self) -> Callable[[], AbstractContextManager[Any]]:
        """What puts its present settings of precision in force for a while."""
        return nullcontext

    def on_default_stream(self) -> AbstractContextManager[Any]:
        return nullcontext() if self.xp is np else self.xp.cuda.Stream.null

    def synchronize(self) -> None:
        if self.xp is not np:
            self.xp.cuda.runtime.deviceSynchronize()

    def release(self) -> None:
        """Gives the memory that it holds unused back to the card, if it can `reserve` it again."""

    def reserve(self, size_bytes: int) -> None:
        """Has so much unused memory at hand, and begins to count for `peak_bytes`."""

    def peak_bytes(self) -> int:
        """That were needed since `reserve`."""
        return 0

    def double(self, x: Any) -> Any:
        """A copy, in double precision if it is floating."""
        if is_floating(x):
            return self.cast(x, "complex128" if is_complex(x) else "float64")
        return self.copy(x) if is_array(x) else x

    def at_least_single(self, x: Any) -> Any:
        return self.cast(x, "float32") if is_floating(x) and FORMATS[dtype_of(x)].is_narrow else x

    def differ(self, left: Array, right: Array) -> bool:
        return bool(count(left)) and any_differ(self.bits(left), self.bits(right))

    def finite(self, values: Array) -> Array:
        """With 0 for NaN and Inf."""
        return self.xp.where(self.xp.isfinite(values), values, 0)

    def sample(self, x: Array, most: int = 1 << 14) -> Array:
        """On the host and in double precision, from all over it."""
        while x.ndim and count(x) > most << 6:
            axis = max(range(x.ndim), key=x.shape.__getitem__)
            x = x[(slice(None),) * axis + (slice(None, None, 3),)]
        return self.to_host(self.double(x.reshape(-1)[:: count(x) // most | 1]))

    def place_of_largest(self, values: Array) -> int:
        return int((values * 1).argmax())


native = cache(Library)


def library_of(x: Array) -> Library:
    if is_tensor(x):
        from gpuperf.checking.tensors import tensors_on

        return tensors_on(x.device)
    return native(np if isinstance(x, np.ndarray) else sys.modules["cupy"])
