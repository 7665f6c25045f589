// The threads that share a panel, and how they add up a number for each of its columns.
//
// A thread has two columns of some rows. A crew is the lanes of one warp that have the same
// member, and a team is one crew or all the warps of a block or a cluster. In each block the first
// warp alone gets the totals and works on them, which spares the others a root and two divisions.
#pragma once

#include "cluster.cuh"
#include "numbers.cuh"

template <typename T>
struct alignas(2 * sizeof(T) < 16 ? 2 * sizeof(T) : 16) Two {
  T of[2];
};

enum Span { kCrew, kBlock, kCluster };

// A team's shared memory. Other blocks write to the two inboxes by turns.
template <typename T, int ColLanes, int Warps, Span Reach>
struct Board {
  Two<T> result[Reach > kCrew ? ColLanes : 1], parts[Warps][Reach > kCrew ? ColLanes : 1];
  Two<T> inboxes[2][Reach == kCluster ? kMostRanks + 1 : 1][Reach == kCluster ? ColLanes : 1];
  Mailbox mailboxes[2];
};

// A block has at most Warps warps.
template <typename T, int Width, int RowLanes, int Warps, Span Reach>
struct Team {
  static constexpr int kColLanes = Width / 2, kLanes = kColLanes * RowLanes;
  static_assert(Reach == kCrew || kLanes == 32);
  using Shared = Board<T, kColLanes, Warps, Reach>;

  Cluster cluster;
  Shared &board;
  unsigned turn = 0;

  __device__ static int lane() { return threadIdx.x % kLanes; }
  __device__ static int col_lane() { return threadIdx.x % kColLanes; }
  __device__ static int row_lane() { return lane() / kColLanes; }
  __device__ static int warp() { return Reach == kCrew ? 0 : threadIdx.x / 32; }
  __device__ static int warps() { return Reach == kCrew ? 1 : blockDim.x / 32; }
  __device__ int ranks() const { return Reach == kCluster ? cluster.ranks : 1; }
  __device__ int rank() const { return Reach == kCluster ? cluster.rank() : 0; }
  __device__ int crew() const { return rank() * warps() + warp(); }

  __device__ void meet() const {
    if constexpr (Reach == kCluster) {
      if (threadIdx.x == 0) board.mailboxes[0].open(), board.mailboxes[1].open();
      cluster.sync();
    }
  }

  // Whether this thread now has the totals. If so it also has `extra`, which is what
  // `read` returns in the first block. `join` is commutative, and zero changes nothing.
  template <typename Join, typename Read>
  __device__ bool gather(Two<T> &values, Join join, Two<T> &extra, Read read) {
    join_row_lanes(values, join);
    if constexpr (Reach > kCrew) {
      if (row_lane() == 0) board.parts[warp()][col_lane()] = values;
      __syncthreads();
      if (warp()) return false;
      values = join_rows<Warps>(board.parts, warps(), join);
    }
    extra = read();
    if constexpr (Reach == kCluster) {
      auto &inbox = board.inboxes[turn % 2];
      Mailbox &mailbox = board.mailboxes[turn % 2];
#pragma unroll 1
      for (int other = row_lane(); other < ranks(); other += RowLanes) {
        mailbox.send(other, &inbox[rank()][col_lane()], values);
        if (rank() == 0) mailbox.send(other, &inbox[kMostRanks][col_lane()], extra);
      }
      mailbox.receive((ranks() + 1) * sizeof(inbox[0]), turn++ / 2);
      extra = inbox[kMostRanks][col_lane()];
      values = join_rows<kMostRanks>(inbox, ranks(), join);
    }
    return true;
  }

  // From those who had the totals to all.
  __device__ void scatter(Two<T> &values) const {
    if constexpr (Reach > kCrew) {
      if (threadIdx.x < kColLanes) board.result[col_lane()] = values;
      __syncthreads();
      values = board.result[col_lane()];
    }
  }

  template <typename Join>
  __device__ Two<T> total(Two<T> values, Join join) {
    Two<T> none;
    gather(values, join, none, [] { return Two<T>{}; });
    scatter(values);
    return values;
  }

 private:
  template <int Most, typename Join>
  __device__ static Two<T> join_rows(const Two<T> (*rows)[kColLanes], int count, Join join) {
    Two<T> total = {};
#pragma unroll
    for (int first = 0; first < Most; first += RowLanes) {
      const int index = first + row_lane();
      const Two<T> part = index < count ? rows[index][col_lane()] : Two<T>{};
      total = first ? Two<T>{join(total.of[0], part.of[0]), join(total.of[1], part.of[1])} : part;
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
