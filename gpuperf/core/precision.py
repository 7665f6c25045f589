"""What each arithmetic may lose."""

# The relative error of cutting an input down to this format, by truncation at worst.
INPUT_ERROR = {"fp64": 0.0, "fp32": 2.0**-23, "tf32": 2.0**-10, "fp16": 2.0**-10, "bf16": 2.0**-7}
# Each input as a high and a low part, and three products of those.
INPUT_ERROR |= {"tf32x3": 2.0**-20, "fp16x3": 2.0**-20}


def tensor_products(arithmetic: str) -> tuple[str, int]:
    """The format that the hardware multiplies, and how many such products make one."""
    part, _, count = arithmetic.partition("x")
    return part, int(count or 1)


def unit_roundoff(arithmetic: str, native: str) -> float:
    """Of the sums, which every arithmetic below FP32 still keeps in FP32."""
    return 2.0**-53 if arithmetic == native == "fp64" else 2.0**-24


def input_error(arithmetic: str, native: str) -> float:
    return INPUT_ERROR[arithmetic] if INPUT_ERROR[arithmetic] > INPUT_ERROR[native] else 0.0
