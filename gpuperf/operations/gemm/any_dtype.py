"""C = alpha * A * B + beta * C in every precision, against the vendor's own in that precision."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuperf.core import values
from gpuperf.core.axes import Axis
from gpuperf.core.contender import Contender, vendor_contender
from gpuperf.core.operation import Operation, Values
from gpuperf.core.points import Point
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg.gemm import split_fp16
from gpuperf.operations.gemm import common
from gpuperf.operations.gemm.planned import compile_ahead, planned, split_int8_contender

# By dtype, the default first.
_OUT_DTYPES = {
    **{dtype: (dtype,) for dtype in BLAS_DTYPES},
    "float16": ("float16", "float32"),
    "bfloat16": ("bfloat16", "float32"),
    "float8_e4m3": ("bfloat16", "float32"),
}
_TOO_SHORT_TO_SCALE = ("float16", "float8_e4m3")


def _combine(given: Values, sizes: Sequence[tuple[int, ...]]) -> Iterator[Values]:
    for dtype in given["dtype"]:
        allowed = _OUT_DTYPES[dtype]
        chosen = given.get("out_dtype", allowed[:1])
        for other in (one for one in chosen if one not in allowed):
            raise ValueError(
                f"out_dtype: a {dtype} product cannot be {other}; use {' or '.join(allowed)}"
            )
        wide = [x for x in given.get("input", ()) if x in ("scaled", "graded")]
        if wide and dtype in _TOO_SHORT_TO_SCALE:
            raise ValueError(f"input: {dtype} lacks the range for {wide[0]}; use normal or uniform")
        yield from common.combine({**given, "dtype": (dtype,), "out_dtype": chosen}, sizes)


def refusal(contender: Contender, point: Point) -> str | None:
    if contender.form == "python" and not contender.trans:
        # It sees op(A) and op(B), however they lie in memory.
        contender = replace(contender, trans=common.EVERY_TRANS)
    return common.refusal(contender, point)


OPERATION = Operation(
    name="gemm",
    summary="C = alpha*A*B + beta*C in any precision, column-major",
    axes={
        "dtype": [*_OUT_DTYPES],
        "out_dtype": Axis(None, values.dtype, help="Of C. Default: dtype, or bfloat16 for FP8"),
        **common.AXES,
    },
    contenders=(
        common.on_gpu("cublas", "gemm_single"),
        common.CUBLASLT,
        common.on_gpu("cublas_3m", "gemm_3m", **common.THREE_M),
        vendor_contender(
            "cublas_emulated",
            f"{__package__}.emulated",
            "gemm_emulated",
            arithmetic="fp64_int8",
            dtypes=("float64", "complex128"),
            trans=common.EVERY_TRANS,
        ),
        planned("split_fp16", split_fp16, arithmetic="fp16x3", dtypes=("float32", "complex64")),
        split_int8_contender(),
        *common.FROM_PYTHON,
        common.on_host("host_blas", "gemm_single"),
    ),
    baselines={"cuda": "cublas", "cpu": "host_blas"},
    interface=common.INTERFACE,
    combine=_combine,
    refusal=refusal,
    warm_up=compile_ahead,
    **common.SHARED,
)
