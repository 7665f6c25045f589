// Steps 5 and 6: 32 x 32 tiles and 256 threads, each with a strip of 4 x 1 elements of C.
// Access::fetch and Access::put say how a strip moves to and from global memory.
#pragma once
#include "gemm.cuh"

template <typename Access>
__device__ inline void multiply_strips(const Gemm &g) {
  constexpr int kTile = 32;
  __shared__ alignas(16) float a_tile[kTile][kTile];
  // Padded: a warp reads one row of four neighbouring columns.
  __shared__ alignas(16) float b_tile[kTile][kTile + 4];
  const Corner corner = tile_corner<kTile, kTile>(g.p.m);
  const int row = threadIdx.x % 8 * 4, col = threadIdx.x / 8;

  float sum[4] = {};
  for (int depth = 0; depth < g.p.k; depth += kTile) {
    Access::fetch(&a_tile[col][row], g.a, corner.row + row, depth + col);
    Access::fetch(&b_tile[col][row], g.b, depth + row, corner.col + col);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kTile; ++i) {
#pragma unroll
      for (int r = 0; r < 4; ++r) sum[r] += a_tile[i][row + r] * b_tile[col][i];
    }
    __syncthreads();
  }
  Access::put(g, corner.row + row, corner.col + col, sum);
}
