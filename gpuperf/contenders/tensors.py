"""`arrays: torch`: the operands as tensors that share their memory, on the timed stream."""

from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from gpuperf.core.contender import Call
from gpuperf.core.errors import CompileError, Unsupported

# NumPy's DLPack lacks these, so they cross as integers of their size.
_AS_INTEGERS = {"bfloat16": "int16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}


class Tensors:
    def __init__(self, device: Any) -> None:
        try:
            self._torch: Any = import_module("torch")
        except ImportError as error:
            raise CompileError(f"`arrays: torch` needs PyTorch: {error}") from None
        self._xp, self._on_gpu = device.xp, device.kind == "cuda"
        if self._on_gpu and not self._torch.cuda.is_available():
            raise CompileError(f"PyTorch {self._torch.__version__} cannot use this GPU")

    def convert(self, call: partial[object]) -> partial[object]:
        keywords = {name: self._tensor(x) for name, x in call.keywords.items()}
        return partial(call.func, *map(self._tensor, call.args), **keywords)

    def _tensor(self, array: Any) -> Any:
        if type(array) is tuple:  # as `out` is, for several outputs
            return tuple(map(self._tensor, array))
        if not isinstance(array, self._xp.ndarray):
            return array
        if min(array.strides, default=0) < 0:
            raise Unsupported("an input has a negative stride, which a tensor cannot have")
        name = array.dtype.name
        crossing = array.view(_AS_INTEGERS[name]) if name in _AS_INTEGERS else array
        tensor = self._torch.from_dlpack(crossing)
        return tensor.view(getattr(self._torch, name)) if name in _AS_INTEGERS else tensor

    def on_current_stream(self, call: Call) -> Call:
        """CuPy's. That is the default stream of both, except while a graph is captured."""
        if not self._on_gpu:
            return call
        torch, current = self._torch, self._xp.cuda.get_current_stream
        external = cache(torch.cuda.ExternalStream)

        def on_stream() -> object:
            if not (pointer := current().ptr):
                return call()
            with torch.cuda.stream(external(pointer)):
                return call()

        return on_stream

    def unwrap(self, returned: Any) -> Any:
        if isinstance(returned, tuple):
            return tuple(map(self.unwrap, returned))
        # A subclass could put off its work until now.
        if type(returned) is not self._torch.Tensor:
            return returned
        tensor = self._torch.Tensor.detach(returned)
        if (name := str(tensor.dtype).removeprefix("torch.")) not in _AS_INTEGERS:
            return self._xp.from_dlpack(tensor)
        crossing = tensor.view(getattr(self._torch, _AS_INTEGERS[name]))
        return self._xp.from_dlpack(crossing).view(np.dtype(name))
