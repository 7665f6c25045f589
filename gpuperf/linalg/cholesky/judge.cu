// Adds up the Gram matrix G, one 8 x 8 block of its lower half in each thread block, and says
// from it what this pass must do. gpuperf/linalg/cholesky/passes.py explains the rule.
#include "blocks.cuh"
#include "gram_layout.cuh"
#include "handover.cuh"
#include "../sum.cuh"

struct Rule {
  double least_square, most_square;  // of a column's norm
  double last_within;                // the square of a distance from G to the identity
};

constexpr int kThreads = 1024;
constexpr double kUnit = 1ull << 32;  // Integers add up alike in any order.

// A word's partial sums. The result is valid in the first Words threads.
template <int Words>
__device__ double add_up(const double *first, int count, int stride) {
  constexpr int kWays = kThreads / Words;
  __shared__ double ways[kThreads];
  CarefulSum sum;
#pragma unroll 8
  for (int part = threadIdx.x / Words; part < count; part += kWays) {
    sum.add(first[part * stride + threadIdx.x % Words]);
  }
  ways[threadIdx.x] = sum.value;
  __syncthreads();
  if (threadIdx.x < Words) {
#pragma unroll
    for (int way = 1; way < kWays; ++way) sum.add(ways[way * Words + threadIdx.x]);
  }
  return sum.value;
}

// g has n rows and columns, in room for whole blocks. Between panels it is already filled in.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    judge(const Partials<T> partials, const Matrix<T> g, const Triangle<T> r, const Rule rule,
          Tally *tally, Verdict *for_host) {
  const int i = blockIdx.x % r.blocks, j = blockIdx.x / r.blocks;
  if (i < j) return;
  const int width = partials.width, panel = i / width, word = threadIdx.x / 32;
  const bool summed = j / width == panel, mirrored = summed && i - j > width / 2;
  double value = 0;
  if (summed) {
    const double *first = mirrored ? partials.block(panel, j % width, width - (i - j))
                                   : partials.block(panel, i % width, i - j);
    value = add_up<partials.kWords>(first, partials.count, partials.stride());
  }

  __shared__ double distances[4];
  bool hopeless = false;
  if (threadIdx.x < partials.kWords) {
    const int down = lane_row(), across = Block<T>::col(word), imaginary = word / 2;
    const int row = 8 * i + (mirrored ? across : down), col = 8 * j + (mirrored ? down : across);
    const bool is_norm = row == col && !imaginary;
    double *place = (double *)g.at(row, col) + imaginary;
    if (mirrored && imaginary) value = -value;
    if (!g.has(row, col)) {
      value = is_norm;
    } else if (!summed) {
      value = *place;
    }
    *place = value;
    hopeless = is_norm && !(value >= rule.least_square && value <= rule.most_square);
    const double distance = warp_sum((value - is_norm) * (value - is_norm) * (i == j ? 1 : 2));
    if (threadIdx.x % 32 == 0) distances[word] = distance;

    withdraw((double *)(r.block(i, j) + r.offset(word)) + imaginary);
    if (i == j) withdraw((double *)(r.inverse(i) + r.offset(word)) + imaginary);
  }
  hopeless = __syncthreads_or(hopeless);
  if (threadIdx.x) return;

  double distance = 0;
  for (int index = 0; index < partials.kWords / 32; ++index) distance += distances[index];
  atomicAdd(&tally->distance, (unsigned long long)(fmin(distance, 1.0) * kUnit));
  if (hopeless) atomicOr(&tally->hopeless, 1);
  __threadfence();
  const unsigned last = r.blocks * (r.blocks + 1) / 2 - 1;
  if (atomicInc(&tally->arrivals, last) != last) return;
  __threadfence();
  const bool near = atomicExch(&tally->distance, 0) < rule.last_within * kUnit;
  *for_host = tally->verdict = atomicExch(&tally->hopeless, 0) ? kGiveUp : near ? kLast : kShift;
}
