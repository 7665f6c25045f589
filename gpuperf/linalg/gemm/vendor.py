"""A product by cuBLAS, for `matmul`."""

from functools import cache

import numpy as np
from nvmath.bindings import cublas

from gpuperf.backends.cuda.cublas import PREFIXES, WORKSPACE_BYTES, handle_key
from gpuperf.linalg.gemm.product import Product


@cache
class _Handle:
    """It gets a workspace with each call. That keeps the bits the same whatever other streams do,
    and ties no memory to a stream that may not last."""

    def __init__(self, device: int, thread: int) -> None:
        self.pointer: int = cublas.create()
        self._using = -1, -1

    def use(self, stream: int, workspace: int) -> None:
        if self._using != (stream, workspace):
            cublas.set_stream(self.pointer, stream)  # First: it resets the workspace.
            cublas.set_workspace(self.pointer, workspace, WORKSPACE_BYTES)
            self._using = stream, workspace


class Vendor:
    """Serves the thread that made it."""

    scratch_bytes, counter_bytes = WORKSPACE_BYTES, 0

    def __init__(self, product: Product) -> None:
        self._handle, self._scalars = _Handle(*handle_key()[:2]), np.zeros(2, product.dtype)
        self._held: object = None  # in those
        is_batch, alpha = product.count > 1, self._scalars.ctypes.data
        name = PREFIXES[product.dtype] + ("gemm_strided_batched" if is_batch else "gemm")
        self._function = getattr(cublas, name)
        trans = map("NTC".index, product.trans)
        self._head = self._handle.pointer, *trans, product.m, product.n, product.k, alpha
        a, b, c = ([x.ld, *[x.stride] * is_batch] for x in (product.a, product.b, product.c))
        self._after = a, [*b, alpha + self._scalars.itemsize], c + [product.count] * is_batch

    def start(
        self, addresses: tuple[int, ...], scalars: tuple[complex, complex], stream: int
    ) -> None:
        (a, b, c, scratch, _), (after_a, after_b, after_c) = addresses, self._after
        if scalars != self._held:
            self._scalars[:] = (
                [x.real for x in scalars] if self._scalars.dtype.kind == "f" else scalars
            )
            self._held = scalars
        self._handle.use(stream, scratch)
        self._function(*self._head, a, *after_a, b, *after_b, c, *after_c)
