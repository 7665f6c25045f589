"""Fill memory with words of which no two are alike, and check them."""

from ctypes import Structure, c_uint64
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from gpuperf.backends.cuda.plan import Source
from gpuperf.core.device import Array, Device
from gpuperf.operations.exact.common import Tally, launch, mixed, pointer

SOURCE = Source(Path(__file__).with_name("patterns.cu"), "rewrite")
_EVERY_BIT = 2**64 - 1


class Pattern(Structure):
    """The word at index i is mixed(key + i) ^ mask."""

    _fields_ = (("key", c_uint64), ("mask", c_uint64))

    def inverted(self) -> Self:
        return type(self)(self.key, self.mask ^ _EVERY_BIT)

    def from_index(self, index: int) -> Self:
        return type(self)(self.key + index, self.mask)


class Writer:
    """Each word is written and checked by the processor whose memory holds it."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._mixed = lru_cache(2)(mixed)  # a source's and a target's

    def write(self, words: Array, pattern: Pattern) -> None:
        self.rewrite(words, pattern, pattern, None)

    def rewrite(self, words: Array, before: Pattern, after: Pattern, tally: Tally | None) -> None:
        """Count the words that are not as in `before`."""
        if not isinstance(words, np.ndarray):
            counted = pointer(tally and tally.words)
            launch(
                self._device, SOURCE, pointer(words), c_uint64(words.size), before, after, counted
            )
            return
        self._device.synchronize()  # A GPU may still be copying.
        if tally:
            unmasked = self._mixed(before.key, words.size)
            tally.compare(words, unmasked ^ np.uint64(before.mask) if before.mask else unmasked)
        np.bitwise_xor(self._mixed(after.key, words.size), np.uint64(after.mask), out=words)
