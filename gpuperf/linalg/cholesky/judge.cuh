// What a pass does with its Gram matrix. gpuperf/linalg/cholesky/passes.py explains the rule.
//
// Every block of a team judges the same bits in the same order, so all come to the same verdict.
#pragma once

#include "../scramble.cuh"
#include "../sum.cuh"
#include "factor.cuh"

struct Rule {
  double least_eigenvalue, shift, least_square, most_square, up, down, filling, dither;
  int most_passes, dither_every;
};

enum Verdict { kLast, kShifted, kOutOfRange, kHopeless };

template <int Blocks, int Warps>
struct Judging {
  double scales[8 * Blocks], distances[Warps];
};

// A team's memory for this.
template <typename W, int Blocks>
struct Evidence {
  Triangle<W, Blocks> gram;
  Factor<W, Blocks> unshifted;
  alignas(16) bool is_proved;
};

// Factors the Gram matrix into `r`, which begins as its copy and stays so if it is out of range.
template <typename Team, typename W, int Blocks>
__device__ Verdict judge_and_factor(const Team &team, Evidence<W, Blocks> &evidence, int cols,
                                    const Rule &rule, Factor<W, Blocks> &r,
                                    Judging<Blocks, Team::kWarps> &shared) {
  const int own = threadIdx.x;
  const double square = own < cols ? real(r.lower.at(own, own)) : 1;
  if (own < 8 * Blocks) shared.scales[own] = inverse_root(square);
  if (__syncthreads_or(!(square >= rule.least_square && square <= rule.most_square))) {
    return kOutOfRange;
  }
  double distance = 0;
  r.lower.each(own / 32, Team::kWarps, [&](int i, int j) {
#pragma unroll
    for (int held = 0; held < 2; ++held) {
      const int row = 8 * i + lane_row(), col = 8 * j + Square<W>::col(held);
      const W cosine = scaled(r.lower(i, j).own(held), shared.scales[row] * shared.scales[col]);
      distance += row > col ? 2 * squared(cosine) : 0;
    }
  });
  distance = warp_sum(distance);
  if (own % 32 == 0) shared.distances[own / 32] = distance;
  __syncthreads();
  distance = 0;
  for (double part : shared.distances) distance += part;

  const auto factors = [&](double shift) {
    if (own < 8 * Blocks) r.lower.at(own, own) = number<W>(fma(shift, square, square));
    __syncthreads();
    return cholesky<Team::kWarps>(r, shift > 0);
  };
  const auto start_again = [&] { copy<Team::kThreads>(r.lower, evidence.gram), __syncthreads(); };
  if (distance < squared(1 - rule.least_eigenvalue)) return factors(0) ? kLast : kHopeless;
  // The first block tries for the proof, while any others take it for granted.
  const bool holds = factors(team.rank ? 0 : -rule.least_eigenvalue);
  if (team.size > 1) {
    if (team.rank) copy<Team::kThreads>(evidence.unshifted, r, team.rank - 1, team.size - 1);
    if (!team.rank && !own) evidence.is_proved = holds;
    team.sync();
    if (evidence.is_proved) {
      if (!team.rank) copy<Team::kThreads>(r, evidence.unshifted), __syncthreads();
      return kLast;
    }
  } else if (holds) {
    return start_again(), factors(0) ? kLast : kHopeless;
  }
#pragma unroll 1
  for (double times = 1; times < 1e5; times *= 100) {
    if (start_again(), factors(times * rule.shift)) return kShifted;
  }
  return kHopeless;
}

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

// Brings the columns' norms into range, by the Gram matrix in `r`, which becomes the factor that
// undoes that. The filling is all that a column of zeros then has, and is lost in any other.
template <typename Team, typename T, typename W, int Blocks>
__device__ void rescale(const Team &team, const Stack<T> &a, const Stack<T> &x, int cols, int pass,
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
