# A first look at every operation but those of the preset health.
run: "{device}-quick"
sweep:
  - operation: sgemm
    sizes: [256, 1024]
  - operation: gemm
    dtype: bfloat16
    sizes: 1024
  - operation: batched_gemm
    dtype: float64
    batch: 100
    sizes: 32
    streams: [1, 8]
  - operation: geqrf
    dtype: float64
    sizes: 1024x128
  - operation: qr
    dtype: float64
    sizes: 1024x128
    launch: eager
  - operation: lstsq
    sizes: 1024x128
    launch: eager
  - operation: memory
    sizes: 1000
