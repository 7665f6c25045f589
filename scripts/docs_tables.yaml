# The docs' tables that are no standard ones. update_docs.py pastes them in.
report:
  tables:
    - &by_size
      name: sgemm_rates
      study: sgemm
      filter: {contender: [cublas, cublaslt, stream_k, split_fp16], size: [1024, 2048, 4096, 6144]}
      x: contender
      series: size
      unit: TFLOP/s
      decimals: 1
      labels: {x: TFLOP/s}
    - {<<: *by_size, name: ladder, filter: {step: '*', size: [2048, 4096]}}
    - <<: *by_size
      name: fp64_rates
      study: fp64
      filter: {}
    - <<: *by_size
      name: other_dtypes
      study: gemm
      filter: {dtype: [bfloat16, float8_e4m3, complex64], contender: [cublas, split_fp16]}
      x: size
      series: [dtype, contender, trans, out_dtype]
    - {name: sgemm_errors, study: sgemm_accuracy_inputs, filter: {k: 32768}, y: error, x: input, decimals: 1}
    - &lead
      name: narrow
      study: sgemm_gflops_shapes
      filter: {origin: gpuperf}
      y: speedup_best
    - &fp64 {<<: *lead, name: fp64_lead, study: fp64, series: [dtype, out_dtype]}
    - {<<: *fp64, name: fp64_over_native, y: speedup}
    - {<<: *lead, name: fp64_batch, study: batched_gemm, filter: {contender: split_int8, launch: graph}, y: [speedup, speedup_best]}
    - {<<: *fp64, name: fp64_fallback, study: gemm_speedup_fallback, y: speedup}
    - {<<: *lead, name: tall_qr, study: qr}
    - {<<: *lead, name: tall_geqrf, study: geqrf}
    - &by_dtype {<<: *lead, name: square_geqrf, study: geqrf_square, series: [dtype, contender]}
    - {<<: *by_dtype, name: batches_geqrf, study: geqrf_batches}
    - {<<: *by_dtype, name: tall_batches, study: geqrf_batches_tall, series: dtype}
    - {<<: *by_dtype, name: qr_1e6, study: qr_gflops_1e6, series: dtype}
    - {<<: *by_dtype, name: geqrf_1e6, study: geqrf_gflops_1e6, series: dtype}
    - {<<: *lead, name: tall_lstsq, study: lstsq}
    - {<<: *lead, name: small_products, study: batched_gemm, filter: {contender: mma_batched, launch: graph}, series: [dtype, batch]}
    - {<<: *lead, name: hard_lstsq, study: lstsq_accuracy, x: condition}
    - {name: placements, study: memory, y: time_s, unit: ms, x: contender, series: size, labels: {x: Time (ms)}}
