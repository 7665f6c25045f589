// One warp factors an 8 x 8 block in its registers, and inverts the factors in the same steps.
//
// The lanes that hold a column are just those that give the tensor cores one term of either
// factor. So a step takes its outer product from there, and only the pivot needs a shuffle.
#pragma once

#include "../householder/reflector.cuh"
#include "blocks.cuh"

// A block over an identity, whose columns get the same operations.
template <typename W>
struct Eliminated {
  Square<W> block, inverse;

  __device__ explicit Eliminated(const Square<W> &given) : block(given) {
#pragma unroll
    for (int held = 0; held < 2; ++held) {
      inverse.held[held] = number<W>(lane_row() == block.col(held));
    }
  }

  __device__ static bool has_column(int p) { return lane_in_row() == p / 2; }

  // What this lane gives of a column, below the diagonal.
  __device__ static W below(int p, W z) { return has_column(p) && lane_row() > p ? z : W{}; }

  // Column p becomes `of_block` over `of_inverse`, and each later one loses that times `later`.
  __device__ void step(int p, W of_block, W of_inverse, W later) {
    if (has_column(p)) block.held[p % 2] = of_block, inverse.held[p % 2] = of_inverse;
    const W minus = below(p, opposite(later));
    if constexpr (kComplex<W>) {
      Block<W> upper = block.block(), lower = inverse.block();
      upper.add_product(of_block, minus), lower.add_product(of_inverse, minus);
      block = Square<W>::of(upper), inverse = Square<W>::of(lower);
    } else {
      Block<W> both = {block.held[0], block.held[1], inverse.held[0], inverse.held[1]};
      both.add_product(of_block, of_inverse, minus);
      block = {both.word[0], both.word[1]}, inverse = {both.word[2], both.word[3]};
    }
  }

  __device__ double pivot(int p, bool is_real = true) const {
    const W own = block.held[p % 2];
    return __shfl_sync(~0u, is_real ? real(own) : imaginary(own), 4 * p + p / 2);
  }
};

// Overwrites the lower half of L * L^H with L. False if a pivot is not positive.
template <typename W>
__device__ bool cholesky_block(Stored<W> &block, Stored<W> &inverse) {
  Eliminated<W> s(block.load());
  double scale;
#pragma unroll
  for (int p = 0; p < 8; ++p) {
    const W own = s.block.held[p % 2];
    const W lower = lane_row() > p ? own : number<W>(lane_row() == p ? real(own) : 0);
    scale = inverse_root(s.pivot(p));
    const W entry = scaled(s.has_column(p) ? lower : W{}, scale);
    const W solved = scaled(s.has_column(p) ? s.inverse.held[p % 2] : W{}, scale);
    s.step(p, entry, solved, conjugated(entry));
  }
  block.store(s.block);
#pragma unroll
  for (int held = 0; held < 2; ++held) inverse.mirrored(held) = conjugate(s.inverse.held[held]);
  return scale > 0;
}

// S + D * R = L * U, where D has the sign of each pivot's real part, so that none is under R's.
// `block` goes from R^T to U^T, and `inverse` from S to U^-T. `pivots` get U's diagonal over R's.
template <typename W>
__device__ void signed_lu_block(Stored<W> &block, Stored<W> &inverse, Stored<W> &l_inverse,
                                W *pivots) {
  const int row = lane_row();
  const Square<W> r = block.load();
  const double over_r = inverse_of(real(block.at(row, row)));
  Eliminated<W> l(inverse.load()), u(inverse.transposed());  // with U^-1, and with L^-T
#pragma unroll
  for (int p = 0; p < 8; ++p) {
    const auto own = [&](const Square<W> &x, bool has) { return has ? x.held[p % 2] : W{}; };
    const bool has = u.has_column(p);
    const double before = u.pivot(p), sign = before < 0 ? -1 : 1;
    const W pivot =
        number<W>(fma(sign, real(block.at(p, p)), before), kPair<W> ? u.pivot(p, false) : 0);
    const double scale = inverse_of(kPair<W> ? squared(pivot) : real(pivot));
    const W reciprocal = kPair<W> ? scaled(conjugated(pivot), scale) : number<W>(scale);
    const W of_l = fused(own(l.block, has && row > p), reciprocal);
    const W of_u = fused(own(r, has), number<W>(sign), own(u.block, has && row >= p));
    u.step(p, of_u, own(u.inverse, has), of_l);
    l.step(p, of_l, fused(own(l.inverse, has), reciprocal), of_u);
  }
  __syncwarp();
  block.store(u.block);
#pragma unroll
  for (int held = 0; held < 2; ++held) {
    inverse.mirrored(held) = l.inverse.held[held], l_inverse.mirrored(held) = u.inverse.held[held];
    if (r.col(held) == row) pivots[row] = scaled(u.block.held[held], over_r);
  }
}
