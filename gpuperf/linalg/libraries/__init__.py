"""NumPy, CuPy and PyTorch behind one interface. Each of the three modules here has:

    xp, ARRAY        the library, and its type of array
    kernel_dtype     the name of an array's dtype, if we have kernels for such arrays
    adopted          another library's array as one of this
    empty, converted new matrices, and a matrix in a dtype, all column-major
    by_rows, zeros, identity, assign
    norms            Frobenius, of each matrix
    matmul, qr       the library's own calls, with NumPy's results
    qr_to_apply      the reduced QR of a tall matrix, whose Q need only multiply
    substituted      R^-1 C or R^-H C
    common_dtype     that of a least-squares solution
    card             the name and SM count of the GPU that holds all of these arrays, or None
    place            an array's strides in elements, and its device
    is_particular    whether the library's settings ask for what our kernels do not do
    to_host, is_compiling, is_capturing, CAN_BE_CAPTURED

The two that have arrays on GPUs also have:

    new_product      an empty result for matmul
    on_card, shared  a context in which CuPy uses the library's stream and allocator, and an array
                     as CuPy's
"""

import sys
from functools import cache
from typing import Any

import numpy as np

Library = Any
_DLPACK_GPU = (2, 13)  # device and managed memory


def of(*arguments: Any) -> Library:
    """That of the first which is a tensor or on a GPU, or else NumPy."""
    # Whoever has a library's array has imported that library.
    torch: Any = sys.modules.get("torch")
    for x in arguments:
        if torch is not None and isinstance(x, torch.Tensor):
            if not torch.compiler.is_compiling():
                return _tensors()
            from gpuperf.linalg.libraries import tensors

            return tensors
        if type(x).__module__ == "cupy" or is_on_gpu(x):
            return _cupy_arrays()
    return _numpy_arrays()


def is_on_gpu(x: Any) -> bool:
    if isinstance(x, np.ndarray):
        return False
    return hasattr(x, "__dlpack_device__") and x.__dlpack_device__()[0] in _DLPACK_GPU


# Here and elsewhere in linalg/, since an import statement takes microseconds each time.
@cache
def _tensors() -> Any:
    from gpuperf.linalg.libraries import tensors

    return tensors


@cache
def _cupy_arrays() -> Any:
    from gpuperf.linalg.libraries import cupy_arrays

    return cupy_arrays


@cache
def _numpy_arrays() -> Any:
    from gpuperf.linalg.libraries import numpy_arrays

    return numpy_arrays
