// C = A * B in bfloat16 on tensor cores, through WMMA, with the sums in FP32. Column-major.
// A block of 8 warps computes a 128 x 128 tile, 64 x 32 a warp, from slices 32 deep in shared
// memory. Nothing loads while it multiplies, so waiting for global memory limits it.
#include <cuda_bf16.h>
#include <mma.h>

using namespace nvcuda::wmma;
using bf16 = __nv_bfloat16;

constexpr int kTile = 128, kDepth = 32, kPad = 8, kThreads = 256;

// Copies a column-major block, 8 elements a load.
template <int Rows, int Columns>
__device__ void stage(bf16 (*to)[Rows + kPad], const bf16 *from, size_t ld) {
  for (int i = threadIdx.x; i < Rows / 8 * Columns; i += kThreads) {
    const int row = i % (Rows / 8) * 8, column = i / (Rows / 8);
    *reinterpret_cast<uint4 *>(&to[column][row]) =
        *reinterpret_cast<const uint4 *>(from + column * ld + row);
  }
}

__global__ void __launch_bounds__(kThreads)
    wmma_bf16(const bf16 *a, const bf16 *b, bf16 *c, size_t m, size_t k) {
  __shared__ __align__(32) bf16 a_slice[kDepth][kTile + kPad], b_slice[kTile][kDepth + kPad];
  __shared__ __align__(32) float finished[kThreads / 32][16 * 16];
  const int warp = threadIdx.x / 32, top = warp % 2 * 64, left = warp / 2 * 32;
  a += blockIdx.x * kTile, b += blockIdx.y * kTile * k;
  c += (blockIdx.y * kTile + left) * m + blockIdx.x * kTile + top;

  fragment<accumulator, 16, 16, 16, float> sums[4][2];
  for (auto &pair : sums)
    for (auto &sum : pair) fill_fragment(sum, 0.0f);

  for (size_t first = 0; first < k; first += kDepth) {
    stage<kTile, kDepth>(a_slice, a + first * m, m);
    stage<kDepth, kTile>(b_slice, b + first, k);
    __syncthreads();
#pragma unroll
    for (int step = 0; step < kDepth; step += 16) {
      fragment<matrix_b, 16, 16, 16, bf16, col_major> of_b[2];
      for (int j = 0; j < 2; ++j)
        load_matrix_sync(of_b[j], &b_slice[left + 16 * j][step], kDepth + kPad);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        fragment<matrix_a, 16, 16, 16, bf16, col_major> of_a;
        load_matrix_sync(of_a, &a_slice[step][top + 16 * i], kTile + kPad);
        for (int j = 0; j < 2; ++j) mma_sync(sums[i][j], of_a, of_b[j], sums[i][j]);
      }
    }
    __syncthreads();
  }

  // WMMA stores FP32 sums as FP32 only, so they are rounded on their way through shared memory.
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    store_matrix_sync(finished[warp], sums[i / 2][i % 2], 16, mem_col_major);
    __syncwarp();
    for (int at = threadIdx.x % 32; at < 16 * 16; at += 32)
      c[(i % 2 * 16 + at / 16) * m + i / 2 * 16 + at % 16] = __float2bfloat16(finished[warp][at]);
    __syncwarp();
  }
}
