// Test kernels for C = A * B in FP32, column-major unless they say otherwise.
#include <cooperative_groups.h>
#include <cuda.h>

__device__ float dot(const float *a, const float *b, int m, int k, int at, int first, int step) {
  float sum = 0;
  for (int i = first; i < k; i += step) sum += a[at % m + i * m] * b[i + at / m * k];
  return sum;
}

// Two halves of K are added in the workspace, which must be zero.
__global__ void add_halves(const float *a, const float *b, float *sums, int m, int k) {
  atomicAdd(&sums[blockIdx.x], dot(a, b, m, k, blockIdx.x, threadIdx.x, 2));
}

template <bool CLEARS>
__global__ void copy_out(float *sums, float *c, int count) {
  for (int at = blockIdx.x; at < count; at += gridDim.x) {
    c[at] = sums[at];
    if (CLEARS) sums[at] = 0;
  }
}

// A is row-major and B column-major, or each the other way if it is transposed.
__global__ void along_k(const float *a, int lda, bool trans_a, const float *b, int ldb,
                        int trans_b, float *c, int ldc, int k) {
  const int row = blockIdx.x, column = blockIdx.y;
  float sum = 0;
  for (int i = 0; i < k; ++i)
    sum += a[trans_a ? i * lda + row : row * lda + i] * b[trans_b ? i * ldb + column : column * ldb + i];
  c[row + column * ldc] = sum;
}

#if __CUDA_ARCH__ >= 900
// Each block of a cluster along y sums a share of K.
__global__ void by_cluster(const float *a, const float *b, float *c, int m, int k) {
  __shared__ float share;
  auto cluster = cooperative_groups::this_cluster();
  share = dot(a, b, m, k, blockIdx.x, blockIdx.y, gridDim.y);
  cluster.sync();
  float sum = 0;
  for (int rank = 0; rank < cluster.num_blocks(); ++rank) sum += *cluster.map_shared_rank(&share, rank);
  if (blockIdx.y == 0) c[blockIdx.x] = sum;
  cluster.sync();
}

// K is at most 256, and a column of B comes by TMA.
__global__ void by_map_address(const float *a, const CUtensorMap *b, float *c, int m, int k) {
  __shared__ alignas(128) float column[256];
  __shared__ uint64_t barrier;
  const unsigned to = __cvta_generic_to_shared(column), at = __cvta_generic_to_shared(&barrier);
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
               "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 1024;"
               "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%1], [%2, {0, %3}], [%0];"
               "{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra AGAIN; }"
               :: "r"(at), "r"(to), "l"(b), "r"(blockIdx.x) : "memory");
  for (int row = 0; row < m; ++row) c[row + blockIdx.x * m] = dot(a, column, m, k, row, 0, 1);
}
#endif

__global__ void far_away(const float *a, const float *b, float *c, int m, int k) {
  c[blockIdx.x + (1ll << 40)] = a[0];
}

__global__ void racing(const float *a, const float *b, float *c, int m, int k) {
  __shared__ volatile float handed[64];
  handed[threadIdx.x] = dot(a, b, m, k, blockIdx.x, 0, 1);
  c[blockIdx.x] = handed[63 - threadIdx.x];
}
