"""The checkers that are measured. Each gives a verdict on one kernel: pass or fail."""

import importlib

import torch

from benchmarks.checker.inputs import Draw
from benchmarks.checker.operation import Kernel, Operation

JUDGES = ("gpuperf", "allclose_pytorch", "allclose_kernelbench")
# (rtol, atol): the defaults of torch.testing.assert_close.
PYTORCH = {
    torch.float32: (1.3e-6, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float16: (1e-3, 1e-5),
}
KERNELBENCH = {
    torch.float32: (1e-4, 1e-4),
    torch.bfloat16: (1e-2, 1e-2),
    torch.float16: (1e-2, 1e-2),
}
KERNELBENCH_TRIALS = 5


def judge(name: str, operation: Operation, kernel: Kernel, draw: Draw, seed: int) -> dict[str, str]:
    """The columns that this judge adds to the kernel's row."""
    if name == "gpuperf":
        return _gpuperf(operation, kernel, draw, seed)
    tolerances, trials = {
        "allclose_pytorch": (PYTORCH, 1),
        "allclose_kernelbench": (KERNELBENCH, KERNELBENCH_TRIALS),
    }[name]
    torch.manual_seed(seed)
    passes = all(_allclose(operation, kernel, draw, *tolerances[draw.dtype]) for _ in range(trials))
    return {name: "pass" if passes else "fail"}


def _allclose(operation: Operation, kernel: Kernel, draw: Draw, rtol: float, atol: float) -> bool:
    arguments = operation.draw(draw)
    outputs = operation.outputs(kernel.call, arguments)
    expected = operation.outputs(operation.reference, arguments)
    return all(
        torch.allclose(y.double(), e.double(), rtol=rtol, atol=atol)
        for y, e in zip(outputs, expected, strict=True)
    )


def _gpuperf(operation: Operation, kernel: Kernel, draw: Draw, seed: int) -> dict[str, str]:
    check = importlib.import_module("gpuperf").check
    try:
        result = check(
            kernel.call,
            operation.reference,
            lambda: operation.draw(draw),
            seed=seed,
            mutates=operation.mutates,
        )
    except Exception as error:  # no verdict, which counts against the judge whatever the label
        return {"gpuperf": "error", "reason": f"{type(error).__name__}: {error}"}
    return {
        "gpuperf": "pass" if result.ok else "fail",
        "reason": result.reason or "",
        "flags": " ".join(result.flags),
        "error": str(result.error),
        "limit": str(result.limit),
    }
