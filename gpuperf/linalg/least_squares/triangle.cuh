// The shortest least-squares solution of R x = c, by one block, for an R in shared memory.
//
// The norms of R and its inverse bound its condition. If that shows full rank, substitution gives
// x. Otherwise Jacobi rotations make R's rows orthogonal: their norms are then its singular values.
#pragma once

#include "operand.cuh"

constexpr int kMostSide = 128, kSlots = kMostSide / 32;
constexpr int kMostSweeps = 60;  // Ten or twenty are usual.

template <typename W>
__device__ W shifted(W z, int bits) {
  return number<W>(ldexp(real(z), bits), ldexp(imaginary(z), bits));
}

// Makes the lower triangular system R^H y = c an upper one, by reversing the order of both.
template <typename W>
__device__ void turn(const Tile<W> &tile, int n, int k) {
  for (int index = threadIdx.x; index < n * (n + k); index += blockDim.x) {
    const int i = index % n, j = index / n;
    if (j < n ? i + j > n - 1 : 2 * i >= n) continue;
    W &here = tile(i, j), &there = j < n ? tile(n - 1 - j, n - 1 - i) : tile(n - 1 - i, j);
    const W from_here = here, from_there = there;
    here = j < n ? conjugated(from_there) : from_there;
    there = j < n ? conjugated(from_here) : from_here;
  }
  __syncthreads();
}

// In one warp, whose lanes hold every 32nd row of x. Only the first `rows` of x are not zero.
template <typename W>
__device__ void substitute(const Tile<W> &tile, const W *inverses, int rows, W (&x)[kSlots]) {
#pragma unroll
  for (int slot = kSlots - 1; slot >= 0; --slot) {
    for (int j = min(rows, 32 * slot + 32) - 1; j >= 32 * slot; --j) {
      const W found = fused(from_lane(x[slot], j % 32), inverses[j]);
#pragma unroll
      for (int above = 0; above <= slot; ++above) {
        const int i = 32 * above + lane();
        if (i <= j) x[above] = i == j ? found : fused(tile(i, j), opposite(found), x[above]);
      }
    }
  }
}

// Rotates two rows of [R c], in one warp, unless they are orthogonal or one is under `least`.
template <typename W>
__device__ bool rotate(const Tile<W> &tile, int p, int q, int n, int k, double least) {
  double of_p = 0, of_q = 0;
  W dot = {};
  for (int j = lane(); j < n; j += 32) {
    const W x = tile(p, j), y = tile(q, j);
    of_p += squared(x), of_q += squared(y), dot = fused(x, conjugated(y), dot);
  }
  of_p = warp_sum(of_p), of_q = warp_sum(of_q), dot = warp_sum(dot);
  const double size = kPair<W> ? hypot(real(dot), imaginary(dot)) : fabs(real(dot));
  if (!(fmin(of_p, of_q) > least && size > 0x1p-51 * sqrt(of_p) * sqrt(of_q))) return false;
  const double ratio = (of_q - of_p) / (2 * size);
  const double tangent = copysign(1.0, ratio) / (fabs(ratio) + hypot(1.0, ratio));
  const double cosine = rsqrt(1 + tangent * tangent);
  const W sine = scaled(scaled(dot, 1 / size), cosine * tangent);
  for (int j = lane(); j < n + k; j += 32) {
    const W x = tile(p, j), y = tile(q, j);
    tile(p, j) = fused(opposite(sine), y, scaled(x, cosine));
    tile(q, j) = fused(conjugated(sine), x, scaled(y, cosine));
  }
  return true;
}

// Each row meets each other once in a sweep, as players do in a tournament.
template <typename W>
__device__ void make_rows_orthogonal(const Tile<W> &tile, int n, int k, double least) {
  const int rounds = n - 1 + n % 2;
  bool moved = true;
  for (int sweep = 0; sweep < kMostSweeps && __syncthreads_or(moved); ++sweep) {
    moved = false;
    for (int round = 0; round < rounds; ++round) {
      for (int pair = warp(); 2 * pair < rounds; pair += warps()) {
        const int p = (round + pair) % rounds, q = pair ? (round - pair + rounds) % rounds : rounds;
        if (q < n) moved |= rotate(tile, p, q, n, k, least);
      }
      __syncthreads();
    }
  }
}

// R is n x n, with zeros under its diagonal and its largest element near 1. The k columns of c
// follow it. `spare` has n elements. Each element of x goes to store(row, column, value).
template <typename W, typename Store>
__device__ void solve(const Tile<W> &tile, int n, int k, double rcond, W *spare, Store store) {
  for (int j = threadIdx.x; j < n; j += blockDim.x) spare[j] = reciprocal(tile(j, j));
  __syncthreads();
  W x[kSlots];
  double square = 0, inverse_square = 0;
  for (int col = warp(); col < n; col += warps()) {
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) x[slot] = number<W>(32 * slot + lane() == col);
    substitute(tile, spare, col + 1, x);
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) inverse_square += squared(x[slot]);
    for (int i = lane(); i <= col; i += 32) square += squared(tile(i, col));
  }
  block_sums(square, inverse_square);

  // An R with a NaN takes this way too, which spreads it over all of x.
  if (isnan(square) || sqrt(square * inverse_square) * rcond < 0.5) {
    for (int col = warp(); col < k; col += warps()) {
#pragma unroll
      for (int slot = 0; slot < kSlots; ++slot) {
        const int i = 32 * slot + lane();
        x[slot] = i < n ? scaled(tile(i, n + col), isnan(square) ? square : 1) : W{};
      }
      substitute(tile, spare, n, x);
#pragma unroll
      for (int slot = 0; slot < kSlots; ++slot) {
        if (32 * slot + lane() < n) store(32 * slot + lane(), col, x[slot]);
      }
    }
    return;
  }

  // Rows this small are dropped however they end, and are too small to disturb the others.
  const double negligible = fmin(rcond, 1e-16) / 256;
  make_rows_orthogonal(tile, n, k, fmax(negligible * negligible * square, 1e-280));
  for (int i = warp(); i < n; i += warps()) {
    double of_row = 0;
    for (int j = lane(); j < n; j += 32) of_row += squared(tile(i, j));
    of_row = warp_sum(of_row);
    if (lane() == 0) spare[i] = number<W>(of_row);
  }
  __syncthreads();
  double cutoff = 1e-280;
  for (int i = 0; i < n; ++i) cutoff = fmax(cutoff, rcond * rcond * real(spare[i]));
  for (int index = threadIdx.x; index < n * k; index += blockDim.x) {
    const int j = index % n, col = index / n;
    W sum = {};
    for (int i = 0; i < n; ++i) {
      const double weight = real(spare[i]) > cutoff ? 1 / real(spare[i]) : 0;
      sum = fused(scaled(conjugated(tile(i, j)), weight), tile(i, n + col), sum);
    }
    store(j, col, sum);
  }
}
