// What a pass does with its Gram matrix. gpuperf/linalg/cholesky/passes.py explains the rule.
//
// Every block of a team judges the same bits in the same order, so all come to the same verdict.
#pragma once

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
