"""PyTorch's OpInfo samples of matmul, qr and lstsq: our values and gradients beside its own.

    python -m benchmarks.drop_in.op_info --device cuda     # needs `pip install expecttest`

Each sample is tried as it is, with gaps between its elements, and as a conjugated view. It applies
if PyTorch takes it. Our kernels get every call that they can take.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

from benchmarks.drop_in.forcing import force
from gpuperf import linalg

_PAIRS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "matmul": (torch.matmul, linalg.matmul),
    "linalg.qr": (torch.linalg.qr, linalg.qr),
    "linalg.lstsq": (
        lambda a, b, driver: torch.linalg.lstsq(a, b, driver=driver).solution,
        lambda a, b, driver: linalg.lstsq(a, b),
    ),
}


def _results(function: Callable[..., Any], sample: Any) -> list[Any]:
    """Its outputs, and then the gradients of a seeded random sum of them."""
    found = function(sample.input, *sample.args, **sample.kwargs)
    outputs = [*found] if isinstance(found, tuple) else [found]
    if not sample.input.requires_grad:
        return outputs
    torch.manual_seed(0)
    weights = [torch.randn(x.shape, dtype=x.dtype, device=x.device) for x in outputs]
    return [*outputs, *torch.autograd.grad(outputs, [sample.input, *sample.args], weights)]


def _samples(op: Any, dtype: Any, device: str) -> Iterator[Any]:
    has_gradient = dtype in op.supported_backward_dtypes(device)
    for sample in op.sample_inputs(device, dtype, requires_grad=has_gradient):
        yield sample
        yield sample.noncontiguous()
        yield sample.transform(lambda x: x.detach() if torch.is_tensor(x) else x)
        if dtype.is_complex:
            yield sample.transform(lambda x: x.conj() if torch.is_tensor(x) else x)


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    force(setattr)
    for op in (x for x in op_db if x.name in _PAIRS and not x.variant_test_name):
        (theirs, ours), applied, differences = _PAIRS[op.name], 0, []
        for dtype in sorted(op.supported_dtypes(device), key=str):
            for sample in _samples(op, dtype, device):
                try:
                    expected = _results(theirs, sample)
                except RuntimeError:
                    continue
                applied += 1
                try:
                    for found, right in zip(_results(ours, sample), expected, strict=True):
                        # By the largest element, since sums cancel.
                        peak = float(right.detach().abs().max()) if right.numel() else 0
                        limit = (
                            0
                            if not dtype.is_floating_point and not dtype.is_complex
                            else (min(1000 * torch.finfo(dtype).eps, 1e-2) * peak)
                        )
                        torch.testing.assert_close(found, right, rtol=0, atol=limit)
                except (AssertionError, RuntimeError) as error:
                    differences.append(f"  {sample.summary()}: {' '.join(str(error).split())}")
        print(f"{op.name}: {applied - len(differences)} of {applied} agree", *differences, sep="\n")


if __name__ == "__main__":
    main()
