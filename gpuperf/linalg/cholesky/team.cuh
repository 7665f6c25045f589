// The blocks that share a matrix. All of them run at once, and take its rows by turns.
#pragma once

#include "blocks.cuh"

// A turn has Span rows.
template <int Span, int Warps>
struct Team {
  static constexpr int kWarps = Warps, kThreads = 32 * Warps;

  int size, rank, rows;
  unsigned *counter;  // zero at first, but for its highest bit

  // Among the team's warps, with neighbours in different blocks.
  __device__ int warp() const { return threadIdx.x / 32 * size + rank; }
  __device__ int warps() const { return Warps * size; }

  // With those by which the last turn goes past the end.
  __device__ int own_rows() const { return ((rows - 1) / Span + size - rank) / size * Span; }
  __device__ int row(unsigned own) const { return (own / Span * size + rank) * Span + own % Span; }

  // The arrivals add up to 2^31, so the last one turns the highest bit.
  __device__ void sync() const {
    __syncthreads();
    if (size == 1) return;
    if (threadIdx.x == 0) {
      const unsigned arrival = rank ? 1 : (1u << 31) - (size - 1);
      unsigned before, now;
      asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;"
                   : "=r"(before)
                   : "l"(counter), "r"(arrival)
                   : "memory");
      do {
        asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(counter) : "memory");
      } while (int(before ^ now) >= 0);
    }
    __syncthreads();
  }

  // Leaves the sum of all blocks' `own` in `total`. The order of the additions is fixed.
  template <typename Whole>
  __device__ void add_up(const Whole &own, Whole *parts, Whole &total) const {
    constexpr int kUnits = sizeof(Whole) / 16, kAtOnce = 16;
    Whole &share = size == 1 ? total : parts[rank];
    if constexpr (kUnits > kThreads) {
      copy<kThreads>(share, own);
    } else if (threadIdx.x < kUnits) {  // So seldom::start_over calls nothing: see panel.cu.
      ((double2 *)&share)[threadIdx.x] = ((const double2 *)&own)[threadIdx.x];
    }
    sync();
    if (size == 1) return;
    int lanes = 32;  // side by side in one part; the others take other parts
    while (lanes > 1 && 2 * kUnits <= lanes * warps()) lanes /= 2;
    const int lane = threadIdx.x % 32, ways = 32 / lanes;
#pragma unroll 1
    for (int first = warp() * lanes; first < kUnits; first += warps() * lanes) {
      const int unit = first + lane % lanes;
      double2 sum = {};
#pragma unroll 1
      for (int part = lane / lanes; part < size; part += kAtOnce * ways) {
        double2 terms[kAtOnce];
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
          const int index = part + i * ways;
          terms[i] = index < size ? ((double2 *)parts)[index * kUnits + unit] : double2{};
        }
#pragma unroll
        for (int i = 0; i < kAtOnce; i += 4) {
          sum = plus(sum, plus(plus(terms[i], terms[i + 1]), plus(terms[i + 2], terms[i + 3])));
        }
      }
      for (int step = lanes; step < 32; step *= 2) {
        sum = plus(sum, {__shfl_xor_sync(~0u, sum.x, step), __shfl_xor_sync(~0u, sum.y, step)});
      }
      if (lane < lanes) ((double2 *)&total)[unit] = sum;
    }
    sync();
  }
};
