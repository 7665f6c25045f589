// Ends a product whose sum was cut into many layers along k, each of them a matrix without gaps.
// The whole card adds them, always in one order: a block's rows of threads share an element's
// layers, and the first row adds up their sums. Limited by the latency of the L2.
#include "operands.cuh"

constexpr int kThreads = 256;

extern "C" __global__ void __launch_bounds__(kThreads)
    add_layers(const float *layers, int count, const __grid_constant__ Result c) {
  __shared__ float sums[kThreads];
  const int elements = c.rows * c.cols, index = blockIdx.x * blockDim.x + threadIdx.x;
  await_previous_kernel();
  float sum = 0.0f;
  if (index < elements) {
#pragma unroll 8
    for (int layer = threadIdx.y; layer < count; layer += blockDim.y) {
      sum += __ldcg(layers + (size_t)layer * elements + index);
    }
  }
  sums[threadIdx.y * blockDim.x + threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y || index >= elements) return;
  for (int row = 1; row < blockDim.y; ++row) sum += sums[row * blockDim.x + threadIdx.x];
  float &out = c.data[index / c.rows * c.ld + index % c.rows];
  // With beta = 0, C may hold NaN and must not be read.
  out = c.beta != 0.0f ? fmaf(c.beta, out, c.alpha * sum) : c.alpha * sum;
}
