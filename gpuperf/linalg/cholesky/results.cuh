// From the passes' factors to what the caller gets: R, its signs, tau, and the triangle behind Y.
#pragma once

#include "../householder/reflector.cuh"
#include "../householder/stack.cuh"
#include "../sum.cuh"
#include "blocks.cuh"

// total = latest * earlier, a warp of the team for each block. The first pass has no `earlier`.
template <typename Team, typename Lower>
__device__ void chain(const Team &team, Lower &latest, Lower *earlier, Lower &total) {
  Lower::each(team.warp(), team.warps(), [&](int i, int j) {
    if (!earlier) return total(i, j).store(latest(i, j).load());
    decltype(latest(0, 0).load().block()) sums = {};
#pragma unroll 4
    for (int k = j; k <= i; ++k) {
      add_product(sums, (*earlier)(i, k).load().block(), latest(k, j).transposed());
    }
    total(i, j).store({sums.get(0), sums.get(1)});
  });
  __syncthreads();
}

// Each warp stores the blocks that it chained. With `pivots` the rows get LAPACK's signs.
template <typename Team, typename T, typename W, int Blocks>
__device__ void store_r(const Team &team, Triangle<W, Blocks> &total, const W *pivots,
                        const Stack<T> &r, int cols, bool clears_below) {
  total.each(team.warp(), team.warps(), [&](int i, int j) {
    const Square<W> block = total(i, j).load();
#pragma unroll
    for (int held = 0; held < 2; ++held) {
      const int col = 8 * i + lane_row(), row = 8 * j + block.col(held);
      if (row > col || col >= cols) continue;
      const bool turns = pivots && real(pivots[row]) > 0;
      r(row, col) = converted<T>(turns ? opposite(block.held[held]) : block.held[held]);
      if (clears_below && row < col) r(col, row) = T{};
    }
  });
}

// r = `from` with LAPACK's signs, so that dividing by it gives them to Q.
template <int Warps, typename W, int Blocks>
__device__ void load_signed(Factor<W, Blocks> &r, const Factor<W, Blocks> &from, const W *pivots) {
  copy<32 * Warps>(r, from);
  __syncthreads();
  const auto turn = [&](W &z, int row) { z = real(pivots[row]) > 0 ? opposite(z) : z; };
  r.lower.each(threadIdx.x / 32, Warps, [&](int i, int j) {
#pragma unroll
    for (int held = 0; held < 2; ++held) {
      turn(r.lower(i, j).own(held), 8 * j + Square<W>::col(held));
      if (i == j) turn(r.inverses[i].own(held), 8 * i + lane_row());
    }
  });
  __syncthreads();
}

// Where an element that decides a sign is nearly zero, or a column needs hardly any reflection,
// only Householder's own roundings can tell. But a row that starts with zeros keeps them under
// reflection, and zero counts as positive.
template <typename T, typename W>
__device__ bool is_sign_in_doubt(const Stack<T> &x, int col, W pivot) {
  constexpr double kNear = 1e-10;
  const double size = fabs(real(pivot)) - 1;
  bool is_settled = size > kNear && size < 1 - kNear;
  if (is_settled) return false;
  is_settled = true;
#pragma unroll 1
  for (int j = 0; j <= col; ++j) is_settled &= is_zero(converted<W>(x(col, j)));
  return !is_settled;
}

// In exact arithmetic tau is the pivot, turned to the right half plane. That leaves the least
// residual. But where the LU has lost more than `slack`, its size is taken from the vector's
// squared norm, which makes the reflector unitary again.
template <typename W>
__device__ W tau_of(W pivot, double square, double slack) {
  const double size = 2 * fabs(real(pivot)) / (squared(pivot) * square);
  return scaled(pivot, copysign(fabs(size - 1) <= slack ? 1 : size, real(pivot)));
}

// Adds up what `solve` left in `squares`, through `shares`, which has a row for each block. Calls
// found(col, sum) in one thread of the team.
template <int Cols, typename Team, typename Found>
__device__ void add_squares(const Team &team, const CarefulSum *squares, double *shares, int cols,
                            Found found) {
  const int own = threadIdx.x;
  double sum = 0;
  if (own < cols) {
    for (int warp = 0; warp < Team::kWarps; ++warp) sum += squares[warp * Cols + own].value;
    if (team.size == 1) found(own, sum); else shares[own * team.size + team.rank] = sum;
  }
  team.sync();
  for (int col = team.warp(); col < cols && team.size > 1; col += team.warps()) {
    sum = 0;
#pragma unroll 4
    for (int rank = own % 32; rank < team.size; rank += 32) sum += shares[col * team.size + rank];
    sum = warp_sum(sum);
    if (own % 32 == 0) found(col, sum);
  }
}

// The reflectors multiply to I - V * Y^H, where Y * M = V, and M is V^H * V below the diagonal
// with 1 / conj(tau) on it. With the columns in reverse M is upper triangular, as `solve` takes it.
// This turns their Gram matrix into that factor.
template <typename W, int Blocks>
__device__ void factor_for_y(Factor<W, Blocks> &m, const W *tau, int cols) {
  const int own = threadIdx.x, col = own % 8;
  // The diagonal gets its reciprocal, since only the inverses are used.
  if (own < 8 * Blocks) m.lower.at(own, own) = own < cols ? conjugate(tau[cols - 1 - own]) : W{};
  __syncthreads();
  if (own < 8 * Blocks) {
    Stored<W> &block = m.lower(own / 8, own / 8);
    W inverse[8];
#pragma unroll
    for (int row = 0; row < 8; ++row) {
      W rest = number<W>(row == col);
#pragma unroll
      for (int k = 0; k < row; ++k) rest = fused(opposite(block.at(row, k)), inverse[k], rest);
      m.inverses[own / 8].at(row, col) = inverse[row] = fused(rest, block.at(row, row));
    }
  }
  __syncthreads();
}
