// Nothing but independent FP32 multiply-adds: the rate that no plain FP32 kernel can pass.
// Each one adds exactly 1, so the output is the number that a thread really executed.

extern "C" __global__ void __launch_bounds__(256) fma_rate(float *counts, float one, int rounds) {
  constexpr int kChains = 8, kUnrolled = 64;
  float chain[kChains];
  for (int i = 0; i < kChains; ++i) chain[i] = i;
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < kChains * kUnrolled; ++i) {
      chain[i % kChains] = fmaf(chain[i % kChains], one, 1.0f);
    }
  }
  float count = 0.0f;
  for (int i = 0; i < kChains; ++i) count += chain[i] - i;
  counts[blockIdx.x * blockDim.x + threadIdx.x] = count;
}
