// One warp factors an 8 x 8 block in its registers, and inverts the factors in the same steps.
//
// As each column below the diagonal is eliminated, one of L^-1 takes its place.
#pragma once

#include "../householder/reflector.cuh"
#include "blocks.cuh"

// From the lane that has this element.
template <typename W>
__device__ W of_element(W z, int row, int col) {
  const int lane = 4 * row + col / 2u;
  const double x = __shfl_sync(~0u, real(z), lane);
  return number<W>(x, kPair<W> ? __shfl_sync(~0u, imaginary(z), lane) : 0);
}

// Overwrites the lower half of L * L^H with L. False if a pivot is not positive.
template <typename W>
__device__ bool cholesky_block(Stored<W> &block, Stored<W> &inverse) {
  const int row = lane_row();
  Square<W> s = block.load(), l = {};
  double scale;
#pragma unroll
  for (int p = 0; p < 8; ++p) {
    const W column = s.held[p % 2];
    scale = inverse_root(of_element(real(column), p, p));
    const W entry = scaled(of_element(column, row, p), scale);
#pragma unroll
    for (int held = 0; held < 2; ++held) {
      const int col = s.col(held);
      const W sent = row == p ? s.held[held] : conjugate(column);
      const W received = of_element(sent, max(col, p), min(col, p));
      const W other = scaled(col == p ? number<W>(1) : received, scale);
      const W rest = fused(opposite(entry), other, col == p ? W{} : s.held[held]);
      if (row >= p) s.held[held] = row > p ? rest : col <= p ? other : W{};
      if (row >= p && col == p) l.held[held] = row > p ? entry : number<W>(real(entry));
    }
  }
  block.store(l), inverse.store(s);
  return scale > 0;
}

// S + D * R = L * U, where D has the sign of each pivot's real part, so that none is under R's.
// `block` goes from R^T to U^T, and `inverse` from S to U^-T. `pivots` get U's diagonal over R's.
template <typename W>
__device__ void signed_lu_block(Stored<W> &block, Stored<W> &inverse, Stored<W> &l_inverse,
                                W *pivots) {
  const int row = lane_row();
  Square<W> s = inverse.load(), z;
  const double over_r = inverse_of(real(block.at(row, row)));
#pragma unroll
  for (int held = 0; held < 2; ++held) z.held[held] = number<W>(row == s.col(held));
#pragma unroll
  for (int p = 0; p < 8; ++p) {
    W pivot = of_element(s.held[p % 2], p, p);
    const double sign = real(pivot) < 0 ? -1 : 1;
    pivot = number<W>(fma(sign, real(block.at(p, p)), real(pivot)), imaginary(pivot));
    const double scale = inverse_of(kPair<W> ? squared(pivot) : real(pivot));
    const W reciprocal = kPair<W> ? scaled(conjugated(pivot), scale) : number<W>(scale);
    const W entry = fused(of_element(s.held[p % 2], row, p), reciprocal);
    const W solved = fused(of_element(z.held[p % 2], row, p), reciprocal);
#pragma unroll
    for (int held = 0; held < 2; ++held) {
      const int col = s.col(held);
      const W above = plus(of_element(s.held[held], p, col), scaled(block.at(col, p), sign));
      const W rest = col == p ? opposite(entry) : fused(opposite(entry), above, s.held[held]);
      if (row >= p) s.held[held] = row > p ? rest : above;
      if (col >= p) z.held[held] = col > p ? fused(opposite(solved), above, z.held[held]) : solved;
    }
  }
  __syncwarp();
#pragma unroll
  for (int held = 0; held < 2; ++held) {
    const int col = s.col(held);
    block.mirrored(held) = col >= row ? s.held[held] : W{};
    inverse.mirrored(held) = z.held[held];
    l_inverse.own(held) = col < row ? s.held[held] : number<W>(col == row);
    if (col == row) pivots[row] = scaled(s.held[held], over_r);
  }
}
