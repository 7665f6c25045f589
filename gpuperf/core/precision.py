"""The types of data, the kinds of arithmetic, and what each may lose."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arithmetic:
    input_error: float  # relative, of cutting an input down to it, by truncation at worst
    format: str  # that the hardware multiplies
    products: int = 1  # of that format, which make one
    on_tensor_cores: bool = True  # whose sums truncate


ARITHMETICS = {
    "fp64": Arithmetic(0.0, "fp64", on_tensor_cores=False),
    "fp32": Arithmetic(2.0**-23, "fp32", on_tensor_cores=False),
    "tf32": Arithmetic(2.0**-10, "tf32"),
    "fp16": Arithmetic(2.0**-10, "fp16"),
    "bf16": Arithmetic(2.0**-7, "bf16"),
    "fp8": Arithmetic(2.0**-3, "fp8"),
    # Each input as a high and a low part, and three products of those.
    "tf32x3": Arithmetic(2.0**-20, "tf32", 3),
    "fp16x3": Arithmetic(2.0**-20, "fp16", 3),
    # Each input as enough 8-bit integers to keep FP64's accuracy. Their sums are exact.
    "fp64_int8": Arithmetic(0.0, "int8", on_tensor_cores=False),
    "int": Arithmetic(0.0, "int", on_tensor_cores=False),
}


@dataclass(frozen=True)
class Dtype:
    item_bytes: int
    arithmetic: str  # its own
    rounding: float = 0.0  # the unit roundoff
    floor: float = 0.0  # under which a value may be lost altogether
    is_complex: bool = False
    aliases: tuple[str, ...] = ()

    @property
    def is_narrow(self) -> bool:
        """Whether it has fewer bits than the FP32 in which its sums are kept."""
        return self.rounding > 2.0**-24

    @property
    def parts(self) -> int:
        """Real numbers in an element."""
        return 2 if self.is_complex else 1


DTYPES = {
    "float32": Dtype(4, "fp32", 2.0**-24, 2.0**-126, aliases=("fp32", "f32", "single", "float")),
    "float64": Dtype(8, "fp64", 2.0**-53, 2.0**-1022, aliases=("fp64", "f64", "double")),
    "complex64": Dtype(8, "fp32", 2.0**-24, 2.0**-126, True, ("c64", "cfloat", "csingle")),
    "complex128": Dtype(16, "fp64", 2.0**-53, 2.0**-1022, True, ("c128", "cdouble")),
    # No hardware flushes the subnormals of these two.
    "float16": Dtype(2, "fp16", 2.0**-11, 2.0**-24, aliases=("fp16", "f16", "half")),
    "float8_e4m3": Dtype(1, "fp8", 2.0**-4, 2.0**-9, aliases=("fp8", "e4m3", "float8_e4m3fn")),
    "bfloat16": Dtype(2, "bf16", 2.0**-8, 2.0**-126, aliases=("bf16",)),
    **{f"{u}int{8 * size}": Dtype(size, "int") for u in ("", "u") for size in (1, 2, 4, 8)},
    "bool": Dtype(1, "int"),
}
BLAS_DTYPES = ("float32", "float64", "complex64", "complex128")


def own_arithmetic(dtype: str) -> str:
    return DTYPES[dtype].arithmetic


def unit_roundoff(arithmetic: str, native: str) -> float:
    """Of the sums, which every arithmetic below FP32 still keeps in FP32."""
    return 2.0**-53 if native == "fp64" and not input_error(arithmetic, native) else 2.0**-24


def input_error(arithmetic: str, native: str) -> float:
    error = ARITHMETICS[arithmetic].input_error
    return error if error > ARITHMETICS[native].input_error else 0.0


def is_accurate_for(arithmetic: str, dtype: str) -> bool:
    """Whether its rows are held to the dtype's own limits, however it computes."""
    return not input_error(arithmetic, own_arithmetic(dtype))
