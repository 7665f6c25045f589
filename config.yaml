# The default sweep. docs/config.md describes every key.
run: auto # folder name; auto is the device's short name: h100, cpu
device: auto # auto | cuda | cuda:1 | cuda:all | cpu
repeats: 1 # independent jobs per point
timeout_s: 120 # for one call of a contender
seed: 0

timing: # a row's sampling stops when
  precision: 0.002 # its median's 95% interval is this tight,
  budget_s: 0.2 # or it has had this much time,
  min_samples: 10 # but not before this many samples,
  limit_s: 2 # unless those would take longer than this

cpu: # with no GPU, the host's BLAS and LAPACK are measured
  max_gflop: 2.5 # larger points are skipped
  threads: 1

sweep: # an axis takes one value or a list
  - operation: sgemm
    sizes: {start: 256, stop: 6144, step: 256} # stop included; or a list: [1000, 35x79x19]
    trans: NN # N, T or C for each operand
    alpha: 1
    beta: 0
    input: normal # normal | uniform | scaled
    launch: queued # queued | graph | eager
    cache: cold # cold | hot
    slow_max_size: 2048 # where ladder steps 1 to 4 stop

  - operation: sgemm # accuracy on other inputs, and over long sums
    sizes: [4096, 1024x1024x32768]
    input: [normal, uniform, scaled]
    contenders: [stream_k, split_fp16, cublas_tf32]

  - operation: batched_gemm
    dtype: float64
    batch: 1024
    sizes: {start: 8, stop: 256, factor: 2}
    streams: [1, 2, 8, 32]
    launch: [eager, graph]

  - operation: batched_gemm
    dtype: complex128
    batch: 100
    sizes: {start: 16, stop: 1024, factor: 2}
    streams: [1, 2, 8, 32]
    launch: [eager, graph]

  - operation: batched_gemm # few large matrices, which is where streams can win
    dtype: [float64, complex128]
    batch: [2, 8, 32]
    sizes: [256, 512, 1024]
    streams: [1, 2, 8]
    launch: [eager, graph]

  - operation: qr # cholesky_qr waits for the host, so it and the baseline get an eager pair
    dtype: complex128
    sizes:
      - 1024x128
      - 8192x128
      - 65536x32
      - 65536x128
      - 262144x64
      - 1048576x32
      - 1048576x128
      - 16384x512
      - 2048x2048
      - 4096x4096

  - operation: qr # harder inputs
    dtype: complex128
    sizes: 8192x128
    input: [conditioned, helmholtz]
    condition: [1e1, 1e3, 1e5, 1e7, 1e9, 1e12, 1e15] # of conditioned input

  - operation: geqrf
    dtype: complex128
    sizes:
      - 1024x128
      - 8192x128
      - 65536x32
      - 65536x128
      - 262144x64
      - 1048576x32
      - 1048576x128
      - 16384x512
      - 2048x2048
      - 4096x4096

  - operation: geqrf
    dtype: complex128
    sizes: 8192x128
    input: [conditioned, helmholtz]
    condition: 1e12

  - operation: qr # single precision
    dtype: float32
    sizes: [8192x128, 65536x128]

  - operation: qr # from Python: cupy.linalg.qr and gpuperf.linalg.qr
    dtype: complex128
    sizes: [1024x128, 8192x128, 65536x128]
    contenders: [cupy, linalg]

  - operation: geqrf # batches: one batched call, a loop on streams, and ours
    dtype: float32
    batch: 256
    sizes: [1024x64, 256]
    launch: graph
    streams: 16

  - operation: lstsq
    dtype: float64
    sizes: [8192x128, 65536x128]

  - operation: memory
    sizes: [1000, 2000, 4000]
    contenders: [pageable, pinned, mapped]

  - operation: gemm # other precisions
    dtype: [bfloat16, float64, complex64] # also float16, float32 and complex128
    sizes: [1024, 2048, 4096]

  - operation: gemm
    dtype: float8_e4m3
    trans: TN # the one layout that the vendor has for FP8
    sizes: [1024, 2048, 4096]

  - operation: sgemm # from Python: cupy.matmul and gpuperf.linalg.matmul
    sizes: [256, 512, 1024, 2048, 4096]
    contenders: [cupy, linalg]

  - operation: gemm
    dtype: [float64, complex64]
    sizes: 4096
    contenders: [cupy, linalg]

  - operation: batched_gemm
    dtype: [float32, float64]
    batch: 1024
    sizes: 64
    launch: eager
    contenders: [cupy, linalg]

operations: [] # your own: see docs/own-operations.md
contenders: [] # your own: see docs/own-kernels.md

slurm: {} # on a cluster: partition and account; see docs/cluster.md
targets: [] # and its GPU types, such as [h100, a100]

compare: # when a row counts as changed; see docs/history.md
  threshold: 0.01
  host_threshold: 0.10 # for eager rows
  window: 7 # nights

report: # changing this measures nothing: see docs/figures.md
  style: ieee # ieee | acm | neurips | lncs | slides
  labels: {} # your words for any value, such as {stream_k: Ours}
  colors: {} # and its colour, such as {stream_k: crimson}
  adjust: {} # a standard figure's look, such as {sgemm_gflops: {height: 2}}
  figures: []
  tables: []
  macros: []
