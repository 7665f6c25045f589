"""cuBLASLt: the algorithms that it proposes for a product, and their calls."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cupy
import numpy as np
from nvmath.bindings import cublas
from nvmath.bindings import cublasLt as lt

from gpuperf.backends.cuda.cublas import DATA_TYPES, WORKSPACE_BYTES, handle_key, workspace
from gpuperf.core.contender import Call
from gpuperf.core.precision import DTYPES

_NOT_SUPPORTED = (7, 8, 15)  # cublasStatus_t: an invalid value, the architecture, anything else


@cache
def _handle(device: int) -> int:
    handle: int = lt.create()
    return handle


def _set(setter: Any, owner: int, attribute: int, value: np.generic) -> None:
    held = np.array(value)
    setter(owner, attribute, held.ctypes.data, held.nbytes)


class Product:
    """Of column-major matrices without gaps, with its sums in FP32 or, for FP64 data, in FP64.

    Its few descriptors last as long as the process.
    """

    def __init__(self, dtype: str, out_dtype: str, trans: str, m: int, n: int, k: int) -> None:
        known = DTYPES[dtype]
        compute = cublas.ComputeType[f"COMPUTE_{64 if known.arithmetic == 'fp64' else 32}F"]
        self.descriptor = lt.matmul_desc_create(
            compute, DATA_TYPES["float32" if known.is_narrow else dtype]
        )
        sides = lt.MatmulDescAttribute.TRANSA, lt.MatmulDescAttribute.TRANSB
        for side, letter in zip(
            sides, trans if known.is_complex else trans.replace("C", "T"), strict=True
        ):
            _set(lt.matmul_desc_set_attribute, self.descriptor, side, np.int32("NTC".index(letter)))
        stored = (
            (dtype, *((m, k) if trans[0] == "N" else (k, m))),
            (dtype, *((k, n) if trans[1] == "N" else (n, k))),
            (out_dtype, m, n),
        )
        self.layouts = [
            lt.matrix_layout_create(DATA_TYPES[kind], rows, columns, rows)
            for kind, rows, columns in stored
        ]
        self._is_narrow = DTYPES[out_dtype].is_narrow

    def algorithms(self, most: int) -> list["Algorithm"]:
        """The most promising first. None keeps a partial sum in fewer bits than FP32."""
        preference, keys = lt.matmul_preference_create(), lt.MatmulPreferenceAttribute
        schemes = lt.ReductionScheme.COMPUTE_TYPE if self._is_narrow else lt.ReductionScheme.MASK
        setter = lt.matmul_preference_set_attribute
        _set(setter, preference, keys.MAX_WORKSPACE_BYTES, np.uint64(WORKSPACE_BYTES))
        _set(setter, preference, keys.REDUCTION_SCHEME_MASK, np.uint32(schemes))
        found, count = np.zeros(most, lt.matmul_heuristic_result_dtype), np.zeros(1, np.int32)
        described = self.descriptor, *self.layouts, self.layouts[2], preference
        try:
            lt.matmul_algo_get_heuristic(
                _handle(cupy.cuda.runtime.getDevice()),
                *described,
                most,
                found.ctypes.data,
                count.ctypes.data,
            )
        except lt.cuBLASLtError as error:
            if error.status not in _NOT_SUPPORTED:
                raise
        finally:
            lt.matmul_preference_destroy(preference)
        return [Algorithm(self, found[i : i + 1]) for i in range(count[0]) if not found["state"][i]]


@dataclass(frozen=True, eq=False)
class Algorithm:
    product: Product
    result: np.ndarray  # one heuristic result, which begins with the algorithm itself

    def bind(self, alpha: int, a: int, b: int, beta: int, c: int) -> Call:
        """What queues the product on the current stream. Takes addresses."""
        of_a, of_b, of_c = self.product.layouts
        operands = self.product.descriptor, alpha, a, of_a, b, of_b, beta, c, of_c, c, of_c

        def call() -> None:
            device, _, stream = key = handle_key()
            memory = workspace(*key).ptr, WORKSPACE_BYTES
            lt.matmul(_handle(device), *operands, self.result.ctypes.data, *memory, stream)

        return call
