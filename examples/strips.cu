// A kernel as people write them: row-major, templated, no leading dimensions, whole tiles only.
// A block computes TILE x TILE of C, and a thread ROWS elements of one column.
#include <cassert>
#include <cstdio>
#include <cublas_v2.h>
#include <cuda_runtime.h>

template <const int TILE, const int ROWS>
__global__ void strips(int M, int N, int K, float alpha, const float *A, const float *B,
                       float beta, float *C) {
  extern __shared__ float shared[];
  float(*a_tile)[TILE] = (float(*)[TILE])shared;
  float(*b_tile)[TILE] = a_tile + TILE;
  assert(blockDim.y * ROWS == TILE);

  const uint col = threadIdx.x, first = threadIdx.y * ROWS;
  A += (size_t)blockIdx.y * TILE * K;
  B += blockIdx.x * TILE;
  C += (size_t)blockIdx.y * TILE * N + blockIdx.x * TILE;

  float sum[ROWS] = {};
  for (int depth = 0; depth < K; depth += TILE) {
    for (uint row = first; row < first + ROWS; ++row) {
      a_tile[row][col] = A[(size_t)row * K + depth + col];
      b_tile[row][col] = B[(size_t)(depth + row) * N + col];
    }
    __syncthreads();
    for (int i = 0; i < TILE; ++i) {
      for (int r = 0; r < ROWS; ++r) sum[r] += a_tile[first + r][i] * b_tile[i][col];
    }
    __syncthreads();
  }
  for (int r = 0; r < ROWS; ++r) {
    float &out = C[(size_t)(first + r) * N + col];
    out = alpha * sum[r] + beta * out;
  }
}
