// A row-major kernel with its own host launcher, as most repositories have it.
// nvcc builds the whole file.
#include <cuda_runtime.h>

__global__ void one_element_a_thread(int m, int n, int k, float alpha, const float *a,
                                     const float *b, float beta, float *c) {
  const size_t row = blockIdx.y * blockDim.y + threadIdx.y;
  const size_t col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= m || col >= n) return;
  float sum = 0.0f;
  for (size_t i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + col];
  float &out = c[row * n + col];
  out = beta == 0.0f ? alpha * sum : alpha * sum + beta * out;
}

// Returns 0 when the work is issued, and -1 for a size that it does not support.
int multiply(int m, int n, int k, float alpha, const float *a, const float *b, float beta,
             float *c, cudaStream_t stream) {
  const dim3 block(32, 8), grid((n + 31) / 32, (m + 7) / 8);
  if (grid.y > 65535) return -1;
  one_element_a_thread<<<grid, block, 0, stream>>>(m, n, k, alpha, a, b, beta, c);
  return 0;
}
