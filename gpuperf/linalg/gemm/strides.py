"""How a CuPy matrix, or a stack of them, lies in memory."""

from gpuperf.core.device import Array


def transposed(x: Array) -> Array:
    return x.swapaxes(-2, -1)


def column_major(x: Array) -> bool:
    return bool(x.shape[-2] <= 1 or x.strides[-2] == x.itemsize)


def has_unit_stride(x: Array) -> bool:
    return column_major(x) or column_major(transposed(x))


def leading_dimension(by_columns: Array) -> int:
    return int(by_columns.strides[-1] // by_columns.itemsize)


def may_overlap(x: Array, y: Array) -> bool:
    """By address, since cupy.may_share_memory trusts two imports of one buffer to be apart."""

    def span(array: Array) -> range:
        steps = [(side - 1) * step for side, step in zip(array.shape, array.strides, strict=True)]
        first = array.data.ptr + sum(step for step in steps if step < 0)
        return range(first, first + sum(map(abs, steps)) + array.itemsize)

    one, other = span(x), span(y)
    return one.start < other.stop and other.start < one.stop


def overlaps_itself(x: Array) -> bool:
    reach = x.itemsize
    for stride, side in sorted(zip(map(abs, x.strides), x.shape, strict=True)):
        if side > 1 and stride < reach:
            return True
        reach += stride * (side - 1)
    return False
