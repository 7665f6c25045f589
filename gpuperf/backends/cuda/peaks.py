"""Flops of one SM in one cycle, by compute capability and format."""

_AMPERE = {"tf32": 1024, "fp16": 2048, "bf16": 2048}
_CONSUMER = {"fp32": 256, "fp64": 4, "tf32": 512, "fp16": 1024, "bf16": 1024}
_BLACKWELL = {"fp32": 256, "tf32": 4096, "fp16": 8192, "bf16": 8192, "fp8": 16384}
# FP64 is with tensor cores where a card has them. Cards of one capability differ, and these
# are the fastest.
FLOPS_PER_CYCLE = {
    "7.0": {"fp32": 128, "fp64": 64, "fp16": 1024},
    "7.5": {"fp32": 128, "fp64": 4, "fp16": 1024},
    "8.0": {"fp32": 128, "fp64": 128, **_AMPERE},
    "8.6": _CONSUMER,
    "8.7": {"fp32": 256, "fp64": 8, **_AMPERE},
    "8.9": _CONSUMER | {"fp8": 2048},
    "9.0": {"fp32": 256, "fp64": 256, "tf32": 2048, "fp16": 4096, "bf16": 4096, "fp8": 8192},
    "10.0": _BLACKWELL | {"fp64": 128},
    "10.3": _BLACKWELL | {"fp64": 4},
    "11.0": _BLACKWELL | {"fp64": 4},
    "12.0": _CONSUMER | {"fp8": 2048},
    "12.1": _CONSUMER | {"fp8": 2048},
}
