"""C = A * B in Triton, autotuned, for `arrays: torch`."""

import torch
import triton
import triton.language as tl

TILES = [
    triton.Config({"ROWS": rows, "COLUMNS": columns, "DEPTH": 64}, num_warps=warps, num_stages=3)
    for rows, columns, warps in [(64, 64, 4), (128, 128, 4), (128, 256, 8)]
]


@triton.autotune(TILES, key=["m", "n", "k"])
@triton.jit
def product(a, b, c, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):  # noqa: ANN001, ANN201
    """All three are row-major."""
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, k, DEPTH):
        along = first + tl.arange(0, DEPTH)
        of_a = tl.load(a + rows * k + along[None, :], (rows < m) & (along[None, :] < k), 0.0)
        of_b = tl.load(b + along[:, None] * n + columns, (along[:, None] < k) & (columns < n), 0.0)
        sums = tl.dot(of_a, of_b, sums)
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


def multiply(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, alpha: float, beta: float) -> None:
    (m, k), n = a.shape, b.shape[1]

    def grid(tile: dict[str, int]) -> tuple[int, int]:
        return triton.cdiv(m, tile["ROWS"]), triton.cdiv(n, tile["COLUMNS"])

    product[grid](a, b, c, m, n, k)
