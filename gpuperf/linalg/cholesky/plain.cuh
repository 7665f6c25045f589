// Householder's own steps, for a panel whose reflectors an LU cannot find well enough.
//
// That is rare, so nothing here is tuned: each column takes two passes over the later ones.
#pragma once

#include "../householder/reflector.cuh"
#include "../householder/stack.cuh"
#include "../sum.cuh"
#include "blocks.cuh"

// What a step needs of each column. The team adds them up.
template <typename W, int Cols>
struct alignas(16) Dots {
  W heads[Cols], products[Cols];  // in the pivot's row, and below it with the pivot's column
};

// Calls visit(row) for every `step`th of this block's rows.
template <typename Team, typename Visit>
__device__ void each_row(const Team &team, int first, int step, Visit visit) {
#pragma unroll 1
  for (int own = first; own < team.own_rows(); own += step) {
    if (const int row = team.row(own); row < team.rows) visit(row);
  }
}

// X holds what dividing by `r` left. It becomes LAPACK's form of what it was, `r` that form's R,
// and `whole` the reflectors if it is given. `parts` and `total` are for Team::add_up.
template <typename Team, typename T, typename W, int Blocks, int Cols>
__device__ void reflect_plainly(const Team &team, const Stack<T> &x, int cols,
                                const T (&top)[Cols][Cols], Triangle<W, Blocks> &r, T *whole,
                                W *tau, Dots<W, Cols> &own, Dots<W, Cols> *parts,
                                Dots<W, Cols> &total) {
  const int thread = threadIdx.x, warp = thread / 32, lane = thread % 32;
  const auto at = [&](int row, int col) { return converted<W>(x(row, col)); };
#pragma unroll 1
  for (int col = cols - 1; col >= 0; --col) {
    each_row(team, thread, Team::kThreads, [&](int row) {
      W sum = {};
#pragma unroll 1
      for (int k = 0; k <= col && row >= cols; ++k) sum = fused(at(row, k), r.at(col, k), sum);
      x(row, col) = row < cols ? top[col][row] : converted<T>(sum);
    });
  }
  if (thread < Cols) own.heads[thread] = own.products[thread] = {};

#pragma unroll 1
  for (int j = 0; j < cols; ++j) {
    __syncthreads();
#pragma unroll 1
    for (int col = j + warp; col < cols; col += Team::kWarps) {
      CarefulSum sums[2];
      W head = {};
      each_row(team, lane, 32, [&](int row) {
        const W term = row > j ? fused(conjugated(at(row, j)), at(row, col)) : W{};
        sums[0].add(real(term)), sums[1].add(imaginary(term));
        if (row == j) head = at(row, col);
      });
      const W product = number<W>(warp_sum(sums[0].value), warp_sum(sums[1].value));
      head = number<W>(warp_sum(real(head)), warp_sum(imaginary(head)));
      if (!lane) own.heads[col] = head, own.products[col] = product;
    }
    __syncthreads();
    team.add_up(own, parts, total);
    const Reflector<W> reflector(total.heads[j], real(total.products[j]));
    const auto vector = [&](int row) {
      return row > j ? fused(reflector.scale, at(row, j)) : number<W>(row == j);
    };
#pragma unroll 1
    for (int col = j + 1 + warp; col < cols; col += Team::kWarps) {
      const W times = reflector.multiple(total.heads[col], total.products[col]);
      each_row(team, lane, 32, [&](int row) {
        if (row >= j) x(row, col) = converted<T>(fused(times, vector(row), at(row, col)));
      });
    }
    __syncthreads();
    each_row(team, thread, Team::kThreads, [&](int row) {
      const T found = converted<T>(vector(row));
      if (whole) whole[j * x.ld + row] = found;
      if (row >= j) x(row, j) = row > j ? found : number<T>(reflector.beta);
      if (row == j) tau[j] = reflector.tau;
    });
  }

  team.sync();
#pragma unroll 1
  for (int index = thread; index < Cols * Cols; index += Team::kThreads) {
    if (const int row = index % Cols, col = index / Cols; row / 8 <= col / 8) {
      r.at(col, row) = row <= col && col < cols ? at(row, col) : number<W>(row == col);
    }
  }
  team.sync();
}
