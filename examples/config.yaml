# From the checkout's root: gpuperf sweep --configfile examples/config.yaml
# Without PyTorch and Triton, delete the last contender: it would fail the sweep.
run: "{device}-examples"
operations: [examples/softmax.py, examples/cholesky.py]
sweep:
  - operation: sgemm
    sizes: [256, 512, 1000, 1024]
    contenders: [strips, matmul, launcher]
  - {operation: gemm, dtype: bfloat16, sizes: [1024, 2048, 4096]}
  - {operation: softmax, dtype: [float32, float16], sizes: [4096x256, 4096x1024, 4096x4096]}
  - {operation: cholesky, sizes: [512, 1024]}
contenders:
  - name: strips
    operation: sgemm
    cuda: examples/strips.cu
    entry: strips<TILE, ROWS>
    arguments: [M, N, K, alpha, A, B, beta, C]
    layout: row
    parameters: {TILE: [32, 64], ROWS: [4, 8]}
    block: [TILE, TILE / ROWS]
    grid: [N / TILE, M / TILE]
    shared_bytes: 2 * TILE * TILE * 4
    requires: M % TILE == 0 and N % TILE == 0 and K % TILE == 0

  - name: matmul
    operation: sgemm
    python: examples/mine.py:multiply

  # gpuperf run qr 8192x128 --config examples/config.yaml
  - name: linalg_qr
    operation: qr
    python: examples/mine.py:factor

  - name: wmma
    operation: gemm
    cuda: examples/wmma_bf16.cu
    dtype: bfloat16
    plain: true
    arguments: [a, b, c, m, k]
    block: 256
    grid: [m / 128, n / 128]
    requires: m % 128 == 0 and n % 128 == 0 and k % 32 == 0

  - &online
    name: online
    operation: softmax
    cuda: examples/softmax.cu
    entry: softmax<float>
    arguments: [x, out, t, rows, columns]
    block: [32, 8]
    grid: ceil_div(rows, 8)
  - {<<: *online, name: online_half, entry: softmax<half>, dtype: float16}

  - {name: by_halves, operation: cholesky, python: "examples/cholesky.py:by_halves"}

  # It needs nvcc.
  - name: launcher
    operation: sgemm
    library: examples/launcher.cu:multiply
    arguments: [m, n, k, alpha, a, b, beta, c]
    layout: row

  # It needs an H100 or H200.
  - name: hopper
    operation: gemm
    cuda: examples/hopper_bf16.cu
    dtype: bfloat16
    plain: true
    layout: {a: row, b: column, c: row}
    tensor_maps:
      a_map: {of: a, box: [64, 256], swizzle: 128}
      b_map: {of: b, box: [64, 128], swizzle: 128}
    arguments: [a_map, b_map, c, m, n, k]
    block: 288
    grid: ["ceil_div(m, 256)", "ceil_div(n, 128)"]
    shared_bytes: 4 * (256 + 128) * 128 + 1024
    requires: n % 2 == 0

  # It needs PyTorch and Triton.
  - name: triton
    operation: gemm
    python: examples/triton_matmul.py:multiply
    arrays: torch
    dtype: [float16, bfloat16]
    plain: true
    layout: row
    trans: NN
