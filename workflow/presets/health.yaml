# Is this card right, and as fast as its peers? Under a minute a card, with every call checked.
run: "{device}-health"
sweep:
  - title: How fast are its memory and its link to the host?
    operation: bandwidth
    only_on: cuda
    sizes: 512 # MiB a call, at one place after another in most of the free memory
    sustained_s: 1
  - {operation: bandwidth, only_on: cuda, sizes: 64, direction: [to_device, to_host]}
  - title: How fast does it multiply?
    operation: exact_gemm
    only_on: cuda
    dtype: [float64, float32] # TF32 is a contender in float32
    sizes: 4096
    sustained_s: 2
  - operation: exact_gemm
    only_on: cuda
    dtype: float8_e4m3
    trans: TN
    sizes: &long 4096x4096x16384 # so that checking C is a small part of the load
    sustained_s: 2
  - {operation: exact_gemm, only_on: cuda, dtype: bfloat16, sizes: *long, sustained_s: 8}

  - {operation: bandwidth, only_on: cpu, sizes: 16}
  - {operation: exact_gemm, only_on: cpu, dtype: [float64, float32], sizes: 256}
  - {operation: exact_gemm, only_on: cpu, dtype: bfloat16, sizes: 256, sustained_s: 1}
