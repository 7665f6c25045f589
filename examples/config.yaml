# From the checkout's root: gpuperf sweep --configfile examples/config.yaml
run: "{device}-examples"
sweep:
  - operation: sgemm
    sizes: [256, 512, 1000, 1024]
    contenders: [strips, matmul] # add launcher once it is built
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

  # - name: launcher
  #   operation: sgemm
  #   library: examples/liblauncher.so
