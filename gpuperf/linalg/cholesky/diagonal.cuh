// One warp factors an 8 x 8 block in its registers, and inverts the factors in the same steps.
#pragma once

#include "handover.cuh"

// A lower triangular block and its inverse, built column by column.
struct Lower {
  Small block = {}, inverse;

  __device__ Lower() {
#pragma unroll
    for (int held = 0; held < 2; ++held) inverse.held[held] = {double(lane_row() == col(held)), 0};
  }

  __device__ static int col(int held) { return Block<complex>::col(held); }

  __device__ static complex from(complex z, int row, int col) {
    const int lane = 4 * row + col / 2;
    return {__shfl_sync(~0u, z.x, lane), __shfl_sync(~0u, z.y, lane)};
  }

  // Column p has `entry` in this thread's row, and 1 / `reciprocal` on the diagonal.
  __device__ void append(int p, complex entry, complex reciprocal) {
    const int row = lane_row();
#pragma unroll
    for (int held = 0; held < 2; ++held) {
      const complex solved = times(from(inverse.held[held], p, col(held)), reciprocal);
      const complex rest = times({-entry.x, -entry.y}, solved, inverse.held[held]);
      if (row >= p) inverse.held[held] = row == p ? solved : rest;
      if (row >= p && col(held) == p) block.held[held] = entry;
    }
  }
};

// The loops stay rolled: each runs once on its SM, so fetching the code is much of its time.

// s = L * L^H. Only the lower half counts. A pivot that is not positive gives NaN.
__device__ inline Lower cholesky_block(Small s) {
  Lower l;
#pragma unroll 2
  for (int p = 0; p < 8; ++p) {
    const complex column = p % 2 ? s.held[1] : s.held[0];
    const double scale = rsqrt(l.from(column, p, p).x);
    const complex own = l.from(column, lane_row(), p);
    const complex entry = {own.x * scale, lane_row() == p ? 0 : own.y * scale};
#pragma unroll
    for (int held = 0; held < 2; ++held) {
      const complex other = l.from(column, l.col(held), p);
      s.held[held] = times(entry, {-other.x * scale, other.y * scale}, s.held[held]);
    }
    l.append(p, entry, {scale, 0});
  }
  return l;
}

// s + D = L * U, where D has the sign of each pivot's real part, so that no pivot is under one.
__device__ inline void signed_lu_block(Small s, Lower &l, Lower &u_transposed) {
  const int row = lane_row();
#pragma unroll 2
  for (int p = 0; p < 8; ++p) {
    const complex column = p % 2 ? s.held[1] : s.held[0];
    complex pivot = l.from(column, p, p);
    pivot.x += copysign(1.0, pivot.x);
    const double scale = 1 / (pivot.x * pivot.x + pivot.y * pivot.y);
    const complex reciprocal = {pivot.x * scale, -pivot.y * scale};
    const complex entry = times(l.from(column, row, p), reciprocal);
    const complex even = l.from(s.held[0], p, row), odd = l.from(s.held[1], p, row);
#pragma unroll
    for (int held = 0; held < 2; ++held) {
      const complex above = l.from(s.held[held], p, l.col(held));
      s.held[held] = times({-entry.x, -entry.y}, above, s.held[held]);
    }
    l.append(p, row == p ? complex{1, 0} : entry, {1, 0});
    u_transposed.append(p, row == p ? pivot : row % 2 ? odd : even, reciprocal);
  }
}
