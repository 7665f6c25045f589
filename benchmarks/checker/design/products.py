"""Matrix products."""

import torch
from torch import Tensor

from benchmarks.checker.inputs import Draw, Tensors
from benchmarks.checker.mutation import Choices, load
from benchmarks.checker.operation import operation, positions


@operation(lambda a, b: torch.bmm(a, b), lambda d: (d.randn(3, 70, 200), d.randn(3, 200, 90)))
def batched_matmul(k: Choices, a: Tensor, b: Tensor) -> Tensor:
    a, b = load(a, b)
    if k.fault("index", "no batch stride for B"):
        b = b[:1]
    if k.fault("index", "B read as column-major"):
        b = b.reshape(len(b), b.shape[2], b.shape[1]).transpose(1, 2)
    if k.fault("edge", "last element of K dropped"):
        a, b = a[..., :-1], b[:, :-1]
    return k.store(k.dot(a, b))


@operation(lambda a, x: a @ x, lambda d: (d.randn(130, 700), d.randn(700)))
def matvec(k: Choices, a: Tensor, x: Tensor) -> Tensor:
    a, x = load(a, x)
    if k.fault("index", "first tile of the vector for all"):
        x = x[positions(len(x), x) % 256]
    products = k.narrow(a * x) if k.fault("range", "products taken in 16 bits") else a * x
    return k.store(k.sum(products)[:, 0])


def scaled_int8_matmul_reference(a: Tensor, b: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return (a.float() @ b.float() * rows.float()[:, None] * columns.float()).to(rows.dtype)


def draw_scaled_int8_matmul(d: Draw) -> Tensors:
    a, b = (d.randint(-128, 128, *shape).to(torch.int8) for shape in [(96, 272), (272, 96)])
    return a, b, d.rand(96) * 0.02, d.rand(96) * 0.02


@operation(scaled_int8_matmul_reference, draw_scaled_int8_matmul)
def scaled_int8_matmul(k: Choices, a: Tensor, b: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    a, b, rows, columns = load(a, b, rows, columns)
    if k.fault("index", "row and column scales swapped"):
        rows, columns = columns, rows
    if k.fault("formula", "B read as unsigned"):
        b = b % 256
    total = k.dot(a, b)
    if k.fault("range", "accumulator cast before scaling"):
        total = k.narrow(total)
    if k.fault("range", "scales multiplied in 16 bits"):
        return k.store(total * k.narrow(rows[:, None] * columns))
    if k.variant("scales multiplied first"):
        return k.store(total * (rows[:, None] * columns))
    return k.store(total * rows[:, None] * columns)
