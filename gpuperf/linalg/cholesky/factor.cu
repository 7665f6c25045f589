// The small factorisations, each in one launch: a warp owns one 8 x 8 block of a factor,
// subtracts the products of earlier blocks as they appear, and publishes its own.
//
// The chain from one diagonal block to the next limits it.
#include "diagonal.cuh"

// Column by column, and in the order of arrival, so a warp waits only for warps that are running.
__device__ inline int take_ticket(Tally *tally) {
  const unsigned ticket = threadIdx.x ? 0 : atomicInc(&tally->tickets, gridDim.x - 1);
  return __shfl_sync(~0u, ticket, 0);
}

template <bool Conjugated>
__device__ Small turned(const Small &square) {
  return Conjugated ? Small{conjugate(square.held[0]), conjugate(square.held[1])} : square;
}

// Block (i, j) of M = own * other^T is given, and so that of `own` follows. On the diagonal,
// this returns what is left to factor.
template <bool Conjugated, typename T>
__device__ Small eliminate(const Small &given, const Triangle<T> &own, const Triangle<T> &other,
                           int i, int j) {
  constexpr int kPauseNs = 200;
  // From zero: added to a diagonal near one, thousands of tiny products would each be lost.
  Block<complex> sums = {};
  Small first, second;
  for (int k = 0; k < j; ++k) {
    receive(own, own.block(i, k), other.block(j, k), first, second, kPauseNs * (j - 1 - k));
    add_product(sums, negated(as_block(first)), turned<Conjugated>(second));
  }
#pragma unroll
  for (int word = 0; word < 4; ++word) sums.word[word] += as_block(given).word[word];
  if (i == j) return as_square(sums);
  receive(other, other.block(j, j), other.inverse(j), first, second, 0);
  return as_square(divide(sums, turned<Conjugated>(first), turned<Conjugated>(second), true));
}

template <typename T>
__device__ void publish(const Triangle<T> &triangle, int j, const Lower &diagonal) {
  publish(triangle, triangle.inverse(j), diagonal.inverse);
  publish(triangle, triangle.block(j, j), diagonal.block);
}

// R^H * R = G, whose diagonal is raised by the factor 1 + `shift` unless this pass is the last.
template <typename T>
__global__ void __launch_bounds__(32)
    cholesky(const Matrix<T> g, const Triangle<T> r, double shift, Tally *tally) {
  const double raise = tally->verdict == kLast ? 0 : shift;
  const int ticket = take_ticket(tally), i = ticket % r.blocks, j = ticket / r.blocks;
  if (i < j) return;
  Small given;
#pragma unroll
  for (int held = 0; held < 2; ++held) {
    const int row = 8 * i + lane_row(), col = 8 * j + Lower::col(held);
    given.held[held] = conjugate(widened(*g.at(row, col)));
    if (row == col) given.held[held].x += raise * given.held[held].x;
  }
  const Small rest = eliminate<true>(given, r, r, i, j);
  if (i == j) {
    publish(r, j, cholesky_block(rest));
  } else {
    publish(r, r.block(i, j), rest);
  }
}

// L * U = Q + D for the square top of Q. Blocks of U are those of the transposed problem.
template <typename T>
__global__ void __launch_bounds__(32)
    signed_lu(const Matrix<T> q, const Triangle<T> l, const Triangle<T> u, Tally *tally) {
  const int ticket = take_ticket(tally), i = ticket / 2 % l.blocks, j = ticket / 2 / l.blocks;
  const bool upper = ticket % 2;
  if (i < j + upper) return;
  Small given;
#pragma unroll
  for (int held = 0; held < 2; ++held) {
    const int row = 8 * i + lane_row(), col = 8 * j + Lower::col(held);
    given.held[held] = widened(q.has(row, col) ? *(upper ? q.at(col, row) : q.at(row, col)) : T{});
  }
  const Triangle<T> own = upper ? u : l, other = upper ? l : u;
  const Small rest = eliminate<false>(given, own, other, i, j);
  if (i == j) {
    Lower left, right;
    signed_lu_block(rest, left, right);
    publish(l, j, left), publish(u, j, right);
  } else {
    publish(own, own.block(i, j), rest);
  }
}
