"""The descriptor from which the Tensor Memory Accelerator copies tiles."""

import ctypes
from collections.abc import Sequence
from typing import Any

from gpuperf.backends.cuda.launcher import driver
from gpuperf.core.contender import Pointer
from gpuperf.core.errors import CompileError, Unsupported

BYTES = 128
# By dtype: CUtensorMapDataType, and an element's bytes.
ELEMENTS = {
    "uint8": (0, 1),
    "float8_e4m3": (0, 1),
    "int32": (3, 4),
    "int64": (5, 8),
    "float16": (6, 2),
    "float32": (7, 4),
    "float64": (8, 8),
    "complex64": (8, 8),
    "bfloat16": (9, 2),
    "tf32": (11, 4),
}
SWIZZLES = (0, 32, 64, 128)  # bytes, in the order of CUtensorMapSwizzle
PROMOTIONS = (0, 64, 128, 256)  # and of CUtensorMapL2promotion
_ALIGNMENT, _MOST_BOX = 16, 256


def check(tensor: Pointer, box: Sequence[int], swizzle: int) -> None:
    """The driver has one error for all of these."""
    if tensor.dtype not in ELEMENTS:
        raise CompileError(f"TMA does not take {tensor.dtype}; give `dtype`: {', '.join(ELEMENTS)}")
    if not len(box) == len(tensor.shape) == len(tensor.strides):
        raise CompileError(
            f"`box` has {len(box)} sides, the shape {len(tensor.shape)} and the strides "
            f"{len(tensor.strides)}; give as many of each"
        )
    item_bytes = ELEMENTS[tensor.dtype][1]
    row_bytes = box[0] * item_bytes
    if not all(1 <= side <= _MOST_BOX for side in box):
        raise Unsupported(f"its box is {tuple(box)}, and a side can be 1 to {_MOST_BOX}")
    if row_bytes % _ALIGNMENT or row_bytes > (swizzle or row_bytes):
        raise Unsupported(
            f"its box's first side has {row_bytes} bytes, which must be a multiple of "
            f"{_ALIGNMENT} and within any swizzle"
        )
    steps = [stride * item_bytes for stride in tensor.strides[1:]]
    if tensor.strides[0] != 1 or any(x % _ALIGNMENT for x in (tensor.address, *steps)):
        raise Unsupported(
            f"TMA needs a contiguous first side, and an address and other strides of whole "
            f"{_ALIGNMENT} bytes; the strides are {tensor.strides} elements"
        )


def encode(tensor: Pointer, box: Sequence[int], swizzle: int, l2_promotion: int) -> bytes:
    check(tensor, box, swizzle)
    kind, item_bytes = ELEMENTS[str(tensor.dtype)]
    room = ctypes.create_string_buffer(2 * BYTES)
    aligned = ctypes.addressof(room) + -ctypes.addressof(room) % BYTES

    def array(of: Any, values: Sequence[int]) -> Any:
        return (of * len(box))(*values)

    status = driver().cuTensorMapEncodeTiled(
        *(ctypes.c_void_p(aligned), kind, len(box), ctypes.c_void_p(tensor.address)),
        array(ctypes.c_uint64, tensor.shape),
        array(ctypes.c_uint64, [stride * item_bytes for stride in tensor.strides[1:]]),
        array(ctypes.c_uint32, box),
        array(ctypes.c_uint32, [1] * len(box)),
        # No interleaving, and zeros outside the tensor.
        *(0, SWIZZLES.index(swizzle), PROMOTIONS.index(l2_promotion), 0),
    )
    if status:
        raise Unsupported(
            f"the driver refuses shape {tensor.shape}, strides {tensor.strides} and box "
            f"{tuple(box)} (error {status})"
        )
    return ctypes.string_at(aligned, BYTES)
