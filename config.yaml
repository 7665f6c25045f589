# The default sweep. docs/config.md describes every key.
run: auto # folder name; auto is the device's short name: h100, cpu
device: auto # auto | cuda | cuda:1 | cuda:all | cuda:each | cpu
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

sweep: # Entries with one `study` answer one question. An axis takes one value or a list.
  - study: sgemm # the default: the operation's name
    title: How fast are our FP32 kernels beside cuBLAS?
    operation: sgemm
    sizes: {start: 256, stop: 6144, step: 256} # stop included; or a list: [1000, 35x79x19]
    trans: NN # N, T or C for each operand
    alpha: 1
    beta: 0
    input: normal # normal | uniform | scaled | graded
    launch: queued # queued | graph | eager
    cache: cold # cold | hot
    slow_max_size: 2048 # where ladder steps 1 to 4 stop

  - study: sgemm_accuracy_inputs # named for a standard figure, so it has just that one
    title: How accurate are they on other inputs, and over long sums?
    operation: sgemm
    sizes: [4096, 1024x1024x32768]
    input: [normal, uniform, scaled]
    contenders: [stream_k, split_fp16, cublas_tf32]

  - title: How fast is GEMM in other precisions?
    operation: gemm
    dtype: [bfloat16, float64, complex64] # also float16, float32 and complex128
    sizes: [1024, 2048, 4096]
  - operation: gemm
    dtype: float8_e4m3
    trans: TN # the one layout that the vendor has for FP8
    sizes: [1024, 2048, 4096]

  - study: fp64
    title: Is FP64 faster on INT8 tensor cores?
    operation: gemm
    dtype: [float64, complex128]
    sizes: [1024, 2048, 4096]

  - study: gemm_error_inputs
    title: Is it as accurate as native FP64 on other inputs?
    operation: gemm
    dtype: [float64, complex128]
    sizes: 2048
    input: [normal, uniform, scaled, graded]
    contenders: [cublas_emulated, split_int8]

  - &many_real
    title: How fast are many small products?
    operation: batched_gemm
    dtype: float64
    batch: 1024
    sizes: {start: 8, stop: 256, factor: 2}
    streams: [1, 2, 8, 32]
    launch: [eager, graph]
  - &many_complex
    operation: batched_gemm
    dtype: complex128
    batch: 100
    sizes: {start: 16, stop: 1024, factor: 2}
    streams: [1, 2, 8, 32]
    launch: [eager, graph]

  - {<<: *many_real, study: batched_gemm_choice, title: 'Batched or streamed?'} # measured once
  - {<<: *many_complex, study: batched_gemm_choice}
  - study: batched_gemm_choice # few large matrices, which is where streams can win
    operation: batched_gemm
    dtype: [float64, complex128]
    batch: [2, 8, 32]
    sizes: [256, 512, 1024]
    streams: [1, 2, 8]
    launch: [eager, graph]

  - title: How fast is tall QR with an explicit Q?
    operation: qr
    dtype: complex128
    sizes: &tall [1024x128, 8192x128, 65536x32, 65536x128, 262144x64, 1048576x32, 1048576x128,
      16384x512]

  - study: qr_square
    title: How fast is square QR with an explicit Q?
    operation: qr
    dtype: complex128
    sizes: [2048, 4096]

  - study: qr_gflops_float32
    title: How fast is tall QR in single precision?
    operation: qr
    dtype: float32
    sizes: [8192x128, 65536x128]

  - study: qr_condition
    title: What does ill-conditioned input cost QR?
    operation: qr
    dtype: complex128
    sizes: 8192x128
    input: [conditioned, helmholtz]
    condition: [1e1, 1e3, 1e5, 1e7, 1e9, 1e12, 1e15] # of conditioned input

  - title: How fast is tall QR in Householder form?
    operation: geqrf
    dtype: complex128
    sizes: *tall

  - study: geqrf_square
    title: How fast is square QR in Householder form?
    operation: geqrf
    dtype: complex128
    sizes: [2048, 4096]

  - study: geqrf_accuracy
    title: Is Householder form as accurate on hard input?
    operation: geqrf
    dtype: complex128
    sizes: 8192x128
    input: [conditioned, helmholtz]
    condition: 1e12

  - &batches
    study: geqrf_batches
    title: How fast is a batch of QRs?
    operation: geqrf
    dtype: float32
    batch: 256
    sizes: [1024x64, 256]
    launch: graph
    streams: 16
  - {<<: *batches, study: geqrf_choice, title: 'Batched or streamed QR?', contenders: cusolver_loop}

  - title: How fast is least squares?
    operation: lstsq
    dtype: float64
    sizes: [8192x128, 65536x128]

  - title: Where should an SGEMM's operands live?
    operation: memory
    sizes: [1000, 2000, 4000]
    contenders: [pageable, pinned, mapped]

  - study: sgemm_python
    title: Is linalg.matmul faster than CuPy in float32?
    operation: sgemm
    sizes: [256, 512, 1024, 2048, 4096]
    contenders: [cupy, linalg]

  - study: gemm_python
    title: Is linalg.matmul faster than CuPy in other dtypes?
    operation: gemm
    dtype: [float64, complex64]
    sizes: 4096
    contenders: [cupy, linalg]

  - study: batched_gemm_python
    title: Is linalg.matmul faster than CuPy on stacks?
    operation: batched_gemm
    dtype: [float32, float64]
    batch: 1024
    sizes: 64
    launch: eager
    contenders: [cupy, linalg]

  - study: qr_python
    title: Is linalg.qr faster than CuPy?
    operation: qr
    dtype: complex128
    sizes: [1024x128, 8192x128, 65536x128]
    contenders: [cupy, linalg]

studies: [] # only these, such as [sgemm, qr]; none: all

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
  external: [] # other people's numbers, from CSV files
  figures: []
  tables: []
  macros: []
