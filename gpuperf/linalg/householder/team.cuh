// The threads that share a panel, and how they add up a number for each of its columns.
//
// A thread has two columns of some rows. A crew is the lanes of one warp that have the same
// member, and a team is one crew (Alone) or all the warps of a cluster. In each block the first
// warp alone gets the totals and works on them, which spares the others a root and two divisions.
#pragma once

#include "cluster.cuh"
#include "numbers.cuh"

template <typename T>
struct alignas(2 * sizeof(T) < 16 ? 2 * sizeof(T) : 16) Two {
  T of[2];
};

template <typename T, int Width, int RowLanes, bool Alone>
struct Team {
  static constexpr int kColLanes = Width / 2, kLanes = kColLanes * RowLanes;
  static_assert(Alone || kLanes == 32);

  Cluster cluster;
  // Rows of kColLanes: the result, one for each warp, and two for each rank, used by turns.
  Two<T> *board;
  int turn = 0;

  __device__ static int lane() { return threadIdx.x % kLanes; }
  __device__ static int col_lane() { return threadIdx.x % kColLanes; }
  __device__ static int row_lane() { return lane() / kColLanes; }
  __device__ static int warp() { return Alone ? 0 : threadIdx.x / 32; }
  __device__ static int warps() { return Alone ? 1 : blockDim.x / 32; }
  __device__ int ranks() const { return Alone ? 1 : cluster.ranks; }
  __device__ int crew() const { return Alone ? 0 : cluster.rank() * warps() + warp(); }

  // Whether this thread now has the totals. `join` is commutative, and zero changes nothing.
  template <typename Join>
  __device__ bool gather(Two<T> &values, Join join) {
    join_row_lanes(values, join);
    if constexpr (Alone) return true;
    if (row_lane() == 0) *row(1 + warp()) = values;
    __syncthreads();
    if (warp() == 0) values = join_rows(1, warps(), join);
    if (ranks() > 1) {
      const int inbox = 1 + warps() + (turn ^= 1) * ranks();
      for (int rank = row_lane(); rank < ranks() && warp() == 0; rank += RowLanes) {
        *cluster.in(rank, row(inbox + cluster.rank())) = values;
      }
      cluster.sync();
      if (warp() == 0) values = join_rows(inbox, ranks(), join);
    }
    return warp() == 0;
  }

  // From those who had the totals to all.
  __device__ void scatter(Two<T> &values) const {
    if constexpr (Alone) return;
    if (threadIdx.x < kColLanes) *row(0) = values;
    __syncthreads();
    values = *row(0);
  }

 private:
  __device__ Two<T> *row(int index) const { return board + index * kColLanes + col_lane(); }

  template <typename Join>
  __device__ Two<T> join_rows(int first, int count, Join join) const {
    Two<T> total = {};
#pragma unroll 4
    for (int index = row_lane(); index < count; index += RowLanes) {
      const Two<T> part = *row(first + index);
      total = {join(total.of[0], part.of[0]), join(total.of[1], part.of[1])};
    }
    join_row_lanes(total, join);
    return total;
  }

  template <typename Join>
  __device__ static void join_row_lanes(Two<T> &values, Join join) {
#pragma unroll
    for (int step = kColLanes; step < kLanes; step *= 2) {
#pragma unroll
      for (T &value : values.of) {
        const Real<T> x = __shfl_xor_sync(~0u, real(value), step);
        const Real<T> y = kPair<T> ? __shfl_xor_sync(~0u, imaginary(value), step) : 0;
        value = join(value, number<T>(x, y));
      }
    }
  }
};

struct Sum {
  template <typename T>
  __device__ T operator()(T x, T y) const {
    return plus(x, y);
  }
};

// Of numbers that are real and not negative. It passes over NaN.
struct Largest {
  template <typename T>
  __device__ T operator()(T x, T y) const {
    return number<T>(fmax(real(x), real(y)));
  }
};
