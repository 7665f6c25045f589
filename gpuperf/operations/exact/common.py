"""Values that follow from their index alone, and the count of those that came out wrong."""

from ctypes import c_uint64
from typing import Any, NamedTuple

import numpy as np

from gpuperf.backends.buffers import address
from gpuperf.backends.cuda.plan import Kernel, Launch, Source
from gpuperf.core.device import Array

_THREADS, _BLOCKS_PER_SM = 256, 8
_MOST_NAMED_BITS = 4


def key_of(*seeds: int) -> int:
    """A counter to start from, with room above it for any index."""
    return int(np.random.SeedSequence(seeds).generate_state(1, np.uint64)[0]) >> 1


def mixed(key: int, count: int) -> Array:
    """SplitMix64's output for each counter from `key` on, as in common.cuh."""
    x = np.arange(count, dtype=np.uint64)
    x += np.uint64(key)
    x *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x ^= x >> np.uint64(shift)
        x *= np.uint64(factor)
    x ^= x >> np.uint64(31)
    return x


class Mismatch(NamedTuple):
    how_many: int
    # Of one of them.
    place: int
    found_bits: int
    expected_bits: int

    @property
    def flipped(self) -> str:
        """Which bits differ, if few do."""
        bits = [str(bit) for bit in range(64) if (self.found_bits ^ self.expected_bits) >> bit & 1]
        named = f" (bit {bits[0]} differs)" if len(bits) == 1 else f" (bits {', '.join(bits)})"
        return named * (len(bits) <= _MOST_NAMED_BITS)


class Tally:
    """Lies beside what is checked, so that a GPU can add to it while the host goes on."""

    def __init__(self, xp: Any) -> None:
        self.words = xp.zeros(len(Mismatch._fields), np.uint64)

    def compare(self, found: Array, expected: Array) -> None:
        """Flat arrays on the host."""
        wrong = np.flatnonzero(found != expected)
        if len(wrong) and not self.words[0]:
            bits = (x.view(f"u{x.itemsize}")[wrong[0]] for x in (found, expected))
            self.words[1:] = [int(x) for x in (wrong[0], *bits)]
        self.words[0] += np.uint64(len(wrong))

    def take(self) -> Mismatch | None:
        """Waits for the checks so far, and begins again."""
        if not (found := Mismatch(*self.words.tolist())).how_many:
            return None
        self.words.fill(0)
        return found


def pointer(array: Array | None) -> c_uint64:
    return c_uint64(0 if array is None else address(array))


def launch(device: Any, source: Source, *arguments: object, blocks: int | None = None) -> None:
    """By default with enough blocks to fill the card, for a kernel that strides over its work."""
    blocks = blocks or device.info.sm_count * _BLOCKS_PER_SM
    device.card.starter([Launch(Kernel(source, _THREADS), blocks, 0, arguments)])()
