"""What the definitions of the GEMM operations share: axes, counts, and how users plug in."""

import itertools
import re
from collections.abc import Iterator, Sequence
from math import sqrt
from typing import Any

from gpuperf.backends.buffers import MOST_GUARD_BYTES
from gpuperf.core import sources, values
from gpuperf.core.axes import Axis
from gpuperf.core.contender import Contender, calls_from_python, vendor_contender
from gpuperf.core.operation import Interface, Values
from gpuperf.core.points import Point
from gpuperf.core.precision import BLAS_DTYPES, DTYPES
from gpuperf.linalg.gemm import split_fp16
from gpuperf.operations.gemm.inputs import KINDS, out_dtype
from gpuperf.operations.gemm.operands import INTEGERS, POINTER_ARRAYS, POINTERS
from gpuperf.operations.gemm.problem import GemmProblem

EVERY_TRANS = tuple(a + b for a in "NTC" for b in "NTC")
_SCALAR_RANGE = (1e-20, 1e20)
# C's scaling reaches 2^100 and 2^-100, and single precision ends at 2^128 and 2^-126.
_SCALED_SINGLE_SCALARS = (1e-3, 1e3)
_LARGEST_HALF = 65504
_LIBRARY_BYTES = 64 << 20


def _trans(value: object) -> str:
    if not re.fullmatch("[NTC]{2}", letters := str(value).strip().upper()):
        raise ValueError(f"found {value!r}; give N, T or C for each operand, such as NN or TN")
    return letters


def _scalar(value: object) -> float:
    low, high = _SCALAR_RANGE
    if (parsed := values.number(value)) and not low <= abs(parsed) <= high:
        raise ValueError(f"found {value}; use 0, or a magnitude from {low:g} to {high:g}")
    return parsed


AXES = {
    "trans": Axis("NN", _trans, help="N, T or C for each operand, such as TN"),
    "alpha": Axis(1.0, _scalar, help="The factor of A*B"),
    "beta": Axis(0.0, _scalar, help="The factor of C"),
    "input": [*KINDS],
}
_ARGUMENTS = ("m", "n", "k", "alpha", "a", "lda", "b", "ldb", "beta", "c", "ldc")
INTERFACE = Interface(
    forms=("python", "cuda", "library"),
    keys=("plain", "layout", "trans"),
    arguments=_ARGUMENTS,
    library_arguments=_ARGUMENTS,
    scalars=("alpha", "beta"),
    integers=INTEGERS,
    operands=(*POINTERS, *POINTER_ARRAYS, "alpha", "beta"),
    pointer_arrays=POINTER_ARRAYS,
)


def flops(point: Point) -> float:
    return float((8 if point.is_complex else 2) * point.k * elements(point)[2])


def elements(point: Point) -> tuple[int, int, int]:
    """Of A, B and C."""
    m, n, k, batch = point.m, point.n, point.k, point.get("batch", 1)
    return m * k * batch, k * n * batch, m * n * batch


def traffic_bytes(point: Point) -> float:
    a, b, c = elements(point)
    written = c * DTYPES[out_dtype(point)].item_bytes
    return float((a + b) * point.item_bytes + written * (2 if point.get("beta") else 1))


def footprint_bytes(point: Point) -> float:
    """Three copies of the operands, the answer and its comparison, and FP64 temporaries."""
    a, b, c = elements(point)
    wide_bytes = 16 if point.is_complex else 8
    at_once = min(a + b + c, max((a + b + c) // point.get("batch", 1), 3 << 24))
    held = 3 * (a + b + c) * max(point.item_bytes, 4) + c * 2 * (wide_bytes + 8)
    if point.input == "scaled" or DTYPES[point.dtype].is_narrow:
        held += c * (8 + wide_bytes)  # the scaling or the output's rounding, and a copy without it
    return float(held + 3 * at_once * wide_bytes + 3 * MOST_GUARD_BYTES + _LIBRARY_BYTES)


def combine(given: Values, sizes: Sequence[tuple[int, ...]]) -> Iterator[Values]:
    """Refuses an alpha or beta that would carry the answer out of range."""
    low, high = _SCALED_SINGLE_SCALARS
    for dtype, name in itertools.product(given["dtype"], ("alpha", "beta")):
        if "scaled" in given.get("input", ()) and DTYPES[dtype].arithmetic != "fp64":
            for scalar in (x for x in given.get(name, ()) if x and not low <= abs(x) <= high):
                raise ValueError(
                    f"{name}: found {scalar:g}, but with `input: scaled` the answer could leave "
                    f"the range of {dtype}; use 0, or a magnitude from {low:g} to {high:g}"
                )
    if "float16" in given.get("out_dtype", ()):
        k = max(size[-1] for size in sizes)
        product = 7 * sqrt(k) + 30 + (k / 4 if "uniform" in given.get("input", ()) else 0)
        alpha, beta = (
            max(map(abs, given.get("alpha", (1,)))),
            max(map(abs, given.get("beta", (0,)))),
        )
        if alpha * product + 7 * beta > _LARGEST_HALF:
            raise ValueError(
                f"with K = {k}, alpha {alpha:g} and beta {beta:g} the answer could leave the "
                "range of float16; use smaller ones, or `out_dtype: float32`"
            )
    yield given


def refusal(contender: Contender, point: Point) -> str | None:
    if point.trans not in (takes := contender.trans or ("NN",)):
        key = " (`trans`)" if contender.form else ""
        return f"it takes trans {', '.join(takes)} only, not {point.trans}{key}"
    if contender.form == "python" and point.is_complex and "C" in point.trans:
        return "it gets views of op(A) and op(B), and no view conjugates"
    if contender.plain and (point.get("alpha", 1), point.get("beta", 0)) != (1, 0):
        return "it computes C = A*B only (`plain: true`)"
    return None


SHARED: dict[str, Any] = {
    "size": ("m", "n", "k"),
    "flops": flops,
    "traffic_bytes": traffic_bytes,
    "footprint_bytes": footprint_bytes,
    "problem": GemmProblem,
}


def on_gpu(name: str, function: str, **traits: Any) -> Contender:
    return vendor_contender(name, f"{__package__}.cublas", function, trans=EVERY_TRANS, **traits)


def on_host(name: str, function: str, **traits: Any) -> Contender:
    return vendor_contender(
        name, f"{__package__}.host", function, device="cpu", trans=EVERY_TRANS, **traits
    )


# Three real products in place of four.
THREE_M: dict[str, Any] = {"dtypes": ("complex64", "complex128"), "executed_share": 0.75}
CUBLASLT = on_gpu("cublaslt", "gemm_lt")
FROM_PYTHON = calls_from_python(
    f"{__package__}.from_python",
    sources.with_headers(split_fp16.FILES),
    plain=True,
    dtypes=BLAS_DTYPES,
    trans=EVERY_TRANS,
)
