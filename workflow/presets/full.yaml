# Beyond the default sweep, every other point behind a published figure. reports/reference is this run.
add_to_sweep:
  - study: sgemm_gflops_shapes
    title: How fast are our FP32 kernels on narrow products, and on those that are long along K?
    operation: sgemm
    sizes: [128x128x32768, 4096x64x4096]
    contenders: [stream_k, split_fp16, cublaslt]
  - {study: fp64, operation: gemm, dtype: [float64, complex128], sizes: 8192}
  - study: gemm_speedup_fallback
    title: What does split_int8 cost where its guard refuses the input?
    operation: gemm
    dtype: [float64, complex128]
    sizes: [2048, 4096, 8192]
    input: graded
    contenders: split_int8
  - study: gemm_accuracy
    title: Does split_fp16 hold in complex64 on every input and layout?
    operation: gemm
    dtype: complex64
    sizes: [2048, 4096]
    input: [uniform, scaled]
  - study: gemm_accuracy
    operation: gemm
    dtype: complex64
    sizes: 2048
    trans: [NT, NC, TN, TT, TC, CN, CT, CC]
  - study: batched_gemm_kernel_single
    title: How fast are many small products in single precision?
    operation: batched_gemm
    dtype: [float32, complex64]
    batch: 1024
    sizes: {start: 8, stop: 128, factor: 2}
    streams: [8, 32]
    launch: graph
  - study: qr_python
    operation: qr
    sizes: &tall [1024x128, 8192x128, 65536x32, 65536x128, 262144x64, 1048576x32, 1048576x128,
      16384x512]
    contenders: [cupy, linalg]
  - {study: qr_gflops_float32, operation: qr, dtype: float32, sizes: *tall}
  - study: geqrf_gflops_float32
    title: How fast is tall QR in Householder form, in single precision?
    operation: geqrf
    dtype: float32
    sizes: *tall
  - &hard
    study: qr_gflops_1e6
    title: How fast is tall QR at condition 1e6?
    operation: qr
    dtype: [complex128, float32]
    sizes: *tall
    condition: 1e6
    contenders: cholesky_qr
  - {<<: *hard, study: geqrf_gflops_1e6, title: 'And in Householder form?', operation: geqrf}
  - {study: geqrf_square, operation: geqrf, dtype: [complex128, float64], sizes: [1024, 2048, 4096, 8192]}
  - study: geqrf_batches_tall
    title: How fast are a few very tall QRs?
    operation: geqrf
    dtype: [float32, complex128]
    batch: [2, 16]
    sizes: [65536x32, 262144x16]
    streams: 16
    contenders: [cholesky_qr, cusolver_loop]
  - &batches
    study: geqrf_batches
    operation: geqrf
    dtype: [float32, float64]
    launch: graph
    streams: 16
    batch: 10000
    sizes: [16, 32, 256x32]
  - {<<: *batches, batch: 4096, sizes: 64}
  - {<<: *batches, batch: 1024, sizes: 128}
  - {<<: *batches, batch: 256, sizes: [1024x64, 256]}
  - {<<: *batches, batch: 64, sizes: 512}
  # With Q, only where the vendor's loop on streams is its best route and fits in a graph.
  - &with_q
    <<: *batches
    study: qr_batches
    title: How fast is a batch of QRs with Q?
    operation: qr
    batch: 256
    sizes: [1024x64, 256]
  - {<<: *with_q, batch: 64, sizes: 512}
  - {<<: *with_q, study: qr_choice, title: 'With Q, batched or streamed?', contenders: cusolver_loop}
  - {operation: lstsq, sizes: [1048576x32, 16384x512]}
  - study: lstsq_accuracy
    title: What does ill-conditioned input cost least squares?
    operation: lstsq
    sizes: 8192x128
    condition: [1e6, 1e12, 1e15]
