// The small factorisations, in one block's shared memory, eight columns at a step.
//
// While the first warp factors the diagonal block, its helpers subtract the earlier columns from
// the blocks below it. Then they divide those, and bring the later diagonal blocks up to date.
// The first warp goes on as soon as it has the next. That chain limits it.
#pragma once

#include "../householder/stack.cuh"
#include "diagonal.cuh"

// The block rows below a diagonal block, which the helpers share.
template <int Blocks, int Warps>
struct RowsBelow {
  static constexpr int kHelpers = Warps - 1, kMost = (Blocks - 2) / kHelpers + 1;

  // Calls visit(own, i) for each of this warp's.
  template <typename Visit>
  __device__ static void each(int j, Visit visit) {
    const int warp = threadIdx.x / 32;
#pragma unroll
    for (int own = 0; own < kMost; ++own) {
      const int i = j + warp + own * kHelpers;
      if (warp && i < Blocks) visit(own, i);
    }
  }

  // The same, to end step j.
  template <typename Visit>
  __device__ static void finish(int j, Visit visit) {
    each(j, [&](int own, int i) {
      visit(own, i);
      if (i == j + 1) asm volatile("bar.arrive 1, 64;" ::: "memory");
    });
    if (j + 1 == Blocks) return;
    if (threadIdx.x < 32) {
      asm volatile("bar.sync 1, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 2, %0;" ::"n"(32 * Warps - 32) : "memory");
    }
  }
};

// The sum over k < count of left(k) * right(k)^T. A product is slow to finish, so two run at once.
template <typename W, typename Left, typename Right>
__device__ Block<W> sum_of_products(int count, Left left, Right right) {
  Block<W> even = {}, odd = {};
  if (count % 2) add_product(even, left(count - 1).block(), right(count - 1));
#pragma unroll 2
  for (int k = 1; k < count; k += 2) {
    const Square<W> lefts[2] = {left(k), left(k - 1)}, rights[2] = {right(k), right(k - 1)};
    add_product(odd, lefts[0].block(), rights[0]), add_product(even, lefts[1].block(), rights[1]);
  }
#pragma unroll
  for (int word = 0; word < 4; ++word) even.word[word] += odd.word[word];
  return even;
}

// In place, and false if it breaks down. Each sum starts from zero: added to a diagonal near one,
// tiny products would each be lost.
template <int Warps, typename W, int Blocks>
__device__ __noinline__ bool cholesky(Factor<W, Blocks> &r, bool refine) {
  using Rows = RowsBelow<Blocks, Warps>;
#pragma unroll 1
  for (int j = 0; j < Blocks; ++j) {
    const bool broken = threadIdx.x < 32 && !cholesky_block(r.lower(j, j), r.inverses[j]);
    Square<W> rest[Rows::kMost];
    Rows::each(j, [&](int own, int i) {
      rest[own] = r.lower(i, j).load().minus(sum_of_products<W>(
          j, [&](int k) { return r.lower(i, k).load(); },
          [&](int k) { return r.lower(j, k).load().conjugates(); }));
    });
    if (__syncthreads_or(broken)) return false;
    Rows::finish(j, [&](int own, int i) {
      const Block<W> x = divide(rest[own].block(), r.lower(j, j).load().conjugates(),
                                r.inverses[j].load().conjugates(), refine);
      r.lower(i, j).store(Square<W>::of(x));
      r.lower(i, i).store(r.lower(i, i).load().minus(product(x, Square<W>::of(x).conjugates())));
    });
  }
  return true;
}

// The blocks of L that an LU still needs. Block (i, k) lives from step k to step i, so the blocks
// of a diagonal take turns in a few places, and a quarter of the square holds them all.
template <typename W, int Blocks>
struct Multipliers {
  static constexpr int kHalf = Blocks / 2;

  Stored<W> blocks[kHalf * kHalf], inverses[2];  // of the latest diagonal blocks
  unsigned char places[Blocks][Blocks];

  __device__ void open() {
    for (int index = threadIdx.x; index < Blocks * Blocks; index += blockDim.x) {
      const int i = index / Blocks, k = index % Blocks, d = i - k;
      if (d > 0) places[i][k] = d < kHalf ? d * kHalf + k % d : (d - kHalf) * (kHalf + 1) + k;
    }
  }

  __device__ Stored<W> &operator()(int i, int k) { return blocks[places[i][k]]; }
};

// X + D * R = L * U for the square top of X, with U in R's place. Below its diagonal X * U^-1 is
// then the Householder vectors of X, and -D * R is LAPACK's R. The blocks of U are found as those
// of L are, in the transposed problem.
template <int Warps, typename T, typename W, int Blocks>
__device__ __noinline__ void signed_lu(Stack<T> x, int cols, Factor<W, Blocks> &u,
                                       Multipliers<W, Blocks> &l, W *pivots) {
  using Rows = RowsBelow<Blocks, Warps>;
  const auto given = [&](int i, int j, int held, bool turned) {
    const int row = 8 * i + lane_row(), col = 8 * j + Square<W>::col(held);
    return (row < cols) & (col < cols) ? (turned ? x(col, row) : x(row, col)) : T{};
  };
  const auto widened = [](const T *two) {
    return Square<W>{converted<W>(two[0]), converted<W>(two[1])};
  };
  l.open();
  for (int i = threadIdx.x / 32; i < Blocks; i += Warps) {
    const T two[2] = {given(i, i, 0, false), given(i, i, 1, false)};
    u.inverses[i].store(widened(two));
  }
  __syncthreads();
#pragma unroll 1
  for (int j = 0; j < Blocks; ++j) {
    Stored<W> &l_inverse = l.inverses[j % 2];
    if (threadIdx.x < 32) signed_lu_block(u.lower(j, j), u.inverses[j], l_inverse, pivots + 8 * j);
    Square<W> below[Rows::kMost], beside[Rows::kMost];
    Rows::each(j, [&](int own, int i) {
      const T of_l[2] = {given(i, j, 0, false), given(i, j, 1, false)};
      const T of_u[2] = {given(i, j, 0, true), given(i, j, 1, true)};
      const auto in_l = [&](int row) { return [&, row](int k) { return l(row, k).load(); }; };
      const auto in_u = [&](int row) { return [&, row](int k) { return u.lower(row, k).load(); }; };
      const Block<W> l_sums = sum_of_products<W>(j, in_l(i), in_u(j));
      const Block<W> u_sums = sum_of_products<W>(j, in_u(i), in_l(j));
      below[own] = widened(of_l).minus(l_sums), beside[own] = widened(of_u).minus(u_sums);
    });
    __syncthreads();
    Rows::finish(j, [&](int own, int i) {
      Square<W> rest = beside[own];
#pragma unroll
      for (int held = 0; held < 2; ++held) {
        const W of_r = u.lower(i, j).own(held);
        const bool is_negative = real(pivots[8 * j + Square<W>::col(held)]) < 0;
        rest.held[held] = plus(rest.held[held], is_negative ? opposite(of_r) : of_r);
      }
      const Block<W> of_l = product(below[own].block(), u.inverses[j].load());
      const Square<W> of_u = Square<W>::of(product(rest.block(), l_inverse.load()));
      l(i, j).store(Square<W>::of(of_l)), u.lower(i, j).store(of_u);
      u.inverses[i].store(u.inverses[i].load().minus(product(of_l, of_u)));
    });
  }
}
