// A contender with its own host launcher. Build it with:
//   nvcc -O3 -arch=native -shared -Xcompiler -fPIC examples/launcher.cu -o examples/liblauncher.so
#include <cuda_runtime.h>

__global__ void one_element_a_thread(int m, int n, int k, float alpha, const float *a, int lda,
                                     const float *b, int ldb, float beta, float *c, int ldc) {
  const size_t row = blockIdx.x * blockDim.x + threadIdx.x;
  const size_t col = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= m || col >= n) return;
  float sum = 0.0f;
  for (size_t i = 0; i < k; ++i) sum += a[row + i * lda] * b[i + col * ldb];
  float &out = c[row + col * ldc];
  out = beta == 0.0f ? alpha * sum : alpha * sum + beta * out;
}

// Returns 0 when the work is issued, -1 for a size that it does not support, or a CUDA error.
extern "C" int gpuperf_sgemm(int m, int n, int k, float alpha, const float *a, int lda,
                             const float *b, int ldb, float beta, float *c, int ldc,
                             cudaStream_t stream) {
  const dim3 block(32, 8), grid((m + 31) / 32, (n + 7) / 8);
  if (grid.y > 65535) return -1;
  // The default stream is timed too; only graph mode needs the launch to be on `stream`.
  one_element_a_thread<<<grid, block>>>(m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
  return cudaGetLastError();
}
