"""Whose code a worker is running, and until when, in memory that its supervisor shares.

A message would wake the supervisor just before a timed call. This it reads when it likes.
"""

import ctypes
import json
import mmap
import os
from typing import Self

ContenderId = tuple[str, int]


class Status(ctypes.Structure):
    _fields_ = (("deadline_s", ctypes.c_double), ("_blamed", ctypes.c_char * (1 << 16)))
    deadline_s: float  # on the monotonic clock; 0 for none
    _blamed: bytes

    @classmethod
    def shared_through(cls, descriptor: int) -> Self:
        os.ftruncate(descriptor, ctypes.sizeof(cls))
        return cls.from_buffer(mmap.mmap(descriptor, 0))

    def blame(self, contender_id: ContenderId | None) -> None:
        self._blamed = json.dumps(contender_id).encode() if contender_id else b""

    def blamed(self) -> ContenderId | None:
        try:
            name, streams = json.loads(self._blamed)
        except ValueError:  # Nobody, or the worker was killed as it wrote.
            return None
        return name, streams
