// Changes to X between passes, for input that is out of range or has no full rank.
#pragma once

#include "../scramble.cuh"
#include "judge.cuh"

// Each element of X becomes its column's `factor` times that of A, plus up to its `noise`.
template <typename Team, typename T, typename Column>
__device__ void disturb(const Team &team, const Stack<T> &a, const Stack<T> &x, int cols, int pass,
                        Column column) {
#pragma unroll 1
  for (int col = 0; col < cols; ++col) {
    double factor = 1, noise = 0;
    column(col, factor, noise);
    if (factor == 1 && noise == 0 && a.data == x.data) continue;
#pragma unroll 2
    for (int own = threadIdx.x; own < team.own_rows(); own += Team::kThreads) {
      if (const int row = team.row(own); row < team.rows) {
        const double added = noise * uniform((uint64_t(pass * cols + col) << 32) + row);
        x(row, col) = converted<T>(
            plus(scaled(converted<Wide<T>>(a(row, col)), factor), number<Wide<T>>(added)));
      }
    }
  }
  __syncthreads();
}

namespace seldom {

template <typename Team, typename T>
__device__ __noinline__ void dither(Team team, Stack<T> x, int cols, int pass, double size) {
  disturb(team, x, x, cols, pass, [&](int, double &, double &noise) { noise = size; });
}

// Brings the columns' norms into range, by the Gram matrix in `r`, which becomes the factor that
// undoes that. The filling is all that a column of zeros then has, and is lost in any other.
template <typename Team, typename T, typename W, int Blocks>
__device__ __noinline__ void rescale(Team team, Stack<T> a, Stack<T> x, int cols, int pass,
                                     const Rule &rule, Triangle<W, Blocks> &r) {
  const auto factor_of = [&](int col) {
    const double square = real(r.at(col, col));
    return square < rule.least_square ? rule.up : square <= rule.most_square ? 1 : rule.down;
  };
  const int own = threadIdx.x;
  const double undoing = own < cols ? 1 / factor_of(own) : 1;
  disturb(team, a, x, cols, pass, [&](int col, double &factor, double &noise) {
    factor = factor_of(col), noise = factor > 1 ? rule.filling : 0;
  });
  r.fill({});
  __syncthreads();
  if (own < 8 * Blocks) r.at(own, own) = number<W>(undoing);
  __syncthreads();
}

}  // namespace seldom
