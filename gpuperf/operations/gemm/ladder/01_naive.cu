// Step 1: one thread computes one element of C straight from global memory.
// Blocks of 32 x 32 threads. Limited by loads: two for every multiply-add.
#include "gemm.cuh"

extern "C" __global__ void __launch_bounds__(1024) naive(GEMM_PARAMETERS) {
  const Gemm g{GEMM_ARGUMENTS};
  const Corner corner = tile_corner<32, 32>(m);
  const int row = corner.row + threadIdx.x, col = corner.col + threadIdx.y;
  if (!g.c.holds(row, col)) return;

  float sum = 0.0f;
  for (int i = 0; i < k; ++i) sum += *g.a.at(row, i) * *g.b.at(i, col);
  store(g, row, col, sum);
}
