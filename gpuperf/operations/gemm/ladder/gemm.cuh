// What every step of the ladder shares: the problem, and access to its edges.
// C = alpha * A * B + beta * C, column-major; A is m x k, B is k x n.
#pragma once

#define GEMM_PARAMETERS                                                                  \
  int m, int n, int k, float alpha, const float *__restrict__ a, int lda,                \
      const float *__restrict__ b, int ldb, float beta, float *__restrict__ c, int ldc
#define GEMM_ARGUMENTS {m, n, k, alpha, beta}, {a, m, k, lda}, {b, k, n, ldb}, {c, m, n, ldc}

template <typename T>
struct Matrix {
  T *data;
  int rows, cols, ld;

  __device__ T *at(int row, int col) const { return data + row + (size_t)col * ld; }
  __device__ bool holds(int row, int col) const { return row < rows && col < cols; }
  // Rows that are multiples of 4 then start on 16-byte boundaries in every column.
  __device__ bool aligned() const { return ld % 4 == 0 && (size_t)data % 16 == 0; }
};
using Input = Matrix<const float>;
using Output = Matrix<float>;

struct Gemm {
  struct {
    int m, n, k;
    float alpha, beta;
  } p;
  Input a, b;
  Output c;
};

// The first row and column of this block's tile of C. The grid has one dimension,
// because a second one would end at 65,535 tiles.
struct Corner {
  int row, col;
};
template <int TileRows, int TileCols>
__device__ inline Corner tile_corner(int m) {
  const unsigned tiles_down = (m - 1) / TileRows + 1;
  return {int(blockIdx.x % tiles_down) * TileRows, int(blockIdx.x / tiles_down) * TileCols};
}

// Outside the matrix an element is zero, so partial tiles need no other special case.
__device__ inline float load(const Input &x, int row, int col) {
  return x.holds(row, col) ? *x.at(row, col) : 0.0f;
}

// Four elements down a column from a row that is a multiple of 4.
__device__ inline float4 load4(const Input &x, int row, int col) {
  if (x.aligned() && x.holds(row + 3, col)) return *(const float4 *)x.at(row, col);
  return {load(x, row, col), load(x, row + 1, col), load(x, row + 2, col), load(x, row + 3, col)};
}

// With beta = 0, C may hold NaN and must not be read.
__device__ inline void store(const Gemm &g, int row, int col, float sum) {
  if (!g.c.holds(row, col)) return;
  float *out = g.c.at(row, col);
  *out = g.p.beta == 0.0f ? g.p.alpha * sum : g.p.alpha * sum + g.p.beta * *out;
}

__device__ inline void store4(const Gemm &g, int row, int col, const float *sum) {
  if (!(g.c.aligned() && g.c.holds(row + 3, col))) {
    for (int i = 0; i < 4; ++i) store(g, row + i, col, sum[i]);
    return;
  }
  const float alpha = g.p.alpha, beta = g.p.beta;
  float4 *out = (float4 *)g.c.at(row, col);
  float4 value = {alpha * sum[0], alpha * sum[1], alpha * sum[2], alpha * sum[3]};
  if (beta != 0.0f) {
    const float4 old = *out;
    value = {value.x + beta * old.x, value.y + beta * old.y, value.z + beta * old.z,
             value.w + beta * old.w};
  }
  *out = value;
}
