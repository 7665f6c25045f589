"""Every launch goes through cuLaunchKernelEx, which has clusters and overlapping launches.

CuPy offers neither, and cuda.core takes no structure as an argument. It is called through ctypes
because cuda.bindings, on first use, asks the driver for entry points that it may lack, and
compute-sanitizer counts each as an error of the user's program.
"""

import ctypes
from functools import cache

from gpuperf.backends.cuda.plan import Launch, three

# CUlaunchAttributeID
_COOPERATIVE = 2
_CLUSTER_DIMENSION = 4
_PROGRAMMATIC_STREAM_SERIALIZATION = 6


class _Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint64), ("value", ctypes.c_uint * 16))


class _Config(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("attribute_count", ctypes.c_uint),
    )


@cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


class Launcher:
    def __init__(self, function: int, launch: Launch) -> None:
        self._function, self._arguments = ctypes.c_void_p(function), launch.arguments
        addresses = [ctypes.addressof(argument) for argument in self._arguments]
        self._addresses = (ctypes.c_void_p * len(addresses))(*addresses)
        attributes = []
        if launch.cluster:
            attributes.append(_Attribute(_CLUSTER_DIMENSION, three(launch.cluster)))
        if launch.cooperative:
            attributes.append(_Attribute(_COOPERATIVE, (1,)))
        if launch.overlapping:
            attributes.append(_Attribute(_PROGRAMMATIC_STREAM_SERIALIZATION, (1,)))
        self._config = _Config(
            grid=three(launch.blocks),
            block=three(launch.kernel.threads),
            shared_bytes=launch.shared_bytes,
            attributes=(_Attribute * len(attributes))(*attributes),
            attribute_count=len(attributes),
        )
        self._call = ctypes.byref(self._config), self._function, self._addresses, None

    def queue(self, stream: int) -> int:
        """Returns the driver's status, which is zero if all is well."""
        self._config.stream = stream
        return int(driver().cuLaunchKernelEx(*self._call))
