"""Whose kernel `matmul` gives a product to. The choice depends on the sizes and the card alone."""

import os

from gpuperf.backends.cuda.plan import Hardware, Plan
from gpuperf.core.precision import own_arithmetic
from gpuperf.linalg.gemm import batched, split_fp16, split_int8, stream_k
from gpuperf.linalg.gemm.product import Product

_SMALL = 128  # the side up to which launches and memory count for more than arithmetic
_FILL = 8192  # elements of C for each SM
_THIN = 32  # Under this, most of any tile of ours is padding, and cuBLAS has kernels for vectors.


def own_plan(
    hardware: Hardware, product: Product, arithmetic: str, is_measured: bool
) -> Plan | None:
    """None leaves it to cuBLAS. Only a plan that `takes_stacks` does more than the first member."""
    if arithmetic == "fp16x3":
        return split_fp16.plan(hardware, product)
    if arithmetic == "fp64_int8" and (split := split_int8.plan_if_faster(hardware, product)):
        return split
    if _vendor_can(product) and (not is_measured or _vendor_is_faster(hardware, product)):
        return None
    if product.dtype == "float32" and product.count == 1:
        return stream_k.plan(hardware, product)
    return batched.plan(hardware, product)


def _vendor_is_faster(hardware: Hardware, product: Product) -> bool:
    is_small = max(product.m, product.n, product.k) <= _SMALL
    is_thin = min(product.m, product.n) < _THIN
    if product.dtype == "float32" and product.count == 1:
        return is_thin and not is_small
    # In single precision, FP64 tensor cores beat the FP32 units once C gives them enough tiles.
    fills_the_card = product.m * product.n * product.count >= _FILL * hardware.sm_count
    wins_at_length = own_arithmetic(product.dtype) == "fp32" and fills_the_card and not is_thin
    return not (is_small or wins_at_length)


def is_forced_to_tf32(dtype: str) -> bool:
    """Whether the environment makes cuBLAS multiply this dtype in TF32."""
    return own_arithmetic(dtype) == "fp32" and os.getenv("NVIDIA_TF32_OVERRIDE", "0") != "0"


def _vendor_can(product: Product) -> bool:
    """It takes no reversed or broadcast lines."""
    if is_forced_to_tf32(product.dtype):
        return False
    m, n, k, (a_along_k, b_along_k) = product.m, product.n, product.k, product.along_k
    rows = k if a_along_k else m, k if b_along_k else n, m
    return max(m, n, k, product.count) < 2**31 and all(
        least <= x.ld < 2**31 and x.stride >= 0
        for x, least in zip((product.a, product.b, product.c), rows, strict=True)
    )
