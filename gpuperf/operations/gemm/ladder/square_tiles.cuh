// Steps 2 to 4: 32 x 32 tiles of A and B in shared memory, one element of C a thread.
#pragma once
#include "gemm.cuh"

constexpr int kTile = 32;

// Indexed the way C code writes a matrix. A warp that walks down a column stays in one bank.
struct RowMajorTile {
  float data[kTile][kTile];
  __device__ float &operator()(int row, int col) { return data[row][col]; }
};

// A warp that walks down a column touches each of the 32 banks once.
struct ColumnMajorTile {
  float data[kTile][kTile];
  __device__ float &operator()(int row, int col) { return data[col][row]; }
};

template <typename Tile>
__device__ inline void multiply_square_tiles(const Gemm &g, int row, int col) {
  __shared__ Tile a_tile, b_tile;
  const Corner corner = tile_corner<kTile, kTile>(g.p.m);

  float sum = 0.0f;
  for (int depth = 0; depth < g.p.k; depth += kTile) {
    a_tile(row, col) = load(g.a, corner.row + row, depth + col);
    b_tile(row, col) = load(g.b, depth + row, corner.col + col);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kTile; ++i) sum += a_tile(row, i) * b_tile(i, col);
    __syncthreads();
  }
  store(g, corner.row + row, corner.col + col, sum);
}
