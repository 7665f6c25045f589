// Softmax in its online form: one warp a row, one pass for the maximum and the sum together, and
// a second that writes. The second read comes from the cache, so memory limits it.
#include <cuda_fp16.h>

// The sum of exp(x - top) over some elements, of which `top` is the largest.
struct Running {
  float top, sum;

  __device__ void add(float other_top, float other_sum) {
    const float larger = fmaxf(top, other_top);
    sum = sum * expf(top - larger) + other_sum * expf(other_top - larger);
    top = larger;
  }
};

template <typename T>
__global__ void softmax(const T *x, T *out, float t, int rows, int columns) {
  const size_t row = size_t(blockIdx.x) * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  x += row * columns, out += row * columns;
  const float scale = 1.0f / t;

  Running running{-FLT_MAX, 0.0f};
#pragma unroll 8
  for (int i = threadIdx.x; i < columns; i += 32) running.add(float(x[i]) * scale, 1.0f);
  for (int lanes = 16; lanes; lanes /= 2)
    running.add(__shfl_xor_sync(~0u, running.top, lanes), __shfl_xor_sync(~0u, running.sum, lanes));

  const float share = 1.0f / running.sum;
#pragma unroll 8
  for (int i = threadIdx.x; i < columns; i += 32)
    out[i] = T(expf(float(x[i]) * scale - running.top) * share);
}
